import { defineTopic, PermanentError } from '../../src/index.ts'
import { HOUR } from '../../src/model/duration.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { collect, completed, numbered, range, sorted } from '../support/jobs.ts'
import { groupInfo, streamKey } from './stream.ts'

const short = defineTopic<number>('orders', { keep: { events: 100 } })
const billing = short.subscription('billing', { from: 'start' })

test('trimming never passes the slowest subscription, and then goes down to keep', async ({ rail, redis, prefix }) => {
  const slow = short.subscription('slow', { from: 'start' })
  await rail.publishMany(short, numbered(10))
  const stuck = gate()
  const stopped = rail.work(slow.handle(() => stuck.wait()))
  await until(() => stuck.arrivals === 10)
  await stopped.stop({ grace: 0 })
  collect(rail, billing)
  await rail.publishMany(short, numbered(1000, {}, 10))
  await completed(rail, billing, 1010)
  expect(await redis.xlen(streamKey(prefix))).toBe(1010)
  expect(await groupInfo(redis, streamKey(prefix), 'slow')).toMatchObject({ pending: 10, lag: 1000 })

  const { seen } = collect(rail, slow)
  expect(await completed(rail, slow, 1010)).toMatchObject({ waiting: 0, oldestWaitingMs: 0 })
  expect(sorted(seen)).toEqual(range(1010))
  expect(await redis.xlen(streamKey(prefix))).toBe(100)
})

test('trimming bounds a topic with no subscription by count and by age', async ({ rail, redis, prefix }) => {
  await rail.publishMany(short, numbered(250, { data: 'x'.repeat(5000) }))
  expect(await redis.xlen(streamKey(prefix))).toBe(100)
  rail.store.clockOffset = 23 * HOUR
  await rail.publishMany(short, numbered(3))
  expect(await redis.xlen(streamKey(prefix))).toBe(100)
  rail.store.clockOffset = 25 * HOUR
  await rail.publish(short, 1)
  expect(await redis.xlen(streamKey(prefix))).toBe(4)
  expect(await redis.exists(`${prefix}:{orders}:topic:large`)).toBe(0)
})

test(`trimming respects another program's consumer group`, async ({ rail, redis, prefix }) => {
  const key = streamKey(prefix)
  await redis.xgroup('CREATE', key, 'foreign', '$', 'MKSTREAM')
  const events = await rail.publishMany(short, numbered(300))
  await redis.xreadgroup('GROUP', 'foreign', 'reader', 'STREAMS', key, '>')
  await redis.xack(key, 'foreign', ...events.slice(0, 50).map(({ id }) => id))
  await rail.publish(short, 300)
  expect(await redis.xlen(key)).toBe(251)
})

test('trimming follows unsubscribe, which leaves nothing of the subscription', async ({ rail, redis, prefix }) => {
  const failing = short.subscription('failing', { from: 'start', backoff: '1h' })
  await rail.publishMany(short, numbered(3))
  const worker = rail.work(
    failing.handle(({ data }) => {
      if (data > 0) throw data === 1 ? new PermanentError('dead') : new Error('later')
    }),
  )
  await until(async () => (await rail.admin.stats(failing)).totals.failedAttempts === 2)
  await worker.stop()
  await rail.publishMany(short, numbered(7000))
  expect(await rail.admin.unsubscribe(failing)).toBe(true)
  expect(await rail.admin.unsubscribe(failing)).toBe(false)
  expect(await rail.admin.topics()).toMatchObject([{ length: 100, subscriptions: [] }])
  expect(await rail.admin.queues()).toEqual([])
  expect(await redis.keys(`${prefix}:{orders}/*`)).toEqual([])
  expect(await redis.xinfo('GROUPS', streamKey(prefix))).toEqual([])
})
