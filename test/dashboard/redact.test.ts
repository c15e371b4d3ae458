import { inspect } from 'node:util'
import { quoted } from '../../src/admin/health/quoted.ts'
import type { Redact } from '../../src/dashboard/index.ts'
import { toCensor } from '../../src/dashboard/censor.ts'
import { redact as redactThing } from '../../src/dashboard/redaction.ts'
import { Views } from '../../src/dashboard/views.ts'
import { defineLimit, defineQueue, typed } from '../../src/index.ts'
import { reject } from '../monitoring/rejecting.ts'
import { expect, test, until } from '../support/index.ts'
import { completed, numbered } from '../support/jobs.ts'
import { bury, openBoard } from './board.ts'

const SECRET = 'opensesame'

const FORMS: [string, Redact][] = [
  ['field names', ['PassWord']],
  [
    'a function',
    (value: any) => {
      delete value.user.password
      return value
    },
  ],
]

test.for(FORMS)('with %s, no answer holds the secret', async ([, redact], { rail, redis, prefix }) => {
  const data = { user: { name: 'visible', password: SECRET } }
  const logins = defineQueue('logins', { attempts: 1, result: typed<object>() })
  const { id: dead } = await rail.enqueue(logins, data, { key: `key-${SECRET}`, group: SECRET })
  const { id: done } = await rail.enqueue(logins, data)
  await rail.enqueueMany(
    logins,
    Array.from({ length: 30 }, () => ({ data })),
  )
  await rail.schedule(logins, 'daily', { every: '1d', data })
  rail.work(
    logins.handle(async (job) => {
      await job.log(`trying ${SECRET}`)
      await job.progress(data)
      await job.step('look up', () => data)
      if (job.id !== done) throw new Error(`${SECRET} is wrong`)
      return data
    }),
  )
  const inbox = `${prefix}-inbox`
  rail.inbox(inbox, { login: logins })
  await redis.lpush(inbox, JSON.stringify({ type: 'unknown', ...data }), `password=${SECRET}`)
  await until(
    async () => (await rail.admin.stats(logins)).dead === 31 && (await rail.admin.inboxes())[0]?.rejected === 2,
  )
  await completed(rail, logins, 1)

  const [open, hiding] = [await openBoard(rail), await openBoard(rail, { redact })]
  const paths = [
    ...[`jobs/${dead}`, `jobs/${done}`, 'jobs?state=dead', 'jobs?state=completed', 'dead-groups', 'failures'].map(
      (rest) => `/api/queues/logins/${rest}`,
    ),
    '/api/schedules',
    `/api/rejected?inbox=${inbox}`,
    '/api/overview',
    '/health',
  ]
  for (const path of paths) {
    const [plain, hidden] = [await open.get(path), await hiding.get(path)]
    expect(plain.text, path).toContain(SECRET)
    expect(hidden.text, path).not.toContain(SECRET)
    expect(hidden.status).toBe(plain.status)
  }
  expect((await hiding.get(`/api/queues/logins/jobs/${dead}`)).body).toMatchObject({
    data: { user: { name: 'visible' } },
    key: 'key-[redacted]',
    error: { message: '[redacted] is wrong' },
  })
  expect((await hiding.get('/health')).text).toContain('has rejected 2 items')
})

test.for(FORMS)('with %s, a search cannot test a guess at the secret', async ([, redact], { rail }) => {
  const users = ['ann', 'bob', 'cyd'].map((name) => ({ user: { name, password: SECRET } }))
  await bury(rail, 'logins', users, ({ user }) => `${user.password} is wrong`)
  const { get, post } = await openBoard(rail, { redact })
  const [{ signature }] = (await get('/api/queues/logins/dead-groups')).body.groups
  const found = async (search: string) =>
    (await get(`/api/queues/logins/jobs?state=dead&search=${search}`)).body.jobs.length

  expect(await found('ANN')).toBe(1)
  expect(await found('is wrong')).toBe(3)
  for (const search of [SECRET, SECRET.slice(0, 5)]) {
    expect(await found(search)).toBe(0)
    expect((await post('/api/queues/logins/retry', { search })).body.retried).toBe(0)
    expect((await post('/api/queues/logins/remove', { search, signature })).body.removed).toBe(0)
  }
  expect((await post('/api/queues/logins/retry', { search: '"ann"' })).body.retried).toBe(1)
  expect((await post('/api/queues/logins/remove', { search: '"bob"', signature })).body.removed).toBe(1)
  expect(await rail.admin.stats('logins')).toMatchObject({ waiting: 1, dead: 1 })
})

