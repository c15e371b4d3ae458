import { existsSync } from 'node:fs'
import { test as base, expect } from 'vitest'
import { defineQueue, defineTopic, typed } from '../../src/index.ts'
import { type TestRail, testRail } from '../../src/testing/index.ts'
import { gate, until } from '../support/waiting.ts'

const test = base.extend<{ rail: TestRail }>({
  // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
  rail: async ({}, use) => {
    const rail = await testRail({ now: new Date('2024-03-07T00:00:00Z') })
    await use(rail)
    expect((await rail.admin.overview()).filter(({ unaccounted }) => unaccounted !== 0)).toEqual([])
    await rail.close()
  },
})

const jobs = defineQueue('jobs')
const other = defineQueue('other')
const fail = jobs.handle((job) => Promise.reject(new Error(`attempt ${job.attempt}`)))

function recording(queue = jobs, pick = (job) => job.data) {
  const seen = []
  return { seen, handler: queue.handle((job) => void seen.push(pick(job))) }
}

test('a reminder runs after 24 hours, and not before', async ({ rail }) => {
  const { seen, handler } = recording()
  await rail.enqueue(jobs, 'remind', { delay: '24h' })
  await rail.advance('23h')
  expect((await rail.drain(handler)).completed).toBe(0)
  await rail.advance('1h')
  expect(await rail.admin.stats(jobs)).toMatchObject({ waiting: 1, delayed: 0, workers: 0 })
  expect(await rail.drain(handler)).toEqual({ completed: 1, failedAttempts: 0, dead: 0, errors: [] })
  expect(seen).toEqual(['remind'])
  expect((await rail.now()).toISOString()).toMatch(/^2024-03-08T00:00/)
})

const weeks = {
  'advance, then drain': async (rail, handler) => {
    await rail.advance('7d')
    await rail.drain(handler)
  },
  'several advances, then drain': async (rail, handler) => {
    for (const days of ['2d', '4d', '1d']) await rail.advance(days)
    await rail.drain(handler)
  },
  'a loop of days': async (rail, handler) => {
    for (let day = 0; day < 7; day++) {
      await rail.drain(handler)
      await rail.advance('1d')
    }
    await rail.drain(handler)
  },
  'a live worker': async (rail, handler) => {
    rail.work(handler)
    await rail.advance('7d')
  },
  'a drain for a week': (rail, handler) => rail.drain(handler, { for: '7d' }),
}

for (const [way, pass] of Object.entries(weeks)) {
  test(`every tick of a week runs, in order: ${way}`, async ({ rail }) => {
    const daily = recording(jobs, (job) => job.dueAt.toISOString().slice(8, 13))
    const hourly = recording(other, (job) => job.dueAt.getTime())
    await rail.schedule(jobs, 'daily', { cron: '0 9 * * *', timeZone: 'America/New_York', missed: 'skip' })
    await rail.schedule(other, 'hourly', { every: '1h' })
    await pass(rail, [daily.handler, hourly.handler])
    expect(daily.seen).toEqual(['07T14', '08T14', '09T14', '10T13', '11T13', '12T13', '13T13'])
    expect(hourly.seen).toEqual(Array.from({ length: 168 }, (_, hour) => hourly.seen[0] + hour * 3_600_000))
  })
}

test.for([
  ['skip', 0],
  ['latest', 1],
  ['all', 5],
])(`an outage of five ticks, with missed '%s', runs %i`, async ([missed, runs], { rail }) => {
  await rail.schedule(jobs, 'hourly', { every: '1h', missed })
  await rail.advance('5.5h', { outage: true })
  expect((await rail.drain(jobs.handle(() => {}))).completed).toBe(runs)
})

test('a loop of drain and advance makes one attempt each time', async ({ rail }) => {
  await rail.enqueue(jobs, null)
  // The clock runs on during a drain, which on a busy machine may outlast the default's first second.
  const patient = defineQueue('jobs', { backoff: '30m' }).handle(fail.run)
  for (let attempt = 1; attempt <= 20; attempt++) {
    const { errors, dead } = await rail.drain(patient)
    expect([errors.map(({ message }) => message), dead]).toEqual([[`attempt ${attempt}`], attempt === 20 ? 1 : 0])
    await rail.advance('1h')
  }
})

