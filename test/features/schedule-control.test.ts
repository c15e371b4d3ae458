// A schedule's bounds, what an operator does to it, and what must never freeze it.
import { defineMessage, defineQueue, type Job, type Rail, typed } from '../../src/index.ts'
import { DAY, HOUR, MINUTE } from '../../src/model/duration.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { completed, range } from '../support/jobs.ts'
import { advance, look, stateOf } from './watching.ts'

const jobs = defineQueue('jobs', { schema: typed<any>(), backoff: '1d' })
const info = async (rail: Rail, name = 'it') => (await rail.admin.getSchedule(jobs, name))!
const serverNow = (rail: Rail) => Date.now() + rail.store.clockOffset

function record(rail: Rail, run: (job: Job) => unknown = () => {}) {
  const seen: Job[] = []
  const worker = rail.work(jobs.handle((job) => (seen.push(job), run(job))))
  const hours = async (count: number) => {
    await look(worker)
    for (const _ of range(count)) await advance(rail, HOUR, worker)
  }
  return { seen, worker, hours, ticks: () => seen.map((job) => +job.dueAt) }
}

/** Lets a worker that is running a job see the new time, and waits until the schedule has been planned. */
async function passTick(rail: Rail, redis, prefix: string, worker) {
  const read = () => redis.hget(`${prefix}:{jobs}:schedules`, 'it')
  const before = await read()
  rail.store.clockOffset += HOUR
  for (const consumer of worker.epoch.consumers) consumer.sweep()
  await until(async () => (await read()) !== before)
}

test('a job that only waits for a retry gives way to the next tick, and is dead with its error', async ({ rail }) => {
  const { seen, worker, hours } = record(rail, () => Promise.reject(new RangeError(`run ${seen.length}`)))
  const died: string[] = []
  worker.on('dead', (job, error) => died.push(`${job.schedule}: ${error.message}`))
  await rail.schedule(jobs, 'it', { every: '1h' })
  await hours(3)
  expect(died).toEqual(['it: run 1', 'it: run 2'])
  expect((await rail.admin.listJobs(jobs, { state: 'dead' })).jobs).toMatchObject([
    { schedule: 'it', error: { name: 'RangeError', message: 'run 2' } },
    { schedule: 'it', error: { message: 'run 1' } },
  ])
  expect(await info(rail)).toMatchObject({
    ticks: 3,
    skipped: 0,
    recent: [{ outcome: undefined }, { outcome: 'dead' }, { outcome: 'dead' }],
  })
})

test('a job that has put itself off does not give way', async ({ rail }) => {
  const { seen, hours } = record(rail, (job) => job.postpone('1d'))
  await rail.schedule(jobs, 'it', { every: '1h' })
  await hours(3)
  expect([seen.length, (await info(rail)).skipped]).toEqual([1, 2])
})

test(`under missed: 'all', later ticks wait for the retry, and then all run`, async ({ rail }) => {
  const { seen, ticks, hours } = record(rail, () => seen.length > 1 || Promise.reject(new Error('once')))
  await rail.schedule(jobs, 'it', { every: '1h', missed: 'all' })
  await hours(4)
  expect(seen).toHaveLength(1)
  await rail.admin.runNow(jobs, { id: seen[0]!.id })
  await completed(rail, jobs, 4)
  expect(ticks().map((tick) => (tick - ticks()[0]!) / HOUR)).toEqual([0, 0, 1, 2, 3])
  expect((await info(rail)).skipped).toBe(0)
})

