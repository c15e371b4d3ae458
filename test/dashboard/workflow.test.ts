import { z } from 'zod'
import { defineMessage, defineQueue, PermanentError, typed } from '../../src/index.ts'
import { expect, until } from '../support/index.ts'
import { completed, range } from '../support/jobs.ts'
import { confirm, press, sees } from './acting.ts'
import { openBoard } from './board.ts'
import { test } from './browser.ts'

const imports = defineQueue('imports', { result: typed<unknown>() })
const rows = defineQueue('rows', { result: typed<unknown>() })
const cells = defineQueue('cells')
const approval = defineMessage('approval', { schema: z.object({ by: z.string() }) })

test(`a workflow's page says what it waits for, has its timeline, and sends it a message`, async ({ page, rail }) => {
  const { id } = await rail.enqueue(imports, {})
  rail.work(
    imports.handle(async (job) => {
      await job.step('split', () => 3)
      await job.sleep('cool down', 1)
      return job.receive('review', approval, { timeout: '3d' })
    }),
  )
  await until(async () => (await rail.admin.getJob(imports, { id }))?.waitingOn?.[0]?.name === 'review')
  await page.goto(`${(await openBoard(rail)).base}/queue/imports/suspended`)
  await page.getByRole('link', { name: id }).click()
  await page
    .getByRole('region', { name: 'Waiting for' })
    .getByText(/The message approval, or its timeout in [23]d/)
    .waitFor()
  await sees(page, /^slept for/)

  await press(page, 'Send approval')
  await page.getByLabel('Data, as JSON').fill('{"by": "asha"}')
  await confirm(page, 'Send')
  await completed(rail, imports, 1)
  expect((await rail.admin.getJob(imports, { id }))?.result).toEqual({ by: 'asha' })
  await sees(page, /^got approval after/)
})

test('a tree of children is read a page and a level at a time', async ({ page, rail }) => {
  const { id } = await rail.enqueue(imports, {})
  rail.work(
    imports.handle((job) =>
      job.children(
        'rows',
        rows,
        range(5000).map((data) => ({ data })),
      ),
    ),
  )
  await until(async () => (await rail.admin.stats(rows)).waiting === 5000, 30_000)
  const rowWorker = rail.work(
    rows.handle((job) => job.child('first cell', cells, 1)),
    { concurrency: 1 },
  )
  await until(async () => (await rail.admin.stats(rows)).suspended > 0)
  await rowWorker.stop()

  await page.goto(`${(await openBoard(rail)).base}/queue/imports/job/${id}`)
  await sees(page, '5,000 of 5,000 children in rows.')
  const tree = page.getByRole('region', { name: 'Children' })
  await tree
    .getByRole('button', { name: /^The children of/ })
    .first()
    .click()
  await tree.getByText('1 in cells').waitFor()
  await tree.getByRole('button', { name: 'Next', exact: true }).click()
  await tree.getByText('39', { exact: true }).waitFor()
  expect(await page.locator('*').count()).toBeLessThan(1000)
  await tree.getByRole('link', { name: /^[\d,]+ suspended$/ }).click()
  await sees(page, /^\d+ found/)
  await page.locator('tbody').first().getByRole('link').first().click()
  await page.getByRole('link', { name: id }).click()
  await page.getByRole('heading', { name: id }).waitFor()
})

test(`no part of a workflow shows what the job, a message or a child hides`, async ({ rail }) => {
  const signIn = defineMessage('sign in', { schema: z.object({ token: z.string() }) })
  const { id } = await rail.enqueue(imports, { token: 'first-secret' })
  await rail.send(imports, { id }, signIn, { token: 'second-secret' })
  rail.work([
    imports.handle(async (job) => {
      const { token } = (await job.receive('wait', signIn))!
      await job.step('copy', () => ({ copies: ['first-secret', token] }))
      await job.setCheckpoint({ copy: token })
      await job.children('rows', rows, [{ data: { token: 'third-secret' } }], { onFailure: 'collect' })
      await job.log(token)
      throw new PermanentError(`${token} was refused`)
    }),
    rows.handle(({ data }: any) => ({ copy: data.token })),
  ])
  await until(async () => (await rail.admin.stats(imports)).dead === 1)
  const [open, hiding] = [await openBoard(rail), await openBoard(rail, { redact: ['token'] })]
  for (const path of [`jobs/${id}`, `jobs/${id}/timeline`, `jobs/${id}/children`, 'jobs?state=dead', 'dead-groups']) {
    expect((await open.get(`/api/queues/imports/${path}`)).text, path).toContain('-secret')
    expect((await hiding.get(`/api/queues/imports/${path}`)).text, path).not.toContain('-secret')
  }
  expect((await hiding.get('/api/queues/imports/jobs?search=second-secret')).body.jobs).toEqual([])
})

test('ending a workflow says that its children end too, and it then waits for nothing', async ({ page, rail }) => {
  const { id } = await rail.enqueue(imports, {})
  const items = range(3).map((data) => ({ data }))
  rail.work(imports.handle((job) => Promise.all([job.sleep('nap', '1h'), job.children('rows', rows, items)])))
  await until(async () => (await rail.admin.getJob(imports, { id }))?.children?.waiting === 3)
  await until(async () => (await rail.admin.stats(imports)).suspended === 1)
  const { base } = await openBoard(rail)
  await page.goto(`${base}/queue/rows/waiting`)
  await press(page, 'Cancel')
  await sees(page, 'Its parent in imports counts it as a failed child.')

  await page.goto(`${base}/queue/imports/suspended`)
  await press(page, 'Remove all')
  await sees(page, 'Their unfinished children are cancelled too')
  await page.keyboard.press('Escape')
  await press(page, 'Cancel')
  await sees(page, 'Its 3 unfinished children are cancelled too')
  await confirm(page, 'Cancel the job')
  await sees(page, 'Cancelled the job.')

  await page.goto(`${base}/queue/imports/job/${id}`)
  await sees(page, 'still open when the job ended')
  expect(await page.getByRole('region', { name: 'Timeline' }).innerText()).not.toContain('wakes')
})