test.for(FORMS)('with %s, nor can it by a key, a group or plain data', async ([, redact], { rail }) => {
  const data = { user: { name: 'ann', password: SECRET } }
  await rail.enqueueMany(defineQueue('logins'), [
    { data },
    { data, key: `key-${SECRET}` },
    { data, group: `group-${SECRET}` },
  ])
  const { get } = await openBoard(rail, { redact })
  for (const [search, count] of Object.entries({ ann: 3, 'key-': 1, 'group-': 1, [SECRET]: 0, 'key-o': 0, 'p-o': 0 }))
    expect((await get(`/api/queues/logins/jobs?state=waiting&search=${search}`)).body.jobs, search).toHaveLength(count)
})

test(`a search finds an error's code, unless that is the secret`, async ({ rail }) => {
  const logins = defineQueue('logins', { attempts: 1 })
  for (const tells of [true, false]) await rail.enqueue(logins, { password: SECRET, tells })
  rail.work(
    logins.handle(({ data }: any) => {
      throw Object.assign(new Error('no'), { code: data.tells ? SECRET : 'ECONNRESET' })
    }),
  )
  await until(async () => (await rail.admin.stats(logins)).dead === 2)
  const { get } = await openBoard(rail, { redact: ['password'] })
  expect((await get('/api/queues/logins/jobs?state=dead&search=econnreset')).body.jobs).toHaveLength(1)
  expect((await get(`/api/queues/logins/jobs?state=dead&search=${SECRET}`)).body.jobs).toHaveLength(0)
})

test('hides names inside maps and arrays, and all of a value whose function throws', async ({ rail }) => {
  const { id } = await rail.enqueue(defineQueue('logins'), [new Map([['password', { deep: SECRET }]])])
  const dataUnder = async (redact: Redact) =>
    (await (await openBoard(rail, { redact })).get(`/api/queues/logins/jobs/${id}`)).body.data
  expect(await dataUnder(FORMS[0]![1])).toEqual([{ $type: 'Map', value: [['password', '[redacted]']] }])
  expect(await dataUnder(FORMS[1]![1])).toBe('[redacted]')
})

const TOKEN = `Zq7"x/Wv+9 é&k'Jm3\\Tp5-Rb8_Ln2`
const withoutToken = (value: any) => (value?.token === undefined ? value : { ...value, token: undefined })
const TOKEN_FORMS: [string, Redact][] = [
  ['field names', ['token']],
  ['a function', withoutToken],
]

test.for(TOKEN_FORMS)(
  'with %s, a value that only a step hides shows nowhere, however it is copied',
  async ([, redact], { rail }) => {
    const copies = [
      TOKEN.toUpperCase(),
      `${TOKEN.slice(0, 7)}…`,
      TOKEN.slice(0, 12),
      JSON.stringify(JSON.stringify({ copy: TOKEN })),
      inspect(TOKEN),
      encodeURIComponent(TOKEN),
      new URLSearchParams({ copy: TOKEN }),
      new URL(`https://example.org/?copy=${encodeURIComponent(TOKEN)}`),
      { [TOKEN]: new Set([TOKEN]) },
      Buffer.from(TOKEN),
    ]
    const logins = defineQueue('logins', { attempts: 1 })
    const { id } = await rail.enqueue(logins, { user: 'visible', copy: TOKEN })
    rail.work(
      logins.handle(async (job) => {
        await job.step('sign in', () => ({ token: TOKEN, copy: TOKEN }))
        await job.step('copy', () => copies)
        await job.progress({ copy: TOKEN })
        await job.log(`Basic ${Buffer.from(`ann:${TOKEN}`).toString('base64')}`)
        const cause = new Error(`${'x'.repeat(490)}${TOKEN}`)
        throw Object.assign(new Error(`${TOKEN} was refused ${'x'.repeat(1945)}${TOKEN}`, { cause }), { name: TOKEN })
      }),
    )
    await until(async () => (await rail.admin.stats(logins)).dead === 1)

    const { get } = await openBoard(rail, { redact })
    const base64 = [TOKEN, `ann:${TOKEN}`].map((text) => Buffer.from(text).toString('base64').slice(12, 20))
    for (const path of [
      `jobs/${id}`,
      'jobs?state=dead',
      'jobs?search=visible',
      'dead-groups',
      'failures',
      '../../overview',
    ]) {
      const { text, status } = await get(`/api/queues/logins/${path}`)
      expect(status).toBe(200)
      // Ids are random, and may have so short a piece by chance.
      const shown = text.replaceAll(id, '').replace(/"(?:worker|epoch)":"[^"]*"/g, '')
      for (const piece of ['zq7', 'jm3', 'rb8', ...base64])
        expect(shown.toLowerCase(), path).not.toContain(piece.toLowerCase())
    }
    for (const [search, count] of Object.entries({
      Zq7: 0,
      Rb8_Ln2: 0,
      [`copy:${JSON.stringify(TOKEN)}`]: 0,
      'was refused': 1,
      'user:visible': 1,
    })) {
      const query = new URLSearchParams({ state: 'dead', search })
      expect((await get(`/api/queues/logins/jobs?${query}`)).body.jobs, search).toHaveLength(count)
      expect((await get(`/api/queues/logins/count?${query}`)).body.count, search).toBe(count)
    }
  },
)

