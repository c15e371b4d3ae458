import { defineMessage, defineQueue, defineTopic, type Job, typed } from '../../src/index.ts'
import * as scripts from '../../src/store/generated/scripts.ts'
import { look } from '../features/watching.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { completed, numbered, range, untilState, untilTotal } from '../support/jobs.ts'

const parents = defineQueue('parents', { result: typed<any>(), backoff: 0 })
const kids = defineQueue('kids')
const go = defineMessage('go')

test.for(['writeDetails', 'addChildren', 'takeNotes', 'deliverNotes', 'sendMessage'] as const)(
  'a lost reply to %s changes nothing',
  async (name, { openRail, startProxy }) => {
    const proxy = await startProxy()
    const rail = openRail({ url: proxy.url })
    const { sha, source } = { ...scripts }[name]
    const lost = proxy.dropReply((sent) => sent.includes(sha) || sent.includes(source.slice(-600)))
    const { id } = await rail.enqueue(parents, 0)
    await rail.send(parents, { id }, go, 'now')
    rail.work([
      parents.handle(async (job) => [await job.children('rows', kids, numbered(3)), await job.receive('go', go)]),
      kids.handle(({ data }) => data),
    ])
    const job = await untilState(rail, parents, id, 'completed')
    await lost
    expect([job.result, job.messages, job.failedAttempts]).toEqual([[range(3), 'now'], undefined, 0])
    expect((await rail.admin.stats(kids)).totals.enqueued).toBe(3)
  },
)

test('an outage that outlasts callTimeout fails no wait and repeats no step', async ({
  openRail,
  startProxy,
  rail,
}) => {
  const proxy = await startProxy()
  let charges = 0
  const errors: Error[] = []
  const handler = parents.handle(async (job) => {
    await job.step('charge', () => (proxy.refuse(), ++charges))
    await job.sleep('nap', 1)
  })
  openRail({ url: proxy.url, callTimeout: 300 })
    .work(handler)
    .on('error', (error) => errors.push(error))
  const { id } = await rail.enqueue(parents, 0)
  await until(() => charges && errors.length > 1)
  proxy.resume()
  expect([(await untilState(rail, parents, id, 'completed')).failedAttempts, charges]).toEqual([0, 1])
})

test('on a full server the parent suspends, and its children go in when there is room', async ({
  openRail,
  startServer,
}) => {
  const server = await startServer()
  const rail = openRail({ url: server.url })
  const held = gate()
  rail.work([
    parents.handle(async (job) => (await held.wait(), job.children('rows', kids, numbered(3)))),
    kids.handle(({ data }) => data),
  ])
  const { id } = await rail.enqueue(parents, 0)
  await until(() => held.arrivals)
  await server.call('CONFIG', 'SET', 'maxmemory', '1')
  held.open()
  await until(async () => (await rail.admin.getJob(parents, { id }))!.runs.length > 1)
  expect((await rail.admin.stats(kids)).totals.enqueued).toBe(0)
  await server.call('CONFIG', 'SET', 'maxmemory', '0')
  expect(await untilState(rail, parents, id, 'completed')).toMatchObject({ result: range(3), failedAttempts: 0 })
})

test(`a parent's worker fetches the endings that no worker of the children's queue delivers`, async ({
  rail,
  openRail,
}) => {
  const worker = rail.work(parents.handle((job) => job.children('rows', kids, numbered(1), { onFailure: 'collect' })))
  const { id } = await rail.enqueue(parents, 0)
  await untilState(rail, parents, id, 'suspended')
  expect((await rail.admin.health()).findings.filter(({ queue }) => queue)).toMatchObject([
    { queue: 'kids', code: 'no-worker', message: expect.stringMatching(/1 workflow/) },
  ])
  // The process that cancels the child dies before it has told the parent.
  const [child] = (await rail.admin.listChildren(parents, { id })).children
  const { store } = openRail()
  await store.run(scripts.cancel, store.keys.queue('kids'), { by: 'id', value: child!.id })
  await look(worker)
  expect((await untilState(rail, parents, id, 'completed')).result).toMatchObject([{ error: { code: 'CANCELLED' } }])
})

test('100,000 children go in bounded scripts, and their parent wakes once', async ({ rail }) => {
  let runs = 0
  const { transport } = rail.store
  const script = transport.script.bind(transport)
  let mostArguments = 0
  transport.script = (...call) => ((mostArguments = Math.max(mostArguments, call[2].length)), script(...call))
  const parent = async (job: Job) => (
    runs++,
    (await job.children('rows', kids, numbered(100_000))).every((n, at) => n === at)
  )
  rail.work([parents.handle(parent), kids.handle(({ data }) => data)], { concurrency: 500 })
  expect([await rail.request(parents, 0, { waitFor: '2m' }), runs]).toEqual([true, 2])
  expect(mostArguments).toBeLessThan(2100)
})

