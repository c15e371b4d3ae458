// A prefix with something for every page to show.

import type { Redis } from 'ioredis'
import {
  defineLimit,
  defineMessage,
  defineQueue,
  defineTopic,
  PermanentError,
  typed,
  type Rail,
} from '../../src/index.ts'
import { reject } from '../monitoring/rejecting.ts'
import { until } from '../support/index.ts'
import { completed, range } from '../support/jobs.ts'

const TENANTS = ['acme-industries-europe', 'acme-industries-europe', 'globex', 'initech']
const forever = () => new Promise<never>(() => {})

/** Gives the path of each page. */
export async function stockShop(rail: Rail, redis: Redis, inbox: string): Promise<string[]> {
  const crm = defineLimit('crm', { concurrency: 3, rate: { limit: 100, per: '1m' }, groups: { concurrency: 2 } })
  const contacts = defineQueue('contacts', { limits: [crm] })
  const webhooks = defineQueue('webhooks', { backoff: '1h' })
  const orders = defineTopic('orders')
  const billing = orders.subscription('billing', { from: 'start' })
  const job = (n: number) => ({
    data: { customer: { id: n, name: 'Élodie Dupont' }, url: `https://example.org/hooks/${n}`, at: new Date() },
    key: `delivery of the order confirmation ${n}`,
    group: TENANTS[n % 4],
    priority: n % 3,
  })
  const [first] = await rail.enqueueMany(webhooks, range(12).map(job))
  await rail.enqueueMany(contacts, range(40).map(job))
  await rail.subscribe(orders.subscription('warehouse-fulfilment-europe', { from: 'start' }))
  await rail.publish(orders, { id: 1 })
  await rail.schedule(webhooks, 'daily digest', { cron: '0 9 * * *', timeZone: 'Asia/Tokyo', data: { n: 1 } })
  await rail.schedule(contacts, 'sync', { every: '15m', jitter: '1m', limit: 100, data: {} })
  await rail.admin.runSchedule(contacts, 'sync')
  await reject(rail, redis, inbox, ['not json', '{"type":"unknown"}'])
  const deliver = webhooks.handle(async (run) => {
    const { id } = (run.data as any).customer
    await run.step('sign', () => ({ signature: 'abc' }))
    await run.log('posting')
    const cause = new Error(`The endpoint answered ${id % 3 ? 503 : 401}`)
    throw new (id < 9 ? PermanentError : Error)('The delivery failed', { cause })
  })
  const [imports, rows] = [defineQueue('imports'), defineQueue('rows', { result: typed<object>() })]
  const workflow = await rail.enqueue(imports, { url: 'https://example.org/rows.csv' })
  const importFile = imports.handle(async (run) => {
    await run.step('split', () => ({ rows: 30 }))
    await run.sleep('cool down', 1)
    await Promise.all([
      run.children(
        'rows',
        rows,
        range(30).map((data) => ({ data })),
      ),
      run.receive('review', defineMessage('approval'), { timeout: '3d' }),
    ])
  })
  const importRow = rows.handle(({ data }) =>
    data === 2 ? Promise.reject(new PermanentError('Row 2 has no date')) : data === 4 ? forever() : { imported: true },
  )
  rail.work([importFile, importRow, deliver, contacts.handle(forever), billing.handle(() => {})], { id: 'pod-1' })
  await until(async () => (await rail.admin.stats(webhooks)).totals.failedAttempts === 12)
  await completed(rail, rows, 28)
  await rail.admin.setLimits(crm, { concurrency: 5 }, { group: 'globex' })
  await rail.admin.pause(contacts, { group: 'initech' })

  const tabs = ['', '/dead', '/delayed', '/dead?search=customer.id:1', `/job/${first!.id}`, '/enqueue']
  return [
    ...tabs.map((tab) => `/queue/webhooks${tab}`),
    `/queue/imports/job/${workflow.id}`,
    '/queue/contacts',
    '/queue/contacts/groups',
  ]
}