test('hides a named field inside a query string or JSON text, and an inbox item that is encoded twice', async ({
  rail,
  redis,
  prefix,
}) => {
  const data = {
    form: new URLSearchParams({ user: 'ann', token: `${SECRET} 1` }),
    url: `https://example.org/?token=${SECRET}2&page=7`,
    body: JSON.stringify({
      user: 'bob',
      token: { deep: `${SECRET}3` },
      inner: JSON.stringify({ token: `${SECRET}"4` }),
    }),
    note: 'Invalid token: expired',
  }
  const { id } = await rail.enqueue(defineQueue('logins'), data)
  await reject(rail, redis, prefix, [JSON.stringify(JSON.stringify({ token: SECRET })), JSON.stringify(data)])
  const { get } = await openBoard(rail, { redact: ['token'] })
  for (const path of [`/api/queues/logins/jobs/${id}`, `/api/rejected?inbox=${prefix}`]) {
    const { text } = await get(path)
    expect(text).not.toContain(SECRET)
    for (const kept of ['page=7', 'bob', 'token: expired']) expect(text).toContain(kept)
  }
})

test('an answer that no view has handled loses its hidden fields, their copies and its errors', () => {
  const answer = {
    rows: [
      {
        id: 'a',
        data: { token: SECRET, n: 1n },
        key: `k-${SECRET}`,
        lastError: { name: 'TypeError', message: 'unknown' },
      },
    ],
  }
  expect(redactThing(answer, toCensor(['token']), { queue: 'q', isWhole: false })).toEqual({
    rows: [
      {
        id: 'a',
        data: { token: '[redacted]', n: { $type: 'BigInt', value: '1' } },
        key: '[redacted]',
        lastError: { name: 'TypeError', message: '[redacted]' },
      },
    ],
  })
})

test('the name of a group or a schedule hides what its jobs hide, in lists, cursors, findings and look-ups', async ({
  rail,
}) => {
  const crm = defineLimit('crm', { concurrency: 1 })
  const logins = defineQueue('logins', { limits: [crm], alertAfter: 1 })
  for (const password of [`${SECRET}1`, `${SECRET}2`]) {
    await rail.enqueueMany(
      logins,
      [1, 2].map(() => ({ data: { password }, group: password })),
    )
    await rail.schedule(logins, `digest ${password}`, { every: '1d', data: { password }, group: password })
    await rail.admin.setLimits(crm, { concurrency: 2 }, { group: password })
  }
  await rail.enqueue(logins, {}, { group: 'acme' })
  await rail.admin.setLimits(crm, { concurrency: 2 }, { group: 'idle' })
  const worker = rail.work(logins.handle((job) => job.postpone('1d', { hold: 'group' })))
  await until(async () => (await rail.admin.stats(logins)).stoppedGroups.held === 3)
  await worker.stop()

  const { get } = await openBoard(rail, { redact: ['password'] })
  for (const path of ['overview', 'limits', 'queues/logins', 'queues/logins/groups?limit=1', 'schedules?limit=1']) {
    const { text, body, status } = await get(`/api/${path}`)
    const cursor = (body.cursor ?? '').split('.').map((part: string) => Buffer.from(part, 'base64url'))
    expect([status, text + cursor], path).toEqual([200, expect.not.stringContaining(SECRET)])
    if (body.cursor) expect((await get(`/api/${path}&cursor=${body.cursor}`)).status).toBe(200)
  }
  expect((await get('/api/limits')).text).toContain('"idle"')
  expect((await get('/api/queues/logins/groups')).text).toContain('"acme"')
  for (const path of [
    'limits?group=',
    'queues/logins/groups?group=',
    'schedules?search=',
    'queues/logins/jobs?state=waiting&group=',
  ])
    expect((await get(`/api/${path}${SECRET}1`)).body, path).toEqual((await get(`/api/${path}wrong`)).body)
})

