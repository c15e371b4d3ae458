import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { defineQueue, PermanentError } from '../../src/index.ts'
import { describe, expect, gate, test, until } from '../support/index.ts'
import { collect, completed, numbered, range, sorted, untilState, untilTotal } from '../support/jobs.ts'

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

  test(`a dead worker's job runs elsewhere, with no attempt spent`, async ({ rail, startWorker }) => {
    const child = await startWorker({ options: { lease: 300 } })
    const { id } = await rail.enqueue(jobs, { hold: true })
    await untilState(rail, jobs, id, 'running')
    await child.kill()
    const attempts = []
    rail.work(jobs.handle((job) => attempts.push(job.attempt)))
    expect((await completed(rail, jobs, 1)).totals).toMatchObject({ recovered: 1, failedAttempts: 0 })
    expect(attempts).toEqual([1])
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

describe('failures', () => {
  test(`a dead job keeps every run's error, and can be retried or removed`, async ({ rail }) => {
    const queue = defineQueue('jobs', { attempts: 3, backoff: (attempt) => attempt * 20 })
    const seen = []
    let isMended = false
    rail.work(
      queue.handle((job) => {
        if (job.data === 0) seen.push([job.id, job.attempt, job.dueAt])
        if (!isMended) throw Object.assign(new RangeError(`try ${job.attempt}`), { code: 'E_FAR' })
      }),
    )
    const [first, second] = await rail.enqueueMany(queue, numbered(2))
    await untilTotal(rail, queue, 'died', 2)
    const { runs, dueAt } = await rail.admin.getJob(queue, { id: first.id })
    expect(seen).toEqual([1, 2, 3].map((attempt) => [first.id, attempt, dueAt]))
    expect(runs).toMatchObject(
      [1, 2, 3].map((attempt) => ({
        attempt,
        error: { name: 'RangeError', message: `try ${attempt}`, code: 'E_FAR' },
      })),
    )
    expect(runs[0].error.stack).toContain('running.test.ts')
    expect(runs[2].startedAt - runs[1].startedAt).toBeGreaterThanOrEqual(40)

    isMended = true
    expect(await rail.admin.remove(queue, { id: second.id })).toEqual({ removed: 1 })
    await rail.admin.retry(queue, { all: true })
    expect((await untilState(rail, queue, first.id, 'completed')).runs).toHaveLength(4)
    expect(seen.at(-1)[1]).toBe(1)
    expect((await rail.admin.stats(queue)).totals).toMatchObject({ failedAttempts: 6, removed: 1, completed: 1 })
  })

  test('by default, a failed job is delayed for about a second', async ({ rail }) => {
    const { id } = await rail.enqueue(jobs, null)
    const worker = rail.work(jobs.handle(() => Promise.reject(new Error('no'))))
    await new Promise((resolve) => worker.once('attemptFailed', resolve))
    await worker.stop()
    rail.store.clockOffset = -60_000
    const { state, nextRunAt, runs } = await rail.admin.getJob(jobs, { id })
    expect(state).toBe('delayed')
    expect(nextRunAt - runs[0].startedAt).toBeGreaterThanOrEqual(1000)
    expect(nextRunAt - runs[0].startedAt).toBeLessThan(3000)
  })

  test.for([
    ['a PermanentError', {}, {}, new (class Gone extends PermanentError {})('gone')],
    [`the job's own attempts`, {}, { attempts: 1 }, new Error('gone')],
    ['at-most-once delivery', { delivery: 'at-most-once' }, {}, new Error('gone')],
  ])('%s: dead at the first failure', async ([, policy, options, error], { rail, logs }) => {
    const queue = defineQueue('jobs', policy)
    const { id } = await rail.enqueue(queue, null, options)
    rail.work(queue.handle(() => Promise.reject(error)))
    expect(await untilState(rail, queue, id, 'dead')).toMatchObject({ failedAttempts: 1, error: { message: 'gone' } })
    await until(() => logs.some((line) => line.includes(`${id} of 'jobs' is dead`)))
  })

  test('a timeout aborts the signal, spends an attempt and frees the slot', async ({ rail }) => {
    const queue = defineQueue('jobs', { timeout: 30, attempts: 2, backoff: 0 })
    const signals = []
    const handler = queue.handle((job) => job.data === 0 && new Promise(() => signals.push(job.signal)))
    const [stuck, next] = await rail.enqueueMany(queue, numbered(2))
    rail.work(handler, { concurrency: 1 })
    expect((await untilState(rail, queue, stuck.id, 'dead')).error.code).toBe('TIMEOUT')
    await untilState(rail, queue, next.id, 'completed')
    expect(signals.map(({ reason }) => reason.code)).toEqual(['TIMEOUT', 'TIMEOUT'])
  })

  test('a backoff function that throws is reported, and the job is retried', async ({ rail, logs }) => {
    const queue = defineQueue('jobs', { backoff: () => 'soon' })
    await rail.enqueue(queue, null)
    rail.work(queue.handle(() => Promise.reject(new Error('no'))))
    expect((await untilTotal(rail, queue, 'failedAttempts', 1)).dead).toBe(0)
    expect(logs.join()).toContain(`The result of backoff is 'soon'`)
  })
})

describe('stopping', () => {
  test('with enough grace, a job longer than the lease completes once', async ({ rail, openRail }) => {
    let runs = 0
    const handler = jobs.handle(() => sleep(1500, runs++))
    const worker = rail.work(handler, { lease: 500 })
    await rail.enqueue(jobs, null)
    await until(() => runs)
    openRail().work(handler, { lease: 500 })
    await worker.stop({ grace: '20s' })
    expect([runs, (await rail.admin.stats(jobs)).totals]).toMatchObject([1, { completed: 1, recovered: 0 }])
  })

  test.for([
    ['heeds', (job) => once(job.signal, 'abort').then(() => job.signal.throwIfAborted())],
    ['ignores', () => new Promise(() => {})],
  ])('with too little, a job that %s its signal is handed back, with no attempt spent', async ([, work], { rail }) => {
    const runs = []
    const worker = rail.work(jobs.handle((job) => (runs.push(job), work(job))))
    const { id } = await rail.enqueue(jobs, null)
    await until(() => runs.length)
    await worker.stop({ grace: 20 })
    expect(runs[0].signal.reason.code).toBe('INTERRUPTED')
    expect(await rail.admin.getJob(jobs, { id })).toMatchObject({ state: 'waiting', failedAttempts: 0 })
    rail.work(jobs.handle((job) => runs.push(job)))
    await untilState(rail, jobs, id, 'completed')
    expect(runs[1].attempt).toBe(1)
  })

  test('an at-most-once job that is cut off is dead', async ({ rail }) => {
    const queue = defineQueue('jobs', { delivery: 'at-most-once' })
    const held = gate()
    const worker = rail.work(queue.handle(() => held.wait()))
    const { id } = await rail.enqueue(queue, null)
    await until(() => held.arrivals)
    await worker.stop({ grace: 0 })
    expect(await rail.admin.getJob(queue, { id })).toMatchObject({ state: 'dead', error: { code: 'INTERRUPTED' } })
  })

  test('a worker that is stopped at full speed has reported every job that it ran', async ({ rail }) => {
    await rail.enqueueMany(jobs, numbered(5000))
    let runs = 0
    const handler = jobs.handle(() => void (++runs === 1234 && worker.stop()))
    const worker = rail.work(handler, { concurrency: 100 })
    await until(() => runs >= 1234)
    await worker.stop()
    expect(await rail.admin.stats(jobs)).toMatchObject({ waiting: 5000 - runs, running: 0, stranded: 0, workers: 0 })
    expect(worker.healthy).toBe(false)
  })

  test('close waits for running jobs, which can still enqueue, and then refuses calls', async ({ rail, openRail }) => {
    const held = gate()
    rail.work(jobs.handle((job) => held.wait().then(() => job.enqueue(jobs, 'next'))))
    await rail.enqueue(jobs, 'first')
    await until(() => held.arrivals)
    const closing = rail.close()
    held.open()
    await closing
    expect(await openRail().admin.stats(jobs)).toMatchObject({ waiting: 1, totals: { completed: 1 } })
    await expect(rail.enqueue(jobs, null)).rejects.toMatchObject({ code: 'CLOSED' })
    await expect(rail.admin.stats(jobs)).rejects.toMatchObject({ code: 'CLOSED' })
    expect(() => rail.work(jobs.handle(() => {}))).toThrow('This rail is closed')
  })

  test('close sends the enqueues that nobody awaited', async ({ rail, openRail }) => {
    const sent = [rail.enqueue(jobs, 0), rail.enqueueMany(jobs, numbered(2500))]
    await rail.close()
    await Promise.all(sent)
    expect((await openRail().admin.stats(jobs)).waiting).toBe(2501)
  })
})
