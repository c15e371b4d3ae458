import fc from 'fast-check'
import { defineTopic } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'
import { collect, numbered, range, sorted } from '../support/jobs.ts'
import { groupInfo, streamKey } from './stream.ts'

const KEEP = 4
const name = fc.constantFrom('a', 'b')
const from = fc.constantFrom('start' as const, 'now' as const)
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ does: fc.constant('publish' as const), count: fc.integer({ min: 1, max: 7 }) }) },
  { weight: 2, arbitrary: fc.record({ does: fc.constant('subscribe' as const), name, from }) },
  { weight: 2, arbitrary: fc.record({ does: fc.constant('seek' as const), name, from }) },
  fc.record({ does: fc.constant('work' as const), name }),
  fc.record({ does: fc.constant('unsubscribe' as const), name }),
)

test('any series of publishing, seeking, working and unsubscribing agrees with a model', async ({
  rail,
  redis,
  prefix,
}) => {
  let topics = 0
  const agrees = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 25 }), async (steps) => {
    const topic = defineTopic<number>(`topic-${topics++}`, { keep: { events: KEEP } })
    const key = streamKey(prefix, topic.name)
    const subscription = (name: string, from: 'start' | 'now' = 'now') => topic.subscription(name, { from })
    // Events are numbered from 0. Those from `oldest` on are kept, and each cursor is the next that is to be read.
    let [oldest, published] = [0, 0]
    const cursors = new Map<string, number>()

    for (const next of steps) {
      if (next.does === 'publish') {
        await rail.publishMany(topic, numbered(next.count, {}, published))
        published += next.count
      } else if (next.does === 'subscribe') {
        await rail.subscribe(subscription(next.name, next.from))
        if (!cursors.has(next.name)) cursors.set(next.name, next.from === 'start' ? oldest : published)
      } else if (next.does === 'unsubscribe') {
        expect(await rail.admin.unsubscribe(subscription(next.name))).toBe(cursors.delete(next.name))
      } else if (!cursors.has(next.name)) {
        await expect(rail.admin.seek(subscription(next.name), 'now')).rejects.toMatchObject({ code: 'NOT_FOUND' })
      } else if (next.does === 'seek') {
        await rail.admin.seek(subscription(next.name), next.from)
        cursors.set(next.name, next.from === 'start' ? oldest : published)
      } else {
        const expected = range(published - cursors.get(next.name)!, cursors.get(next.name))
        const { seen, worker } = collect(rail, subscription(next.name), { concurrency: 3 })
        await until(() => seen.length >= expected.length)
        await worker.stop()
        expect(sorted(seen)).toEqual(expected)
        cursors.set(next.name, published)
      }

      oldest = Math.max(oldest, Math.min(published - KEEP, ...cursors.values()))
      expect(await redis.xlen(key)).toBe(published - oldest)
      for (const [name, cursor] of cursors) {
        expect(await rail.admin.stats(subscription(name))).toMatchObject({
          waiting: published - cursor,
          unaccounted: 0,
        })
        expect(await groupInfo(redis, key, name)).toMatchObject({ lag: published - cursor, pending: 0 })
      }
    }
  })
  // An idle worker keeps the heartbeat's thread up, so that the others start quickly.
  collect(rail, defineTopic('idle').subscription('idle', { from: 'now' }))
  await fc.assert(agrees, { seed: 5, numRuns: 40, endOnFailure: true })
})
