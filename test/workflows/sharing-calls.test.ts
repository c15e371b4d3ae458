// Runs that end or write in the same turn share a call, in which each must still be treated as itself.
import { vi } from 'vitest'
import { z } from 'zod'
import { defineQueue, type Rail, typed, type Worker } from '../../src/index.ts'
import { readEndings, readJournals } from '../../src/store/generated/scripts.ts'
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
  rail.work([handler, kids.handle(({ data }) => data)], { concurrency: 20 })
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

test('a run gets the results of its earlier small families with its journal', async ({ rail }) => {
  const handler = parents.handle(async (job) => {
    const results = []
    for (const turn of range(4)) results.push(await job.children(`turn ${turn}`, kids, numbered(3, {}, turn * 10)))
    return results
  })
  const calls = vi.spyOn(rail.store, 'run')
  rail.work([handler, kids.handle(({ data }) => data)])

  expect(await rail.request(parents, 0)).toEqual(range(4).map((turn) => range(3, turn * 10)))
  expect(calls.mock.calls.filter(([script]) => script === readJournals).length).toBeGreaterThanOrEqual(4)
  expect(calls.mock.calls.filter(([script]) => script === readEndings)).toEqual([])
})