test('a drain for a day makes all twenty attempts, each after its backoff', async ({ rail }) => {
  const { id } = await rail.enqueue(jobs, null)
  expect(await rail.drain(fail, { for: '24h' })).toMatchObject({ failedAttempts: 20, dead: 1 })
  const starts = (await rail.admin.getJob(jobs, { id })).runs.map(({ startedAt }) => startedAt.getTime())
  expect(starts[10] - starts[9]).toBeGreaterThanOrEqual(512_000)
  expect(starts[10] - starts[9]).toBeLessThan(650_000)
})

test('a drain runs the jobs, events and replies that its jobs cause', async ({ rail }) => {
  const orders = defineTopic('orders')
  const replies = recording(defineQueue('replies'), (job) => job.data.result)
  void rail.enqueue(jobs, 1)
  const drained = await rail.drain([
    replies.handler,
    other.handle((job) => job.data * 2),
    orders
      .subscription('billing', { from: 'start' })
      .handle((job) => job.enqueue(other, job.data, { replyTo: replies.handler.source })),
    jobs.handle((job) => void (job.data < 5 ? job.enqueue(jobs, job.data + 1) : job.publish(orders, job.data))),
  ])
  expect([drained.completed, replies.seen]).toEqual([8, [10]])
})

test('live workers follow a chain of delays across queues', async ({ rail }) => {
  const days = []
  const hop = (to) => (job) => {
    days.push(job.dueAt.getUTCDate())
    return job.enqueue(to, null, { delay: '1d' })
  }
  rail.work(jobs.handle(hop(other)))
  rail.work(other.handle(hop(jobs)))
  await rail.enqueue(jobs, null)
  await rail.advance('4.5d')
  expect(days).toEqual([7, 8, 9, 10, 11])
})

test('a rate limit holds a drain back until the clock moves', async ({ rail }) => {
  const limited = defineQueue('limited', { rate: { limit: 2, per: '1m' } })
  const handler = limited.handle(() => {})
  await rail.enqueueMany(
    limited,
    Array.from({ length: 10 }, (_, data) => ({ data })),
  )
  expect((await rail.drain(handler)).completed).toBe(2)
  expect((await rail.drain(handler, { for: '2.5m' })).completed).toBe(4)
})

test('a request is answered by a drain', async ({ rail }) => {
  const answer = rail.request(jobs, 21)
  await rail.drain(jobs.handle((job) => job.data * 2))
  expect(await answer).toBe(42)
})

test('advance goes on past a handler that waits for the test', async ({ rail }) => {
  const held = gate()
  await rail.schedule(jobs, 'hourly', { every: '1h' })
  rail.work(jobs.handle(() => held.wait()))
  await rail.advance('5h')
  expect([held.arrivals, (await rail.admin.schedules(jobs))[0].skipped]).toEqual([1, 4])
  held.open()
  await rail.advance('1h')
  await until(() => held.arrivals === 2)
})

test('a drain that would never end rejects', async ({ rail }) => {
  await rail.enqueue(jobs, null)
  const endless = jobs.handle((job) => job.enqueue(jobs, null))
  await expect(rail.drain(endless, { maxRuns: 50 })).rejects.toThrow(`'jobs' still has work after 50 runs`)
  expect(await rail.admin.stats(jobs)).toMatchObject({ running: 0, workers: 0 })
})

test('bad arguments are refused', async ({ rail }) => {
  await expect(rail.advance('soon')).rejects.toMatchObject({ code: 'INVALID_OPTION' })
  await expect(rail.drain(fail, { four: '1h' })).rejects.toThrow(`Did you mean 'for'?`)
  await expect(rail.drain(jobs)).rejects.toThrow('must be a handler')
  await expect(testRail({ url: rail.url })).rejects.toThrow('unknown option')
})

test('closing deletes the folder, though a handler hangs', async () => {
  const rail = await testRail()
  const held = gate()
  rail.work(jobs.handle(() => held.wait()))
  await rail.enqueue(jobs, null)
  await until(() => held.arrivals)
  await rail.close()
  expect(existsSync(rail.url)).toBe(false)
  await expect(rail.drain(fail)).rejects.toMatchObject({ code: 'CLOSED' })
})

test('a wait for a result outlasts days of the moved clock', async ({ rail }) => {
  const reports = defineQueue('reports', { result: typed<string>() })
  const { id } = await rail.enqueue(reports, null)
  const result = rail.result(reports, { id }, { waitFor: '4s' })
  // Watches start in their order, so the first has started once this one has.
  for await (const _ of rail.watch(reports, { id })) break

  await rail.drain(
    reports.handle((job) => job.sleep('rest', '1h').then(() => 'done')),
    { for: '3d' },
  )

  expect(await result).toBe('done')
})
