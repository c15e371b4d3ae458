// What a page says is true, and an action does what its dialog said.

import { onTestFinished } from 'vitest'
import { serveDashboard } from '../../src/dashboard/index.ts'
import { defineQueue, defineTopic } from '../../src/index.ts'
import { reject } from '../monitoring/rejecting.ts'
import { nextMinute } from '../monitoring/staging.ts'
import { expect, until } from '../support/index.ts'
import { completed, numbered, range } from '../support/jobs.ts'
import { confirm, follow, press, sees } from './acting.ts'
import { bury, openBoard } from './board.ts'
import { test } from './browser.ts'

const emails = defineQueue('emails')
const errors = (count: number, error: string) => range(count).map(() => ({ error }))

test('a bulk action shows its true count, and leaves what arrives meanwhile', async ({ page, rail, redis, prefix }) => {
  await bury(rail, 'emails', [...errors(130, 'HTTP 503'), ...errors(3, 'HTTP 401')])
  const { base } = await openBoard(rail)
  await page.goto(`${base}/queue/emails/dead?search=http+503`)
  await press(page, 'Remove matching')
  await sees(page, 'Remove 130 dead jobs matching “http 503”?')
  await bury(rail, 'emails', errors(2, 'HTTP 503'))
  await confirm(page, 'Remove')
  await sees(page, 'Removed 130 jobs.')

  await page
    .getByRole('row', { name: /^3 .*401/ })
    .getByRole('button', { name: 'Retry group' })
    .click()
  await sees(page, 'Retry 3 dead jobs with this error?')
  await page.getByRole('dialog').getByText('HTTP 401').waitFor()
  await bury(rail, 'emails', errors(27, 'HTTP 401'))
  await page.keyboard.press('Tab')
  await page.getByRole('dialog').getByRole('button', { name: 'Retry' }).press('Enter')
  await sees(page, 'Retried 3 jobs.')

  await reject(rail, redis, prefix, ['one', 'two'])
  await page.goto(`${base}/inboxes`)
  await press(page, 'Remove all')
  await sees(page, 'Remove all 2 rejected items?')
  await reject(rail, redis, prefix, ['three'])
  await confirm(page, 'Remove')
  await sees(page, 'Removed 2 items.')
})

test('one search shows every state, stays across tabs, and finds the text of a row', async ({ page, rail }) => {
  await bury(rail, 'emails', [{ name: 'Élodie', error: 'no mailbox' }])
  await rail.enqueueMany(
    emails,
    range(20).map((order) => ({ data: { order, name: order === 2 ? 'Élodie' : 'Ann', when: new Date() } })),
  )
  await page.goto(`${(await openBoard(rail)).base}/queue/emails/waiting`)
  await page.getByRole('searchbox').fill(await page.locator('tbody code').nth(1).innerText())
  await page.keyboard.press('Enter')
  await sees(page, /^1 found$/)
  await page.getByRole('searchbox').fill('élodie')
  await page.keyboard.press('Enter')
  await page.getByRole('region', { name: 'Dead jobs that match' }).getByText('PermanentError: no mailbox').waitFor()
  await sees(page, 'order: 2')
  await page.getByRole('link', { name: /^Dead 1/ }).click()
  await page.getByRole('region', { name: 'Waiting jobs that match' }).getByText('order: 2').waitFor()
})

test('the second click of a double click lands on no other row', async ({ page, rail }) => {
  await rail.enqueueMany(
    emails,
    range(4).map((data) => ({ data, delay: '1h' })),
  )
  await page.goto(`${(await openBoard(rail)).base}/queue/emails/delayed`)
  await page.getByRole('button', { name: 'Run now' }).first().waitFor()
  // Under load, reading the list again could outlast any double click. So the page clicks for itself, with its clock stopped.
  await page.evaluate(`(async () => {
    const now = performance.now()
    performance.now = () => now
    const { x, y } = document.querySelector('tbody button').getBoundingClientRect()
    const click = () => document.elementFromPoint(x + 40, y + 9).dispatchEvent(
      new MouseEvent('click', { bubbles: true, cancelable: true, detail: 1, clientX: x + 40, clientY: y + 9 }))
    click()
    while (document.querySelectorAll('tbody tr').length === 4) await new Promise((resolve) => setTimeout(resolve, 5))
    click()
  })()`)
  await page.getByRole('button', { name: 'Run now' }).last().press('Enter')
  await sees(page, /^2 jobs$/)
  expect((await rail.admin.listJobs(emails, { state: 'waiting' })).jobs.map(({ data }) => data)).toEqual([0, 3])
})

