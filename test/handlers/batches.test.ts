import { AsyncLocalStorage } from 'node:async_hooks'
import { z } from 'zod'
import { defineLimit, defineQueue, defineTopic, PermanentError, typed } from '../../src/index.ts'
import { runJob, testRail } from '../../src/testing/index.ts'
import { glance } from '../features/watching.ts'
import { describe, expect, gate, test, until } from '../support/index.ts'
import { completed, listAll, numbered, range, sorted, untilState, untilTotal } from '../support/jobs.ts'

const jobs = defineQueue('jobs', { backoff: 0 })

/** A batch handler that notes the data of each call. */
function noting(source, options, work: (batch: any[]) => unknown = () => {}) {
  const calls: any[][] = []
  const handler = source.handleMany((batch) => (calls.push(batch.map(({ data }) => data)), work(batch)), options)
  return { calls, handler }
}

describe('gathering', () => {
  test('a full call starts at once, in order, and the rest when the worker stops', async ({ rail }) => {
    await rail.enqueueMany(jobs, numbered(2500))
    const { calls, handler } = noting(jobs, { size: 700, wait: '1h' })
    const worker = rail.work(handler, { concurrency: 1 })
    await until(async () => calls.length === 3 && (await rail.admin.stats(jobs)).running === 400)
    await glance(worker)
    await worker.stop()
    expect(calls.map(({ length }) => length)).toEqual([700, 700, 700, 400])
    expect(calls.flat()).toEqual(range(2500))
    await completed(rail, jobs, 2500)
  })

  test('jobs that trickle in share a call, and the wait is no part of their timeout', async ({ rail }) => {
    const queue = defineQueue('jobs', { timeout: 100, attempts: 1 })
    const full = noting(queue, { size: 3, wait: '1h' })
    const worker = rail.work(full.handler, { concurrency: 1 })
    for (const n of range(3)) await rail.enqueue(queue, n).then(() => glance(worker))
    await completed(rail, queue, 3)
    await worker.stop()

    const partial = noting(queue, { size: 3, wait: 300 })
    await rail.enqueueMany(queue, numbered(2))
    rail.work(partial.handler)
    await completed(rail, queue, 5)
    expect([...full.calls, ...partial.calls]).toEqual([range(3), range(2)])
  })

  test('a call takes one slot, beside other queues, and limits count its jobs', async ({ rail }) => {
    const limited = defineQueue('limited', { globalConcurrency: 7 })
    const held = gate()
    await rail.enqueueMany(limited, numbered(20))
    await rail.enqueueMany(jobs, numbered(100))
    const [few, many] = [limited, jobs].map((queue) => noting(queue, { size: 10, wait: 0 }, () => held.wait()))
    const worker = rail.work([few.handler, many.handler], { concurrency: 3 })
    await until(() => held.arrivals === 3)
    await glance(worker)
    expect([few.calls, many.calls]).toEqual([[range(7)], [range(10), range(10, 10)]])
    held.open()
    await completed(rail, limited, 20)
    await completed(rail, jobs, 100)
  })

  test('a shared limit counts its jobs too', async ({ rail }) => {
    const queue = defineQueue('jobs', { limits: [defineLimit('crm', { concurrency: 7 })] })
    await rail.enqueueMany(queue, numbered(50))
    const held = gate()
    const { calls, handler } = noting(queue, { size: 5, wait: 0 }, () => held.wait())
    const worker = rail.work(handler)
    await until(() => calls.flat().length >= 7)
    await glance(worker)
    expect(calls.flat()).toHaveLength(7)
    held.open()
    await completed(rail, queue, 50)
  })

  test('a stop with no grace hands back every job of its calls', async ({ rail }) => {
    await rail.enqueueMany(jobs, numbered(1000))
    const held = gate()
    const worker = rail.work(jobs.handleMany(() => held.wait(), { size: 100, wait: '1h' }))
    await until(() => held.arrivals === 10)
    await worker.stop({ grace: 0 })
    await until(async () => (await rail.admin.stats(jobs)).waiting === 1000)
    expect((await rail.admin.stats(jobs)).totals.failedAttempts).toBe(0)
  })

  test('a call has one job of each ordered group, and they keep their order through failures', async ({ rail }) => {
    const queue = defineQueue('jobs', { groups: { ordered: true }, backoff: 0 })
    await rail.enqueueMany(
      queue,
      range(40).map((data) => ({ data, group: `g${data % 4}` })),
    )
    const done = []
    const { calls, handler } = noting(queue, { size: 10, wait: 0 }, (batch) => {
      if (calls.length % 3 === 0) throw new Error('now and then')
      done.push(...batch.map(({ data }) => data))
    })
    rail.work(handler)
    await completed(rail, queue, 40)
    for (const call of calls) expect(new Set(call.map((data) => data % 4)).size).toBe(call.length)
    for (const group of range(4))
      expect(done.filter((n) => n % 4 === group)).toEqual(range(10).map((n) => 4 * n + group))
  })

  test('a job that is cancelled while it waits is left out', async ({ rail }) => {
    const [{ id }] = await rail.enqueueMany(jobs, numbered(2))
    const { calls, handler } = noting(jobs, { size: 3, wait: '1h' })
    const worker = rail.work(handler)
    await untilState(rail, jobs, id, 'running')
    await rail.cancel(jobs, { id })
    await glance(worker)
    await rail.enqueueMany(jobs, numbered(2, {}, 2))
    await completed(rail, jobs, 3)
    expect(calls).toEqual([[1, 2, 3]])
  })

  test('a subscription takes events in batches', async ({ rail }) => {
    const topic = defineTopic('orders')
    const billing = topic.subscription('billing', { from: 'start' })
    await rail.publishMany(topic, numbered(1000))
    const { calls, handler } = noting(billing, { size: 500, wait: '1h' })
    rail.work(handler)
    await completed(rail, billing, 1000)
    expect([calls.length, sorted(calls.flat())]).toEqual([2, range(1000)])
  })
})

