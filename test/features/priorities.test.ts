import { defineQueue, type Queue, type Rail } from '../../src/index.ts'
import { HOUR } from '../../src/model/duration.ts'
import { expect, test } from '../support/index.ts'
import { collect, numbered, range } from '../support/jobs.ts'
import { advance, look } from './watching.ts'

const jobs = defineQueue('jobs')
const boosted = defineQueue('jobs', { boostAfter: '1m' })
const many = (count: number, data: string, options: object = {}) => numbered(count, { data, ...options })

async function order(rail: Rail, queue: Queue, concurrency = 1) {
  const { seen, worker } = collect(rail, queue, { concurrency })
  await look(worker)
  return seen
}

test.for([1, 50])('an urgent job overtakes 1,000 plain ones, at concurrency %i', async (concurrency, { rail }) => {
  await rail.enqueue(jobs, 'low', { priority: -1 })
  await rail.enqueueMany(jobs, numbered(1000))
  await rail.enqueueMany(jobs, [
    { data: 'high', priority: 1 },
    { data: 'highest', priority: 100 },
    { data: 'also high', priority: 1 },
  ])
  expect(await order(rail, jobs, concurrency)).toEqual(['highest', 'high', 'also high', ...range(1000), 'low'])
})

test('a delayed job has its priority once it is due', async ({ rail }) => {
  await rail.enqueueMany(jobs, [{ data: 'plain' }, { data: 'urgent', priority: 1, delay: '1m' }])
  await advance(rail, HOUR)
  expect(await order(rail, jobs)).toEqual(['urgent', 'plain'])
})

test('nothing is boosted before it has waited', async ({ rail }) => {
  await rail.enqueueMany(boosted, [...many(2, 'l', { priority: -1 }), ...many(4, 'U')])
  expect((await order(rail, boosted)).join('')).toBe('UUUUll')
})

test.for([
  ['no groups', {}, {}],
  ['a group against plain jobs', { group: 'a' }, {}],
  ['plain jobs against a group', {}, { group: 'a' }],
  ['two groups', { group: 'a' }, { group: 'b' }],
  ['one group', { group: 'a' }, { group: 'a' }],
] as const)(
  'jobs that have waited get every second start, though the flood is older: %s',
  async ([, low, urgent], { rail }) => {
    await rail.enqueueMany(boosted, many(6, 'U', { ...urgent, priority: 9 }))
    await rail.enqueueMany(boosted, many(3, 'l', low))
    await advance(rail, HOUR)
    expect((await order(rail, boosted, 4)).join('')).toBe('UlUlUlUUU')
  },
)

test('low jobs behind the flood of one of many busy groups get every second start', async ({ rail }) => {
  await rail.enqueueMany(boosted, many(3, 'l', { group: '0' }))
  await advance(rail, HOUR)
  await rail.enqueueMany(
    boosted,
    range(40).map((at) => ({ data: 'U', group: String(at % 4), priority: 9 })),
  )
  expect((await order(rail, boosted)).join('')).toMatch(/^UlUlUlU+$/)
})

test('a boost reaches groups that were waiting before the queue had boostAfter', async ({ rail }) => {
  await rail.enqueueMany(jobs, [{ data: 'l', group: 'a' }, { data: 'l', group: 'b' }, ...many(4, 'U', { priority: 9 })])
  await advance(rail, HOUR)
  expect((await order(rail, boosted)).join('')).toBe('UlUlUU')
})

test('an ordered group competes at the priority of its head, and no boost reorders it', async ({ rail }) => {
  const ordered = defineQueue('jobs', { boostAfter: '1m', groups: { ordered: true } })
  await rail.enqueueMany(ordered, [
    { data: 'a1', group: 'a', priority: -1 },
    { data: 'a2', group: 'a', priority: 9 },
    { data: 'a3', group: 'a', priority: -9 },
    { data: 'plain' },
    { data: 'b1', group: 'b', priority: 1 },
  ])
  await advance(rail, HOUR)
  expect(await order(rail, ordered)).toEqual(['b1', 'a1', 'a2', 'a3', 'plain'])
})
