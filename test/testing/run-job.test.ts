import { once } from 'node:events'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineQueue, defineTopic, PermanentError, typed } from '../../src/index.ts'
import { runJob } from '../../src/testing/index.ts'

const emails = defineQueue('emails', { schema: z.object({ to: z.email(), lang: z.string().default('en') }) })
const jobs = defineQueue('jobs', { attempts: 3, backoff: '5s' })
const fail = jobs.handle(() => Promise.reject(new Error('boom')))

test('the handler gets what the schema made, through the codec', async () => {
  const echo = (job) => job.data
  expect(await runJob(emails.handle(echo), { to: 'a@example.org' })).toMatchObject({
    state: 'completed',
    result: { to: 'a@example.org', lang: 'en' },
  })
  const data = { at: new Date(5), big: 1n }
  const { result } = await runJob(jobs.handle(echo), data)
  expect(result).toEqual(data)
  expect(result).not.toBe(data)
})

test('data that enqueue would refuse is refused, and the handler never runs', async () => {
  let runs = 0
  const count = () => runs++
  await expect(runJob(emails.handle(count), { to: 'nobody' })).rejects.toMatchObject({ code: 'INVALID_DATA' })
  await expect(runJob(jobs.handle(count), { f() {} })).rejects.toThrow('data.f is a function')
  await expect(runJob(jobs.handle(count), 1, { atempt: 2 })).rejects.toThrow(`Did you mean 'attempt'?`)
  await expect(runJob(jobs, 1)).rejects.toThrow('must be a handler')
  expect(runs).toBe(0)
})

test(`a failure is judged by the queue's policy`, async () => {
  expect(await runJob(fail, 1)).toMatchObject({ state: 'delayed', delay: 5000, error: { message: 'boom' } })
  expect(await runJob(fail, 1, { attempt: 3 })).toMatchObject({ state: 'dead', error: { message: 'boom' } })
  const permanent = jobs.handle(() => Promise.reject(new PermanentError('no such user')))
  expect((await runJob(permanent, 1)).state).toBe('dead')
})

test('a postponement has no error', async () => {
  const postpone = jobs.handle((job) => job.postpone('30s', { hold: 'group' }))
  const run = await runJob(postpone, 1, { attempt: 3, group: 'acme' })
  expect(run).toMatchObject({ state: 'delayed', delay: 30_000, hold: 'group' })
  expect(run.error).toBeUndefined()
})

test('what the handler sends is checked and recorded', async () => {
  const orders = defineTopic('orders', { schema: typed<number>() })
  const run = await runJob(
    jobs.handle(async (job) => {
      await job.enqueue(emails, { to: 'a@example.org' }, { delay: '1h' })
      await job.publish(orders, 7)
      void job.log('sent')
      void job.progress(0.5)
      await job.enqueue(emails, { to: 'a@example.org' }, { priority: 101 })
    }),
    null,
  )
  expect(run).toMatchObject({
    enqueued: [{ queue: 'emails', data: { to: 'a@example.org', lang: 'en' }, options: { delay: '1h' } }],
    published: [{ topic: 'orders', data: 7 }],
    logs: ['sent'],
    progress: [0.5],
    error: { code: 'INVALID_OPTION' },
  })
})

test(`a subscription's data goes through its topic's schema`, async () => {
  const billing = defineTopic('orders', { schema: z.coerce.number() }).subscription('billing', { from: 'now' })
  const handler = billing.handle((job) => [job.queue, job.data])
  expect((await runJob(handler, '7')).result).toEqual(['orders/billing', 7])
})

test('steps carry over from one run to the next', async () => {
  let charges = 0
  const handler = jobs.handle(async (job) => {
    const charge = await job.step('charge', () => ({ number: ++charges }))
    if (job.attempt === 1) throw new Error('mail is down')
    return charge
  })
  const { steps } = await runJob(handler, null)
  expect(steps).toEqual({ charge: { number: 1 } })
  expect((await runJob(handler, null, { attempt: 2, steps })).result).toEqual({ number: 1 })
})

test('a result that its schema refuses leaves the job completed', async () => {
  const handler = defineQueue('sums', { result: z.number() }).handle(() => 'seven')
  expect(await runJob(handler, null)).toMatchObject({ state: 'completed', resultError: { code: 'INVALID_DATA' } })
})

test(`the queue's timeout aborts the signal, and fails the attempt`, async () => {
  let signal
  const hang = defineQueue('slow', { timeout: 10 }).handle((job) => new Promise(() => (signal = job.signal)))
  expect(await runJob(hang, null)).toMatchObject({ state: 'delayed', error: { code: 'TIMEOUT' } })
  expect(signal.reason.code).toBe('TIMEOUT')
})

test.for([
  ['at-least-once', 'waiting'],
  ['at-most-once', 'dead'],
])('an interrupted %s job is %s', async ([delivery, state]) => {
  const stop = new AbortController()
  const handler = defineQueue('jobs', { delivery }).handle(async (job) => {
    queueMicrotask(() => stop.abort())
    await once(job.signal, 'abort')
    await job.log(job.signal.reason.code)
  })
  expect(await runJob(handler, null, { signal: stop.signal })).toMatchObject({ state, logs: ['INTERRUPTED'] })
})

test('middleware wraps the run, and a mistake in it rejects', async () => {
  const seen = []
  const watch = async (_, next) => {
    seen.push((await next()).state)
    return next()
  }
  await runJob(fail, 1, { middleware: watch })
  expect(seen).toEqual(['failed'])
  const forgetful = (_, next) => next().then(() => {})
  await expect(runJob(fail, 1, { middleware: forgetful })).rejects.toThrow('must return what next() gave')
})
