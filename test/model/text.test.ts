import { expect, test } from 'vitest'
import { describeError, show } from '../../src/model/errors.ts'
import { newId } from '../../src/model/ids.ts'
import { guardLogger } from '../../src/model/logger.ts'
import { Tally } from '../../src/model/timings.ts'

test('ids are distinct, and sort in the order that they were made', () => {
  const ids = Array.from({ length: 20_000 }, newId)
  expect(ids.findIndex((id, at) => !/^\w+$/.test(id) || id <= ids[at - 1])).toBe(-1)
})

test('a shown value is short, and has no password', () => {
  expect(show({ text: 'x'.repeat(1e6), more: 'y'.repeat(1e6) })).toHaveLength(160)
  expect(show('rediss://app:p@ss/word@db:6380/1')).toBe(`'rediss://app:***@db:6380/1'`)
  expect(show({ sentinelPassword: `it's`, port: 1 })).toBe(`{ sentinelPassword: "***", port: 1 }`)
  expect(show('http://localhost:3000/hooks/alerts')).toBe(`'http://localhost:3000/hooks/alerts'`)
})

test('a stored error is bounded, and keeps its code and cause', () => {
  const error = Object.assign(new TypeError('fetch failed', { cause: new Error('ECONNRESET') }), { code: 23 })
  expect(describeError(error)).toMatchObject({
    name: 'TypeError',
    code: '23',
    stack: expect.stringContaining('ECONNRESET'),
  })
  const { message, stack } = describeError(new Error('🚆'.repeat(1e5)))
  expect([message.length, stack.length, message.isWellFormed()]).toEqual([2000, 6000, true])
})

test('a logged message is one harmless line, and a logger that throws is ignored', () => {
  const lines = []
  const logger = guardLogger({
    warn: (line) => lines.push(line),
    error: () => {
      throw new Error('disk full')
    },
  })
  logger.error('lost')
  logger.warn('a\n\u001b[2Jb')
  expect(lines).toEqual(['ticketrail: a\\n\\u001b[2Jb'])
})

test('a tally loses no time to rounding between drains', () => {
  const tally = new Tally('run')
  const drain = (...times) => {
    const fields = {}
    for (const ms of times) tally.add(ms)
    tally.drainInto(fields)
    return fields
  }
  expect(drain(0.75, 1, 1e9)).toEqual({ 'run:1': '2', 'run:Infinity': '1', 'run:sum': '1000000001' })
  expect(drain(0.25)).toEqual({ 'run:1': '1', 'run:sum': '1' })
})
