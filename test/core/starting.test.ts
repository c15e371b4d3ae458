import { setTimeout as sleep } from 'node:timers/promises'
import { defineQueue } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'
import { range } from '../support/jobs.ts'

const jobs = defineQueue('jobs')

test('calls keep their order while the first of them declare the queue', async ({ rail, openRail, startProxy }) => {
  const proxy = await startProxy()
  proxy.delay = 10
  const far = openRail({ url: proxy.url })
  await far.ping()
  const order = range(30)
  const sent = []
  for (const at of order) {
    sent.push(far.enqueue(jobs, at))
    await sleep(2)
  }
  await Promise.all(sent)

  const { jobs: waiting } = await rail.admin.listJobs(jobs, { state: 'waiting', limit: 30 })
  expect(waiting.map(({ data }) => data)).toEqual(order)
})

test('a rail that closes while its worker registers leaves no worker behind', async ({
  rail,
  openRail,
  startProxy,
  redis,
  prefix,
}) => {
  const proxy = await startProxy()
  proxy.delay = 100
  const far = openRail({ url: proxy.url })
  far.work(jobs.handle(() => {}))
  await until(async () => (await redis.exists(`${prefix}:{/registry}:workers`)) === 1)
  await far.close()

  expect(await rail.admin.workers()).toEqual([])
  expect(await redis.keys(`${prefix}:{jobs}:held:*`)).toEqual([])
})
