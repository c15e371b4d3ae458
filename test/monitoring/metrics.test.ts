import { spawnSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'
import { defineQueue, defineTopic, PermanentError } from '../../src/index.ts'
import { leaseOutbox } from '../../src/store/outboxes.ts'
import { expect, test, until } from '../support/index.ts'
import { numbered } from '../support/jobs.ts'

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url))
const read = (relative: string) => readFileSync(path(`../../${relative}`), 'utf8')

function expectPromtoolToPass(args: string[], input?: string) {
  const { status, stdout, stderr, error } = spawnSync('promtool', args, { input, encoding: 'utf8' })
  expect(status, `${error?.message ?? ''}${stdout}${stderr}`).toBe(0)
}

const samples = (text: string) => text.split('\n').filter((line) => /^\w/.test(line))
const queue = defineQueue('jobs', { alertAfter: '90s' })

test('gives the numbers of each queue and subscription, in text that promtool accepts', async ({ rail }) => {
  expectPromtoolToPass(['check', 'metrics'], await rail.admin.metrics())
  await rail.enqueueMany(queue, [...numbered(4), ...numbered(2, { delay: '1h' })])
  rail.store.clockOffset = 20_000
  rail.work(queue.handle(({ data }) => (data === 0 ? Promise.reject(new PermanentError('no')) : undefined)))
  await until(async () => (await rail.admin.timings(queue)).run.count === 4)
  const topic = defineTopic('orders')
  await rail.subscribe(topic.subscription('billing', { from: 'start' }))
  await rail.publishMany(topic, numbered(7))

  const text = await rail.admin.metrics()
  expectPromtoolToPass(['check', 'metrics'], text)
  expect(samples(text)).toEqual(
    expect.arrayContaining([
      'ticketrail_jobs{queue="jobs",state="delayed"} 2',
      'ticketrail_jobs{queue="jobs",state="dead"} 1',
      'ticketrail_jobs{queue="orders/billing",state="waiting"} 7',
      'ticketrail_enqueued_total{queue="jobs"} 6',
      'ticketrail_completed_total{queue="jobs"} 3',
      'ticketrail_failed_attempts_total{queue="jobs"} 1',
      'ticketrail_workers{queue="jobs"} 1',
      'ticketrail_alert_after_seconds{queue="jobs"} 90',
      'ticketrail_wait_seconds_bucket{queue="jobs",le="10"} 0',
      'ticketrail_wait_seconds_bucket{queue="jobs",le="60"} 4',
      expect.stringMatching(/^ticketrail_wait_seconds_sum\{queue="jobs"\} [89]\d\b/),
      'ticketrail_run_seconds_bucket{queue="jobs",le="+Inf"} 4',
      'ticketrail_run_seconds_count{queue="jobs"} 4',
      'ticketrail_finding{queue="jobs",code="dead-letters"} 1',
      'ticketrail_finding{queue="jobs",code="no-worker"} 0',
      'ticketrail_finding{queue="orders/billing",code="no-worker"} 1',
    ]),
  )
})

test('a hostile name stays one label', async ({ rail, redis, prefix }) => {
  await rail.enqueue(defineQueue(String.raw`a"} 1 é\n{b="\ $&`), 0)
  await redis.sadd(`${prefix}:{/registry}:queues`, 'x"} 1\nforged 1\n#')
  const text = await rail.admin.metrics()
  expectPromtoolToPass(['check', 'metrics'], text)
  expect(samples(text).filter((line) => !line.startsWith('ticketrail_'))).toEqual([])
  expect(samples(text)).toContain(String.raw`ticketrail_enqueued_total{queue="a\"} 1 é\\n{b=\"\\ $&"} 1`)
})

test('the alert rules fire when they should, and only then', () => {
  expectPromtoolToPass(['test', 'rules', path('alerts.test.yml')])
  const namesIn = (file: string) => new Set(read(file).match(/(?<=alert(?:name)?: )\w+/g))
  expect(namesIn('test/monitoring/alerts.test.yml')).toEqual(namesIn('monitoring/alerts.yml'))
})

test('the rules, the Grafana dashboard and the manual name what is really exported', async ({
  rail,
  prefix,
  needsServer,
}) => {
  needsServer()
  await rail.enqueue(queue, 0)
  rail.inbox(`${prefix}-list`, { job: queue })
  await until(async () => (await rail.admin.inboxes()).length === 1)
  const text = await rail.admin.metrics()
  const exported = samples(text)
  const { panels, templating } = JSON.parse(read('monitoring/grafana.json'))
  const queries: string[] = panels.flatMap((panel: any) => panel.targets.map((target: any) => target.expr))
  const alerts = read('monitoring/alerts.yml')
  const uses = [...queries, ...templating.list.map((variable: any) => variable.query), alerts].join('\n')
  const selectors = [...uses.matchAll(/(ticketrail_\w+)(?:\{(.*?)\})?/g)]
  expect(selectors.length).toBeGreaterThan(25)
  for (const [selector, name, matchers = ''] of selectors) {
    const labels = [...matchers.matchAll(/(\w+)=~?"([^"$]*)"/g)].flatMap(([, label, values]) =>
      values!.split('|').map((value) => `${label}="${value}"`),
    )
    const series = exported.filter((line) => line.startsWith(`${name}{`)).join()
    for (const part of [name, ...labels]) expect(series, selector).toContain(part)
  }
  for (const [code] of text.matchAll(/code="[\w-]+"/g)) expect(alerts).toContain(code)
  for (const [, name] of text.matchAll(/^# TYPE (\w+)/gm)) expect(read('docs/monitoring.md')).toContain(`\`${name}\``)

  const folder = mkdtempSync(join(tmpdir(), 'rail-rules-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const rules = queries.map((query, at) => ({ record: `panel${at}`, expr: query.replaceAll('$__rate_interval', '1m') }))
  writeFileSync(join(folder, 'panels.yml'), JSON.stringify({ groups: [{ name: 'panels', rules }] }))
  expectPromtoolToPass(['check', 'rules', join(folder, 'panels.yml')])
})

test('an outbox whose table has never been read has no counts, and no series', async ({ rail }) => {
  const report = { name: 'shop.public.outbox', alertAfter: 60_000, problem: 'The table cannot be read.' }
  await leaseOutbox(rail.store, { id: 'one', relay: 'r', lease: 0, report })
  expect(await rail.admin.outboxes()).toMatchObject([{ pending: undefined, rejected: undefined }])
  expect(await rail.admin.metrics()).not.toMatch(/^ticketrail_outbox_/m)
})
