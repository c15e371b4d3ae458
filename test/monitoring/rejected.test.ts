import { defineQueue } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'
import { reject } from './rejecting.ts'

const ALL = { all: true } as const
const numbered = (count: number) => Array.from({ length: count }, (_, n) => `bad ${n}`)

test('ten thousand items are removed in bounded passes, and other inboxes keep theirs', async ({
  rail,
  redis,
  prefix,
}) => {
  await reject(rail, redis, `${prefix}-a`, numbered(10_000))
  await reject(rail, redis, `${prefix}-b`, ['kept'])
  const steps: number[][] = []
  const onProgress = (...step: number[]) => void steps.push(step)
  expect(await rail.admin.removeRejected(`${prefix}-a`, ALL, { onProgress })).toEqual({ removed: 10_000 })
  expect([steps[0], steps.at(-1)]).toEqual([
    [500, 10_000],
    [10_000, 10_000],
  ])
  expect(await rail.admin.inboxes()).toMatchObject([{ waiting: 0, rejected: 0 }, { rejected: 1 }])
  expect(await rail.admin.removeRejected(`${prefix}-a`, ALL)).toEqual({ removed: 0 })
})

test('retried items return byte for byte and in order, and large ones make a pass shorter', async ({
  rail,
  redis,
  prefix,
}) => {
  const items = [0xfd, 0xfe, 0xff].map((byte) => Buffer.alloc(1.5 * 2 ** 20, byte))
  await reject(rail, redis, prefix, items)
  const steps: number[] = []
  expect(await rail.admin.retryRejected(prefix, ALL, { onProgress: (done) => steps.push(done) })).toEqual({
    retried: 3,
  })
  expect(steps[0]).toBe(2)
  for (const item of items) expect(item.equals((await redis.rpopBuffer(prefix))!)).toBe(true)
})

test('an item that is rejected again meanwhile is not met twice', async ({ rail, redis, prefix }) => {
  await reject(rail, redis, prefix, [...numbered(3000), '{"type":"late"}'])
  rail.inbox(prefix, { late: defineQueue('late') })
  expect(await rail.admin.retryRejected(prefix, ALL)).toEqual({ retried: 3001 })
  await until(async () => (await rail.admin.inboxes())[0]!.waiting === 0)
  expect(await rail.admin.inboxes()).toMatchObject([{ rejected: 3000 }])
  expect((await rail.admin.stats('late')).waiting).toBe(1)
})

test('a pass whose reply is lost is counted once', async ({ rail, redis, prefix, openRail, startProxy }) => {
  await reject(rail, redis, prefix, numbered(1200))
  const proxy = await startProxy()
  let dropped: Promise<string> | undefined
  const onProgress = () => void (dropped ??= proxy.dropReply(/evalsha/i))
  expect(await openRail({ url: proxy.url }).admin.retryRejected(prefix, ALL, { onProgress })).toEqual({ retried: 1200 })
  await dropped
  expect((await redis.lrange(prefix, 0, -1)).reverse()).toEqual(numbered(1200))
})

test('a wrong selection, name or list is refused, and loses nothing', async ({ rail, redis, prefix }) => {
  await reject(rail, redis, prefix, numbered(2))
  for (const selection of [undefined, {}, { all: false }, { all: true, search: 'x' }, '-', []])
    await expect(rail.admin.removeRejected(prefix, selection as never)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
    })
  await expect(rail.admin.removeRejected(`${prefix}x`, ALL)).rejects.toMatchObject({ code: 'NOT_FOUND' })
  await redis.set(prefix, 'not a list')
  await expect(rail.admin.retryRejected(prefix, ALL)).rejects.toThrow(/WRONGTYPE/)
  expect(await rail.admin.inboxes()).toMatchObject([{ rejected: 2 }])
})
