import { defineQueue, PermanentError } from '../../src/index.ts'
import { describe, expect, gate, test, until } from '../support/index.ts'
import { completed, listAll, numbered, range, sorted, untilTotal } from '../support/jobs.ts'

const jobs = defineQueue<number>('jobs')
const die = jobs.handle(({ data }) => Promise.reject(new PermanentError(data % 2 ? `Odd ${data}` : `Even ${data}`)))

/** Each puts jobs 0 to count - 1 into its state. */
const INTO = {
  waiting: (rail, count) => rail.enqueueMany(jobs, numbered(count)),
  delayed: (rail, count) => rail.enqueueMany(jobs, numbered(count, { delay: '1h' })),
  dead: (rail, count) => finish(rail, count, die, 'died'),
  completed: (rail, count) =>
    finish(
      rail,
      count,
      jobs.handle(() => {}),
      'completed',
    ),
  cancelled: async (rail, count) =>
    Promise.all((await INTO.waiting(rail, count)).map(({ id }) => rail.cancel(jobs, { id }))),
}

async function finish(rail, count, handler, total) {
  const before = (await rail.admin.stats(jobs)).totals[total]
  await INTO.waiting(rail, count)
  const worker = rail.work(handler, { concurrency: 30 })
  await untilTotal(rail, jobs, total, before + count)
  await worker.stop()
}

describe.for(Object.keys(INTO))('%s jobs', (state) => {
  test('are each listed once, at any size of page', async ({ rail }) => {
    await INTO[state](rail, 210)
    const whole = await listAll(rail, jobs, { state, limit: 1000 })
    expect(sorted(whole)).toEqual(range(210))
    for (const limit of [1, 7, 105]) expect(await listAll(rail, jobs, { state, limit })).toEqual(whole)
    expect((await rail.admin.listJobs(jobs, { state, limit: 210 })).cursor).toBeUndefined()
  })

  test('are each listed once while those already seen are removed', async ({ rail }) => {
    await INTO[state](rail, 100)
    const removeSome = async (page) => {
      for (const { id } of page.slice(-3)) expect(await rail.admin.remove(jobs, { id })).toEqual({ removed: 1 })
    }
    expect(sorted(await listAll(rail, jobs, { state, limit: 10 }, removeSome))).toEqual(range(100))
    expect(await listAll(rail, jobs, { state })).toHaveLength(70)
  })

  test('are removed by a test, then all at once', async ({ rail }) => {
    await INTO[state](rail, 900)
    const progress = []
    const where = ({ data }) => data >= 200
    expect(await rail.admin.remove(jobs, { state, all: true, where })).toEqual({ removed: 700 })
    const onProgress = (done, total) => progress.push([done, total])
    expect(await rail.admin.remove(jobs, { state }, { onProgress })).toEqual({ removed: 200 })
    expect(progress.at(-1)).toEqual([200, 200])
    expect(await listAll(rail, jobs, { state })).toEqual([])
  })
})

test('waiting jobs are listed in the order that they will start', async ({ rail }) => {
  for (const [data, priority] of [0, -3, 9, 0, 9].entries()) await rail.enqueue(jobs, data, { priority })
  expect(await listAll(rail, jobs, { state: 'waiting', limit: 2 })).toEqual([2, 4, 0, 3, 1])
})

test('paging skips no waiting job while the head is taken and the tail grows', async ({ rail }) => {
  await rail.enqueueMany(jobs, numbered(100))
  let added = 100
  const churn = async () => {
    const head = await rail.admin.listJobs(jobs, { state: 'waiting', limit: 4 })
    for (const { id } of head.jobs) await rail.cancel(jobs, { id })
    if (added < 120) await rail.enqueueMany(jobs, numbered(5, {}, (added += 5) - 5))
  }
  expect(await listAll(rail, jobs, { state: 'waiting', limit: 10 }, churn)).toEqual(range(120))
})