describe('outcomes', () => {
  test.for<[string, (batch: any[]) => unknown]>([
    [`one job's postponement`, ([first]) => first.postpone(1, { hold: 'queue' })],
    ['a short array with a postponement', ([first]) => [first.postpone(1)]],
    ['an error', () => new Error('down')],
  ])('a handler that returns %s has done no job', async ([, giveUp], { rail }) => {
    await rail.enqueueMany(jobs, numbered(5))
    const { calls, handler } = noting(jobs, {}, (batch) => (calls.length === 1 ? giveUp(batch) : undefined))
    rail.work(handler)
    await completed(rail, jobs, 5)
    expect(sorted(calls.slice(1).flat())).toEqual(range(5))
  })

  test('a promise in the array is awaited, and decides its job alone', async ({ rail }) => {
    const once = defineQueue('jobs', { attempts: 1 })
    const held = gate()
    const [good, bad] = await rail.enqueueMany(once, numbered(2))
    const each = async ({ data }) => (await held.wait(), data === 1 ? Promise.reject(new Error('down')) : 'sent')
    const worker = rail.work(once.handleMany((batch) => batch.map(each)))
    await until(() => held.arrivals === 2)
    await glance(worker)
    expect(await rail.admin.stats(once)).toMatchObject({ running: 2 })

    held.open()

    await untilState(rail, once, good.id, 'completed')
    expect((await untilState(rail, once, bad.id, 'dead')).error.message).toBe('down')
  })

  test('each job has its own', async ({ rail }) => {
    const queue = defineQueue('jobs', { schema: z.number(), result: typed(), backoff: '1h' })
    const sent = [...(await rail.enqueueMany(queue, numbered(5))), await rail.admin.enqueue('jobs', 'no number')]
    const sleeps = (job) => job.sleep('nap', 1).catch((error) => error)
    const outcomesOf = async (batch) => [
      'ok',
      new Error('later'),
      new PermanentError('never'),
      batch[3].postpone('1h'),
      await sleeps(batch[4]),
    ]
    rail.work(queue.handleMany(outcomesOf, { size: 6, wait: '1h' }))
    const states = ['completed', 'delayed', 'dead', 'delayed', 'dead', 'dead']
    expect(await Promise.all(sent.map(({ id }, at) => untilState(rail, queue, id, states[at])))).toMatchObject([
      { result: 'ok' },
      { error: { message: 'later' } },
      { error: { message: 'never' } },
      { failedAttempts: 0 },
      { error: { message: expect.stringContaining('cannot wait in a batch handler') } },
      { error: { code: 'INVALID_DATA' } },
    ])
  })

  test('an array of another length completes the jobs, with no results', async ({ rail }) => {
    const queue = defineQueue('jobs', { result: z.number() })
    const [{ id }] = await rail.enqueueMany(queue, numbered(3))
    rail.work(queue.handleMany(() => [1], { size: 3 }))
    expect((await untilState(rail, queue, id, 'completed')).resultError.message).toContain('array of 1 for a call of 3')
  })

  test.for([
    ['throws', () => Promise.reject(new Error('bad row'))],
    ['throws for good', () => Promise.reject(new PermanentError('bad row'))],
    ['hangs', ([{ signal }]) => new Promise((end) => (signal.onabort = end))],
  ])('when a call %s, only the jobs at fault die, though each has one attempt', async ([how, fault], { rail }) => {
    const queue = defineQueue('jobs', { attempts: 1, backoff: 0, timeout: how === 'hangs' ? 100 : '1m' })
    await rail.enqueueMany(queue, numbered(64))
    const isBad = ({ data }) => data === 13 || data === 50
    const { calls, handler } = noting(queue, { size: 64 }, (batch) => batch.some(isBad) && fault(batch))
    rail.work(handler)
    await untilTotal(rail, queue, 'died', 2)
    await completed(rail, queue, 62)
    expect(sorted(await listAll(rail, queue, { state: 'dead' }))).toEqual([13, 50])
    expect(calls.length).toBeLessThan(40)
  })

  test('an outage causes few calls, and a bad job among many is found afterwards', async ({ rail }) => {
    const queue = defineQueue('jobs', { backoff: '1m' })
    let isDown = true
    await rail.enqueueMany(queue, numbered(256))
    const { calls, handler } = noting(queue, { size: 256, wait: 0 }, (batch) => {
      if (isDown) throw new Error('down')
      if (batch.some(({ data }) => data === 99)) throw new PermanentError('bad row')
    })
    const worker = rail.work(handler)
    const round = async () => {
      await until(async () => {
        const { waiting, running } = await rail.admin.stats(queue)
        return waiting + running === 0
      })
      rail.store.clockOffset += 61_000
      await glance(worker)
    }
    for (const _ of range(8)) await round()
    expect(calls.length).toBeLessThan(130)
    isDown = false
    for (const _ of range(10)) await round()
    expect(await rail.admin.stats(queue)).toMatchObject({ dead: 1, totals: { completed: 255 } })
  })
})

