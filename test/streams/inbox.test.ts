import { onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { defineQueue, type Rail } from '../../src/index.ts'
import { InboxStore } from '../../src/store/worker/inbox-store.ts'
import { describe, expect, gate, test as base, until } from '../support/index.ts'
import { collect, completed, listAll, range } from '../support/jobs.ts'

const emails = defineQueue<any>('emails')
const items = (count: number, from = 0, type = 'email') => range(count, from).map((n) => JSON.stringify({ type, n }))
const test = base.extend<{ list: string }>({ list: ({ prefix }, use) => use(`${prefix}-jobs`) })

const drained = (rail: Rail, within?: number) =>
  until(async () => (await rail.admin.inboxes())[0]!.waiting === 0, within)

/** The `n` of each waiting job, in the order that they will start. */
const waitingNumbers = async (rail: Rail) =>
  (await listAll(rail, emails, { state: 'waiting', limit: 1000 })).map(({ n }) => n)

test('routes by type, and parses with the schema of the queue', async ({ rail, redis, list }) => {
  const strict = defineQueue('strict', { schema: z.strictObject({ at: z.coerce.date() }) })
  const [plain, parsed] = [collect(rail, emails), collect(rail, strict)]
  rail.inbox(list, { email: emails, mail: emails, resize: strict })
  await redis.lpush(list, '{"type":"email","to":"é"}', '{"type":"resize","at":5}', '\uFEFF {"type":"mail"}\r\n')
  await Promise.all([completed(rail, emails, 2), completed(rail, strict, 1)])
  expect(plain.seen).toEqual([{ type: 'email', to: 'é' }, { type: 'mail' }])
  expect(parsed.seen).toEqual([{ at: new Date(5) }])
})

test('waits with a blocking move on its own connection, and ends it on stop', async ({ openRail, startServer }) => {
  const server = await startServer()
  const rail = openRail({ url: server.url })
  // No wait runs out here, so whatever waited for that would hang.
  // oxlint-disable-next-line typescript/unbound-method -- it is called with its `this` below
  const { awaitItem } = InboxStore.prototype
  const endless = vi.spyOn(InboxStore.prototype, 'awaitItem').mockImplementation(function () {
    return awaitItem.call(this, 3600)
  })
  onTestFinished(() => endless.mockRestore())
  const inbox = rail.inbox('jobs', { email: emails })
  const isBlocked = async () => (await server.clients()).some((line) => /flags=b .*cmd=blmove/.test(line))
  await until(isBlocked)
  await rail.ping()
  await server.call('LPUSH', 'jobs', ...items(1))
  await drained(rail)
  await until(isBlocked)
  await inbox.stop()
  await until(async () => !(await isBlocked()))
  await server.call('LPUSH', 'jobs', ...items(1))
  expect(await rail.admin.inboxes()).toEqual([{ name: 'jobs', waiting: 1, rejected: 0, readers: 0 }])
})

test('drains 100,000 items in batches, and keeps no list of them', async ({ openRail, startServer, prefix }) => {
  const server = await startServer()
  const rail = openRail({ url: server.url })
  for (const at of range(10)) await server.call('LPUSH', 'jobs', ...items(10_000, at * 10_000))
  const inbox = rail.inbox('jobs', { email: emails })
  await drained(rail, 60_000)
  await inbox.stop()
  expect((await rail.admin.stats(emails)).waiting).toBe(100_000)
  expect(await server.call('ZCARD', `${prefix}:{emails}:receipts`)).toBeLessThan(110)
  expect((await server.call('HVALS', `${prefix}:{emails}:answers`)).join('').length).toBeLessThan(100)
})

test('keeps the order among several inboxes, as items trickle and pour in', async ({ rail, openRail, redis, list }) => {
  for (const each of [rail, openRail(), openRail()]) each.inbox(list, { email: emails })
  let pushed = 0
  for (const round of range(300)) {
    const count = round % 100 === 50 ? 1500 : 1 + (round % 3)
    await redis.lpush(list, ...items(count, pushed))
    pushed += count
  }
  await drained(rail)
  expect(await waitingNumbers(rail)).toEqual(range(pushed))
})

describe('none is lost or doubled', () => {
  test.for(['reading', 'enqueued'])(
    'by a kill with the batch %s',
    async (dieAt, { rail, redis, url, prefix, list, startChild }) => {
      await redis.lpush(list, ...items(2500))
      const input = { connection: { url, prefix }, list, dieAt }
      expect(await startChild(new URL('inbox-process.js', import.meta.url), { input }).exited).toBe('SIGKILL')
      expect(await redis.llen(list)).toBe(1500)
      expect((await rail.admin.stats(emails)).waiting).toBe(dieAt === 'enqueued' ? 1000 : 0)
      // The jobs may even have come and gone.
      const { seen } = collect(rail, defineQueue<any>('emails', { keep: { completed: 0 } }), { concurrency: 100 })
      rail.inbox(list, { email: emails })
      await drained(rail)
      expect((await completed(rail, emails, 2500)).totals.enqueued).toBe(2500)
      expect(seen.map(({ n }) => n)).toEqual(range(2500))
    },
  )

  test('by a process that wakes after another has finished its batch', async ({ rail, openRail, redis, list }) => {
    const frozen = gate()
    const slow = defineQueue('emails', { schema: z.any().refine(() => frozen.wait().then(() => true)) })
    await redis.lpush(list, ...items(5), 'bad')
    const late = openRail().inbox(list, { email: slow })
    await until(() => frozen.arrivals)
    const other = rail.inbox(list, { email: emails })
    await drained(rail)
    await other.stop()
    await redis.lpush(list, ...items(5, 5))
    frozen.open()
    await drained(rail)
    await late.stop()
    expect(await waitingNumbers(rail)).toEqual(range(10))
    expect(await rail.admin.inboxes()).toMatchObject([{ rejected: 1 }])
  })

  test('by a read that is sent again after another has finished its batch', async ({
    rail,
    openRail,
    startProxy,
    redis,
    list,
  }) => {
    const proxy = await startProxy()
    await redis.lpush(list, ...items(5))
    const lost = proxy.dropReply('{"type":"email"')
    openRail({ url: proxy.url }).inbox(list, { email: emails })
    await lost
    proxy.refuse()
    const other = rail.inbox(list, { email: emails })
    await drained(rail)
    await other.stop()
    await redis.lpush(list, ...items(5, 5))
    proxy.resume()
    await drained(rail)
    expect(await waitingNumbers(rail)).toEqual(range(10))
  })

  test.for([
    ['the blocking move', /^\$\d+\r\n\{"type"/],
    ['the enqueue', /validUntil":/],
    ['the removal', /has no "type"/],
  ] as const)('by a lost reply to %s', async ([, match], { rail, openRail, startProxy, redis, list }) => {
    const proxy = await startProxy()
    openRail({ url: proxy.url }).inbox(list, { email: emails })
    await until(() => proxy.connections === 2)
    const lost = proxy.dropReply(match)
    await redis.lpush(list, ...items(5), '{}')
    await lost
    await drained(rail)
    expect(await waitingNumbers(rail)).toEqual(range(5))
    expect(await rail.admin.inboxes()).toMatchObject([{ rejected: 1 }])
  })
})

describe('a bad item', () => {
  test('is kept whole with its reason, and the rest go on', async ({ rail, redis, list, logs }) => {
    const checked = defineQueue('emails', { schema: z.looseObject({ type: z.literal('email'), n: z.number() }) })
    const strict = defineQueue('strict', { schema: z.strictObject({ n: z.number() }) })
    const bad: [string | Buffer, RegExp][] = [
      ['{"type":"email",', /not JSON/],
      ['', /not JSON/],
      ['[1]', /must be a JSON object/],
      ['null', /must be a JSON object/],
      ['{"n":1}', /no "type"/],
      ['{"type":"constructor"}', /unknown type, 'constructor'\. The types are email, strict/],
      ['{"type":["email"]}', /unknown type/],
      ['{"type":"email","n":"1"}', /'emails'\. data\.n: [^;]*$/],
      ['{"type":"strict","n":"1"}', /'strict'\. data\.n: [^;]*$/],
      ['{"type":"email","n":9007199254740993}', /9007199254740993 is too large/],
      ['{"type":"email","n":1e999}', /too large/],
      [Buffer.from('{"type":"email","n":1,"to":"é"}', 'latin1'), /utf-8/],
      [Buffer.from('\uFEFF{"type":"email","n":1}', 'utf16le'), /utf-8/],
      [`{"type":"email","n":1,"deep":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, /too deep/],
      [`{"type":"email","n":1,"pad":"${'x'.repeat(9_000_000)}"}`, /the limit is 8388608/],
    ]
    await redis.lpush(list, ...bad.flatMap(([item], at) => [item, ...items(1, at)]))
    rail.inbox(list, { email: checked, strict })
    await drained(rail)
    expect(await waitingNumbers(rail)).toEqual(range(bad.length))
    const first = await rail.admin.rejected(list, { limit: 10 })
    const kept = [...first.items, ...(await rail.admin.rejected(list, { cursor: first.cursor })).items].reverse()
    expect(kept.map(({ reason }) => reason)).toEqual(bad.map(([, reason]) => expect.stringMatching(reason)))
    expect(kept.map(({ raw }, at) => Buffer.from(bad[at]![0]).equals(raw))).not.toContain(false)
    expect(logs[0]).toMatch(/has set aside/)
  })

  test('can be retried or removed', async ({ rail, redis, list }) => {
    await redis.lpush(list, ...items(2, 0, 'new'))
    const old = rail.inbox(list, { email: emails })
    await drained(rail)
    await old.stop()
    rail.inbox(list, { new: emails })
    const [second, first] = (await rail.admin.rejected(list)).items
    expect(await rail.admin.retryRejected(list, first!.id)).toBe(true)
    expect(await rail.admin.retryRejected(list, first!.id)).toBe(false)
    expect(await rail.admin.removeRejected(list, second!.id)).toBe(true)
    await drained(rail)
    expect(await waitingNumbers(rail)).toEqual([0])
    expect(await rail.admin.inboxes()).toMatchObject([{ rejected: 0 }])
  })
})

test('a full queue holds up the list, which then goes on in order', async ({ rail, redis, list, logs }) => {
  const small = defineQueue<any>('emails', { maxWaiting: 10 })
  await redis.lpush(list, ...items(25))
  rail.inbox(list, { email: small })
  await until(() => logs.length)
  expect(logs).toEqual([expect.stringMatching(/is held up.*maxWaiting/)])
  expect(await waitingNumbers(rail)).toEqual(range(10))
  const { seen } = collect(rail, small)
  await completed(rail, small, 25)
  expect(seen.map(({ n }) => n)).toEqual(range(25))
})

test('a list that has filled the server is drained, no faster than workers take it', async ({
  openRail,
  startServer,
  logs,
}) => {
  const server = await startServer()
  const rail = openRail({ url: server.url })
  await server.call('LPUSH', 'jobs', ...items(3000))
  await server.call('CONFIG', 'SET', 'maxmemory', 1)
  rail.inbox('jobs', { email: emails })
  await until(() => logs.some((line) => /is held up.*maxmemory/.test(line)))
  expect((await rail.admin.stats(emails)).waiting).toBe(1000)
  const { seen } = collect(rail, emails, { concurrency: 100 })
  await completed(rail, emails, 3000)
  expect(seen.map(({ n }) => n)).toEqual(range(3000))
})

test('a key of another type is reported and left alone, until it is a list', async ({ rail, redis, list, logs }) => {
  await redis.hset(list, 'field', 'value')
  rail.inbox(list, { email: emails })
  await until(() => logs.length)
  expect(logs).toEqual([expect.stringMatching(/-jobs.*holds a hash, not a list/)])
  expect(await rail.admin.inboxes()).toMatchObject([{ waiting: 0 }])
  expect(await redis.del(list)).toBe(1)
  await redis.lpush(list, ...items(1))
  await drained(rail)
  expect(await waitingNumbers(rail)).toEqual([0])
})

test('wrong arguments are refused at once', ({ rail, list }) => {
  expect(() => rail.inbox('', { email: emails })).toThrow(/The list's key/)
  expect(() => rail.inbox(list, {})).toThrow(/a queue for each type/)
  expect(() => rail.inbox(list, { email: 'emails' as any })).toThrow(/routes\.email/)
})

test('a batch that was taken while the clock ran fast goes to another process', async ({
  rail,
  openRail,
  redis,
  list,
}) => {
  const narrow = defineQueue<any>('emails', { maxWaiting: 1 })
  await rail.enqueue(narrow, {})
  await redis.lpush(list, ...items(1))
  const fast = openRail()
  fast.store.clockOffset = 3_600_000
  const first = fast.inbox(list, { email: narrow })
  await until(async () => (await redis.llen(list)) === 0)
  await first.stop()

  rail.inbox(list, { email: narrow })
  collect(rail, narrow)

  await completed(rail, narrow, 2)
})
