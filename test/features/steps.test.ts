import { setImmediate as turn } from 'node:timers/promises'
import { defineQueue, type Job, type Rail } from '../../src/index.ts'
import { describe, expect, gate, test, until } from '../support/index.ts'
import { completed, numbered, range } from '../support/jobs.ts'
import { look } from './watching.ts'

const jobs = defineQueue('jobs', { backoff: 0, attempts: 3 })

/** Runs one job to its end, and gives its record. */
async function run(rail: Rail, handler: (job: Job) => unknown) {
  const { id } = await rail.enqueue(jobs, 0)
  await look(rail.work(jobs.handle(handler)))
  return (await rail.admin.getJob(jobs, { id }))!
}

test('a recorded step gives its result to later runs, and one that failed runs again', async ({ rail }) => {
  const calls: string[] = []
  const results: unknown[] = []
  const job = await run(rail, async ({ step, attempt }) => {
    results.push(await step('charge', () => (calls.push('charge'), { at: new Date(attempt), note: 'a\tb' })))
    results.push(await step('nothing', () => void calls.push('nothing')))
    await step('ship', () => (calls.push('ship'), attempt === 1 ? Promise.reject(new Error('no')) : 1))
  })
  expect(calls).toEqual(['charge', 'nothing', 'ship', 'ship'])
  expect(results).toEqual(range(2).flatMap(() => [{ at: new Date(1), note: 'a\tb' }, undefined]))
  expect(job.steps.map(({ name }) => name)).toEqual(['charge', 'nothing', 'ship'])
})

test('in one run, a name runs once, unless its work failed', async ({ rail }) => {
  let calls = 0
  let results
  await run(rail, async ({ step }) => {
    const work = () => {
      if (++calls === 1) throw new Error('no')
      return calls
    }
    await step('a', work).catch(() => {})
    results = await Promise.all([step('a', work), step('a', work)])
  })
  expect(results).toEqual([2, 2])
})

test('a step that is still running when another fails is recorded', async ({ rail }) => {
  let charges = 0
  const job = await run(rail, ({ step, attempt }) =>
    Promise.all([
      step('charge', () => rail.ping().then(() => ++charges)),
      step('mail', () => (attempt === 1 ? Promise.reject(new Error('no')) : 0)),
    ]),
  )
  expect([job.state, charges]).toEqual(['completed', 1])
})

test('steps outlast a worker that is taken for dead, which can then record none', async ({ rail, openRail }) => {
  const held = gate()
  const calls: string[] = []
  let late: Promise<unknown> | undefined
  const first = jobs.handle(async ({ step }) => {
    await step('a', () => calls.push('a'))
    await (late = step('b', () => held.wait().then(() => 'stale')))
  })
  openRail().work(first, { id: 'pod' })
  const { id } = await rail.enqueue(jobs, 0)
  await until(() => held.arrivals)
  const second = jobs.handle(async ({ step }) => {
    await step('a', () => calls.push('a'))
    held.open()
    await expect(late).rejects.toMatchObject({ code: 'INTERRUPTED' })
    await step('b', () => 'fresh')
  })
  rail.work(second, { id: 'pod' })
  await completed(rail, jobs, 1)
  expect(calls).toEqual(['a'])
  expect((await rail.admin.getJob(jobs, { id }))!.steps).toMatchObject([{ result: 1 }, { result: 'fresh' }])
})

test.for([
  [{ callback() {} }, /result.callback/],
  ['x'.repeat(1_100_000), /charge.*ran, but/],
] as const)('a step whose result cannot be stored is never run again, case %#', async ([result, message], { rail }) => {
  let calls = 0
  const job = await run(rail, async ({ step }) => {
    const work = () => (calls++, result)
    await step('charge', work).catch(() => step('charge', work))
  })
  expect(job).toMatchObject({ state: 'dead', failedAttempts: 1, error: { message: expect.stringMatching(message) } })
  await rail.admin.retry(jobs, { id: job.id })
  await until(async () => (await rail.admin.stats(jobs)).totals.died === 2)
  expect(calls).toBe(1)
})

test.for([
  [1000, 1],
  [8, 1_000_000],
] as const)('a job has room for %i steps of %i bytes', async ([count, bytes], { rail }) => {
  const job = await run(rail, async ({ step }) => {
    for (const at of range(count + 1)) await step(`step ${at}`, () => 'x'.repeat(bytes))
  })
  expect(job).toMatchObject({ state: 'dead', error: { code: 'TOO_LARGE' } })
  expect(job.steps).toHaveLength(count)
})

test('progress and logs can be read while the job runs', async ({ rail }) => {
  const held = gate()
  rail.work(jobs.handle((job) => Promise.all([job.progress({ done: 1n }), job.log('a\tb\n')]).then(() => held.wait())))
  const { id } = await rail.enqueue(jobs, 0)
  await until(() => held.arrivals)
  expect(await rail.admin.getJob(jobs, { id })).toMatchObject({
    state: 'running',
    progress: { done: 1n },
    logs: [{ text: 'a\tb\n' }],
  })
})

test('details that nobody awaits are kept: the last progress, and the latest 200 lines, each clipped', async ({
  rail,
}) => {
  const job = await run(rail, async ({ log, progress }) => {
    for (const at of range(1000)) {
      void log(`line ${at}`)
      void progress(at)
      if (at % 300 === 0) await turn()
    }
    void log('x'.repeat(1_000_000))
  })
  expect(job.progress).toBe(999)
  expect(job.logs.map(({ text }) => text)).toEqual([
    ...range(199).map((at) => `line ${801 + at}`),
    `${'x'.repeat(1999)}…`,
  ])
})

