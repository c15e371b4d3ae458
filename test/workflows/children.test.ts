import { setImmediate } from 'node:timers/promises'
import { z } from 'zod'
import { defineQueue, type Job, PermanentError, type Rail, typed } from '../../src/index.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { collect, completed, numbered, range, untilState, untilTotal } from '../support/jobs.ts'

const parents = defineQueue('parents', { result: typed<any>(), backoff: 0 })
const kids = defineQueue('kids', { schema: z.number(), attempts: 1 })

async function start(rail: Rail, parent: (job: Job) => unknown, kid?: (job: Job<number>) => unknown, queue = kids) {
  rail.work([parents.handle(parent), ...(kid ? [queue.handle(kid)] : [])], { concurrency: 50 })
  return (await rail.enqueue(parents, 0)).id
}

const failOdd = ({ data }: Job<number>) => (data % 2 ? Promise.reject(new Error(`odd ${data}`)) : data)

test('children are made once, their results come in order, and the parent wakes once', async ({ rail }) => {
  let runs = 0
  const id = await start(
    rail,
    (job) => (runs++, job.children('rows', kids, numbered(2500))),
    ({ data }) => (data === 1 ? new Date(1) : data === 2 ? undefined : data * 2),
  )
  const job = await untilState(rail, parents, id, 'completed')
  expect(job.result).toEqual([0, new Date(1), undefined, ...range(2497, 3).map((n) => n * 2)])
  expect([runs, job.failedAttempts]).toEqual([2, 0])
  expect(job.children).toMatchObject({ total: 2500, completed: 2500 })
  expect((await rail.admin.stats(kids)).totals.enqueued).toBe(2500)
})

test('children nest, on one queue with one slot, and an empty list needs no suspension', async ({ rail }) => {
  const sums = defineQueue('sums', { schema: z.number(), result: z.number() })
  const sum = async (job: Job<number>) => {
    const below = await job.children('below', sums, job.data > 0 ? range(2).map(() => ({ data: job.data - 1 })) : [])
    return below.reduce((total, each) => total + each, 1)
  }
  rail.work(sums.handle(sum), { concurrency: 1 })
  expect(await rail.request(sums, 4)).toBe(31)
})

test('by default the others end, and then the parent is dead at once', async ({ rail }) => {
  const id = await start(rail, (job) => job.children('rows', kids, numbered(5)), failOdd)
  const job = await untilState(rail, parents, id, 'dead')
  expect(job).toMatchObject({ failedAttempts: 1, children: { completed: 3, dead: 2 } })
  expect(job.error).toMatchObject({ code: 'JOB_FAILED', message: expect.stringMatching(/'rows'.*'kids'.*odd 1/) })
})

test(`'collect' gives every outcome, however the child ended and whatever its queue keeps`, async ({ rail }) => {
  const forgetful = defineQueue('kids', { schema: z.number(), attempts: 1, keep: { completed: 0 } })
  const items = [...numbered(2), ...numbered(2, { delay: '1h' }, 2), { data: 4, expiresIn: 1, priority: -1 }]
  const id = await start(rail, (job) => job.children('rows', forgetful, items, { onFailure: 'collect' }))
  await untilState(rail, parents, id, 'suspended')
  const { children } = await rail.admin.listChildren(parents, { id })
  expect(children.map(({ state }) => state)).toEqual(['waiting', 'waiting', 'delayed', 'delayed', 'waiting'])
  expect((await rail.admin.getJob(kids, { id: children[0]!.id }))!.parent).toEqual({ queue: 'parents', id })
  await rail.cancel(kids, { id: children[2]!.id })
  await rail.admin.remove(kids, { id: children[3]!.id })
  rail.store.clockOffset += 1000
  rail.work(forgetful.handle(failOdd))
  expect((await untilState(rail, parents, id, 'completed')).result).toMatchObject([
    { ok: true, result: 0 },
    { ok: false, error: { message: 'odd 1' } },
    { ok: false, error: { code: 'CANCELLED' } },
    { ok: false, error: { code: 'CANCELLED' } },
    { ok: false, error: { code: 'TIMEOUT' } },
  ])
})

