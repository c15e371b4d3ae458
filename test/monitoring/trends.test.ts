import { defineQueue, defineTopic, type Rail } from '../../src/index.ts'
import { MINUTE, SECOND } from '../../src/model/duration.ts'
import { advance } from '../features/watching.ts'
import { describe, expect, test, until } from '../support/index.ts'
import { completed, range } from '../support/jobs.ts'
import { messageOf, nextMinute } from './staging.ts'

const jobs = defineQueue('jobs', { alertAfter: '2s', timeout: '1d' })
const items = (count: number, options = (_n: number) => ({})) =>
  range(count).map((data) => ({ data, ...options(data) }))

/** A worker with one slot. Each call of the result lets a second pass, in which it finishes so many jobs. */
function pacedWorker(rail: Rail) {
  let finish: (() => void) | undefined
  rail.work(
    jobs.handle(() => new Promise<void>((resolve) => (finish = resolve))),
    { concurrency: 1 },
  )
  let done = 0
  return async (count: number) => {
    for (let n = 0; n < count; n++) {
      const release = await until(() => finish)
      finish = undefined
      rail.store.clockOffset += SECOND / count
      release()
      await completed(rail, jobs, ++done)
    }
    await until(() => finish)
  }
}

describe('the advice for a backlog', () => {
  test('counts delayed jobs that fall due as arrivals', async ({ rail }) => {
    await rail.enqueueMany(
      jobs,
      items(900, (n) => ({ delay: n * 100 })),
    )
    const second = pacedWorker(rail)
    for (let n = 0; n < 8; n++) await second(2)
    expect(await messageOf(rail, 'behind')).toMatch(/arrived at (9|10)[\d.]*\/s .* Add workers/)
  })

  test('does not count the burst that made it', async ({ rail }) => {
    await nextMinute(rail)
    await rail.enqueueMany(jobs, items(300))
    const second = pacedWorker(rail)
    for (let n = 0; n < 4; n++) await second(5)
    expect(await messageOf(rail, 'behind')).toMatch(/arrived at 0\/s .* catches up in/)
  })
})

describe('a minute', () => {
  const peaks = async (rail: Rail, name: string) =>
    (await rail.admin.minutes(name, 3)).map(({ peak, waiting }) => [peak.waiting, waiting])

  test('keeps the peak of a backlog that came and went', async ({ rail }) => {
    await nextMinute(rail)
    await rail.enqueueMany(
      jobs,
      items(5000, () => ({ delay: '1d' })),
    )
    await rail.enqueueMany(jobs, items(1200))
    rail.work(
      jobs.handle(() => {}),
      { concurrency: 100 },
    )
    await completed(rail, jobs, 1200)
    expect((await peaks(rail, 'jobs')).at(-1)).toEqual([1200, 0])
    rail.store.clockOffset += 2 * MINUTE
    await rail.admin.pause(jobs)
    expect(await peaks(rail, 'jobs')).toEqual([
      [1200, 0],
      [0, 0],
      [0, 0],
    ])
  })

  test(`keeps the peak of a subscription's unread events`, async ({ rail }) => {
    const orders = defineTopic('orders')
    const billing = orders.subscription('billing', { from: 'start' })
    await nextMinute(rail)
    await rail.subscribe(billing)
    await rail.publishMany(orders, items(1200))
    rail.work(
      billing.handle(() => {}),
      { concurrency: 100 },
    )
    await completed(rail, billing, 1200)
    expect((await peaks(rail, billing.name)).at(-1)).toEqual([1200, 0])
  })

  test('counts a job as arrived each time that it becomes due', async ({ rail }) => {
    const flaky = defineQueue('flaky', { backoff: 1 })
    await nextMinute(rail)
    const added = await rail.enqueueMany(flaky, [
      ...items(3),
      ...items(10, () => ({ delay: '1m' })),
      ...items(1, () => ({ delay: '1h' })),
    ])
    for (const { id } of [added[0]!, added.at(-1)!]) await rail.cancel(flaky, { id })
    rail.store.clockOffset += MINUTE + SECOND
    rail.work(flaky.handle(({ attempt }) => (attempt === 1 ? Promise.reject(new Error('no')) : undefined)))
    await completed(rail, flaky, 12)
    const minutes = await rail.admin.minutes(flaky, 2)
    expect(minutes.map(({ enqueued }) => enqueued)).toEqual([14, 0])
    expect(minutes[0]!.arrived + minutes[1]!.arrived).toBe(3 + 10 + 12)
  })

  test('counts a job that has suspended once as two arrivals', async ({ rail }) => {
    const sleepers = defineQueue('sleepers')
    await rail.enqueue(sleepers, null)
    const worker = rail.work(sleepers.handle((job) => job.sleep('rest', '1m')))
    await until(async () => (await rail.admin.stats(sleepers)).suspended === 1)
    await advance(rail, MINUTE, worker)
    expect((await completed(rail, sleepers, 1)).arrived).toBe(2)
  })
})

test('timings cover the range that is asked for', async ({ rail }) => {
  let done = 0
  for (const [count, thenMinutes] of [
    [1, 25 * 60],
    [2, 3 * 60],
    [4, 30],
    [8, 0],
  ] as const) {
    await rail.enqueueMany(jobs, items(count))
    const worker = rail.work(jobs.handle(() => {}))
    await completed(rail, jobs, (done += count))
    await worker.stop()
    rail.store.clockOffset += thenMinutes * MINUTE
  }
  const runs = async (minutes?: number) => (await rail.admin.timings(jobs, { minutes })).run.count
  expect([await runs(15), await runs(60), await runs(360), await runs(1440), await runs()]).toEqual([8, 12, 14, 14, 15])
  rail.store.clockOffset += 20 * MINUTE
  expect(await runs(15)).toBe(0)
})

test('an inbox that has items and no reader is a finding, and so is one whose key is no list', async ({
  rail,
  redis,
  prefix: list,
}) => {
  const inbox = rail.inbox(list, { job: jobs })
  await until(async () => (await rail.admin.inboxes())[0]?.readers === 1)
  await inbox.stop()
  expect(await messageOf(rail, 'inbox')).toBeUndefined()
  await redis.lpush(list, ...range(30).map(() => '{"type":"job"}'))
  expect(await messageOf(rail, 'inbox')).toContain('has 30 items, and no process reads it')
  await redis.set(list, 'text')
  expect(await messageOf(rail, 'inbox')).toContain('has a string at its key')
  await redis.del(list)
})
