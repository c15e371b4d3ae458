import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { build } from 'esbuild'
import fastify from 'fastify'
import { onTestFinished } from 'vitest'
import { dashboard } from '../../src/dashboard/index.ts'
import { defineQueue } from '../../src/index.ts'
import { expect, until } from '../support/index.ts'
import { client, listen } from './board.ts'
import { test } from './browser.ts'
import { BASE, FRAMEWORKS } from './frameworks.ts'

const emails = defineQueue('emails')

test.for(Object.entries(FRAMEWORKS))('works under a base path in %s', async ([, mount], { rail, page }) => {
  await rail.enqueue(emails, 'first')
  const { base, get, post } = client((await mount(rail)) + BASE)

  expect((await get('/api/workers')).body).toEqual({ workers: [] })
  expect((await post('/api/queues/emails/jobs', { data: { to: 'ü' } })).status).toBe(201)
  expect((await post('/api/queues/emails/jobs', '{"data": 12345678901234567891}')).status).toBe(400)
  expect((await post('/api/queues/emails/pause')).status).toBe(200)
  expect((await rail.admin.listJobs(emails, { state: 'waiting' })).jobs.map((job) => job.data)).toEqual([
    'first',
    { to: 'ü' },
  ])

  await page.goto(base)
  const link = await page.getByRole('main').getByRole('link', { name: 'emails' }).getAttribute('href')
  expect(link).toBe(`${BASE}/queue/emails`)
  await page.goto(`${base}/queue/emails/waiting/`)
  await page.getByRole('button', { name: 'Resume' }).click()
  await until(async () => !(await rail.admin.stats(emails)).paused)
})

test('survives a bundler, and stays out of a bundle of the core', async ({ url, prefix, startChild }) => {
  const folder = await mkdtemp(join(tmpdir(), 'bundle-'))
  onTestFinished(() => rm(folder, { recursive: true }))
  const bundle = async (contents: string) => {
    const outfile = join(folder, 'app.cjs')
    const stdin = { contents, resolveDir: import.meta.dirname }
    await build({ stdin, logLevel: 'error', bundle: true, platform: 'node', outfile })
    return outfile
  }
  const core = await readFile(await bundle(`export * from 'ticketrail'`), 'utf8')
  expect(core.includes('uplot') || core.includes('node_modules/hono')).toBe(false)

  const app = await bundle(`
    import { connect } from 'ticketrail'
    import { serveDashboard } from 'ticketrail/dashboard'
    serveDashboard(connect(JSON.parse(process.argv[2]))).then(({ url }) => process.send({ type: 'listening', url }))`)
  const listening = await startChild(app, { input: { url, prefix } }).waitFor('listening')
  expect((await (await fetch(listening.url)).text()).includes('uplot')).toBe(true)
})

test('says what to do when the app has kept the body, or the base path is missing', async ({ rail }) => {
  await rail.enqueue(emails, 1)
  const board = dashboard(rail, { authorize: () => true })
  const app = fastify().all('/*', (request, reply) => board.node(request.raw, reply.hijack().raw))
  await app.ready()
  const { get, post } = client(await listen((request, response) => app.routing(request, response)))

  expect((await post('/api/queues/emails/jobs', { data: 1 })).text).toContain('board.node(request, reply)')
  expect((await get('/admin/jobs')).text).toContain('give that as basePath')
})
