import { onTestFinished } from 'vitest'
import { serveDashboard } from '../../src/dashboard/index.ts'
import { defineQueue, defineTopic, typed } from '../../src/index.ts'
import { reject } from '../monitoring/rejecting.ts'
import { expect, gate, until } from '../support/index.ts'
import { confirm, follow, press, sees } from './acting.ts'
import { bury, openBoard } from './board.ts'
import { test } from './browser.ts'

const emails = defineQueue('emails')

test('the overview starts empty, updates live, and says when it has lost the server', async ({
  page,
  openRail,
  rail,
  startProxy,
}) => {
  const proxy = await startProxy()
  const server = await serveDashboard(openRail({ url: proxy.url, callTimeout: 300 }))
  onTestFinished(() => server.close())
  await page.clock.install()
  // It skips only the pause between two reads. The page would give up a read over which the clock raced.
  const reading = new Set<unknown>()
  page.on('request', (request) => reading.add(request))
  page.on('requestfinished', (request) => reading.delete(request))
  page.on('requestfailed', (request) => reading.delete(request))
  const soonSees = (text: string | RegExp) =>
    until(async () => {
      if (await page.getByText(text).first().isVisible()) return true
      if (reading.size === 0) await page.clock.fastForward(2000)
      return false
    }, 30_000)
  await page.goto(server.url)
  await sees(page, 'No queues yet')
  expect(page.url()).not.toContain('token')

  await rail.enqueue(defineQueue('late', { alertAfter: 1 }), 1)
  const finding = await until(async () => (await rail.admin.health()).findings.find(({ queue }) => queue === 'late'))
  await soonSees(finding.message.slice(0, 12))
  await page.getByRole('row', { name: /late/ }).getByText('of 1ms').waitFor()

  proxy.refuse()
  await soonSees('Lost the server.')
  proxy.resume()
  await soonSees(/^Live$/)
  await server.close()
  await soonSees('does not answer')
})

test('a queue has charts and percentiles, and can be paused by keyboard', async ({ page, rail }) => {
  await rail.enqueue(emails, 1)
  const worker = rail.work(emails.handle(() => {}))
  await until(async () => (await rail.admin.stats(emails)).totals.completed === 1)
  await worker.stop()
  await page.goto(`${(await openBoard(rail)).base}/queue/emails`)
  await page.getByRole('region', { name: 'Run time' }).getByText('p99').waitFor()
  await page.getByRole('link', { name: '24h' }).click()
  await sees(page, 'jobs a minute')
  await until(async () => (await page.locator('canvas').count()) === 2)

  await page.getByRole('button', { name: 'Pause' }).focus()
  await page.keyboard.press('Enter')
  await page.getByRole('dialog').waitFor()
  await page.keyboard.press('Escape')
  await page.keyboard.press('Enter')
  await page.getByRole('dialog').waitFor()
  expect((await rail.admin.stats(emails)).paused).toBe(false)
  await page.keyboard.press('Tab')
  await page.keyboard.press('Enter')
  await sees(page, 'Paused emails.')
  expect((await rail.admin.stats(emails)).paused).toBe(true)
  await press(page, 'Resume')
  await sees(page, 'Resumed emails.')
  expect((await rail.admin.stats(emails)).paused).toBe(false)
})

test('dead letters are paged, searched, and retried or removed by group, match or one', async ({ page, rail }) => {
  const errors = [...Array.from({ length: 60 }, (_, n) => `no user ${n}`), 'disk full', 'disk full', 'odd']
  await bury(
    rail,
    'emails',
    errors.map((error) => ({ error })),
  )
  await page.goto(`${(await openBoard(rail)).base}/queue/emails/dead`)
  await sees(page, '50 jobs of 63')
  await follow(page, 'Next')
  await sees(page, '13 jobs of 63')

  await page
    .getByRole('row', { name: /^2 .*disk full/ })
    .getByRole('button', { name: 'Remove group' })
    .click()
  await confirm(page, 'Remove')
  await sees(page, 'Removed 2 jobs.')

  await page.keyboard.press('/')
  await page.keyboard.type('user 5\n')
  await sees(page, '11 found')
  await page.reload()
  await press(page, 'Retry matching')
  await confirm(page, 'Retry')
  await sees(page, 'No dead jobs match')

  await page.getByRole('searchbox').fill('')
  await page.getByRole('link', { name: 'PermanentError odd' }).click()
  await sees(page, /^1 found/)
  await press(page, 'Retry')
  await sees(page, 'Retried 1 job.')
  expect(await rail.admin.stats(emails)).toMatchObject({ dead: 49, waiting: 12 })
})