test(`middleware wraps each job, even one that lets few through, and the call has no job's context`, async ({
  rail,
}) => {
  const context = new AsyncLocalStorage()
  let turn = Promise.resolve()
  const middleware = (job, next) => {
    if (job.data === 0) throw new PermanentError('refused')
    return job.data < 4 ? context.run(job.id, next) : (turn = turn.then(next))
  }
  await rail.enqueueMany(jobs, numbered(6))
  const seen = []
  const { calls, handler } = noting(jobs, { size: 6 }, () => void seen.push(context.getStore()))
  rail.work(handler, { middleware })
  await completed(rail, jobs, 5)
  context.disable()
  expect([calls, seen]).toEqual([
    [[1, 2, 3, 4], [5]],
    [undefined, undefined],
  ])
})

test('bad options are refused by name', () => {
  expect(() => jobs.handleMany(() => {}, { size: 0 })).toThrow('options.size is 0')
  expect(() => defineQueue('once', { delivery: 'at-most-once' }).handleMany(() => {})).toThrow('at most once')
})

test('the test kit does not sit out the wait', async () => {
  const { calls, handler } = noting(jobs, { size: 4, wait: '1h' }, (batch) => batch.map(({ data }) => data * 2))
  expect(await runJob(handler, 21)).toMatchObject({ state: 'completed', result: 42 })
  const rail = await testRail()
  await rail.enqueueMany(jobs, numbered(6))
  expect(await rail.drain(handler).finally(() => rail.close())).toMatchObject({ completed: 6 })
  expect(calls.slice(1)).toEqual([range(4), [4, 5]])
})