test('Replay keeps a backlog, and both it and Skip give their counts and the zone', async ({ page, rail }) => {
  const orders = defineTopic('orders')
  await rail.subscribe(orders.subscription('billing', { from: 'start' }))
  await rail.publishMany(
    orders,
    range(10).map((data) => ({ data })),
  )
  await page.goto(`${(await openBoard(rail)).base}/topics`)
  await press(page, 'Replay')
  await page.getByLabel('Local time').fill('2099-01-01T00:00')
  await sees(page, 'nothing to replay. It keeps the 10 unread events.')
  await sees(page, 'In your zone, UTC')
  await page.keyboard.press('Enter')
  await page.getByLabel(/^Now/).check()
  await sees(page, 'This skips 10 unread events.')
  await rail.publish(orders, 'later')
  await confirm(page, 'Read from there')
  await sees(page, 'orders/billing skipped 10 events.')
  expect((await rail.admin.stats('orders/billing')).waiting).toBe(1)
})

test('Replay repeats no more events than its dialog said', async ({ page, rail }) => {
  const orders = defineTopic('orders')
  const billing = orders.subscription('billing', { from: 'start' })
  const worker = rail.work(billing.handle(() => {}))
  await rail.publishMany(orders, numbered(3))
  await completed(rail, billing, 3)
  await page.goto(`${(await openBoard(rail)).base}/topics`)
  await press(page, 'Replay')
  await page.getByLabel(/^The start/).check()
  await sees(page, 'This replays 3 events.')
  await rail.publishMany(orders, numbered(5))
  await completed(rail, billing, 8)
  await worker.stop()

  await confirm(page, 'Read from there')

  await sees(page, 'orders/billing is replaying 3 events.')
  expect((await rail.admin.stats(billing)).waiting).toBe(3)
})

test(`a schedule's tick shows in its own zone, with the viewer's time beside it`, async ({ browser, rail }) => {
  await rail.schedule(emails, 'digest', { cron: '0 9 * * *', timeZone: 'Asia/Tokyo', data: {} })
  const page = await browser.newPage({ locale: 'en-US', timezoneId: 'America/Los_Angeles' })
  onTestFinished(() => page.close())
  await page.goto(`${(await openBoard(rail)).base}/schedules`)
  await sees(page, '09:00 JST')
  await sees(page, /(16:00 PST|17:00 PDT), your time/)
})

test('charts keep a short spike, and percentiles follow the range', async ({ page, rail }) => {
  await nextMinute(rail)
  await rail.enqueueMany(
    emails,
    range(1200).map((data) => ({ data })),
  )
  const worker = rail.work(
    emails.handle(() => {}),
    { concurrency: 100 },
  )
  await completed(rail, emails, 1200)
  await worker.stop()
  rail.store.clockOffset += 30 * 60_000
  await page.goto(`${(await openBoard(rail)).base}/queue/emails?range=1h`)
  await page.getByRole('img', { name: /Waiting reaches 1,200/ }).waitFor()
  await sees(page, '1,200 runs in the last 1h')
  await page.getByRole('link', { name: '15m' }).click()
  await sees(page, 'No run has been measured in the last 15m.')
})

test('a killed worker shows as gone, and its jobs are counted', async ({ page, rail, startWorker }) => {
  const jobs = defineQueue('jobs')
  const doomed = await startWorker({ options: { id: 'pod-1', lease: 1000 } })
  await rail.enqueueMany(
    jobs,
    range(3).map(() => ({ data: { hold: true } })),
  )
  await doomed.waitFor('started', 3)
  rail.work(
    emails.handle(() => {}),
    { lease: 1000 },
  )
  await doomed.kill()
  await until(async () => (await rail.store.read<number>('', 'llen', [`${rail.store.keys.registry}gone`])) > 0, 20_000)
  expect(await rail.admin.workers()).toContainEqual(
    expect.objectContaining({ id: 'pod-1', pid: doomed.pid, alive: false }),
  )

  await page.goto((await openBoard(rail)).base)
  await page.getByRole('row', { name: /jobs/ }).getByText('3 stranded').click()
  await page
    .getByRole('row', { name: /Stranded/ })
    .first()
    .getByRole('link')
    .click()
  await sees(page, 'Its worker has died.')
  await page.getByRole('region', { name: 'Runs' }).getByText('Stranded').waitFor()
  await page.getByRole('link', { name: 'Workers', exact: true }).click()
  await page.getByRole('row', { name: /pod-1.*Gone 3 jobs stranded/ }).waitFor()
  rail.work(jobs.handle(() => {}))
  await completed(rail, jobs, 3)
  await page.reload()
  await page.getByRole('row', { name: /pod-1.*Gone holds no job/ }).waitFor()
})