test('a function that hides megabytes still has their copies found, in little time', () => {
  const rows = Array.from({ length: 30_000 }, (_, n) => `row "${n}" of the file`)
  const letter = rows.join('\n')
  const job = {
    data: { rows, letter },
    result: { copy: letter, one: rows[29_999] },
    error: { message: `cannot read ${letter.slice(0, 900)}` },
  }
  const censor = toCensor((value, { part }) => (part === 'data' ? 'hidden' : value))
  const before = process.cpuUsage()
  const shown = JSON.stringify(redactThing(job, censor, { queue: 'q', isWhole: true }))
  expect(shown).toBe(
    '{"data":"hidden","result":{"copy":"[redacted]","one":"[redacted]"},"error":{"message":"cannot read [redacted]"}}',
  )
  expect(process.cpuUsage(before).user / 1e6).toBeLessThan(5)
})

test('a reply shows nothing that its job may be hiding', async ({ rail }) => {
  const [logins, outcomes] = [defineQueue<any>('logins', { attempts: 1 }), defineQueue('outcomes')]
  await rail.enqueue(logins, { token: SECRET }, { replyTo: outcomes, key: `login-${SECRET}` })
  rail.work(logins.handle(({ data }) => Promise.reject(new Error(`Refused ${data.token}`))))
  await until(async () => (await rail.admin.stats(outcomes)).waiting === 1)
  const { get } = await openBoard(rail, { redact: ['token'] })

  const { text, body } = await get('/api/queues/outcomes/jobs?state=waiting')
  expect([body.jobs.length, text.includes(SECRET)]).toEqual([1, false])
  expect((await get(`/api/queues/outcomes/jobs/${body.jobs[0].id}`)).text).not.toContain(SECRET)
  expect((await get(`/api/queues/outcomes/jobs?search=${SECRET}`)).body.jobs).toEqual([])
})

test(`a group's name is hidden when there is no time to find its job`, async ({ rail }) => {
  const mails = defineQueue<any>('mails')
  await rail.enqueueMany(mails, numbered(30_000, { delay: '1d' }))
  await rail.enqueue(mails, { token: SECRET }, { group: SECRET, delay: '2d' })
  await rail.admin.pause(mails, { group: SECRET })
  const { get } = await openBoard(rail, { redact: ['token'] })
  for (const path of ['/api/queues/mails/groups', '/api/limits']) expect((await get(path)).text).not.toContain(SECRET)
})

test(`a queue's stats hide the name of a blocked schedule`, () => {
  const stats = { name: 'digests', blockedSchedule: { name: SECRET, jobId: 'abc' } }
  expect(new Views(['token']).answer(stats, 'digests', undefined)).toEqual({
    name: 'digests',
    blockedSchedule: { name: '[redacted]', jobId: 'abc' },
  })
})

test(`a finding loses each of users' texts, and nothing between them`, () => {
  const message = `The group ${quoted(`a" ${SECRET}`)} has 30. The shared limit "crm" is paused, as is ${quoted(SECRET)}.`
  expect(new Views(['token']).finding({ queue: 'syncs', code: 'behind', message }).message).toBe(
    'The group [redacted] has 30. The shared limit "crm" is paused, as is [redacted].',
  )
})