test(`'cancel' rejects at the first failure, and cancels the others, running or not`, async ({ rail }) => {
  let aborted = false
  const items = [{ data: 0 }, { data: 1 }, ...numbered(700, { delay: '1h' })]
  const id = await start(
    rail,
    (job) => job.children('rows', kids, items, { onFailure: 'cancel' }).catch((error) => error.cause.message),
    (job) => (job.data === 1 ? failOdd(job) : new Promise(() => (job.signal.onabort = () => (aborted = true)))),
  )
  expect((await untilState(rail, parents, id, 'completed')).result).toBe('odd 1')
  await untilTotal(rail, kids, 'cancelled', 701)
  await until(() => aborted)
})

test('a retry of the parent runs again the children that did not complete, kept or not', async ({ rail }) => {
  let isBroken = true
  const ran: number[] = []
  const id = await start(
    rail,
    (job) => job.children('rows', kids, numbered(6)),
    async (job) => {
      await job.step('once', () => ran.push(job.data))
      return isBroken ? failOdd(job) : job.data
    },
  )
  await untilState(rail, parents, id, 'dead')
  const { children } = await rail.admin.listChildren(parents, { id })
  isBroken = false
  await rail.admin.remove(kids, { id: children[3]!.id })
  await rail.admin.retry(kids, { id: children[5]!.id })
  await untilState(rail, kids, children[5]!.id, 'completed')
  await rail.admin.retry(parents, { id })
  expect((await untilState(rail, parents, id, 'completed')).result).toEqual(range(6))
  // The dead child went on from its step, the removed one began afresh, and the one retried by hand was not run again.
  expect(ran).toEqual([...range(6), 3])
  expect((await rail.admin.stats(kids)).dead).toBe(0)
})

test('one retry is enough when several waits have failed, and leaves a handled failure alone', async ({ rail }) => {
  let isBroken = true
  const id = await start(
    rail,
    async (job) => {
      const handled = await job.child('handled', kids, 5).catch(() => 'handled')
      return [handled, ...(await Promise.all([job.child('a', kids, 1), job.child('b', kids, 3)]))]
    },
    (job) => (isBroken ? failOdd(job) : job.data),
  )
  await untilState(rail, parents, id, 'dead')
  isBroken = false
  await rail.admin.retry(parents, { id })
  expect((await untilState(rail, parents, id, 'completed')).result).toEqual(['handled', 1, 3])
})

test('a parent that died of its own error gets its cancelled children again', async ({ rail }) => {
  let isBroken = true
  const id = await start(rail, async (job) => {
    const check = job.sleep('a moment', 1).then(() => isBroken && Promise.reject(new PermanentError('no')))
    return (await Promise.all([job.children('rows', kids, numbered(3)), check]))[0]
  })
  await untilTotal(rail, kids, 'cancelled', 3)
  isBroken = false
  rail.work(kids.handle(({ data }) => data))
  await rail.admin.retry(parents, { id })
  expect((await untilState(rail, parents, id, 'completed')).result).toEqual(range(3))
})

test.for(['cancel', 'remove'])('%s of a parent cancels its descendants, with no worker up', async (verb, { rail }) => {
  const leaves = defineQueue('leaves')
  const worker = rail.work([
    parents.handle((job) => job.children('kids', kids, numbered(3))),
    kids.handle((job) => job.children('leaves', leaves, numbered(4))),
  ])
  const { id } = await rail.enqueue(parents, 0)
  await until(async () => (await rail.admin.stats(kids)).suspended === 3)
  expect((await rail.admin.getJob(parents, { id }))!.children).toMatchObject({ total: 3, suspended: 3, waiting: 0 })
  await worker.stop()
  await (verb === 'cancel' ? rail.cancel(parents, { id }) : rail.admin.remove(parents, { id }))
  expect((await rail.admin.stats(kids)).totals.cancelled).toBe(3)
  expect((await rail.admin.stats(leaves)).totals.cancelled).toBe(12)
})

