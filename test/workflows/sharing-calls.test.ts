// Runs that end or write in the same turn share a call, in which each must still be treated as itself.
import { vi } from 'vitest'
import { z } from 'zod'
import { defineQueue, PermanentError, type Rail, typed, type Worker } from '../../src/index.ts'
import { deliverNotes, readEndings } from '../../src/store/generated/scripts.ts'
import type { QueueWorker } from '../../src/worker/worker.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { completed, numbered, range, untilState } from '../support/jobs.ts'

const parents = defineQueue('parents', { schema: z.number(), result: typed<any>() })
const kids = defineQueue('kids', { schema: z.number() })

/** Cancels a running job as if the message to its worker were lost, so that the server has to refuse the run. */
function cancelUnheard(rail: Rail, worker: Worker, id: string) {
  for (const consumer of (worker as QueueWorker).epoch.consumers) consumer.cancel = () => {}
  return rail.cancel(kids, { id })
}

test('families of every kind and size that are added together each get their own results', async ({ rail }) => {
  const options = [{}, {}, { priority: 1 }, {}, { delay: 1 }]
  const sizeOf = (parent: number) => parent % 12
  const sent = await rail.enqueueMany(parents, numbered(60))
  const fanOut = parents.handle((job) =>
    job.children('rows', kids, numbered(sizeOf(job.data), options[job.data % options.length], job.data * 100)),
  )
  rail.work(fanOut, { concurrency: 120 })
  const total = range(60).reduce((sum, parent) => sum + sizeOf(parent), 0)
  await until(async () => (await rail.admin.stats(parents)).suspended === 55)

  // A child is found by its id among those that were stored with it.
  const [first] = (await rail.admin.listChildren(parents, { id: sent[11]!.id })).children
  await rail.admin.setPriority(kids, { id: first!.id }, 2)
  rail.work(kids.handle(({ data }) => data))

  await completed(rail, parents, 60)
  for (const [parent, { id }] of sent.entries())
    expect((await rail.admin.getJob(parents, { id }))!.result).toEqual(range(sizeOf(parent), parent * 100))
  expect((await rail.admin.stats(kids)).totals).toMatchObject({ enqueued: total, completed: total })
})

test('a cancelled child that completes with its siblings stays cancelled', async ({ rail }) => {
  const { id } = await rail.enqueue(parents, 0)
  rail.work(parents.handle((job) => job.children('rows', kids, numbered(3), { onFailure: 'collect' })))
  await untilState(rail, parents, id, 'suspended')
  const held = gate()
  const worker = rail.work(kids.handle(({ data }) => held.wait().then(() => (data === 0 ? undefined : data))))
  await until(() => held.arrivals === 3)

  await cancelUnheard(rail, worker, (await rail.admin.listChildren(parents, { id })).children[1]!.id)
  held.open()

  expect((await untilState(rail, parents, id, 'completed')).result).toMatchObject([
    { ok: true, result: undefined },
    { ok: false, error: { code: 'CANCELLED' } },
    { ok: true, result: 2 },
  ])
})

test('of steps that are written together, only that of a cancelled job is refused', async ({ rail }) => {
  const sent = await rail.enqueueMany(kids, numbered(3))
  const held = gate()
  const worker = rail.work(kids.handle((job) => job.step('only', () => held.wait().then(() => job.data))))
  await until(() => held.arrivals === 3)

  await cancelUnheard(rail, worker, sent[1]!.id)
  held.open()

  await completed(rail, kids, 2)
  const jobs = await Promise.all(sent.map(({ id }) => rail.admin.getJob(kids, { id })))
  expect(jobs.map((job) => [job!.state, job!.data, job!.steps.map(({ result }) => result)])).toEqual([
    ['completed', 0, [0]],
    ['cancelled', 1, []],
    ['completed', 2, [2]],
  ])
})

test('log lines that are written together each go to their own job, which counts their size', async ({
  rail,
  redis,
  prefix,
}) => {
  const sent = await rail.enqueueMany(kids, numbered(12))
  const linesOf = (number: number) => [`job ${number}`, 'done']
  const handler = kids.handle(async (job) => {
    for (const line of linesOf(job.data)) await job.log(line)
  })
  rail.work(handler, { concurrency: 50 })

  await completed(rail, kids, 12)
  const base = `${prefix}:{${kids.name}}:`
  for (const [number, { id }] of sent.entries()) {
    expect((await rail.admin.getJob(kids, { id }))!.logs.map(({ text }) => text)).toEqual(linesOf(number))
    const bytes = (await redis.hvals(`${base}job:${id}`)).join('').length
    expect(await redis.hget(`${base}jobs`, id)).toMatch(new RegExp(`"noteBytes":${bytes}\\b`))
  }
})

