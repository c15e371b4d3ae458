import { defineQueue, PermanentError, typed } from '../../src/index.ts'
import { HOUR, MINUTE } from '../../src/model/duration.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { collect, completed, numbered, range, untilState } from '../support/jobs.ts'
import { advance, look, stateOf } from './watching.ts'

const jobs = defineQueue('jobs', { schema: typed<any>(), backoff: '1h' })
const replace = { key: 'k', onDuplicate: 'replace' } as const

test.for([0, 1000])('a key is taken until its job ends, with a history of %i', async (kept, { rail }) => {
  const queue = defineQueue('jobs', { keep: { completed: kept } })
  const first = await rail.enqueue(queue, 1, { key: 'k', delay: '1h' })
  const duplicate = { id: first.id, duplicate: true }
  expect(await rail.enqueue(queue, 'delayed', { key: 'k' })).toEqual(duplicate)
  await advance(rail, HOUR)
  expect(await rail.enqueue(queue, 'waiting', { key: 'k' })).toEqual(duplicate)
  const held = gate()
  const seen: unknown[] = []
  rail.work(queue.handle((job) => (seen.push([job.key, job.data]), held.wait())))
  await until(() => held.arrivals)
  expect(await rail.enqueue(queue, 'running', { key: 'k' })).toEqual(duplicate)
  held.open()
  await completed(rail, queue, 1)
  expect(await rail.enqueue(queue, 3, { key: 'k' })).toMatchObject({ duplicate: false })
  await completed(rail, queue, 2)
  expect(seen).toEqual([
    ['k', 1],
    ['k', 3],
  ])
})

test('of many racing enqueues, in one call or from several rails, one is added', async ({ rail, openRail }) => {
  const results = (
    await Promise.all(range(4).map(() => openRail().enqueueMany(jobs, numbered(50, { key: 'k' }))))
  ).flat()
  expect(results.filter(({ duplicate }) => !duplicate)).toHaveLength(1)
  expect(new Set(results.map(({ id }) => id)).size).toBe(1)
  expect((await rail.admin.stats(jobs)).waiting).toBe(1)
})

test('any text is a key, and each queue has its own', async ({ rail }) => {
  const keys = ['a\tb\n', '{x}:,/', '"group":"', '__proto__', '\0', '鍵🔑', '1', 'k'.repeat(1024)]
  const items = keys.map((key) => ({ data: key, key, group: key }))
  const first = await rail.enqueueMany(jobs, items)
  expect(await rail.enqueueMany(jobs, items)).toEqual(first.map(({ id }) => ({ id, duplicate: true })))
  expect((await rail.enqueue(defineQueue('other'), 0, { key: keys[0] })).duplicate).toBe(false)
  const seen: unknown[] = []
  await look(rail.work(jobs.handle(({ data, key, group }) => void seen.push({ data, key, group }))))
  expect(seen).toEqual(items)
})

test('a dead job frees its key, and is not retried while another has it', async ({ rail }) => {
  const worker = rail.work(jobs.handle(() => Promise.reject(new PermanentError('no'))))
  const dead = await rail.enqueue(jobs, 1, { key: 'k' })
  await untilState(rail, jobs, dead.id, 'dead')
  await worker.stop()
  expect((await rail.enqueue(jobs, 2, { key: 'k' })).duplicate).toBe(false)
  expect(await rail.admin.retry(jobs, { all: true })).toEqual({ retried: 0, keyTaken: [dead.id] })
  await rail.cancel(jobs, { key: 'k' })
  expect(await rail.admin.retry(jobs, { all: true })).toEqual({ retried: 1, keyTaken: [] })
  expect(await rail.enqueue(jobs, 3, { key: 'k' })).toEqual({ id: dead.id, duplicate: true })
})