test('paging through history repeats nothing while it grows and is trimmed', async ({ rail }) => {
  const short = defineQueue('jobs', { keep: { completed: 100 } })
  let added = 0
  const complete = async (count) => {
    await rail.enqueueMany(short, numbered(count, {}, added))
    await completed(rail, short, (added += count))
  }
  const handler = short.handle(() => {})
  rail.work(handler, { concurrency: 40 })
  await complete(100)
  const seen = await listAll(rail, short, { state: 'completed', limit: 9 }, () => complete(3))
  expect(seen.length).toBeGreaterThan(70)
  expect(seen).toEqual(range(100).reverse().slice(0, seen.length))
})

test('running jobs are listed, name their worker, and cannot be removed', async ({ rail }) => {
  const held = gate()
  const [{ id }] = await rail.enqueueMany(jobs, numbered(25))
  const handler = jobs.handle(() => held.wait())
  rail.work(handler, { concurrency: 20, id: 'pod-1' })
  await until(() => held.arrivals === 20)
  expect(sorted(await listAll(rail, jobs, { state: 'running', limit: 3 }))).toEqual(range(20))
  expect((await rail.admin.getJob(jobs, { id })).runs).toMatchObject([{ outcome: 'running', worker: 'pod-1' }])
  await expect(rail.admin.remove(jobs, { id })).rejects.toThrow('Cancel it first')
})

describe('search', () => {
  test('finds text in ids, keys, groups and data, and takes it literally', async ({ rail }) => {
    await rail.enqueueMany(jobs, numbered(2500))
    const [{ id }] = await rail.enqueueMany(jobs, [
      { data: { name: 'by id' } },
      { data: { name: 'by key' }, key: 'Invoice:77' },
      { data: { name: 'by group' }, group: 'Acme Ltd' },
      { data: { name: 'plain', text: '100% "sure" [a-z].* C:\\tmp' } },
      { data: { name: 'rich', text: '<b>Müller</b>', at: new Date(0) } },
      { data: { name: 'large', text: `${'x'.repeat(50_000)} needle` } },
      { data: { name: 'accent', text: 'Ørsted' } },
    ])
    const searches = {
      [id]: ['by id'],
      'INVOICE:7': ['by key'],
      'acme l': ['by group'],
      '0% "sure" [a-z].* c:\\t': ['plain'],
      '<b>müller': ['rich'],
      Needle: ['large'],
      ØRSTED: ['accent'],
      '.*nothing': [],
    }
    for (const [search, names] of Object.entries(searches)) {
      const found = await listAll(rail, jobs, { state: 'waiting', search })
      expect(
        found.map(({ name }) => name),
        search,
      ).toEqual(names)
    }
  })

  test('and signatures pick dead jobs by their error', async ({ rail }) => {
    await INTO.dead(rail, 1201)
    const groups = await rail.admin.deadGroups(jobs)
    expect(groups.map(({ count }) => count)).toEqual([601, 600])
    expect(await listAll(rail, jobs, { state: 'dead', search: 'odd 119' })).toHaveLength(6)
    expect((await rail.admin.retry(jobs, { search: 'odd 1' })).retried).toBe(156)
    expect(await rail.admin.remove(jobs, { signature: groups[0].signature })).toEqual({ removed: 601 })
    expect(await rail.admin.stats(jobs)).toMatchObject({ waiting: 156, dead: 444 })
  })
})

test('retrying all ends, though the jobs die again at once', async ({ rail }) => {
  await INTO.dead(rail, 1100)
  rail.work(die, { concurrency: 100 })
  expect((await rail.admin.retry(jobs, { all: true })).retried).toBe(1100)
})

test('a selection must say what it takes', async ({ rail }) => {
  await INTO.dead(rail, 1)
  for (const selection of [{}, undefined, { search: '' }, { id: undefined }, { all: false }, { id: 'a', all: true }])
    await expect(rail.admin.remove(jobs, selection)).rejects.toMatchObject({ code: 'INVALID_OPTION' })
  for (const selection of [{ id: undefined }, { search: undefined }]) {
    const removing = rail.admin.remove(jobs, { state: 'dead', ...selection })
    await expect(removing).rejects.toMatchObject({ code: 'INVALID_OPTION' })
  }
  expect(await rail.admin.remove(jobs, { id: 'unknown' })).toEqual({ removed: 0 })
  expect(await rail.admin.getJob(jobs, { id: 'unknown' })).toBeUndefined()
  expect((await rail.admin.stats(jobs)).dead).toBe(1)
})