test('jobs that have failed or suspended before complete together, and leave no details behind', async ({
  rail,
  redis,
  prefix,
}) => {
  const mixed = defineQueue('mixed', { schema: z.number(), backoff: 0, keep: { completed: 0 } })
  const held = gate()
  const handler = mixed.handle(async (job) => {
    if (job.data % 4 === 1 && job.attempt === 1) throw new Error('Once')
    if (job.data % 4 === 2) await job.sleep('nap', 1)
    if (job.data % 4 === 3) await job.children('rows', kids, numbered(2))
    await held.wait()
  })
  await rail.enqueueMany(mixed, numbered(8))
  rail.work([handler, kids.handle(() => 'long enough to be stored apart'.repeat(40))], { concurrency: 20 })
  await until(() => held.arrivals === 8)
  expect(await redis.keys(`${prefix}:{mixed}:children:*`)).toHaveLength(2)

  held.open()

  await completed(rail, mixed, 8)
  const keys = await redis.keys(`${prefix}:{mixed}:*`)
  expect(keys.filter((key) => /:(jobs|job:.*|children:.*|errors)$/.test(key))).toEqual([])
})

test('a wait for children shows as ended while the handler goes on without writing anything', async ({ rail }) => {
  const held = gate()
  const handler = parents.handle(async (job) => {
    const results = await job.children('rows', kids, numbered(3))
    await held.wait()
    return results
  })
  rail.work([handler, kids.handle(({ data }) => data)])
  const { id } = await rail.enqueue(parents, 0)

  await until(async () => (await rail.admin.getTimeline(parents, { id })).entries[0]?.endedAt !== undefined)
  held.open()

  expect((await untilState(rail, parents, id, 'completed')).result).toEqual([0, 1, 2])
})

test('a run gets the results of its earlier single children with its journal', async ({ rail }) => {
  const handler = parents.handle(async (job) => {
    const results = []
    for (const turn of range(4)) results.push(await job.child(`turn ${turn}`, kids, turn))
    return results
  })
  const calls = vi.spyOn(rail.store, 'run')
  rail.work([handler, kids.handle(({ data }) => data)])

  expect(await rail.request(parents, 0)).toEqual(range(4))
  expect(calls.mock.calls.filter(([script]) => script === readEndings)).toEqual([])
})

const ODD_RESULTS = ['\tcompleted\t', undefined, 'a\nb "c" \\ \u0000 é 😀', new Date(1), 'completed', '']

test.for([
  ['keeps their results itself', ODD_RESULTS, 0],
  ['stores them apart if they are long', [...ODD_RESULTS, 'x'.repeat(1000)], 1],
] as const)('a family whose children complete together %s', async ([, results, hashes], { rail, redis, prefix }) => {
  const { id } = await rail.enqueue(parents, 0)
  rail.work(parents.handle((job) => job.children('rows', kids, numbered(results.length))))
  await untilState(rail, parents, id, 'suspended')
  // The last child ends first.
  const reversed = kids.handle(async ({ data }) => {
    for (let turn = data; turn < results.length; turn++) await Promise.resolve()
    return results[data]
  })
  rail.work(reversed, { concurrency: 50 })

  const job = await untilState(rail, parents, id, 'completed')
  expect(job.result).toEqual(results)
  expect(job.children).toMatchObject({ total: results.length, completed: results.length })
  const { children } = await rail.admin.listChildren(parents, { id }, { cursor: '2', limit: 2 })
  expect(children.map(({ index, result }) => [index, result])).toEqual([2, 3].map((at) => [at, results[at]]))
  expect(await redis.keys(`${prefix}:*:children:*`)).toHaveLength(hashes)
})

test('a note that comes again counts no child of such a family twice', async ({ rail }) => {
  const calls = vi.spyOn(rail.store, 'run')
  rail.work([parents.handle((job) => job.child('row', kids, 7)), kids.handle(({ data }) => data)])
  const { id } = await rail.enqueue(parents, 0)
  await untilState(rail, parents, id, 'completed')

  await rail.store.run(...calls.mock.calls.find(([script]) => script === deliverNotes)!)

  expect((await rail.admin.getJob(parents, { id }))!.children).toMatchObject({ total: 1, completed: 1 })
})

test('a child that completed unheard before its parent died keeps its result for the retry', async ({ rail }) => {
  const [isUnheard, mayHear] = [gate(), gate()]
  const run = rail.store.run.bind(rail.store)
  vi.spyOn(rail.store, 'run').mockImplementation(async (...args) => {
    if (args[0] === deliverNotes) await (isUnheard.open(), mayHear.wait())
    return run(...args)
  })
  let [isBroken, childRuns] = [true, 0]
  const handler = parents.handle(async (job) => {
    const child = job.child('row', kids, 7)
    if (isBroken) await isUnheard.wait().then(() => Promise.reject(new PermanentError('no')))
    return child
  })
  rail.work([handler, kids.handle(({ data }) => (childRuns++, data))])
  const { id } = await rail.enqueue(parents, 0)
  await untilState(rail, parents, id, 'dead')
  mayHear.open()
  isBroken = false

  await rail.admin.retry(parents, { id })

  expect([(await untilState(rail, parents, id, 'completed')).result, childRuns]).toEqual([7, 1])
})