test('results that are too large give a clear error', async ({ rail }) => {
  rail.work([
    parents.handle((job) => job.children('rows', kids, numbered(9))),
    kids.handle(() => 'x'.repeat(8_000_000)),
  ])
  await expect(rail.request(parents, 0, { waitFor: '1m' })).rejects.toThrow(/results take more than 64 MiB/)
})

test('concurrent jobs share the calls for steps, and an unawaited log has none of its own', async ({ rail }) => {
  const { transport } = rail.store
  const script = transport.script.bind(transport)
  let calls = 0
  transport.script = (...call) => ((calls += Number(call[0] === scripts.writeDetails)), script(...call))
  const [first] = await rail.enqueueMany(kids, numbered(100))
  const logging = rail.work(
    kids.handle((job) => void job.log('done')),
    { concurrency: 100 },
  )
  await completed(rail, kids, 100)
  await logging.stop()
  expect([calls, (await rail.admin.getJob(kids, { id: first!.id }))!.logs]).toMatchObject([0, [{ text: 'done' }]])

  await rail.enqueueMany(kids, numbered(100))
  rail.work(
    kids.handle(async ({ step }) => [await step('a', () => 1), await step('b', () => 2)]),
    { concurrency: 100 },
  )
  await completed(rail, kids, 200)
  expect(calls).toBeLessThan(20)
})

test('history deletes the details of jobs that completed as a batch', async ({ rail, redis, prefix }) => {
  const brief = defineQueue('brief', { keep: { completed: 0 } })
  const held = gate()
  rail.work(brief.handle((job) => (job.data === 'mailed' ? held.wait() : job.step('a', () => job.progress(1)))))
  const [{ id }] = await rail.enqueueMany(brief, [{ data: 'mailed' }, ...numbered(20)])
  await untilTotal(rail, brief, 'completed', 20)
  await rail.send(brief, { id }, go, 'never received')
  held.open()
  await completed(rail, brief, 21)
  expect(await redis.keys(`${prefix}:*:job:*`)).toEqual([])
})

test(`'replace' treats a suspended job as running, and keeps the messages of one that has not begun`, async ({
  rail,
}) => {
  const replace = (data: string) => rail.enqueue(parents, data, { key: 'k', onDuplicate: 'replace' })
  const first = await replace('draft')
  await rail.send(parents, { key: 'k' }, go, 'early')
  await replace('first')
  const ended: unknown[] = []
  rail.work(
    parents.handle(async (job) => ended.push([job.data, await job.receive('a', go), await job.receive('b', go)])),
  )
  await untilState(rail, parents, first.id, 'suspended')
  const second = await replace('second')
  expect(second.id).not.toBe(first.id)
  await rail.send(parents, { key: 'k' }, go, 'late')
  await untilState(rail, parents, second.id, 'suspended')
  expect(ended).toEqual([['first', 'early', 'late']])
})

test(`a message that a replaced job had received can be sent again under its key`, async ({ rail }) => {
  const slow = defineQueue('parents', { result: typed<any>(), backoff: '1h' })
  const { id } = await rail.enqueue(slow, 'old', { key: 'k' })
  const send = (text: string) => rail.send(slow, { id }, go, text, { key: text })
  await Promise.all([send('taken'), send('kept')])
  const handler = slow.handle(async (job) => {
    const first = await job.receive('first', go)
    if (job.data === 'old') throw new Error('503')
    return [first, await job.receive('second', go)]
  })
  rail.work(handler)
  await untilState(rail, slow, id, 'delayed')
  await rail.enqueue(slow, 'new', { key: 'k', onDuplicate: 'replace' })

  await Promise.all([send('kept'), send('taken')])

  expect(await rail.result(slow, { id })).toEqual(['kept', 'taken'])
})

test(`a message to an event that no worker has read is refused, and not dropped`, async ({ rail }) => {
  const orders = defineTopic('orders')
  const billing = orders.subscription('billing', { from: 'start' })
  await rail.subscribe(billing)
  const { id } = await rail.publish(orders, 1)
  await expect(rail.send(billing, { id }, go, 'early')).rejects.toMatchObject({ code: 'NOT_SENT' })
})

test('notes are delivered though a process took them while the clock ran fast', async ({ rail, openRail }) => {
  const first = rail.work(parents.handle((job) => job.child('row', kids, 0)))
  const { id } = await rail.enqueue(parents, 0)
  await untilState(rail, parents, id, 'suspended')
  await first.stop()
  const fast = openRail()
  fast.store.clockOffset = 3_600_000
  const [child] = (await rail.admin.listJobs(kids, { state: 'waiting' })).jobs
  await fast.store.run(scripts.cancel, fast.store.keys.queue('kids'), { by: 'id', value: child.id })
  const taken = await fast.store.run(scripts.takeNotes, fast.store.keys.queue('kids'), {
    relayer: 'gone',
    isLast: false,
  })
  expect(taken).toHaveLength(1)

  rail.work([parents.handle((job) => job.child('row', kids, 0)), kids.handle(() => {})])

  await untilState(rail, parents, id, 'dead')
})