test('progress that is too large is refused', async ({ rail }) => {
  expect((await run(rail, (job) => job.progress('x'.repeat(20_000)))).error).toMatchObject({ code: 'TOO_LARGE' })
})

test('the details of a cancelled run are dropped without a complaint', async ({ rail, logs }) => {
  const job = await run(rail, ({ id, log }) => {
    void rail.cancel(jobs, { id })
    void log('too late')
  })
  expect([job.state, job.logs, logs]).toEqual(['cancelled', [], []])
})

test('job.enqueue uses the rail of the worker, even while that closes, and once inside a step', async ({
  rail,
  openRail,
}) => {
  const next = defineQueue('next')
  const closing = openRail()
  const held = gate()
  closing.work(
    jobs.handle(async (job) => {
      await job.step('follow up', () => job.enqueue(next, 'once'))
      if (job.attempt === 1) throw new Error('no')
      await held.wait()
      await job.enqueue(next, 'while closing', { priority: -1 })
    }),
  )
  await rail.enqueue(jobs, 0)
  await until(() => held.arrivals)
  const closed = closing.close()
  held.open()
  await closed
  expect((await rail.admin.listJobs(next, { state: 'waiting' })).jobs.map(({ data }) => data)).toEqual([
    'once',
    'while closing',
  ])
})

test('a step that postpones its job is not recorded, and runs again', async ({ rail }) => {
  let calls = 0
  const { id } = await rail.enqueue(jobs, 0)
  rail.work(jobs.handle((job) => job.step('call', () => (++calls === 1 ? job.postpone(1) : 'done'))))
  await completed(rail, jobs, 1)
  expect(calls).toBe(2)
  expect((await rail.admin.getJob(jobs, { id }))!.steps).toMatchObject([{ name: 'call', result: 'done' }])
})

test('the steps and waits after a step that has postponed its job are left for the next run', async ({ rail }) => {
  let calls = 0
  const seen: unknown[] = []
  await rail.enqueue(jobs, 0)
  rail.work(
    jobs.handle(async (job) => {
      const answer = await job.step('call', () => (++calls < 3 ? job.postpone(1) : 'done'))
      if (calls === 2) await job.sleep('never ends', '30d')
      await job.step('use', () => seen.push(answer))
    }),
  )
  expect((await completed(rail, jobs, 1)).totals.failedAttempts).toBe(0)
  expect(seen).toEqual(['done'])
})

test('a slow step is recorded though a later step of another branch postpones the job, in every run', async ({
  rail,
}) => {
  const [charges, calls] = [new Map<unknown, number>(), new Map<unknown, number>()]
  const count = (counts: Map<unknown, number>, { data }: Job) => counts.set(data, (counts.get(data) ?? 0) + 1).get(data)
  await rail.enqueueMany(jobs, numbered(30))
  const handler = jobs.handle((job) => {
    const held = gate()
    const call = () => job.step('call', () => (count(calls, job) === 1 ? job.postpone(1) : 'done'))
    return Promise.all([
      job.step('charge', () => held.wait().then(() => count(charges, job))),
      job
        .step('lookup', () => {})
        .then(call)
        .then(() => held.open()),
    ])
  })
  rail.work(handler, { concurrency: 1 })
  await completed(rail, jobs, 30)
  expect([...charges.values()]).toEqual(range(30).map(() => 1))
})

// A worker follows the work of steps exactly only in a handler's first runs.
describe.for([0, 30])('after %i other runs of the handler', (earlier) => {
  async function runLast(rail: Rail, last: (job: Job) => unknown) {
    await rail.enqueueMany(jobs, numbered(earlier + 1))
    const handler = jobs.handle((job) => (job.data === earlier ? last(job) : job.step('only', () => {})))
    rail.work(handler, { concurrency: 1 })
    await completed(rail, jobs, earlier + 1)
  }

  test('a step that ends beside one that has postponed the job is recorded', async ({ rail }) => {
    const calls = { limited: 0, other: 0 }
    const held = gate()
    await runLast(rail, (job) =>
      Promise.all([
        job.step('other', () => held.wait().then(() => ++calls.other)),
        job.step('limited', () => (++calls.limited === 1 ? job.postpone(1) : 'done')).then(() => held.open()),
      ]),
    )
    expect(calls).toEqual({ limited: 2, other: 1 })
  })

  test.for<[string, (inner: () => Promise<unknown>) => Promise<unknown>]>([
    ['at once', (inner) => inner()],
    ['after an await', (inner) => Promise.resolve().then(inner)],
    ['from a callback', (inner) => new Promise((resolve) => setImmediate(() => void inner().then(resolve)))],
  ])('a step runs again if one that it calls %s postpones the job', async ([, reach], { rail }) => {
    let calls = 0
    await runLast(rail, (job) =>
      job.step('outer', async () => {
        await reach(() => job.step('inner', () => (++calls === 1 ? job.postpone(1) : 'done')))
      }),
    )
    expect(calls).toBe(2)
  })
})

test('a job that postpones itself and then waits runs again after its delay', async ({ rail }) => {
  let runs = 0
  await rail.enqueue(jobs, 0)
  rail.work(jobs.handle((job) => ++runs === 1 && (job.postpone(1), job.sleep('nap', '30d'))))
  await completed(rail, jobs, 1)
})
