import { defineQueue } from '../../src/index.ts'
import { describe, expect, test, until } from '../support/index.ts'
import { collect, completed, numbered, range, sorted } from '../support/jobs.ts'

const jobs = defineQueue('jobs')

describe('delivery', () => {
  test('three workers run each of 5,000 jobs once', async ({ rail, openRail }) => {
    const seen = []
    const handler = jobs.handle((job) => seen.push(job.data))
    for (const concurrency of [1, 10, 100]) openRail().work(handler, { concurrency })
    const added = await rail.enqueueMany(jobs, numbered(5000))
    const stats = await completed(rail, jobs, 5000)
    expect(new Set(added.map(({ id }) => id)).size).toBe(5000)
    expect(sorted(seen)).toEqual(range(5000))
    expect(stats).toMatchObject({ waiting: 0, running: 0, totals: { enqueued: 5000, completed: 5000 } })
  })

  test('jobs start in the order of the calls, also those of one turn', async ({ rail }) => {
    await Promise.all(range(1500).map((data) => rail.enqueue(jobs, data)))
    await rail.enqueueMany(jobs, numbered(10, {}, 1500))
    await rail.enqueue(jobs, 1510)
    const { seen } = collect(rail, jobs)
    await until(() => seen.length === 1511)
    expect(seen).toEqual(range(1511))
  })

  test('identical payloads are separate jobs, delayed or not', async ({ rail }) => {
    const at = new Date(Date.now() + 50)
    await Promise.all([{}, {}, { at }, { at }].map((options) => rail.enqueue(jobs, 'same', options)))
    rail.work(jobs.handle(() => {}))
    expect((await completed(rail, jobs, 4)).totals.enqueued).toBe(4)
  })

  test('prefixes keep queues of one name apart', async ({ rail, openRail, prefix }) => {
    await openRail({ prefix: `${prefix}:other` }).enqueue(jobs, null)
    expect(await rail.admin.queues()).toEqual([])
    expect((await rail.admin.stats(jobs)).waiting).toBe(0)
  })
})

describe('delays', () => {
  test('any number of workers run each delayed job once, and none early', async ({ rail, openRail }) => {
    const lateness = []
    const handler = jobs.handle((job) => lateness.push(Date.now() - job.dueAt.getTime()))
    for (let count = 0; count < 3; count++) openRail().work(handler)
    const items = range(200).map((data) => ({ data, delay: 50 + data }))
    await rail.enqueueMany(jobs, items)
    await completed(rail, jobs, 200)
    expect(lateness).toHaveLength(200)
    expect(Math.min(...lateness)).toBeGreaterThanOrEqual(0)
  })

  test('a sooner job is not held up by a later one', async ({ rail }) => {
    const later = await rail.enqueue(jobs, 'later', { delay: '3650d' })
    rail.work(jobs.handle(() => {}))
    await until(async () => (await rail.admin.stats(jobs)).workers)
    await rail.enqueueMany(jobs, [
      { data: 'sooner', delay: 20 },
      { data: 'past', at: new Date(0) },
    ])
    await completed(rail, jobs, 2)
    expect((await rail.admin.getJob(jobs, { id: later.id })).state).toBe('delayed')
  })

  test('with no worker up, an overdue job is waiting, aged from its due time', async ({ rail }) => {
    const { id } = await rail.enqueue(jobs, null, { delay: '1h' })
    rail.store.clockOffset = 3_660_000
    const stats = await rail.admin.stats(jobs)
    expect(stats).toMatchObject({ waiting: 1, delayed: 0 })
    expect(Math.floor(stats.oldestWaitingMs / 30_000)).toBe(2)
    expect((await rail.admin.getJob(jobs, { id })).state).toBe('waiting')
  })
})

describe('priorities', () => {
  test('higher goes first, and equal in order of arrival', async ({ rail }) => {
    for (const [data, priority] of [0, -100, 5, 100, 0, 5, -1].entries()) await rail.enqueue(jobs, data, { priority })
    const { seen } = collect(rail, jobs, { concurrency: 1 })
    await until(() => seen.length === 7)
    expect(seen).toEqual([3, 2, 5, 0, 4, 6, 1])
  })

  test('a job keeps its priority through a retry, a hand-back and its death', async ({ rail }) => {
    const queue = defineQueue('jobs', { attempts: 2, backoff: 0 })
    await rail.enqueueMany(queue, numbered(50))
    const { id } = await rail.enqueue(queue, 'urgent', { priority: 1 })
    const seen = []
    const runOnce = async (work) => {
      const handler = queue.handle((job) => {
        seen.push(job.data)
        void worker.stop({ grace: work === 'hang' ? 0 : '5s' })
        return work === 'hang' ? new Promise(() => {}) : Promise.reject(new Error('no'))
      })
      const worker = rail.work(handler, { concurrency: 1 })
      const before = seen.length
      await until(() => seen.length > before)
      await worker.stop()
    }
    for (const work of ['fail', 'hang', 'fail']) await runOnce(work)
    expect(await rail.admin.retry(queue, { id })).toEqual({ retried: 1, keyTaken: [] })
    await runOnce('hang')
    expect(seen).toEqual(['urgent', 'urgent', 'urgent', 'urgent'])
  })
})
