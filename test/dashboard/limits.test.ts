import { defineLimit, defineQueue } from '../../src/index.ts'
import { expect, gate, until } from '../support/index.ts'
import { range } from '../support/jobs.ts'
import { confirm, follow, press, sees } from './acting.ts'
import { openBoard } from './board.ts'
import { test } from './browser.ts'

test('a shared limit shows its use, and can be overridden, lifted, reset and paused', async ({ page, rail }) => {
  const crm = defineLimit('crm/eu', { concurrency: 2, rate: { limit: 100, per: '1m' } })
  const contacts = defineQueue('contacts', { limits: [crm] })
  const held = gate()
  await rail.enqueueMany(
    contacts,
    range(9).map((data) => ({ data })),
  )
  rail.work(contacts.handle(() => held.wait()))
  await until(() => held.arrivals === 2)
  await page.goto(`${(await openBoard(rail)).base}/limits`)
  await sees(page, '2 of 2')

  await press(page, 'Change limits')
  const inAll = page.getByRole('group', { name: 'In all' })
  await inAll.getByLabel('At once').fill('5')
  await inAll.getByLabel('Starts').fill('')
  await confirm(page, 'Override')
  await until(() => held.arrivals === 5)
  await sees(page, 'Overridden')
  expect((await rail.admin.limits())[0]!.override).toEqual({ concurrency: 5, rate: false })
  await press(page, 'Reset')
  await confirm(page, 'Reset')
  await sees(page, '5 of 2')
  await press(page, 'Pause')
  await confirm(page, 'Pause')
  await page.getByRole('main').getByRole('link', { name: 'contacts' }).click()
  await sees(page, 'Limit paused')
  held.open()
})

test('tenants are listed by backlog, and one can be paused, limited and emptied', async ({ page, rail }) => {
  const emails = defineQueue('emails')
  await rail.enqueueMany(
    emails,
    range(9).map((data) => ({ data, group: data < 2 ? 'small' : 'acme' })),
  )
  await page.goto(`${(await openBoard(rail)).base}/queue/emails/groups`)
  await page.getByRole('row').nth(1).getByText('acme').waitFor()
  await page.getByRole('row').nth(1).getByRole('button', { name: 'Pause' }).click()
  await confirm(page, 'Pause')
  await sees(page, 'Paused “acme” in emails.')
  await press(page, 'Change limits')
  await page.getByLabel('At once').fill('3')
  await confirm(page, 'Override')
  await sees(page, 'overridden: 3 at once')
  expect((await rail.admin.groups(emails)).groups[0]).toMatchObject({ name: 'acme', paused: true })

  await page.getByRole('link', { name: '7', exact: true }).click()
  await press(page, 'Remove matching')
  await sees(page, 'Remove 7 waiting jobs in the group “acme”?')
  await confirm(page, 'Remove')
  await sees(page, 'Removed 7 jobs.')
})

test('a hold can be lifted, and the policy shows where workers disagree', async ({ page, rail, openRail }) => {
  const [old, current] = [
    defineQueue('emails', { globalConcurrency: 4 }),
    defineQueue('emails', { globalConcurrency: 2 }),
  ]
  let runs = 0
  const handler = (job: any) => (++runs === 1 ? job.postpone('30d', { hold: 'queue' }) : undefined)
  rail.work(old.handle(handler), { id: 'old-pod' })
  openRail().work(current.handle(handler), { id: 'new-pod' })
  await rail.enqueue(current, 1)
  await until(async () => (await rail.admin.stats(old)).heldUntil)
  await rail.enqueue(current, 2)

  await page.goto(`${(await openBoard(rail)).base}/queue/emails`)
  await page.getByRole('region', { name: 'Policy in force' }).getByText('0 of 2').waitFor()
  await page.getByRole('row', { name: 'globalConcurrency 4 old-pod' }).waitFor()
  await sees(page, 'A handler has put it on hold.')
  await page.getByRole('link', { name: 'Limits', exact: true }).click()
  await press(page, 'Lift hold')
  await until(() => runs >= 2)
})

test(`a group's hold is not shown as the queue's, and its finding leads to where it is lifted`, async ({
  page,
  rail,
}) => {
  const emails = defineQueue('emails', { alertAfter: '1s' })
  rail.work(emails.handle((job) => job.postpone('30d', { hold: 'group' })))
  await rail.enqueue(emails, 1, { group: 'acme' })
  await page.goto((await openBoard(rail)).base)
  await page.getByRole('row', { name: /emails Group on hold/ }).waitFor()
  await sees(page, 'resume the group')
  await rail.enqueue(emails, 2, { group: 'acme' })
  await page.getByRole('row', { name: /emails Behind/ }).waitFor()
  await follow(page, 'See holds')
  await follow(page, '1 group on hold')
  await press(page, 'Lift hold')
  await sees(page, 'Lifted the hold on “acme” in emails.')
})