test.for(['completed', 'dead'])(
  'holdKey lasts from the first enqueue, though the job is %s',
  async (state, { rail, redis, prefix }) => {
    const worker = rail.work(jobs.handle(() => (state === 'dead' ? Promise.reject(new PermanentError('no')) : 1)))
    const options = { key: 'k', holdKey: '1h' } as const
    const first = await rail.enqueue(jobs, 1, options)
    await untilState(rail, jobs, first.id, state)
    await advance(rail, 59 * MINUTE, worker)
    expect(await rail.enqueue(jobs, 2, options)).toEqual({ id: first.id, duplicate: true })
    await advance(rail, 2 * MINUTE, worker)
    expect(await redis.keys(`${prefix}:{jobs}:keys*`)).toEqual([])
    expect((await rail.enqueue(jobs, 3, options)).duplicate).toBe(false)
  },
)

test('an unfinished job keeps its key after holdKey has run out', async ({ rail }) => {
  await rail.enqueue(jobs, 1, { key: 'k', holdKey: '1m' })
  await advance(rail, HOUR)
  expect((await rail.enqueue(jobs, 2, { key: 'k' })).duplicate).toBe(true)
})

test('replace takes the new data and due time, and keeps the id, group and priority', async ({ rail }) => {
  const { seen, worker } = collect(rail, jobs)
  const { id } = await rail.enqueue(jobs, 'x'.repeat(10_000), { ...replace, delay: '1h', group: 'a', priority: 5 })
  await advance(rail, 40 * MINUTE, worker)
  expect(await rail.enqueue(jobs, 'new', { ...replace, delay: '1h', group: 'b', priority: 1 })).toEqual({
    id,
    duplicate: true,
  })
  await advance(rail, 40 * MINUTE, worker)
  expect(await rail.admin.getJob(jobs, { key: 'k' })).toMatchObject({
    id,
    state: 'delayed',
    data: 'new',
    group: 'a',
    priority: 5,
  })
  await advance(rail, 40 * MINUTE, worker)
  expect(seen).toEqual(['new'])
})

test('replace clears attempts and steps', async ({ rail }) => {
  const seen: unknown[] = []
  const worker = rail.work(
    jobs.handle(async (job) => {
      seen.push([job.attempt, await job.step('read', () => job.data)])
      if (job.data === 1) throw new Error('no')
    }),
  )
  await rail.enqueue(jobs, 1, replace)
  await look(worker)
  await rail.enqueue(jobs, 2, replace)
  await completed(rail, jobs, 1)
  expect(seen).toEqual([
    [1, 1],
    [1, 2],
  ])
})

test.for(['completed', 'cancelled'])(
  'one job follows a running one, which ends as %s and is not retried',
  async (state, { rail }) => {
    const held = gate()
    const seen: string[] = []
    const worker = rail.work(
      jobs.handle(async ({ data }) => {
        seen.push(`start ${data}`)
        await held.wait()
        seen.push(`end ${data}`)
        if (data === 1 && state === 'cancelled') throw new Error('no')
      }),
    )
    const first = await rail.enqueue(jobs, 1, replace)
    await until(() => held.arrivals)
    const second = await rail.enqueue(jobs, 2, replace)
    expect(second.id).not.toBe(first.id)
    expect(await rail.enqueue(jobs, 3, replace)).toEqual({ id: second.id, duplicate: true })
    await rail.enqueue(jobs, 'other')
    await until(() => held.arrivals === 2)
    held.open()
    await untilState(rail, jobs, second.id, 'completed')
    await advance(rail, 2 * HOUR, worker)
    expect(seen.filter((event) => !event.includes('other'))).toEqual(['start 1', 'end 1', 'start 3', 'end 3'])
    expect(await stateOf(rail, jobs, first)).toBe(state)
  },
)

test.for([
  { onDuplicate: 'replace' },
  { holdKey: '1h' },
  { ...replace, holdKey: '1h' },
  { key: '' },
  { key: 'k'.repeat(1025) },
] as const)('refuses bad options, case %#', async (options, { rail }) => {
  await expect(rail.enqueue(jobs, 1, options)).rejects.toMatchObject({ code: 'INVALID_OPTION' })
})
