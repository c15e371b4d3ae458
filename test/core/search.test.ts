import fc from 'fast-check'
import { defineQueue, defineTopic, PermanentError, type Rail } from '../../src/index.ts'
import { tag } from '../../src/model/tag.ts'
import { preview } from '../../src/model/tagged.ts'
import { regroupDead } from '../../src/store/operating.ts'
import { bury, openBoard } from '../dashboard/board.ts'
import { reject } from '../monitoring/rejecting.ts'
import { describe, expect, gate, test, until } from '../support/index.ts'
import { completed, range } from '../support/jobs.ts'

const jobs = defineQueue('jobs')
const add = (rail: Rail, items: unknown[], options = {}) =>
  rail.enqueueMany(
    jobs,
    items.map((data) => ({ data, ...options })),
  )
const find = async (rail: Rail, search: string) => (await rail.admin.listJobs(jobs, { search, limit: 1000 })).jobs

describe('search', () => {
  test('reads data as it is shown, and not as it is stored', async ({ rail }) => {
    await add(
      rail,
      range(25).map((order) => ({ order, when: new Date(order), big: BigInt(order) })),
    )
    const one = [
      '"order":2',
      'order: 2',
      'ORDER:2',
      '{ order: 2, when: Date(1970-01…',
      'big:2n',
      'big: 2',
      'when:1970-01-01T00:00:00.002Z',
      '"order":2,',
    ]
    for (const search of one)
      expect(
        (await find(rail, search)).map(({ data }: any) => data.order),
        search,
      ).toEqual([2])
    expect(await find(rail, '["Date"')).toEqual([])
    expect(await rail.admin.remove(jobs, { state: 'waiting', search: '"order":2' })).toEqual({ removed: 1 })
  })

  test('matches a field exactly, at any depth and in lists', async ({ rail }) => {
    await rail.enqueueMany(jobs, [
      { data: { n: 0, customer: { id: 42, name: 'Ann Lee' } } },
      { data: { n: 1, customer: { id: 420 }, reorder: 7 }, group: 'acme' },
      { data: { n: 2, id: 42, items: [{ sku: 'a' }, { sku: 'b' }] }, group: 'acme-eu' },
      { data: { n: 3, customer: new Map([['id', '42']]), user: 'ann', url: 'https://example.org/a' }, key: 'user:42' },
    ])
    const searches = {
      'customer.id:42': [0, 3],
      'id:42': [0, 2, 3],
      'data.id:42': [2],
      'name:ann lee': [0],
      'name:ann': [],
      'order:7': [],
      'items.sku:b': [2],
      'items[0].sku:b': [],
      'group:acme': [1],
      'user:42': [3],
      'https://exam': [3],
    }
    for (const [search, found] of Object.entries(searches))
      expect(
        (await find(rail, search)).map(({ data }: any) => data.n).sort((a, b) => a - b),
        search,
      ).toEqual(found)
  })

  test('goes through every state, page by page, whatever the case', async ({ rail }) => {
    await bury(rail, 'jobs', [{ name: 'Élodie', error: 'ΟΔΟΣ  Жуков' }])
    await add(rail, ['E\u0301LODIE', 'elodie'])
    await add(rail, ['élodie'], { delay: '1h' })
    const states = []
    let cursor
    do {
      const page = await rail.admin.listJobs(jobs, { search: 'élodie', limit: 1, cursor })
      states.push(...page.jobs.map(({ state }) => state))
      cursor = page.cursor
    } while (cursor)
    expect(states.sort()).toEqual(['dead', 'delayed', 'waiting'])
    expect(await find(rail, 'PermanentError: οδος жУКОВ')).toHaveLength(1)
  })

  test('folds case in full, in data, keys and errors', async ({ rail }) => {
    const alike = [
      ['istanbul', 'İstanbul', 'ISTANBUL', 'I\u0307stanbul', 'ıstanbul'],
      ['straße', 'STRASSE', 'STRAẞE', 'ſtrasse'],
      ['office', 'oﬃce', 'OFFICE'],
      ['kelvin', '\u212Aelvin'],
      ['οδος', 'ΟΔΟΣ', 'οδοσ'],
      ['ᾠδή', 'ὨΙΔΉ', 'ᾠδή'.normalize('NFD')],
      ['ǆep', 'ǅep', 'ǄEP'],
      ['한글', '한글'.normalize('NFD')],
      ['5 µm', '5 ΜM'],
    ]
    const names = alike.flat()
    await bury(rail, 'jobs', range(names.length), (n) => `no ${names[n]}`)
    await add(
      rail,
      names.map((name) => ({ name })),
    )
    await rail.enqueueMany(
      jobs,
      names.map((key) => ({ data: 0, key, delay: '1h' })),
    )
    await Promise.all(
      alike.flatMap((forms) =>
        forms.map(async (form) => {
          expect(await find(rail, form), form).toHaveLength(3 * forms.length)
          expect((await rail.admin.count(jobs, { state: 'waiting', search: `name:${form}` })).count, form).toBe(
            forms.length,
          )
        }),
      ),
    )
  })

  test('counts and removes by a word that most jobs have, over many slices', async ({ rail }) => {
    await add(
      rail,
      range(2400).map((n) => ({ customer: { id: n % 3 ? 42 : 420 }, n: 42 })),
    )
    const selection = { state: 'waiting', search: 'customer.id:42' } as const
    expect((await rail.admin.count(jobs, selection)).count).toBe(1600)
    expect(await rail.admin.remove(jobs, selection)).toEqual({ removed: 1600 })
    expect((await rail.admin.count(jobs, { state: 'waiting', search: 'customer.id:420' })).count).toBe(800)
  })

  test('matches nothing of how a date is tagged, whether or not the server has sifted the jobs', async ({ rail }) => {
    await add(
      rail,
      range(3000).map((n) => ({ tier: n < 400 ? 'high-value' : 'basic', when: new Date(n) })),
    )
    expect((await rail.admin.count(jobs, { state: 'waiting', search: 'value' })).count).toBe(400)
    const { get } = await openBoard(rail, { redact: ['token'] })
    for (const [search, count] of Object.entries({ value: 400, type: 0, when: 3000, Date: 3000, '1970-01-01': 3000 }))
      expect((await get(`/api/queues/jobs/count?state=waiting&search=${search}`)).body.count, search).toBe(count)
  })

  test('finds words of an error that have the form of a field which the job has', async ({ rail }) => {
    await bury(rail, 'jobs', [{ status: 'paid' }], () => 'Invalid input, name: Required, status: 503')
    const found = await Promise.all(['name: Required', 'status: 503', 'status: 50'].map((text) => find(rail, text)))
    expect(found.map(({ length }) => length)).toEqual([1, 1, 0])
  })

  test(`reads an error's code and causes, and not its stack`, async ({ rail }) => {
    await add(rail, [{ errorRun: 9, gap: undefined }])
    const cause = Object.assign(new RangeError('no "route"'), { code: 'EHOSTUNREACH' })
    rail.work(jobs.handle(() => Promise.reject(new PermanentError('fetch failed', { cause }))))
    await until(async () => (await rail.admin.stats(jobs)).dead === 1)
    const searches = {
      'failed; caused by RangeError: no "route" (EHOST': 1,
      'gap: undefined': 1,
      'error.code:ehostunreach': 1,
      'search.test.ts': 0,
    }
    for (const [search, count] of Object.entries(searches)) expect(await find(rail, search), search).toHaveLength(count)
  })

  test(`reads a job's latest error, and none that its data points to`, async ({ rail }) => {
    const twice = defineQueue('jobs', { attempts: 2, backoff: 0 })
    await rail.enqueue(twice, 0)
    rail.work(twice.handle(({ attempt }) => Promise.reject(new Error(attempt === 1 ? 'at first' : 'at last'))))
    await until(async () => (await rail.admin.stats(jobs)).dead === 1)
    await rail.admin.pause(jobs)
    const base = rail.store.keys.queue('jobs')
    for (const errorDigest of await rail.store.read<string[]>(base, 'hkeys', [`${base}errors`]))
      await rail.enqueue(jobs, { errorDigest }, { priority: 1 })

    const count = async (state: 'dead' | 'waiting', search: string) =>
      (await rail.admin.count(jobs, { state, search })).count
    expect([await count('dead', 'at last'), await count('dead', 'at first')]).toEqual([1, 0])
    expect(await count('waiting', 'errorDigest')).toBeGreaterThanOrEqual(2)
    expect(await count('waiting', 'at last')).toBe(0)
  })

  test('finds any stretch of a row', async ({ rail }) => {
    const values = fc.anything({
      maxDepth: 2,
      maxKeys: 3,
      withDate: true,
      withBigInt: true,
      withMap: true,
      withSet: true,
      withTypedArray: true,
      withUnicodeString: true,
      key: fc.stringMatching(/^[a-zé "]{1,5}$/),
    })
    const items = fc.sample(values, { seed: 1, numRuns: 150 }).map((value) => ({ value }))
    const added = await add(rail, items)
    for (const [at, { id }] of added.entries()) {
      const row = Array.from(preview(tag(items[at]), 200))
      // A stretch that starts at the brace never has the form of a field.
      const search = row.slice(0, 8 + ((at * 7) % row.length)).join('')
      expect(
        (await find(rail, search)).map((job) => job.id),
        search,
      ).toContain(id)
    }
  })
})

describe('a counted selection', () => {
  test.for(['waiting', 'delayed', 'dead', 'completed'] as const)(
    'takes no %s job that came later',
    async (state, { rail }) => {
      let total = 0
      const arrive = async (count: number) => {
        await add(
          rail,
          range(count).map((n) => ({ n, tag: n % 2 ? 'odd' : 'even' })),
          state === 'delayed' ? { delay: '1h' } : {},
        )
        total += count
        if (state === 'waiting' || state === 'delayed') return
        const worker = rail.work(
          jobs.handle(() => (state === 'dead' ? Promise.reject(new PermanentError('no')) : undefined)),
        )
        await until(
          async () => (await rail.admin.stats(jobs)).totals[state === 'dead' ? 'died' : 'completed'] === total,
        )
        await worker.stop()
      }
      await arrive(260)
      const [odd, all] = [
        await rail.admin.count(jobs, { state, search: 'tag:odd' }),
        await rail.admin.count(jobs, { state }),
      ]
      expect([odd.count, all.count]).toEqual([130, 260])
      await arrive(30)
      expect(await rail.admin.remove(jobs, { state, search: 'tag:odd', asOf: odd.asOf })).toEqual({ removed: 130 })
      expect(await rail.admin.remove(jobs, { state, asOf: all.asOf })).toEqual({ removed: 130 })
      expect((await rail.admin.count(jobs, { state })).count).toBe(30)
    },
  )

  test('leaves out an old job that has come back, or has fallen due', async ({ rail }) => {
    const held = gate()
    await add(rail, ['handed back', 'fails'])
    await add(rail, ['falls due'], { delay: '1m' })
    const worker = rail.work(
      jobs.handle(({ data }) =>
        data === 'fails' ? held.wait().then(() => Promise.reject(new Error('no'))) : new Promise(() => {}),
      ),
    )
    await until(async () => (await rail.admin.stats(jobs)).running === 2)
    const { count, asOf } = await rail.admin.count(jobs, { state: 'waiting' })
    expect(count).toBe(0)
    await rail.admin.pause(jobs)
    held.open()
    await until(async () => (await rail.admin.stats(jobs)).totals.failedAttempts === 1)
    expect((await rail.admin.count(jobs, { state: 'delayed', asOf })).count).toBe(1)
    await worker.stop({ grace: 0 })
    rail.store.clockOffset += 3_600_000
    expect(await rail.admin.remove(jobs, { state: 'waiting', asOf })).toEqual({ removed: 0 })
    expect((await rail.admin.stats(jobs)).waiting).toBe(3)
  })

  test('is exact while producers go on', async ({ rail }) => {
    await add(rail, [0])
    let isOver = false
    const producing = (async () => {
      while (!isOver) await rail.enqueue(jobs, 1)
    })()
    for (let round = 0; round < 20; round++) {
      const { count, asOf } = await rail.admin.count(jobs, { state: 'waiting' })
      expect(await rail.admin.remove(jobs, { state: 'waiting', asOf })).toEqual({ removed: count })
    }
    isOver = true
    await producing
  })

  test('bounds a retry, a skip of unread events, and rejected items', async ({ rail, redis, prefix: inbox }) => {
    await bury(rail, 'jobs', [{ error: 'no' }])
    const orders = defineTopic('orders')
    const billing = orders.subscription('billing', { from: 'start' })
    await rail.subscribe(billing)
    await rail.publish(orders, 1)
    await reject(rail, redis, inbox, ['one'])
    const [dead, unread, rejected] = [
      await rail.admin.count(jobs, { all: true }),
      await rail.admin.count(billing, { state: 'waiting' }),
      await rail.admin.countRejected(inbox),
    ]
    expect([dead.count, unread.count, rejected.count]).toEqual([1, 1, 1])

    await bury(rail, 'jobs', [{ error: 'no' }])
    await rail.publish(orders, 2)
    await reject(rail, redis, inbox, ['two'])
    expect((await rail.admin.retry(jobs, { all: true, asOf: dead.asOf })).retried).toBe(1)
    expect(await rail.admin.remove(billing, { state: 'waiting', asOf: unread.asOf })).toEqual({ removed: 1 })
    expect(await rail.admin.removeRejected(inbox, { all: true, asOf: rejected.asOf })).toEqual({ removed: 1 })
    await expect(rail.admin.retry(jobs, { all: true, asOf: 'now' as any })).rejects.toThrow('selection.asOf')
    await expect(rail.admin.count('jbos', { all: true })).rejects.toThrow(`Did you mean 'jobs'?`)
  })
})

test('a replay never drops an unread event, and a skip never repeats one', async ({ rail }) => {
  const orders = defineTopic('orders')
  const billing = orders.subscription('billing', { from: 'start' })
  await rail.publishMany(
    orders,
    range(3).map((data) => ({ data })),
  )
  const worker = rail.work(billing.handle(() => {}))
  await completed(rail, billing, 3)
  await worker.stop()
  await rail.publishMany(
    orders,
    range(10).map((data) => ({ data })),
  )

  expect(await rail.admin.replay(billing, new Date(Date.now() + 60_000))).toEqual({ replayed: 0 })
  expect(await rail.admin.skip(billing, { asOf: new Date(0) })).toEqual({ skipped: 0 })
  const { asOf, ...counts } = await rail.admin.countEvents(billing, 'start')
  expect(counts).toEqual({ read: 3, unread: 10 })
  await rail.publish(orders, 'later')
  expect(await rail.admin.skip(billing, { asOf })).toEqual({ skipped: 10 })
  expect(await rail.admin.replay(billing, 'start')).toEqual({ replayed: 13 })
  expect((await rail.admin.stats(billing)).waiting).toBe(14)
})

test('dead groups follow the remedy, also for jobs that were filed under an older rule', async ({ rail }) => {
  const errors = [
    ...range(60).map((n) => `The endpoint answered ${[503, 503, 503, 401, 401, 404][n % 6]}`),
    ...['Ann', 'Bob Lee', 'cyd'].map((name) => `Customer ${name} not found`),
  ]
  const ids = await bury(
    rail,
    'jobs',
    errors.map((error) => ({ error })),
  )
  const groups = await rail.admin.deadGroups(jobs)
  expect(groups.map(({ count }) => count)).toEqual([30, 20, 10, 3])

  await regroupDead(
    rail.store,
    'jobs',
    ids.map((id, at) => ({ id, signature: String(Math.max(at, 59)).padStart(12, '0') })),
  )
  expect(await rail.admin.deadGroups(jobs)).toEqual(groups)
  expect((await rail.admin.retry(jobs, { signature: groups[1]!.signature })).retried).toBe(20)
})
