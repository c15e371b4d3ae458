import { defineQueue } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'
import { collect } from '../support/jobs.ts'

test('a rail whose embedded server crashes starts another, and keeps its jobs', async ({ openRail, folder }) => {
  const jobs = defineQueue<string>('jobs')
  const rail = openRail({ embedded: folder, callTimeout: '3s' })
  const { seen, worker } = collect(rail, jobs)
  await until(() => worker.healthy)
  await rail.enqueue(jobs, 'before', { delay: '1s' })

  const info = await rail.store.read<string>('', 'info', ['server'])
  process.kill(Number(/process_id:(\d+)/.exec(info)![1]), 'SIGKILL')

  await rail.enqueue(jobs, 'after')
  await until(() => seen.length === 2)
  expect(new Set(seen)).toEqual(new Set(['before', 'after']))
  // The heartbeat's thread has found the new server too.
  const [{ lastSeenAt }] = await rail.admin.workers()
  await until(async () => (await rail.admin.workers())[0]!.lastSeenAt > lastSeenAt)
})