test.for(['latest', 'skip', 'all'] as const)(
  'a run by hand neither overlaps nor costs a tick, with missed: %s',
  async (missed, { rail, redis, prefix }) => {
    const held = gate()
    const { worker, ticks } = record(rail, () => held.wait())
    await look(worker)
    await rail.schedule(jobs, 'it', { every: '1h', missed })
    const [tick] = (await info(rail)).next
    const { id, duplicate } = await rail.admin.runSchedule(jobs, 'it')
    expect([duplicate, await rail.admin.runSchedule(jobs, 'it')]).toEqual([false, { id, duplicate: true }])
    await until(() => held.arrivals)
    await passTick(rail, redis, prefix, worker)
    expect((await rail.admin.stats(jobs)).totals.enqueued).toBe(1)
    rail.store.clockOffset += 5 * MINUTE
    held.open()
    await completed(rail, jobs, 2)
    expect(ticks()[1]).toBe(+tick!)
    expect(await info(rail)).toMatchObject({ ticks: 1, skipped: 0, recent: [{ byHand: false }, { id, byHand: true }] })
  },
)

test('a run by hand that fails while a tick waits for it gives way to the one after', async ({
  rail,
  redis,
  prefix,
}) => {
  const held = gate()
  const { seen, worker, hours } = record(
    rail,
    () => seen.length > 1 || held.wait().then(() => Promise.reject(new Error('no'))),
  )
  await rail.schedule(jobs, 'it', { every: '1h' })
  const job = await rail.admin.runSchedule(jobs, 'it')
  await until(() => held.arrivals)
  await passTick(rail, redis, prefix, worker)
  held.open()
  await hours(1)
  expect([await stateOf(rail, jobs, job), seen.length]).toEqual(['dead', 2])
})

test.for([
  [{ every: '1h' }, { every: '90m' }],
  [{ every: '1h' }, { every: '1h', jitter: '10m' }],
  [{ every: '2h' }, { cron: '@yearly' }],
] as const)('two releases that declare %j in turn still tick', async (timings, { rail }) => {
  const { seen, worker } = record(rail)
  await look(worker)
  for (const turn of range(18)) {
    await rail.schedule(jobs, 'it', { ...timings[turn % 2]!, from: new Date(serverNow(rail) - 5000), missed: 'skip' })
    await advance(rail, 20 * MINUTE, worker)
  }
  await look(worker)
  expect(seen.length + (await info(rail)).skipped).toBeGreaterThanOrEqual(2)
  expect(seen.length).toBeLessThanOrEqual(6)
})

test.for([{ every: '1m' }, { cron: '* * * * *' }] as const)(
  '%j goes on after the clock has run an hour fast',
  async (timing, { rail }) => {
    await Promise.all(range(450).map((at) => rail.schedule(jobs, `tenant ${at}`, timing)))
    const { seen, worker } = record(rail)
    await advance(rail, HOUR, worker)
    await advance(rail, -HOUR, worker)
    const before = seen.length
    await advance(rail, MINUTE, worker)
    expect(new Set(seen.slice(before).map((job) => job.schedule)).size).toBe(450)
  },
)

test('a tick that ran early on a fast clock does not run again', async ({ rail }) => {
  await rail.schedule(jobs, 'it', { every: '1d' })
  const { ticks, worker } = record(rail)
  for (const step of [DAY + MINUTE, -HOUR, HOUR, DAY]) await advance(rail, step, worker)
  expect(ticks().map((tick) => tick - ticks()[0]!)).toEqual([0, DAY])
})

test.for([{ every: '1h' }, { cron: '0 * * * *' }] as const)(
  '%j ticks from `from` to `until`, both included',
  async (timing, { rail }) => {
    const start = (Math.ceil(Date.now() / HOUR) + 2) * HOUR
    // On the half hour, no real time that passes brings a tick.
    rail.store.clockOffset = start - 2.5 * HOUR - Date.now()
    const { ticks, hours } = record(rail)
    const declare = (last: number) =>
      rail.schedule(jobs, 'it', { ...timing, from: new Date(start), until: new Date(start + last * HOUR) })
    await declare(2)
    expect((await info(rail)).next.map(Number)).toEqual(range(3).map((hour) => start + hour * HOUR))
    await hours(8)
    await declare(2)
    await hours(1)
    expect(ticks()).toEqual(range(3).map((hour) => start + hour * HOUR))
    expect(await info(rail)).toMatchObject({ ended: true, next: [], skipped: 0 })
    expect((await rail.admin.stats(jobs)).overdueTickMs).toBe(0)
    await declare(100)
    await hours(1)
    expect([ticks().length, (await info(rail)).skipped]).toEqual([4, 0])
  },
)

