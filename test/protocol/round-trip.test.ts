// What one language writes, the other reads.
import fc from 'fast-check'
import { defineQueue } from '../../src/index.ts'
import { Claim, encodeRuns } from '../../src/protocol/fetch.ts'
import { flag, json, layout, number, optional, text } from '../../src/protocol/layout.ts'
import { parseRecord } from '../../src/protocol/record.ts'
import { expect, test } from '../support/index.ts'

const label = fc.string({
  unit: fc.oneof(
    fc.constantFrom('\t', ',', '"', '\\', '\n'),
    fc.string({ unit: 'grapheme', minLength: 1, maxLength: 1 }),
  ),
  minLength: 1,
  maxLength: 12,
})

test('a layout reads what it wrote', () => {
  const row = layout({ name: text, count: number, isOn: flag, extra: optional(json<string[]>()) })
  const values = fc.record({
    name: label,
    count: fc.integer(),
    isOn: fc.boolean(),
    extra: fc.option(fc.array(label), { nil: undefined }),
  })
  fc.assert(
    fc.property(values, (given) => {
      expect(row.read(row.write([], given))).toEqual(given)
    }),
    { seed: 1 },
  )
})

test('a record that Lua wrote gives the options and data that were sent, in a claim too', async ({
  rail,
  redis,
  prefix,
}) => {
  const queue = defineQueue('jobs')
  const options = fc.record(
    { key: label, group: label, priority: fc.integer({ min: 1, max: 100 }), attempts: fc.integer({ min: 1 }) },
    { requiredKeys: [] },
  )
  const items = fc.sample(fc.tuple(fc.jsonValue(), options), { seed: 1, numRuns: 60 }).map(([data, given], at) => ({
    data: JSON.parse(JSON.stringify(data)),
    ...given,
    ...(given.key && { key: given.key + at }),
  }))
  const sent = await Promise.all(items.map(({ data, ...given }) => rail.enqueue(queue, data, given)))
  const stored = await Promise.all(
    sent.map(async ({ id }) => parseRecord(id, (await redis.hgetBuffer(`${prefix}:{jobs}:jobs`, id))!)),
  )
  expect(stored.map(({ data, metadata }) => ({ data: JSON.parse(data), ...metadata }))).toEqual(items)

  const extras = { join: { worker: 'w', policy: JSON.stringify(queue.policy) } }
  const request = { epoch: 'w.1', lane: 'a', token: '1', want: 100, completions: [], reports: [], extras }
  const reply = (await rail.runtime.store.queue(queue).ackAndFetch(request))!
  expect(reply).toMatchObject({ more: false, wakeIn: Infinity, claim: { token: '1' } })
  expect(reply.jobs.toSorted((a, b) => (a.id < b.id ? -1 : 1))).toEqual(stored)
})

test('the runs that a fetch reports travel in this order', () => {
  const run = (id: string, metadata = {}) => ({ stored: { id, metadata, bytes: 10, data: '', enqueuedAt: 0 } })
  const [a, b, c] = [
    { ...run('a', { parent: 'p' }), verdict: { outcome: 'completed', encoded: '1' } },
    run('b', { group: 'g' }),
    run('c'),
  ]
  const claim = new Claim('7', '1800000000000a,b,c', 3)
  const completions = [{ claim, held: [a, b, c], completed: [a, b], left: [c] }]
  const reports = [{ token: '7', id: 'c', report: { outcome: 'interrupted' as const }, text: '' }]
  expect(encodeRuns({ epoch: 'w.1', lane: 'a', token: '8', want: 0, extras: undefined, completions, reports })).toEqual(
    [
      [
        '2',
        '20',
        '0',
        '1800000000000:2',
        'a,b',
        '{"groups":["","g"],"families":[{"parent":"p","ids":["a"],"endings":"a\\tcompleted\\t1"}]}',
      ],
      ['7', '1800000000000a,b,c', '1800000000000c'],
      ['7', 'c', '{"outcome":"interrupted"}', ''],
    ].flat(),
  )
})