test('a long search goes on in slices to the end, and a whole id is found in any state', async ({ page, rail }) => {
  const added = await rail.enqueueMany(
    emails,
    Array.from({ length: 1001 }, (_, n) => ({ data: `user ${n}.` })),
  )
  const slowly = (value: unknown) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.8)
    return value
  }
  const { base } = await openBoard(rail, { redact: slowly })
  const wentOn = page.waitForRequest(/cursor=/)
  await page.goto(`${base}/queue/emails/waiting?search=1000.`)
  await wentOn
  await sees(page, /^1 found$/)

  await page.goto(`${base}/queue/emails/dead?search=${added[7]!.id}`)
  await page.getByRole('link', { name: 'Open it' }).click()
  await press(page, 'Cancel')
  await confirm(page, 'Cancel the job')
  await sees(page, 'Cancelled the job.')
  expect((await rail.admin.getJob(emails, { id: added[7]!.id }))?.state).toBe('cancelled')
})

test('Enter searches again, and Back then leaves the search', async ({ page, rail }) => {
  await rail.enqueue(emails, 'for ann')
  await page.goto(`${(await openBoard(rail)).base}/queue/emails/waiting`)
  await page.getByRole('searchbox').fill('for bob')
  await page.keyboard.press('Enter')
  await sees(page, 'No waiting jobs match')
  await rail.enqueue(emails, 'for bob')
  await page.keyboard.press('Enter')
  await sees(page, /^1 found$/)
  await page.goBack()
  await sees(page, 'for ann')
})

test('a job is enqueued from the form, run now, and shown with all that it did', async ({ page, rail }) => {
  const reports = defineQueue('reports', { backoff: 1, result: typed<object>() })
  rail.work(
    reports.handle(async (job) => {
      await job.step('count rows', () => 42n)
      await job.log(`attempt ${job.attempt} began`)
      await job.progress('halfway')
      if (job.attempt === 1) throw new RangeError('too many rows')
      return { at: new Date(0) }
    }),
    { id: 'pod-7' },
  )
  await until(async () => (await rail.admin.queues()).length === 1)
  await page.goto(`${(await openBoard(rail)).base}/queue/reports/enqueue`)
  await page.getByLabel('Data').fill('{"id": 12345678901234567891}')
  await press(page, 'Enqueue')
  await sees(page, 'too large to be read exactly')
  await page.getByLabel('Data').fill('{"month": "May"}')
  await page.getByLabel('Delay').fill('1h')
  await page.getByLabel('Priority').fill('-3')
  await press(page, 'Enqueue')
  await press(page, 'Run now')
  await until(async () => (await rail.admin.stats(reports)).totals.completed === 1)

  await page.reload()
  await sees(page, 'Date(1970-01-01T00:00:00.000Z)')
  // The timeline is read apart from the job.
  await sees(page, 'count rows')
  await page.locator('summary').click()
  const shown = await page.getByRole('main').innerText()
  for (const text of ['"May"', '-3', 'count rows', '42n', 'attempt 2 began', 'halfway', 'pod-7', 'pages.test.ts']) {
    expect(shown).toContain(text)
  }
})

test('workers, schedules, topics and rejected items can be seen and acted on', async ({
  page,
  rail,
  redis,
  prefix,
}) => {
  const held = gate()
  const orders = defineTopic('orders')
  const billing = orders.subscription('billing', { from: 'start' })
  let billed = 0
  rail.work([emails.handle(() => held.wait()), billing.handle(() => billed++)], { id: 'pod-1' })
  await rail.publish(orders, 1)
  await rail.schedule(emails, 'digest', { cron: '0 3 1 1 *', timeZone: 'Asia/Tokyo', data: {} })
  rail.inbox(`${prefix}/in box`, { email: emails })
  await redis.lpush(`${prefix}/in box`, 'not json')
  await until(async () => billed === 1 && (await rail.admin.inboxes())[0]?.rejected === 1)

  await page.goto(`${(await openBoard(rail)).base}/schedules`)
  await sees(page, 'Asia/Tokyo')
  await press(page, 'Run now')
  await confirm(page, 'Run now')
  await until(() => held.arrivals === 1)
  await page.getByRole('link', { name: 'Workers', exact: true }).click()
  await page.getByRole('region', { name: 'Running now' }).getByText('pod-1').waitFor()
  held.open()

  await page.getByRole('link', { name: 'Topics' }).click()
  await page.getByRole('region', { name: 'orders' }).getByRole('link', { name: 'orders/billing' }).click()
  await page.reload()
  await press(page, 'Replay')
  await page.getByLabel('Local time').fill('2020-01-01T00:00')
  await confirm(page, 'Read from there')
  await until(() => billed === 2)

  await page.getByRole('link', { name: 'Overview' }).click()
  await page.getByRole('link', { name: 'See inboxes' }).click()
  await page.getByText('not json', { exact: true }).waitFor()
  await press(page, 'Remove')
  await confirm(page, 'Remove')
  await sees(page, 'Nothing rejected')
})