test('the child that loses a race is cancelled when its parent completes', async ({ rail }) => {
  const id = await start(rail, (job) =>
    Promise.race([job.child('slow', kids, 0), job.sleep('limit', 5).then(() => 'late')]),
  )
  expect((await untilState(rail, parents, id, 'completed')).result).toBe('late')
  await untilTotal(rail, kids, 'cancelled', 1)
})

test(`a child's data is read during the call`, async ({ rail }) => {
  const echoes = defineQueue('echoes')
  rail.work(echoes.handle(({ data }) => data))
  const id = await start(rail, (job) => {
    const reused = { page: 0 }
    return Promise.all(range(2).map((page) => job.child(`page ${page}`, echoes, Object.assign(reused, { page }))))
  })
  expect((await untilState(rail, parents, id, 'completed')).result).toEqual([{ page: 0 }, { page: 1 }])
})

test('a thousand waits can be open at once, and no more', async ({ rail }) => {
  const id = await start(
    rail,
    async (job) => {
      const results = await Promise.all(range(1000).map((n) => job.child(`row ${n}`, kids, n)))
      return [results, await job.sleep('one more', 1).catch((error) => error.code)]
    },
    ({ data }) => data,
  )
  await completed(rail, parents, 1, 90_000)
  expect((await rail.admin.getJob(parents, { id }))!.result).toEqual([range(1000), 'TOO_LARGE'])
})

test('children are exempt from maxWaiting', async ({ rail }) => {
  const narrow = defineQueue('kids', { schema: z.number(), maxWaiting: 2 })
  const id = await start(rail, (job) => job.children('rows', narrow, numbered(20)))
  await untilState(rail, parents, id, 'suspended')
  expect((await rail.admin.stats(narrow)).waiting).toBe(20)
})

test.for<[string, (job: Job) => unknown, string, RegExp]>([
  ['too many', (job) => job.children('rows', kids, Array(100_001).fill({ data: 0 })), 'TOO_LARGE', /100,000/],
  ['a key', (job) => job.child('row', kids, 0, { key: 'k' } as {}), 'INVALID_OPTION', /options has key/],
  [
    'bad data',
    (job) => job.children('rows', kids, [{ data: 0 }, { data: 'x' as never }]),
    'INVALID_DATA',
    /items\[1\]/,
  ],
])('children with %s are refused, and none is made', async ([, parent, code, message], { rail }) => {
  const id = await start(rail, (job) => (parent(job) as Promise<unknown>).catch((error) => [error.code, error.message]))
  expect((await untilState(rail, parents, id, 'completed')).result).toEqual([code, expect.stringMatching(message)])
  expect((await rail.admin.stats(kids)).totals.enqueued).toBe(0)
})

test('a descendant behind its ancestor in an ordered group is refused', async ({ rail }) => {
  const ordered = defineQueue('ordered', { groups: { ordered: true } })
  rail.work([
    ordered.handle((job) => job.child('kid', kids, 0)),
    kids.handle((job) => job.child('back', ordered, 0, { group: 'acme' })),
  ])
  const { id } = await rail.enqueue(ordered, 0, { group: 'acme' })
  expect((await untilState(rail, ordered, id, 'dead')).error!.message).toMatch(/ordered group 'acme'/)
})

test('nothing of a family is left once its jobs have gone from history', async ({ rail, redis, prefix }) => {
  const brief = defineQueue('brief', { keep: { completed: 0 } })
  const held = gate()
  rail.work(brief.handle((job) => (job.data === 'parent' ? job.children('rows', brief, numbered(3)) : held.wait())))
  await rail.enqueue(brief, 'parent')
  await until(async () => (await redis.keys(`${prefix}:*family:*`)).length === 1)
  held.open()
  await completed(rail, brief, 4)
  await until(
    async () => !(await redis.keys(`${prefix}:*`)).some((key) => /:(job|children|famil|notes|suspended)/.test(key)),
  )
})

