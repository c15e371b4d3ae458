import { onTestFinished } from 'vitest'
import { dashboard, serveDashboard } from '../../src/dashboard/index.ts'
import { defineQueue } from '../../src/index.ts'
import { describe, expect, test } from '../support/index.ts'
import { client, openBoard } from './board.ts'

const emails = defineQueue('emails')

const WRITES = [
  ...[
    'jobs',
    'jobs/x/cancel',
    'jobs/x/run-now',
    'retry',
    'remove',
    'pause',
    'resume',
    'reconcile',
    'seek',
    'run-schedule',
  ].map((action) => `/api/queues/emails/${action}`),
  '/api/rejected/retry',
  '/api/rejected/remove',
]

test('cannot be mounted without authorize, or with a mistyped option', ({ rail }) => {
  expect(() => (dashboard as any)(rail)).toThrow('needs authorize')
  expect(() => dashboard(rail, { authorize: true } as any)).toThrow('a function')
  expect(() => dashboard(rail, { authorize: () => true, readonly: true } as any)).toThrow(`Did you mean 'readOnly'?`)
  expect(() => dashboard(rail, { authorize: () => true, basePath: 'ops' })).toThrow('starts with a slash')
})

test('lets in only those for whom authorize gives true', async ({ rail, logs }) => {
  let answer: () => any
  const { base, get, post } = await openBoard(rail, { authorize: () => answer() })
  for (const refusal of [false, undefined, 'false', {}, Promise.resolve(false)]) {
    answer = () => refusal
    for (const path of ['', '/workers', '/api/overview', '/metrics', '/health'])
      expect((await get(path)).status).toBe(403)
    expect((await post('/api/queues/emails/pause')).status).toBe(403)
  }

  answer = () => new Response('Who is it?', { status: 401 })
  expect(await get('')).toMatchObject({ status: 401, text: 'Who is it?' })

  answer = () => Response.redirect('https://app.example/login')
  expect((await fetch(base, { redirect: 'manual' })).headers.get('location')).toBe('https://app.example/login')

  answer = () => Promise.reject(new Error('the session store is down'))
  expect(await get('')).toMatchObject({ status: 500, text: expect.not.stringContaining('session store') })
  expect(logs.join()).toContain('the session store is down')
})

test.for([{ readOnly: true }, { authorize: () => 'read-only' as const }])(
  'refuses every write when read-only: %o',
  async (options, { rail }) => {
    await rail.enqueue(emails, 1)
    const { get, post } = await openBoard(rail, options)
    for (const path of WRITES) expect((await post(path, { all: true })).body.error.code).toBe('READ_ONLY')
    expect((await get('/api/queues/emails')).body).toMatchObject({ waiting: 1, paused: false })
  },
)

test('refuses writes from other origins, and bodies that a form could send', async ({ rail }) => {
  await rail.enqueue(emails, 1)
  const { base, get, post } = await openBoard(rail)
  const foreign: Record<string, string>[] = [
    { origin: 'https://elsewhere.example' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ]
  for (const headers of foreign) {
    expect((await post('/api/queues/emails/pause', {}, headers)).body.error.code).toBe('CROSS_ORIGIN')
  }
  expect((await post('/api/queues/emails/jobs', { data: 1 }, { 'content-type': 'text/plain' })).status).toBe(415)
  expect((await get('/api/queues/emails/pause')).status).toBe(404)
  expect(await rail.admin.stats(emails)).toMatchObject({ waiting: 1, paused: false })

  expect((await post('/api/queues/emails/pause', {}, { origin: new URL(base).origin })).status).toBe(200)
  const behindProxy = { origin: 'https://app.example', 'sec-fetch-site': 'same-origin' }
  expect((await post('/api/queues/emails/resume', {}, behindProxy)).status).toBe(200)
})

test('refuses an oversized body, whether or not it tells its length', async ({ rail }) => {
  await rail.enqueue(emails, 1)
  const { base, post } = await openBoard(rail)
  const body = JSON.stringify({ data: 1 }).padEnd(10 * 2 ** 20)
  expect((await post('/api/queues/emails/jobs', body)).status).toBe(413)

  const streamed = await fetch(`${base}/api/queues/emails/jobs`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: new Blob([body]).stream(),
    duplex: 'half',
  })
  expect(streamed.status).toBe(413)
  expect((await rail.admin.stats(emails)).waiting).toBe(1)
})

test('sends a policy that allows only its own script and style', async ({ rail }) => {
  const { get } = await openBoard(rail)
  for (const path of ['', '/api/overview', '/nowhere']) {
    const policy = (await get(path)).headers.get('content-security-policy')
    expect(policy).toMatch(
      /^default-src 'none'; script-src 'sha256-[^' ]+'; style-src 'sha256-[^' ]+'; connect-src 'self'/,
    )
    expect(policy).toContain(`frame-ancestors 'none'`)
  }
})

describe('on a server of its own', () => {
  test('listens on loopback, and wants its token everywhere', async ({ rail }) => {
    const [server, other] = [await serveDashboard(rail), await serveDashboard(rail)]
    onTestFinished(() => server.close())
    await other.close()
    const { origin, hostname, searchParams } = new URL(server.url)
    const token = searchParams.get('token')!
    expect(hostname).toBe('127.0.0.1')
    expect(token).toHaveLength(32)
    expect(other.url).not.toContain(token)

    const { get } = client(origin)
    const setCookie = (await get(`/?token=${token}`)).headers.get('set-cookie')!
    expect(setCookie).toContain('HttpOnly')
    for (const path of ['/', '/api/overview', '/metrics']) {
      expect((await get(path)).status).toBe(401)
      expect((await get(`${path}?token=wrong`)).status).toBe(401)
      expect((await get(path, { authorization: `Bearer ${token}x` })).status).toBe(401)
      expect((await get(path, { authorization: `Bearer ${token}` })).status).toBe(200)
      expect((await get(path, { cookie: setCookie.split(';')[0]! })).status).toBe(200)
    }
  })

  test('takes a given token, serves metrics and health, and explains a taken port', async ({ rail }) => {
    await rail.enqueue(defineQueue('late', { alertAfter: 1 }), 1)
    const server = await serveDashboard(rail, { token: 'a+b;c=%41' })
    onTestFinished(() => server.close())
    const { origin, port, search } = new URL(server.url)
    const { get } = client(origin)

    const metrics = await get(`/metrics${search}`)
    expect(metrics.text).toContain('queue="late"')
    const health = await get('/health', { cookie: metrics.headers.get('set-cookie')!.split(';')[0]! })
    expect(health).toMatchObject({ status: 503, body: { ok: false } })
    expect(health.body.findings).toContainEqual(expect.objectContaining({ queue: 'late' }))

    await expect(serveDashboard(rail, { port: Number(port) })).rejects.toThrow('Choose another port')
    await expect(serveDashboard(rail, { token: '' })).rejects.toThrow('token must be')
  })
})