test(`all of an inbox's rejected items are retried or removed at once`, async ({ page, rail, redis, prefix }) => {
  for (const list of [`${prefix}-a`, `${prefix}-b`]) await reject(rail, redis, list, ['one', 'two'])
  await page.goto(`${(await openBoard(rail)).base}/inboxes?inbox=${prefix}-a`)
  await press(page, 'Retry all')
  await sees(page, 'Retry all 2 rejected items?')
  await confirm(page, 'Retry')
  await sees(page, 'Pushed 2 items onto the list again.')
  await page.getByRole('link', { name: `${prefix}-b` }).click()
  await press(page, 'Remove all')
  await confirm(page, 'Remove')
  await sees(page, 'Removed 2 items.')
  expect(await rail.admin.inboxes()).toMatchObject([
    { waiting: 2, rejected: 0 },
    { waiting: 0, rejected: 0 },
  ])
})

test('removing unread events by search says why they stay', async ({ page, rail }) => {
  const orders = defineTopic('orders')
  await rail.subscribe(orders.subscription('billing', { from: 'start' }))
  await rail.publish(orders, 'refund')
  await page.goto(`${(await openBoard(rail)).base}/queue/orders~1billing/waiting?search=refund`)
  const warning = page.getByRole('dialog').getByText('cannot be taken out by itself')
  await press(page, 'Cancel')
  await warning.waitFor()
  await page.keyboard.press('Escape')
  await press(page, 'Remove matching')
  await warning.waitFor()
  await sees(page, 'There is nothing to remove')
})

test('every tab of a queue shows in a narrow window', async ({ page, rail }) => {
  await rail.enqueue(emails, 1)
  await page.setViewportSize({ width: 880, height: 700 })
  await page.goto(`${(await openBoard(rail)).base}/queue/emails`)
  const { x, width } = (await page.getByRole('link', { name: 'Expired' }).boundingBox())!
  expect(x + width).toBeLessThan(880)
})

test('markup in a name, key, payload, log and error stays text, also on a phone', async ({ page, rail }) => {
  const markup = `"'><marquee>${'wide'.repeat(30)}`
  const queue = defineQueue(markup, { attempts: 1 })
  const { id } = await rail.enqueue(queue, { [markup]: `</script>${markup}` }, { key: markup, group: markup })
  await rail.schedule(queue, markup, { every: '1d', data: markup })
  rail.work(
    queue.handle(async (job) => {
      await job.log(markup)
      throw new Error(markup)
    }),
    { id: markup },
  )
  await until(async () => (await rail.admin.stats(queue)).dead === 1)

  await page.setViewportSize({ width: 360, height: 740 })
  const { base } = await openBoard(rail)
  const home = `/queue/${encodeURIComponent(markup)}`
  for (const path of ['', home, `${home}/dead`, `${home}/job/${id}`, '/workers', '/schedules']) {
    await page.goto(base + path)
    await page.getByRole('main').getByText(markup).first().waitFor()
    await until(async () => (await page.getByLabel('Loading').count()) === 0)
    expect(await page.locator('marquee').count(), path).toBe(0)
    expect(await page.evaluate('document.documentElement.scrollWidth'), path).toBe(360)
  }
})

test('3 MB payloads of any shape make a small page', async ({ page, rail }) => {
  const rows = Array.from({ length: 100_000 }, (_, n) => ({ n, name: `row number ${n}` }))
  const { base } = await openBoard(rail)
  for (const data of [{ text: 'x'.repeat(3_000_000) }, { rows }]) {
    const { id } = await rail.enqueue(emails, data)
    await page.goto(`${base}/queue/emails/job/${id}`)
    await sees(page, /^\d\.\d MiB$/)
    expect(await page.locator('*').count()).toBeLessThan(1000)
    expect((await page.getByRole('main').innerText()).length).toBeLessThan(3000)
  }
  await page.getByRole('button', { name: /rows:/ }).click()
  await press(page, 'Show more (99,900 left)')
  await sees(page, 'row number 199')
  expect(await page.locator('*').count()).toBeLessThan(3000)
})

test('a read-only page offers no changes, and keeps the chosen theme', async ({ page, rail }) => {
  const [id] = await bury(rail, 'emails', [{ error: 'no user' }])
  const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor')
  await page.goto(`${(await openBoard(rail, { readOnly: true })).base}/queue/emails/dead`)
  const light = await background()
  await press(page, 'Switch to the dark theme')
  await page.reload()
  await page.getByRole('link', { name: id }).waitFor()
  expect(await background()).not.toBe(light)
  expect(await page.getByRole('main').getByRole('button').count()).toBe(0)
  expect(await page.getByRole('link', { name: 'Enqueue' }).count()).toBe(0)
})
