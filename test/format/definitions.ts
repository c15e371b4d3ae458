import { defineQueue, defineTopic, typed } from '../../src/index.ts'

export const jobs = defineQueue('jobs', { result: typed(), backoff: '1h', groups: { ordered: true } })
export const replies = defineQueue('replies')
export const orders = defineTopic('orders')
export const billing = orders.subscription('billing', { from: 'start' })
export const RICH = { at: new Date(0), big: 1n, bytes: Buffer.from('é') }
export const LARGE = 'x'.repeat(5000)
export const BUNDLED = Array.from({ length: 20 }, (_, at) => `bundled ${at}`)
