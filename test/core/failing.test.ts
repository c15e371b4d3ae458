import { defineQueue, PermanentError } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'
import { numbered, untilState, untilTotal } from '../support/jobs.ts'

const jobs = defineQueue('jobs')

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
  expect(runs[0].error.stack).toContain('failing.test.ts')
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

test('a logger that rejects ends no process', async ({ openRail }) => {
  let calls = 0
  const reject = () => (calls++, Promise.reject(new Error('The log is down.')))
  const rail = openRail({ logger: { warn: reject, error: reject } })
  const once = defineQueue('once', { attempts: 1 })
  await rail.enqueue(once, null)
  rail.work(once.handle(() => Promise.reject(new Error('no'))))
  // Vitest fails the run on an unhandled rejection.
  await until(() => calls > 0)
  expect((await rail.admin.stats(once)).dead).toBe(1)
})
