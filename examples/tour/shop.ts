// Pretend traffic, so that the dashboard has something to show: rushes, flaky services and declined cards.
import { setTimeout as sleep } from 'node:timers/promises'
import { defineQueue, defineTopic, PermanentError, typed, type Queue, type Rail } from 'ticketrail'

interface Order {
  id: number
  customer: string
  cents: number
  placedAt: Date
}

const payments = defineQueue('payments', { schema: typed<Order>(), result: typed<{ charge: string }>(), attempts: 3 })
const thumbnails = defineQueue('thumbnails', { schema: typed<{ file: string; widths: number[] }>(), alertAfter: '20s' })
const webhooks = defineQueue('webhooks', { schema: typed<{ url: string; order: number }>(), attempts: 4 })
const reports = defineQueue('reports', { schema: typed<{ kind: string }>(), alertAfter: '15m' })
const orders = defineTopic('orders', { schema: typed<Order>() })
const analytics = orders.subscription('analytics', { from: 'start' })
const fulfilment = orders.subscription('fulfilment', { from: 'start', alertAfter: '1m' })

const chance = (share: number): boolean => Math.random() < share
const about = (ms: number): Promise<void> => sleep(ms * (0.4 + Math.random() * 1.2), undefined, { ref: false })

const takePayment = payments.handle(async (job) => {
  await job.step('reserve stock', () => ({ warehouse: 'north' }))
  await job.log(`Charging ${job.data.cents} cents`)
  await about(300)
  if (chance(0.005)) throw new PermanentError(`The card for order ${job.data.id} was declined`)
  if (chance(0.03)) throw new Error('The payment gateway timed out')
  await job.publish(orders, job.data)
  return { charge: `ch_${job.data.id}` }
})

const resize = thumbnails.handle(async (job) => {
  for (const [done, width] of job.data.widths.entries()) {
    await about(400)
    await job.log(`Wrote ${job.data.file} at ${width}px`)
    await job.progress({ done: done + 1, of: job.data.widths.length })
  }
})

const notify = webhooks.handle(async (job) => {
  await about(150)
  if (chance(0.06)) throw new Error(`${job.data.url} answered 503`)
})

/** Runs until `signal` aborts. Its workers stop with the rail. */
export async function runShop(
  rail: Rail,
  emails: Queue<{ to: string; subject: string }>,
  signal: AbortSignal,
): Promise<void> {
  const background = [
    emails.handle(() => about(80)),
    analytics.handle(() => about(10)),
    reports.handle(() => about(4000)),
  ]
  rail.work([takePayment, notify, fulfilment.handle(() => about(500)), ...background], {
    id: 'shop-1',
    concurrency: 20,
  })
  rail.work(resize, { id: 'media-1', concurrency: 4 })
  await rail.schedule(reports, 'sales', { every: '1m', data: { kind: 'sales' } })
  await rail.schedule(reports, 'stock', { cron: '0 3 * * *', timeZone: 'Europe/Berlin', data: { kind: 'stock' } })

  for (let id = 1001; !signal.aborted; id++) {
    const customer = `customer${id % 97}@example.org`
    const order = { id, customer, cents: 500 + ((id * 7919) % 20_000), placedAt: new Date() }
    await rail.enqueue(payments, order, { key: `order-${id}` })
    await rail.enqueue(emails, { to: customer, subject: 'How was your order?' }, { delay: '15s' })
    await rail.enqueue(thumbnails, { file: `upload-${id}.jpg`, widths: [160, 640, 1280] })
    if (chance(0.6)) {
      const partner = `partner${id % 3}`
      await rail.enqueue(webhooks, { url: `https://${partner}.example.org/hooks`, order: id }, { group: partner })
    }
    // Trade comes in waves, whose peaks are more than the one media worker can take.
    const ordersPerSecond = 3.2 + 1.8 * Math.cos((id - 1000) / 200) + 0.6 * Math.sin(id / 45)
    await about(1000 / ordersPerSecond)
  }
}
