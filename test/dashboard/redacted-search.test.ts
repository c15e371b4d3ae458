import fc from 'fast-check'
import { defineMessage, defineQueue, defineTopic, PermanentError, typed } from '../../src/index.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { completed, range, untilTotal } from '../support/jobs.ts'
import { bury, openBoard } from './board.ts'

const TOKEN = 'Zq7x/Wv+9 k-Jm3Tp5-Rb8_Ln2'

/** Gives every row that the API finds, over all its pages. */
function searcher({ get }: Awaited<ReturnType<typeof openBoard>>, queue: string) {
  return async (filter: Record<string, string>) => {
    const rows: any[] = []
    for (const query = new URLSearchParams(filter); ;) {
      const { jobs, cursor } = (await get(`/api/queues/${encodeURIComponent(queue)}/jobs?${query}`)).body
      rows.push(...jobs)
      if (!cursor) return rows
      query.set('cursor', cursor)
    }
  }
}

test('a right guess at a hidden value makes no more work than a wrong one', async ({ rail }) => {
  const copies = [TOKEN, TOKEN.toUpperCase(), encodeURIComponent(TOKEN), `${TOKEN.slice(0, 5)}…`, TOKEN.slice(4)]
  const logins = defineQueue<any>('logins')
  await rail.enqueueMany(logins, [
    ...copies.map((copy) => ({ data: { token: TOKEN, copy }, key: copy })),
    ...copies.map((copy) => ({ data: { copy } })),
    { data: { token: TOKEN, copy: btoa(TOKEN) } },
  ])
  rail.work(
    logins.handle(async (job) => {
      if (!job.data.token) await job.step('sign in', () => ({ token: TOKEN }))
      throw new PermanentError(`Refused ${job.data.copy}`)
    }),
  )
  await untilTotal(rail, logins, 'died', 11)
  let calls = 0
  const search = searcher(
    await openBoard(rail, { redact: (value: any) => (calls++, { ...value, token: 0 }) }),
    'logins',
  )
  const workFor = async (text: string) => {
    calls = 0
    return { found: (await search({ search: text })).length, calls }
  }
  const wrong = await workFor('Yy6y')
  for (const guess of ['Zq7x', 'Jm3Tp5', btoa(TOKEN).slice(4, 12)]) expect(await workFor(guess), guess).toEqual(wrong)
  expect(wrong).toEqual({ found: 0, calls: 16 })
  expect((await workFor('refused')).found).toBe(11)
})

test('a count under redact takes just the rows that show the word, whatever part of the job hides it', async ({
  rail,
}) => {
  const queue = defineQueue('jobs', { schema: typed<any>(), attempts: 1 })
  const signIn = defineMessage('sign in', { schema: typed<object>() })
  let isRetried = false
  const hiders: Record<string, (job: any) => unknown> = {
    nothing: () => {},
    step: (job) => job.step('one', () => ({ token: TOKEN })),
    stepName: (job) => job.step(`token="${TOKEN}"`, () => 1),
    progress: (job) => job.progress({ token: TOKEN }),
    log: (job) => job.log(JSON.stringify({ token: TOKEN })),
    checkpoint: (job) => job.setCheckpoint({ token: TOKEN }),
    received: (job) => job.receive('wait', signIn),
    unreceived: () => {},
    member: () => Promise.reject(new AggregateError([new Error(`token="${TOKEN}"`)], 'all failed')),
    stack: () => Promise.reject(Object.assign(new Error('no'), { stack: `Error: no\n    at sign (token="${TOKEN}")` })),
    logAfterRetry: (job) => isRetried && job.log(JSON.stringify({ token: TOKEN })),
    errorBeforeRetry: () => isRetried || Promise.reject(new Error(`token="${TOKEN}"`)),
  }
  const copies = [TOKEN, btoa(TOKEN), encodeURIComponent(TOKEN)]
  for (const hider of Object.keys(hiders)) {
    const { id } = await rail.enqueue(queue, { hider, copies })
    if (hider.endsWith('received')) await rail.send(queue, { id }, signIn, { token: TOKEN })
  }
  rail.work(
    queue.handle(async (job) => {
      await hiders[job.data.hider]!(job)
      throw new Error('no')
    }),
  )
  await untilTotal(rail, queue, 'died', Object.keys(hiders).length)
  isRetried = true
  await rail.admin.retry(queue, { search: 'Retry' })
  await untilTotal(rail, queue, 'died', Object.keys(hiders).length + 2)
  const board = await openBoard(rail, { redact: ['token'] })
  const rows = await searcher(board, 'jobs')({ state: 'dead' })
  for (const word of ['Zq7x/Wv', btoa(TOKEN).slice(4, 12), '%2FWv']) {
    expect(
      rows.filter(({ preview }) => preview.includes(word)),
      word,
    ).toHaveLength(1)
    expect((await board.get(`/api/queues/jobs/count?search=${encodeURIComponent(word)}`)).body.count, word).toBe(1)
  }
})