test('ticks that were missed stop at `until`, and at `limit`', async ({ rail }) => {
  await rail.schedule(jobs, 'until', { every: '1h', missed: 'all', until: new Date(Date.now() + 3.5 * HOUR) })
  await rail.schedule(jobs, 'limit', { every: '1h', missed: 'all', limit: 2 })
  await advance(rail, DAY)
  const { seen, worker } = record(rail)
  await look(worker)
  expect(
    seen
      .map((job) => job.schedule!)
      .sort()
      .join(),
  ).toBe('limit,limit,until,until,until')
})

test('declaring a schedule again does not reset its count, and a run by hand is not counted', async ({ rail }) => {
  const { seen, hours } = record(rail)
  for (const every of ['1h', '1h', '59m', '1h'] as const) {
    await rail.schedule(jobs, 'it', { every, limit: 2 })
    await hours(1)
  }
  await rail.admin.runSchedule(jobs, 'it')
  await completed(rail, jobs, 3)
  expect(await info(rail)).toMatchObject({ ticks: 2, limit: 2, ended: true })
  await rail.schedule(jobs, 'it', { every: '1h', limit: 3 })
  await hours(3)
  expect(seen).toHaveLength(4)
})

test('jitter is fixed by the name, and spreads schedules out', async ({ rail }) => {
  const names = range(40).map((at) => `tenant ${at}`)
  const offsets = async () => {
    await Promise.all(names.map((name) => rail.schedule(jobs, name, { cron: '@hourly', jitter: '10m' })))
    return (await rail.admin.schedules(jobs)).map(({ next }) => [...new Set(next.map((tick) => +tick % HOUR))])
  }
  const first = await offsets()
  expect(new Set(first.flat()).size).toBe(40)
  expect(first.flat()).toHaveLength(40)
  expect(Math.max(...first.flat())).toBeLessThan(10 * MINUTE)
  await Promise.all(names.map((name) => rail.unschedule(jobs, name)))
  expect(await offsets()).toEqual(first)
})

test('its jobs have its group, its priority and its name', async ({ rail }) => {
  await rail.schedule(jobs, 'it', { every: '1h', group: 'acme', priority: 7 })
  await rail.enqueue(jobs, 'plain')
  const { seen, hours } = record(rail)
  await hours(1)
  expect(seen.map(({ schedule, group }) => [schedule, group])).toEqual([
    [undefined, undefined],
    ['it', 'acme'],
  ])
  expect(await rail.admin.getJob(jobs, { id: seen[1]!.id })).toMatchObject({ schedule: 'it', priority: 7 })
})

test('a paused schedule stays paused through a deploy, and owes nothing when it is resumed', async ({ rail }) => {
  const options = { every: '1h', missed: 'all' } as const
  await rail.schedule(jobs, 'it', options)
  const [first] = (await info(rail)).next
  await rail.admin.pauseSchedule(jobs, 'it')
  await rail.schedule(jobs, 'it', options)
  await advance(rail, 3.5 * HOUR)
  expect(await info(rail)).toMatchObject({ paused: true, ended: false, next: [] })
  expect((await rail.admin.stats(jobs)).overdueTickMs).toBe(0)
  const { ticks, hours } = record(rail)
  await hours(1)
  await rail.admin.resumeSchedule('jobs', 'it')
  await hours(1)
  expect(ticks()).toEqual([+first! + 4 * HOUR])
  for (const action of ['pauseSchedule', 'resumeSchedule', 'runSchedule'] as const)
    await expect(rail.admin[action](jobs, 'other')).rejects.toMatchObject({ code: 'NOT_FOUND' })
  expect(await info(rail, 'other')).toBeUndefined()
})

