// A replay with a limit repeats that many events, and passes over the others that were read.
import fc from 'fast-check'
import { defineTopic, type Rail } from '../../src/index.ts'
import { expect, test } from '../support/index.ts'
import { completed, numbered, range } from '../support/jobs.ts'

const orders = defineTopic<any>('orders')
const billing = orders.subscription('billing', { from: 'start' })

/** Runs a worker until the subscription has nothing left, and gives what it handled. */
async function drain(rail: Rail, subscription = billing) {
  const { waiting, totals } = await rail.admin.stats(subscription)
  const seen: number[] = []
  const worker = rail.work(
    subscription.handle(({ data }) => void seen.push(data)),
    { concurrency: 4 },
  )
  await completed(rail, subscription, totals.completed + waiting)
  await worker.stop()
  return seen.sort((a, b) => a - b)
}

async function listed(rail: Rail, subscription = billing) {
  return (await rail.admin.listJobs(subscription, { state: 'waiting', limit: 1000 })).jobs.map(({ data }) => data)
}

test('it repeats no event that was read after the count, and keeps the unread ones', async ({ rail }) => {
  await rail.subscribe(billing)
  await rail.publishMany(orders, numbered(3))
  await drain(rail)
  const { read } = await rail.admin.countEvents(billing, 'start')
  const [passed] = await rail.publishMany(orders, numbered(5, {}, 3))
  await drain(rail)
  await rail.publishMany(orders, numbered(2, {}, 8))

  expect(await rail.admin.replay(billing, 'start', { limit: read })).toEqual({ replayed: 3 })

  expect(await rail.admin.stats(billing)).toMatchObject({ waiting: 5, unaccounted: 0 })
  expect(await listed(rail)).toEqual([0, 1, 2, 8, 9])
  expect(await rail.admin.getJob(billing, { id: `${passed!.id}.1` })).toBeUndefined()
  expect(await drain(rail)).toEqual([0, 1, 2, 8, 9])
  expect(await rail.admin.replay(billing, 'start', { limit: 0 })).toEqual({ replayed: 0 })
  expect(await rail.admin.stats(billing)).toMatchObject({ waiting: 0, unaccounted: 0 })
  await expect(rail.admin.replay(billing, 'start', { limit: -1 })).rejects.toThrow('options.limit')
})

test('replays, skips and reads in any order leave the events that a model does', async ({ rail }) => {
  const step = fc.record({
    kind: fc.constantFrom('publish', 'replay', 'skip', 'drain'),
    size: fc.integer({ min: 1, max: 6 }),
  })
  for (const [number, steps] of fc
    .sample(fc.array(step, { minLength: 12, maxLength: 12 }), { seed: 1, numRuns: 8 })
    .entries()) {
    const topic = defineTopic<any>(`topic-${number}`)
    const subscription = topic.subscription('billing', { from: 'start' })
    await rail.subscribe(subscription)
    // Each event has a millisecond of its own, so that a skip can end after any of them.
    const times: Date[] = []
    let unread: number[] = []
    for (const { kind, size } of steps) {
      for (const data of kind === 'publish' ? range(size, times.length) : []) {
        rail.store.clockOffset += 1000
        times.push(new Date(parseInt((await rail.publish(topic, data)).id)))
        unread.push(data)
      }
      if (kind === 'replay') {
        const read = unread[0] === 0 ? [] : range(times.length).filter((data) => !unread.includes(data))
        const again = read.slice(0, size)
        expect((await rail.admin.countEvents(subscription, 'start')).read).toBe(read.length)
        expect(await rail.admin.replay(subscription, 'start', { limit: size })).toEqual({ replayed: again.length })
        unread = [...again, ...unread].sort((a, b) => a - b)
      } else if (kind === 'skip' && times.length >= size) {
        const skipped = unread.filter((data) => data < size).length
        expect(await rail.admin.skip(subscription, { asOf: times[size - 1] })).toEqual({ skipped })
        unread = unread.slice(skipped)
      } else if (kind === 'drain') expect(await drain(rail, subscription)).toEqual(unread.splice(0))
      expect(await listed(rail, subscription)).toEqual(unread)
      expect(await rail.admin.stats(subscription)).toMatchObject({ waiting: unread.length, unaccounted: 0 })
    }
  }
})

test('a count includes unread events only where a removal would take them', async ({ rail }) => {
  await rail.subscribe(billing)
  await rail.publish(orders, 'refund')

  expect((await rail.admin.count(billing, { state: 'waiting', search: 'refund' })).count).toBe(0)
  expect((await rail.admin.count(billing, { state: 'waiting' })).count).toBe(1)
  expect(await rail.admin.remove(billing, { state: 'waiting' })).toEqual({ removed: 1 })
})
