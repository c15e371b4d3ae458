import fc from 'fast-check'
import type { Redis } from 'ioredis'
import type { Rail, StreamInspection } from '../../src/index.ts'
import { expect, test } from '../support/index.ts'

async function add(redis: Redis, key: string, count: number, value = 'x'): Promise<string[]> {
  const replies = await redis.pipeline(Array.from({ length: count }, () => ['xadd', key, '*', 'task', value])).exec()
  return replies!.map(([, id]) => id as string)
}

const createGroup = (redis: Redis, key: string, name = 'g', from = '0') =>
  redis.xgroup('CREATE', key, name, from, 'MKSTREAM')
const take = (redis: Redis, key: string, count: number, consumer = 'c') =>
  redis.xreadgroup('GROUP', 'g', consumer, 'COUNT', count, 'STREAMS', key, '>')
const groupOf = async (rail: Rail, key: string) => ((await rail.admin.inspect(key)) as StreamInspection).groups[0]!

test('tells lag, pending, age and idle entries by consumer', async ({ rail, redis, prefix: key }) => {
  const hourAgo = Date.now() - 3_600_000
  const ids = [0, 1, 2, 3, 4, 5].map((number) => `${hourAgo}-${number}`)
  for (const id of ids) await redis.xadd(key, id, 'task', 'x')
  await add(redis, key, 4)
  await createGroup(redis, key)
  await createGroup(redis, key, 'new', '$')
  await take(redis, key, 2, 'alive')
  await take(redis, key, 3, 'gone')
  await redis.xack(key, 'g', ids[0]!)
  await redis.xclaim(key, 'g', 'gone', 0, ids[2]!, ids[3]!, 'IDLE', 600_000)

  const near = (ms: number) => expect.toSatisfy((value: number) => value >= ms && value < ms + 10_000)
  expect(await rail.admin.inspect(key)).toMatchObject({
    type: 'stream',
    length: 10,
    groups: [
      {
        name: 'g',
        lag: 5,
        lagIsExact: true,
        oldestUndeliveredMs: near(3_600_000),
        pending: 4,
        idle: 2,
        idleIsExact: true,
        consumers: [
          { name: 'gone', pending: 3, idle: 2, longestIdleMs: near(600_000) },
          { name: 'alive', pending: 1, idle: 0 },
        ],
      },
      { name: 'new', lag: 0, oldestUndeliveredMs: 0, pending: 0, consumers: [] },
    ],
  })
  expect(await rail.admin.inspect(key, { idleFor: '11m' })).toMatchObject({ groups: [{ idle: 0 }, { idle: 0 }] })
  expect(await rail.admin.inspect(key, { idleFor: 0 })).toMatchObject({ groups: [{ idle: 4 }, { idle: 0 }] })
})

test('the lag is true after any mix of trims, deletes and reads, and ends at 0', async ({ rail, redis, prefix }) => {
  const step = fc.tuple(fc.constantFrom('add', 'read', 'trim', 'delete'), fc.integer({ min: 1, max: 12 }))
  let run = 0
  const property = fc.asyncProperty(fc.array(step, { maxLength: 8 }), async (steps) => {
    const key = `${prefix}:${run++}`
    await createGroup(redis, key)
    let all = await add(redis, key, 20)
    let unread = all
    for (const [action, count] of [...steps, ['read', 1000] as const]) {
      const added = action === 'add' ? await add(redis, key, count) : []
      if (action === 'read') await take(redis, key, count)
      if (action === 'trim') await redis.xtrim(key, 'MAXLEN', count)
      if (action === 'delete') await redis.xdel(key, all[count] ?? '1-1')
      all = (await redis.xrange(key, '-', '+')).map(([id]) => id)
      unread = [...unread.slice(action === 'read' ? count : 0), ...added].filter((id) => all.includes(id))
      expect(await groupOf(rail, key)).toMatchObject({ lag: unread.length, lagIsExact: true })
    }
  })
  const examples = [
    [
      [
        ['read', 2],
        ['trim', 5],
        ['read', 2],
      ],
    ],
    [
      [
        ['read', 2],
        ['delete', 10],
        ['read', 12],
      ],
    ],
  ] as any
  await fc.assert(property, { seed: 6, numRuns: 40, examples })
})

test('on a long stream, a figure is true or marked as a bound', async ({ rail, redis, prefix: key }) => {
  const ids = await add(redis, key, 24_000)
  await createGroup(redis, key)
  expect(await groupOf(rail, key)).toMatchObject({ lag: 24_000, lagIsExact: true })
  await take(redis, key, 100)
  expect(await groupOf(rail, key)).toMatchObject({ lag: 23_900, lagIsExact: true })
  await redis.xdel(key, ids[20_000]!)
  expect(await groupOf(rail, key)).toMatchObject({ lag: 23_899, lagIsExact: true })
  await take(redis, key, 11_900)
  expect(await rail.admin.inspect(key, { idleFor: 0 })).toMatchObject({
    groups: [{ lag: 10_000, lagIsExact: false, pending: 12_000, idle: 10_000, idleIsExact: false }],
  })
  await redis.del(key)
})

test('fetches a bounded number of bytes, as a user who may only read', async ({ openRail, startServer }) => {
  const server = await startServer({ user: 'viewer on >secret ~* +@read +@connection +time' })
  const value = 'x'.repeat(2 ** 20)
  const fill = `for n = 1, 80 do redis.call('XADD', KEYS[1], n .. '-0', 'task', ARGV[1]) end`
  await server.call('EVAL', fill, 1, 'tasks', value)
  await server.call('XGROUP', 'CREATE', 'tasks', 'g', '2-0')
  const group = await groupOf(openRail({ url: server.url.replace('//', '//viewer:secret@') }), 'tasks')
  expect(group).toMatchObject({
    lag: expect.toSatisfy((lag: number) => lag > 20 && lag <= 78),
    lagIsExact: group.lag === 78,
  })
  // These ids are no times.
  expect(group.oldestUndeliveredMs).toBeUndefined()
  expect(Number(await server.info('total_net_output_bytes'))).toBeLessThan(40 * 2 ** 20)
})

test('describes a list, an empty stream and a missing key', async ({ rail, redis, prefix: key }) => {
  expect(await rail.admin.inspect(key)).toEqual({ key, type: 'none', length: 0 })
  await redis.rpush(key, 'first', 'second', 'z'.repeat(5000))
  const tail = `${'z'.repeat(199)}…`
  expect(await rail.admin.inspect(key)).toEqual({ key, type: 'list', length: 3, head: 'first', tail })
  await createGroup(redis, `${key}:empty`)
  expect(await rail.admin.inspect(`${key}:empty`)).toMatchObject({ length: 0, groups: [{ lag: 0, lagIsExact: true }] })
})

test('refuses another type of key, and bad options', async ({ rail, redis, prefix: key }) => {
  await redis.hset(key, 'a', 1)
  await expect(rail.admin.inspect(key)).rejects.toThrow(/holds a hash\. Give the key of a stream or a list/)
  await expect(rail.admin.inspect(key, { idlefor: 1 } as never)).rejects.toThrow(/Did you mean 'idleFor'/)
  await expect(rail.admin.inspect('')).rejects.toMatchObject({ code: 'INVALID_OPTION' })
})
