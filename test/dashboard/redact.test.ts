import type { Redact } from '../../src/dashboard/index.ts'
import { defineQueue, typed } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'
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