test('a listing pages through every queue, and searches names in any case', async ({ rail, redis, prefix }) => {
  const other = defineQueue('other.queue')
  await Promise.all([
    ...range(6, 10).map((at) => rail.schedule(jobs, `tenant ${at}`, { every: '1h' })),
    rail.schedule(other, 'Élodie. 12', { every: '1h' }),
  ])
  // As an earlier release leaves them.
  await redis.del(`${prefix}:{jobs}:schedules:names`)
  const pages = async (queue, options) => {
    const all: string[] = []
    let cursor
    do {
      const page = await rail.admin.listSchedules(queue, { ...options, cursor })
      all.push(page.schedules.map(({ name }) => name.slice(-2)).join())
      cursor = page.cursor
    } while (cursor)
    return all
  }
  expect(await pages(undefined, { limit: 3 })).toEqual(['10,11,12', '13,14,15', '12'])
  expect(await pages(jobs, { limit: 3 })).toEqual(['10,11,12', '13,14,15'])
  expect(await pages(undefined, { limit: 1, search: ' 12' })).toEqual(['12', '12'])
  expect((await rail.admin.listSchedules({ search: 'éLO' })).schedules).toMatchObject([{ queue: 'other.queue' }])
  await expect(rail.admin.listSchedules(jobs, { cursor: 'nonsense' })).rejects.toThrow('options.cursor')
})

test.for([
  [{ limit: 0 }, 'options.limit'],
  [{ from: '2030-01-01' }, 'options.from'],
  [{ from: new Date(2e12), until: new Date(1e12) }, 'options.until'],
  [{ jitter: 'some' }, 'options.jitter'],
  [{ priority: 101 }, 'options.priority'],
  [{ group: '' }, 'options.group'],
] as const)('%j is refused, and changes nothing', async ([options, message], { rail }) => {
  await expect(rail.schedule(jobs, 'it', { every: '1h', ...options } as never)).rejects.toThrow(message)
  expect(await rail.admin.queues()).toEqual([])
})

test('a job that has failed, and has since gone on to a wait, does not give way', async ({ rail }) => {
  const approval = defineMessage('approval')
  const { seen, worker, hours } = record(rail, async (job) => {
    if (job.attempt === 1) throw new Error('once')
    await job.receive('review', approval)
  })
  await rail.schedule(jobs, 'it', { every: '1h' })
  await hours(1)
  const { id } = seen[0]!
  await advance(rail, MINUTE)
  await rail.admin.runNow(jobs, { id })
  await hours(1)
  await rail.admin.pause(jobs)
  await rail.send(jobs, { id }, approval, true)
  await advance(rail, HOUR, worker)
  expect([await stateOf(rail, jobs, { id }), (await info(rail)).skipped]).toEqual(['waiting', 2])
})

test('a job that gives way joins the dead group of its error', async ({ rail }) => {
  const { hours } = record(rail, () => Promise.reject(new Error('The endpoint answered 503')))
  await rail.enqueue(jobs, 0, { attempts: 1 })
  await rail.schedule(jobs, 'it', { every: '1h' })
  await hours(2)
  expect(await rail.admin.deadGroups(jobs)).toMatchObject([{ count: 2 }])
})

test.for<[string, (job: Job) => unknown]>([
  ['postponed', (job) => job.postpone('30d')],
  ['suspended', (job) => job.sleep('rest', '30d')],
])('health names the %s job that stops a schedule, until that ends', async ([, run], { rail }) => {
  const finding = async () => (await rail.admin.health()).findings.find(({ code }) => code === 'blocked-schedule')
  await rail.schedule(jobs, 'it', { every: '1h', data: null })
  const { seen, hours } = record(rail, run)
  await hours(1)
  expect([seen.length, await finding()]).toEqual([1, undefined])

  await hours(2)
  const [{ id, dueAt }] = seen
  expect((await finding())!.message).toMatch(new RegExp(`schedule .it. has made no job for .* its job ${id} `))
  expect((await rail.admin.stats(jobs)).blockedSchedule).toEqual({ name: 'it', jobId: id, since: dueAt })

  await rail.cancel(jobs, { id })
  expect(await finding()).toBeUndefined()
})
