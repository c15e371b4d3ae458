import { defineQueue, PermanentError, typed } from '../../src/index.ts'
import { MINUTE } from '../../src/model/duration.ts'
import { expect, test, until } from '../support/index.ts'
import { completed, listAll, numbered, range } from '../support/jobs.ts'

async function complete(rail, queue, items, work = (_job) => {}) {
  const before = (await rail.admin.stats(queue)).totals.completed
  const added = await rail.enqueueMany(queue, items)
  const worker = rail.work(queue.handle(work), { concurrency: 50 })
  await completed(rail, queue, before + items.length)
  await worker.stop()
  return added
}

const kept = (rail, queue) => listAll(rail, queue, { state: 'completed', limit: 1000 })

test.for([0, 1, 37, 1000])('history keeps the latest %i jobs', async (count, { rail }) => {
  const queue = defineQueue('jobs', { keep: { completed: count } })
  const [oldest] = await complete(rail, queue, numbered(1500))
  expect(await kept(rail, queue)).toEqual(range(count).map((at) => 1499 - at))
  expect(await rail.admin.getJob(queue, { id: oldest.id })).toBeUndefined()
  expect(await rail.admin.stats(queue)).toMatchObject({ history: count, totals: { completed: 1500 } })
})

test('old history goes, even from an idle queue, and dead jobs stay', async ({ rail }) => {
  const queue = defineQueue('jobs', { keep: { for: '1h', completed: 10 } })
  await rail.enqueueMany(queue, numbered(20, {}, -20))
  await complete(rail, queue, numbered(5), ({ data }) => data < 0 && Promise.reject(new PermanentError('no')))
  rail.store.clockOffset = 40 * MINUTE
  await complete(rail, queue, numbered(2, {}, 5))
  expect(await kept(rail, queue)).toHaveLength(7)
  rail.store.clockOffset = 80 * MINUTE
  rail.work(queue.handle(() => {}))
  await until(async () => (await rail.admin.stats(queue)).history === 2)
  expect([await kept(rail, queue), (await rail.admin.stats(queue)).dead]).toEqual([[6, 5], 20])
})

test.for([
  ['small data', 'x'.repeat(2000), undefined],
  ['large data', 'x'.repeat(10_000), undefined],
  ['text beyond ASCII', '日'.repeat(1000), undefined],
  ['results', '', 'x'.repeat(5000)],
])('history is bounded by the bytes of %s', async ([, data, result], { rail }) => {
  const queue = defineQueue('jobs', { keep: { bytes: 100_000 }, ...(result && { result: typed() }) })
  await complete(rail, queue, numbered(200, { data }), () => result)
  const bytes = (await kept(rail, queue)).length * Buffer.byteLength(result ?? data)
  expect(bytes).toBeLessThanOrEqual(100_000)
  expect(bytes).toBeGreaterThan(75_000)
})

test('memory levels off after ten times the cap', async ({ rail, redis, prefix }) => {
  const queue = defineQueue('jobs', { keep: { completed: 200 }, backoff: 0 })
  const work = (job) => {
    if (job.data.n % 10 === 0 && job.attempt === 1) throw new Error('once')
    if (job.data.n % 10 === 1) void job.log('noted')
  }
  const measure = async () => {
    const items = range(2000).map((n) => ({ data: { n, text: 'x'.repeat(n % 50 ? 100 : 5000) } }))
    await complete(rail, queue, items, work)
    // What each key holds, rather than what the allocator has set aside for it.
    const dumps = await Promise.all((await redis.keys(`${prefix}:*`)).map((key) => redis.dumpBuffer(key)))
    return { keys: dumps.length, bytes: Buffer.concat(dumps).length }
  }
  const first = await measure()
  const second = await measure()
  expect(second.keys).toBeLessThanOrEqual(200 + 20)
  expect(second.bytes).toBeLessThan(first.bytes * 1.3)
})
