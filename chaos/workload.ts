// The queues of a chaos run. The producer, the workers and the audit all take them from here.

import { defineChannel, defineQueue, defineTopic, type Queue, type Subscription, typed } from '../src/index.ts'

/** `n` numbers the calls to one queue, in the order that they were sent. */
export interface Work {
  n: number
}

const common = { schema: typed<Work>(), backoff: 50 }
// The server's own start times, which only history has, are what a rate limit is checked against.
const keep = { completed: 1_000_000 }

export const plain: Queue<Work> = defineQueue('plain', common)
export const keyed: Queue<Work> = defineQueue('keyed', common)
export const debounced: Queue<Work> = defineQueue('debounced', common)
export const ordered: Queue<Work> = defineQueue('ordered', { ...common, groups: { ordered: true } })
export const grouped: Queue<Work> = defineQueue('grouped', {
  ...common,
  keep,
  groups: { concurrency: 2, rate: { limit: 8, per: 100 } },
})
export const limited: Queue<Work> = defineQueue('limited', {
  ...common,
  keep,
  globalConcurrency: 3,
  rate: { limit: 12, per: 100 },
})
export const pushed: Queue<Work> = defineQueue('pushed', common)

export const orders = defineTopic('orders', { schema: typed<Work>(), keep: { events: 100 } })
export const subscriptions: Subscription<Work>[] = ['billing', 'audit'].map((name) =>
  orders.subscription(name, { from: 'start', backoff: common.backoff }),
)
export const notices = defineChannel<number>('notices')
export const INBOX = 'jobs'

export const sources: (Queue<Work> | Subscription<Work>)[] = [
  plain,
  keyed,
  debounced,
  ordered,
  grouped,
  limited,
  pushed,
  ...subscriptions,
]