test('a search under redact finds any stretch of a row', async ({ rail }) => {
  const values = fc.anything({
    withDate: true,
    withBigInt: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    maxDepth: 1,
  })
  const items = fc
    .sample(values, { seed: 2, numRuns: 60 })
    .map((value) => ({ data: { value, token: TOKEN, pin: 1234, n: 912345 } }))
  await rail.admin.enqueueMany('all', items)
  const search = searcher(await openBoard(rail, { redact: ['token', 'pin'] }), 'all')
  for (const { id, preview } of await search({ state: 'waiting' })) {
    const found = await search({ state: 'waiting', search: preview, limit: '100' })
    expect(
      found.map((row) => row.id),
      preview,
    ).toContain(id)
  }
  expect(await search({ search: '912345' })).toHaveLength(60)
  expect(await search({ search: 'pin:1234' })).toEqual([])
})

test('a search under redact gives the rows of a plain listing, in every state', async ({ rail }) => {
  const queue = defineQueue('jobs', { schema: typed<any>(), result: typed<string>(), attempts: 1 })
  const held = gate()
  // The last is stored apart from its record, and two of them fill one of the server's pages.
  const pads = [0, 0, 1_200_000, 1_200_000, 0]
  const items = (state: string, options = {}) =>
    pads.map((pad, n) => ({
      data: { state, n, token: TOKEN, pad: 'x'.repeat(state === 'dead' ? pad : 0) },
      ...options,
    }))
  await rail.enqueueMany(
    queue,
    ['completed', 'dead', 'suspended', 'running'].flatMap((state) => items(state)),
  )
  rail.work(
    queue.handle(async (job) => {
      if (job.data.state === 'dead') throw new Error('no')
      if (job.data.state === 'suspended') await job.sleep('long', '1h')
      if (job.data.state === 'running') await held.wait()
      return 'done'
    }),
  )
  await until(async () => {
    const { dead, suspended } = await rail.admin.stats(queue)
    return dead === 5 && suspended === 5 && held.arrivals === 5
  })
  await completed(rail, queue, 5)
  await rail.admin.pause(queue)
  await rail.enqueueMany(queue, items('delayed', { delay: '1h' }))
  for (const options of [{}, { priority: 1 }, { group: 'acme' }])
    await rail.enqueueMany(queue, items('waiting', options))

  const board = await openBoard(rail, { redact: ['token'] })
  const search = searcher(board, 'jobs')
  for (const state of ['completed', 'dead', 'suspended', 'running', 'delayed', 'waiting']) {
    const listed = await search({ state })
    expect(listed, state).toHaveLength(state === 'waiting' ? 15 : 5)
    for (const limit of ['2', '50']) expect(await search({ search: `state:${state}`, limit }), state).toEqual(listed)
    expect((await board.get(`/api/queues/jobs/count?state=${state}&search=n:4`)).body.count).toBe(listed.length / 5)
  }
  expect(await search({ group: 'acme' })).toHaveLength(5)
  held.open()
})

test(`a search under redact reads a subscription's unread events`, async ({ rail }) => {
  const topic = defineTopic('orders')
  await rail.subscribe(topic.subscription('mail', { from: 'start' }))
  await rail.publishMany(
    topic,
    range(3).map((n) => ({ data: { n, token: TOKEN } })),
  )
  const search = searcher(await openBoard(rail, { redact: ['token'] }), 'orders/mail')
  expect(await search({ search: 'n:1' })).toMatchObject([{ preview: '{ n: 1, token: "[redacted]" }' }])
  expect(await search({ search: 'Zq7x' })).toEqual([])
})

test.for([undefined, ['token']])(
  'text with escapes is found as it is shown and bare, with redact %j',
  async (redact, { rail }) => {
    await rail.admin.enqueue('files', { path: 'C:\\temp\\new', note: 'first\nsecond', token: TOKEN })
    const search = searcher(await openBoard(rail, { redact }), 'files')
    for (const text of ['C:\\temp', 'C:\\\\temp', 'path:C:\\\\temp\\\\new', 'first\\nsecond', 'first second'])
      expect(await search({ search: text }), text).toHaveLength(1)
  },
)

test.for([undefined, ['token']])('a value is found in a field or a text, with redact %j', async (redact, { rail }) => {
  const found = [
    { order: 42 },
    { ORDER: '42' },
    { order: 42n, at: new Date() },
    { order: [7, 42] },
    { note: 'see Order:421' },
    { large: 'x'.repeat(5000), order: 42 },
  ]
  const missed = [{ order: 421 }, { order: 142, n: 42 }, { order: 7, note: 'order:421' }]
  await rail.admin.enqueueMany(
    'orders',
    [...found, ...missed].map((data) => ({ data })),
  )
  await rail.admin.enqueue('orders', {}, { key: 'order:4200' })
  await bury(rail, 'orders-dead', [{ error: '4200 is too much', ok: true, to: 'ann@X.org', n: -1.5, big: 7n }])
  const board = await openBoard(rail, { redact })
  expect(await searcher(board, 'orders')({ search: 'order:42' })).toHaveLength(found.length + 1)
  for (const search of [
    'PermanentError: 42',
    'error.name:permanenterror',
    'ok:true',
    'to:Ann@x.org',
    'n:-1.5',
    'big:7n',
  ])
    expect(await searcher(board, 'orders-dead')({ search }), search).toHaveLength(1)
})
