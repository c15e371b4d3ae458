import { defineQueue, PermanentError } from '../../src/index.ts'
import { describeError } from '../../src/model/errors.ts'
import { glance } from '../features/watching.ts'
import { expect, test, until } from '../support/index.ts'
import { completed, range, untilState, untilTotal } from '../support/jobs.ts'

const HOUR = 3_600_000

function outage(detail) {
  const root = Object.assign(new Error('connect ECONNREFUSED 10.0.0.7:443'), { code: 'ECONNREFUSED' })
  return new Error(`The CRM did not answer: ${detail}`, { cause: new TypeError('fetch failed', { cause: root }) })
}

test.for([
  ['that all jobs share', () => outage('<p>Service Unavailable</p>'.repeat(50))],
  ['that names its job', (job) => outage(job.id)],
])(
  '20 failures with an error %s take under 1.5 KB a job, and a repeat adds nothing',
  async ([, errorOf], { startServer, openRail, redis: shared }) => {
    const server = await startServer()
    const rail = openRail({ url: server.url })
    const jobs = defineQueue('jobs', { backoff: HOUR })
    const count = 100
    async function bytesPerJob() {
      const keys = await redis.keys('*{jobs}:*')
      const sizes = keys
        .filter((key) => !/:(failures|minutes|timings)$/.test(key))
        .map((key) => redis.memory('USAGE', key, 'SAMPLES', 0))
      return (await Promise.all(sizes)).reduce((sum, size) => sum + size, 0) / count - 100
    }
    const redis = shared.duplicate({ path: server.socket })
    await rail.enqueueMany(
      jobs,
      range(count).map(() => ({ data: 'x'.repeat(98) })),
    )
    const handler = jobs.handle((job) => Promise.reject(errorOf(job)))
    const workers = ['pod-a', 'pod-b'].map((id) => rail.work(handler, { id, concurrency: 50 }))
    const sizes = []
    for (const attempt of range(20, 1)) {
      await untilTotal(rail, jobs, 'failedAttempts', attempt * count)
      if (attempt >= 19) sizes.push(await bytesPerJob())
      rail.store.clockOffset += HOUR
      await glance(...workers)
    }
    redis.disconnect()
    expect(Math.max(...sizes)).toBeLessThan(1500)
    // The skip list of delayed jobs varies by chance.
    expect(sizes[1] - sizes[0]).toBeLessThan(10)

    const [{ id, error }] = (await rail.admin.listJobs(jobs, { state: 'dead', limit: 1 })).jobs
    const { runs } = await rail.admin.getJob(jobs, { id })
    expect(await rail.admin.count(jobs, { state: 'dead', search: 'did not answer' })).toMatchObject({ count })
    expect(error.cause.cause.code).toBe('ECONNREFUSED')
    expect(runs).toMatchObject(
      range(20, 1).map((attempt) => ({ attempt, outcome: 'failed', error, worker: expect.stringMatching(/^pod-/) })),
    )
    expect(Math.round((runs[19].startedAt - runs[0].startedAt) / HOUR)).toBe(19)
  },
)

test('an outage of 5,000 jobs fits a server of 16 MB, and other queues go on', async ({ startServer, openRail }) => {
  const server = await startServer({ maxmemory: '16mb' })
  const rail = openRail({ url: server.url })
  const [jobs, other] = [defineQueue('jobs', { backoff: HOUR }), defineQueue('other')]
  const count = 5000
  await rail.enqueueMany(
    jobs,
    range(count).map(() => ({ data: 'x'.repeat(98) })),
  )
  const error = outage('<p>Service Unavailable</p>')
  const worker = rail.work(
    jobs.handle(() => Promise.reject(error)),
    { concurrency: 200 },
  )
  worker.on('attemptFailed', () => {}).on('dead', () => {})
  for (const attempt of range(20, 1)) {
    await untilTotal(rail, jobs, 'failedAttempts', attempt * count)
    await rail.enqueue(other, attempt)
    rail.store.clockOffset += HOUR
    await glance(worker)
  }
  expect((await rail.admin.stats(jobs)).dead).toBe(count)
  expect(Number(await server.info('used_memory'))).toBeLessThan(16 * 2 ** 20)
})

test('each run keeps its own error whole, and the texts go with the last job that has them', async ({
  rail,
  redis,
  prefix,
}) => {
  const jobs = defineQueue('jobs', { backoff: 0, keep: { completed: 0 } })
  const [a, b] = [outage('100% of "é/\n"'), new AggregateError([outage(1), 'text'])]
  const plan = [a, a, b, a, new PermanentError('')]
  const [first, second] = await rail.enqueueMany(jobs, [{ data: 1 }, { data: 2 }])
  let isMended = false
  rail.work(jobs.handle((job) => isMended || Promise.reject(plan[job.attempt - 1])))
  await untilState(rail, jobs, first.id, 'dead')
  await untilState(rail, jobs, second.id, 'dead')
  await rail.admin.remove(jobs, { id: first.id })
  const { runs } = await rail.admin.getJob(jobs, { id: second.id })
  expect(runs.map(({ error }) => error)).toEqual(plan.map(describeError))

  isMended = true
  await rail.admin.retry(jobs, { id: second.id })
  await completed(rail, jobs, 1)
  await until(async () => (await redis.exists(`${prefix}:{jobs}:errors`)) === 0)
})

test.for([
  ['one error', () => 'down', 25],
  ['ever new errors', (attempt) => `down ${attempt}`, 200],
])(
  'a job that fails 230 times with %s keeps its latest runs',
  async ([, messageOf, least], { rail, redis, prefix }) => {
    const jobs = defineQueue('jobs', { backoff: 0, attempts: 230 })
    const { id } = await rail.enqueue(jobs, null)
    rail.work(jobs.handle((job) => Promise.reject(new Error(messageOf(job.attempt)))))
    await untilTotal(rail, jobs, 'died', 1, 90_000)
    const { runs } = await rail.admin.getJob(jobs, { id })
    expect(runs.slice(runs.length - least)).toMatchObject(
      range(least, 231 - least).map((attempt) => ({ attempt, error: { message: messageOf(attempt) } })),
    )
    await rail.admin.remove(jobs, { id })
    expect(await redis.exists(`${prefix}:{jobs}:errors`)).toBe(0)
  },
)

test('a job that is postponed again and again takes no more memory, and shows its latest runs', async ({
  rail,
  redis,
  prefix,
}) => {
  const jobs = defineQueue('jobs', { backoff: 0 })
  let runs = 0
  const { id } = await rail.enqueue(jobs, null)
  rail.work(
    jobs.handle((job) => (++runs === 3 ? Promise.reject(new Error('once')) : job.postpone(runs < 300 ? 0 : HOUR))),
  )
  await until(() => runs === 300)

  const job = await untilState(rail, jobs, id, 'delayed')
  const shown = job.runs.map(({ attempt, outcome }) => `${attempt} ${outcome}`)
  expect(shown.slice(0, 3)).toEqual(['1 postponed', '1 postponed', '1 failed'])
  expect(new Set(shown.slice(3))).toEqual(new Set(['2 postponed']))
  expect(shown.length).toBeGreaterThan(20)
  expect((await redis.hvals(`${prefix}:{jobs}:job:${id}`)).join('').length).toBeLessThan(1000)
})