test('a failed read, a write that changed nothing and a lost answer each say so', async ({ page, rail }) => {
  const ids = await bury(rail, 'emails', errors(2, 'no'))
  const { base } = await openBoard(rail)
  await page.route('**/api/activity', (route) => route.abort())
  await page.goto(base)
  await page.locator('.tile', { hasText: 'Completed' }).getByText('could not be read').waitFor()
  expect(await page.locator('.tile', { hasText: 'Completed' }).innerText()).not.toContain('0')

  await page.goto(`${base}/queue/emails/dead?search=no`)
  await press(page, 'Remove matching')
  await sees(page, 'Remove 2 dead jobs')
  await rail.admin.retry(emails, { all: true })
  await confirm(page, 'Remove')
  await page.locator('.toast.warn').getByText('Nothing changed').waitFor()

  await page.route('**/cancel', (route) => route.fetch().then(() => route.abort()))
  await page.goto(`${base}/queue/emails/job/${ids[0]}`)
  await press(page, 'Cancel')
  await confirm(page, 'Cancel the job')
  await sees(page, 'may or may not have been done')
  await page.locator('.title').getByText('Cancelled').waitFor()
})

test('Inboxes stays on its inbox, and an emptied page leads back to the first', async ({
  page,
  rail,
  redis,
  prefix,
}) => {
  await reject(rail, redis, `${prefix}-a`, range(51).map(String))
  await reject(rail, redis, `${prefix}-b`, ['one'])
  await page.goto(`${(await openBoard(rail)).base}/inboxes`)
  await follow(page, 'Next')
  await until(async () => (await page.getByRole('button', { name: 'Retry', exact: true }).count()) === 1)
  await press(page, 'Retry')
  await page.getByRole('link', { name: 'Go to the first page.' }).click()
  await page.getByRole('link', { name: 'Inboxes', exact: true }).click()
  await press(page, 'Remove all')
  await confirm(page, 'Remove')
  await sees(page, 'Nothing rejected')
  await sees(page, `from ${prefix}-a`)
  await sees(page, 'No reader')
})

test('Back closes a dialog, the filter is in the address, and a duplicate key keeps the form', async ({
  page,
  rail,
}) => {
  await rail.enqueue(emails, 1, { key: 'taken' })
  await page.addInitScript(`Object.defineProperty(window, 'localStorage', { get() { throw new Error('blocked') } })`)
  await page.goto((await openBoard(rail)).base)
  await press(page, 'Switch to the dark theme')
  await page.getByRole('searchbox').fill('mai')
  await page.getByRole('main').getByRole('link', { name: 'emails' }).last().click()
  await press(page, 'Pause')
  await page.getByRole('dialog').waitFor()
  await page.goBack()
  await page.getByRole('dialog').waitFor({ state: 'detached' })
  await page.reload()
  await until(async () => (await page.getByRole('searchbox').inputValue()) === 'mai')

  await page.goto(page.url().replace(/\/?\?.*/, '/queue/emails/enqueue'))
  await page.getByLabel('Data').fill('{"typed": "at length"}')
  await page.getByLabel('Key').fill('taken')
  await press(page, 'Enqueue')
  await sees(page, 'already has that key')
  expect(await page.getByLabel('Data').inputValue()).toContain('at length')
})

test('a browser gets a page for a missing token or a wrong path, and the live chart breaks at an outage', async ({
  page,
  rail,
}) => {
  await rail.enqueue(emails, 1)
  const server = await serveDashboard(rail)
  onTestFinished(() => server.close())
  const { origin } = new URL(server.url)
  await page.goto(origin)
  await page.getByRole('heading', { name: 'No access' }).waitFor()
  await page.goto(server.url)
  await page.goto(`${origin}/no/such<b>`)
  await page.getByRole('link', { name: 'Go to the overview' }).click()
  await page.getByRole('heading', { name: 'Overview' }).waitFor()

  await page.goto(`${origin}/queue/emails?range=live`)
  await page.getByRole('img', { name: /Waiting reaches 1\.$/ }).waitFor()
  await page.route('**/api/overview', (route) => route.abort(), { times: 1 })
  await page.getByRole('img', { name: /Waiting reaches 1, with 1 gap/ }).waitFor()
})