test('one name for children with different data is an error, and for the same child it is not', async ({ rail }) => {
  const [asking, asked] = [defineQueue<number[]>('asking'), defineQueue('asked')]
  const handler = asking.handle((job) => Promise.all(job.data.map((row) => job.child('row', asked, { row }))))
  rail.work([handler, asked.handle(() => {})]).on('dead', () => {})
  const [same, different] = await rail.enqueueMany(asking, [{ data: [1, 1] }, { data: [1, 2] }])
  await untilState(rail, asking, same.id, 'completed')
  expect((await untilState(rail, asking, different.id, 'dead')).error!.message).toMatch(
    /'row' again with other arguments/,
  )
})

test('a parent that wakes early is not asked for its children again', async ({ rail }) => {
  let runs = 0
  const id = await start(rail, async (job) => {
    if (++runs === 1) await rail.admin.send(parents, { id: job.id }, 'for later', null)
    return job.children('rows', kids, numbered(runs === 1 ? 3 : 0))
  })
  await until(() => runs === 2)
  await untilState(rail, parents, id, 'suspended')
  rail.work(kids.handle(({ data }) => data))
  expect((await untilState(rail, parents, id, 'completed')).result).toEqual(range(3))
})

test('a retry goes on though the parent died before its children reached a queue that was never used', async ({
  rail,
}) => {
  let second: any = 'not a number'
  const id = await start(rail, (job) =>
    Promise.all([job.child('a', kids, 1), job.child('b', kids, second)]).catch(() =>
      Promise.reject(new PermanentError('no')),
    ),
  )
  await untilState(rail, parents, id, 'dead')
  second = 2
  await rail.admin.retry(parents, { id })
  await until(async () => (await rail.admin.stats(kids)).waiting === 2)
  rail.work(kids.handle(({ data }) => data))
  expect((await untilState(rail, parents, id, 'completed')).result).toEqual([1, 2])
})

test('a retry runs the failed child again, though its first attempt fails before the wait', async ({ rail }) => {
  let [isBroken, failsEarly] = [true, false]
  const id = await start(
    rail,
    (job) => (failsEarly && job.attempt === 1 ? Promise.reject(new Error('passing')) : job.child('row', kids, 1)),
    (job) => (isBroken ? failOdd(job) : job.data),
  )
  await untilState(rail, parents, id, 'dead')
  ;[isBroken, failsEarly] = [false, true]
  await rail.admin.retry(parents, { id })
  expect((await untilState(rail, parents, id, 'completed')).result).toBe(1)
})

test('replacing a parent that waits for a retry cancels its children', async ({ rail }) => {
  const slow = defineQueue('parents', { backoff: '1h' })
  const failOnceSent = () => untilTotal(rail, kids, 'enqueued', 1).then(() => Promise.reject(new Error('503')))
  rail.work(
    slow.handle(
      (job) => job.data === 'old' && Promise.all([job.child('row', kids, 1), job.step('call', failOnceSent)]),
    ),
  )
  const { id } = await rail.enqueue(slow, 'old', { key: 'k' })
  await untilState(rail, slow, id, 'delayed')

  await rail.enqueue(slow, 'new', { key: 'k', onDuplicate: 'replace' })

  expect((await untilTotal(rail, kids, 'cancelled', 1)).waiting).toBe(0)
})

test('the children of several waits join an ordered group in the order of the calls', async ({ rail }) => {
  const slowAtFirst = z.number().refine(async (n) => (n === 0 && (await setImmediate()), true))
  const ordered = defineQueue('ordered', { schema: slowAtFirst, groups: { ordered: true } })
  const group = 'acme'
  await start(rail, (job) =>
    Promise.all([
      job.child('first', ordered, 0, { group }),
      job.child('second', ordered, 1, { group }),
      job.children('long', ordered, numbered(1100, { group }, 2)),
      job.child('last', ordered, 1102, { group }),
    ]),
  )
  const { seen } = collect(rail, ordered)
  await completed(rail, ordered, 1103)
  await completed(rail, parents, 1)
  expect(seen).toEqual(range(1103))
})
