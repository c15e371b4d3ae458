import { vi } from 'vitest'
import { defineQueue, PermanentError, typed } from '../../src/index.ts'
import { HOUR } from '../../src/model/duration.ts'
import { expect, test } from '../support/index.ts'
import { listAll, numbered, range } from '../support/jobs.ts'
import { FIXED_KEYS } from './fixed-keys.ts'
import { advance, look, rawClaims } from './watching.ts'

const options = { schema: typed<number>(), result: typed<number>(), backoff: '1d', boostAfter: '1m' } as const
const jobs = defineQueue('jobs', { ...options, groups: { ordered: true, rate: { limit: 50, per: '1m' } } })
const mixed = (count: number) =>
  range(count).map((data) => ({
    data,
    key: `key ${data}`,
    group: data % 7 ? `group ${data % 50}` : undefined,
    priority: data % 3,
  }))

const noisy = (queue: typeof jobs) =>
  queue.handle(async ({ data, step, log, progress }) => {
    await Promise.all([step('step', () => data), log('line'), progress(1)])
    if (data % 4 === 0) throw new PermanentError(`kind ${'ab'[data % 8 ? 0 : 1]}`)
    if (data % 9 === 0) throw new Error('later')
    return data
  })

test('removing every job of a queue that used keys, groups, steps and logs leaves only its fixed keys', async ({
  rail,
  redis,
  prefix,
}) => {
  await rail.enqueueMany(jobs, [...mixed(300), { data: 1, key: 'held', holdKey: '1m' }, { data: 1, expiresIn: 1 }])
  await rail.cancel(jobs, { key: 'key 5' })
  await advance(rail, 10)
  const worker = rail.work(noisy(jobs))
  await look(worker)
  await advance(rail, HOUR, worker)
  await worker.stop()
  for (const state of ['waiting', 'delayed', 'dead', 'completed', 'cancelled', 'expired'] as const)
    expect((await rail.admin.remove(jobs, { state })).removed, state).toBeGreaterThan(0)
  const names = (await redis.keys(`${prefix}:{jobs}:*`)).map((key) => key.split('}:')[1]!)
  expect(names.filter((name) => !FIXED_KEYS.includes(name))).toEqual([])
})

test('steps and logs go when their job leaves the history', async ({ rail, redis, prefix }) => {
  const brief = defineQueue('jobs', { ...options, keep: { completed: 2 } })
  await rail.enqueueMany(brief, numbered(50, { data: 1 }))
  await look(rail.work(noisy(brief)))
  expect(await redis.keys(`${prefix}:{jobs}:job:*`)).toHaveLength(2)
})

test('no call of a bulk operation works on more than a batch', async ({ startServer, openRail }) => {
  const server = await startServer()
  const rail = openRail({ url: server.url })
  const queue = defineQueue('jobs', options)
  await rail.enqueueMany(queue, mixed(2500))
  const worker = rail.work(
    queue.handle(() => Promise.reject(new PermanentError('no'))),
    { concurrency: 200 },
  )
  await look(worker.on('dead', () => {}))
  await worker.stop()
  const commands = await server.record(async () => {
    expect(await rail.admin.retry(queue, { all: true })).toEqual({ retried: 2500, keyTaken: [] })
    expect(await rail.admin.remove(queue, { state: 'waiting' })).toEqual({ removed: 2500 })
  })
  expect(commands.length).toBeGreaterThanOrEqual(20)
  expect(Math.max(...commands.map(({ length }) => length))).toBeLessThan(1100)
})

test('no call searches more than a slice of a queue', async ({ startServer, openRail }) => {
  const server = await startServer()
  const rail = openRail({ url: server.url })
  const queue = defineQueue('jobs')
  await rail.enqueueMany(queue, [...numbered(20_000), { data: 'needle' }])
  const commands = await server.record(async () => {
    expect(await listAll(rail, queue, { state: 'waiting', search: 'needle' })).toEqual(['needle'])
  })
  expect(commands.length).toBeGreaterThanOrEqual(10)
})

test('a long page of jobs is read in several calls, with or without a search', async ({ rail }) => {
  const queue = defineQueue('jobs')
  await rail.enqueueMany(
    queue,
    range(1100).map((number) => ({ data: `job ${number}` })),
  )
  const calls = vi.spyOn(rail.store, 'run')
  for (const search of [undefined, 'job']) {
    const first = await rail.admin.listJobs(queue, { state: 'waiting', search, limit: 990 })
    const second = await rail.admin.listJobs(queue, { state: 'waiting', search, limit: 990, cursor: first.cursor })
    expect([first.jobs.length, second.cursor]).toEqual([990, undefined])
    expect([...first.jobs, ...second.jobs].map(({ data }) => data)).toEqual(
      range(1100).map((number) => `job ${number}`),
    )
  }
  const replies = await Promise.all(calls.mock.results.map(({ value }) => value))
  expect(Math.max(...replies.map((reply) => reply?.jobs?.length ?? 0))).toBe(250)
})

test('no call moves more than a batch of the jobs that fall due together', async ({ rail, redis, prefix }) => {
  const queue = defineQueue('jobs')
  await rail.enqueueMany(queue, numbered(20_000, { delay: '1m' }))
  await advance(rail, HOUR)
  expect(await rawClaims(rail, queue)(1)).toBe(1)
  expect(await redis.zcard(`${prefix}:{jobs}:delayed`)).toBeGreaterThanOrEqual(19_000)
})
