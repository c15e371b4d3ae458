import { defineQueue, defineTopic, type JobUpdate, PermanentError, typed } from '../../src/index.ts'
import { describe, expect, gate, test, until } from '../support/index.ts'
import { completed, numbered, range } from '../support/jobs.ts'

const exports = defineQueue('exports', { result: typed<unknown[] | string | number>(), backoff: 1 })
const forgetful = defineQueue('exports', { result: typed<string>(), keep: { completed: 0 } })

/** Reads a watch in the background. */
function follow(updates: AsyncIterable<JobUpdate>) {
  const seen: JobUpdate[] = []
  const ended = (async () => {
    for await (const update of updates) seen.push(update)
    return seen
  })()
  return { seen, ended }
}

describe('watching one job', () => {
  test.for([exports, forgetful])(
    'ends with the last progress, though the messages were lost',
    async (queue, { rail, openRail, startProxy }) => {
      const proxy = await startProxy()
      const held = gate()
      rail.work(queue.handle(async (job) => (await job.progress(10), await held.wait(), await job.progress(100), 'ok')))
      const { id } = await rail.enqueue(queue, 0)
      const { seen, ended } = follow(openRail({ url: proxy.url }).watch(queue, { id }))
      await until(() => seen.at(-1)?.progress === 10)

      proxy.refuse()
      proxy.cut()
      held.open()
      await completed(rail, queue, 1)
      proxy.resume()

      expect((await ended).at(-1)).toMatchObject({ state: 'completed', progress: 100 })
    },
  )

  test('gives its present state, each change, and then its result', async ({ rail, openRail }) => {
    const { id } = await rail.enqueue(exports, 0, { delay: '1h' })
    const watcher = openRail()
    const { seen, ended } = follow(watcher.watch(exports, { id }))
    await until(() => seen.length === 1 && watcher.store.mailbox.isLive)
    // The watch reads its job again as it goes live. If that answer came late, it would stand in for the changes so far.
    await watcher.admin.stats(exports)
    await rail.admin.runNow(exports, { id })
    rail.work(
      exports.handle(async (job) => {
        if (job.attempt === 1) throw new Error('once')
        // Progress takes the place of an update of the same state that is still unread.
        await until(() => seen.length === 6)
        await job.progress({ rows: 1n })
        return [new Date(5)]
      }),
    )
    const states = ['delayed', 'waiting', 'running', 'delayed', 'waiting', 'running', 'running', 'completed']
    expect((await ended).map(({ state }) => state)).toEqual(states)
    expect(seen.at(-1)).toEqual({ id, state: 'completed', progress: { rows: 1n }, result: [new Date(5)] })
  })

  test('starts with the progress so far, and a slow reader gets the latest', async ({ rail }) => {
    const [reported, next, end] = [gate(), gate(), gate()]
    await rail.enqueue(exports, 0, { key: 'k' })
    rail.work(
      exports.handle(async (job) => {
        await job.progress(0)
        await next.wait()
        for (const step of range(50, 1)) await job.progress(step)
        reported.open()
        await end.wait()
        return 'done'
      }),
    )
    await until(() => next.arrivals)
    const updates = rail.watch(exports, { key: 'k' })
    expect((await updates.next()).value).toMatchObject({ state: 'running', progress: 0 })
    next.open()
    await reported.wait()
    const { seen, ended } = follow(updates)
    await until(() => seen.at(-1)?.progress === 50)
    expect(seen.length).toBeLessThan(50)
    end.open()
    expect((await ended).at(-1)).toMatchObject({ state: 'completed', result: 'done' })
  })

  test('ends with the error of a job that is dead, cancelled or removed, whenever it is asked', async ({ rail }) => {
    const ids = (await rail.enqueueMany(exports, numbered(3))).map(({ id }) => id)
    const watches = ids.map((id) => follow(rail.watch(exports, { id })))
    await until(() => watches.every(({ seen }) => seen.length === 1))
    await rail.cancel(exports, { id: ids[0]! })
    await rail.admin.remove(exports, { id: ids[1]! })
    rail.work(exports.handle(() => Promise.reject(new PermanentError('for good'))))
    const endings = [
      { state: 'cancelled', error: { message: 'The job was cancelled.' } },
      { state: 'cancelled', error: { message: 'The job was removed.' } },
      { state: 'dead', error: { message: 'for good' } },
    ]
    expect((await Promise.all(watches.map(({ ended }) => ended))).map((seen) => seen.at(-1))).toMatchObject(endings)
    expect(await follow(rail.watch(exports, { id: ids[2]! })).ended).toMatchObject([endings[2]])
    await expect(follow(rail.watch(exports, { id: ids[1]! })).ended).rejects.toMatchObject({ code: 'NOT_FOUND' })
  })

  test('gives its state again after a reconnection', async ({ rail, openRail, startProxy }) => {
    const proxy = await startProxy()
    const far = openRail({ url: proxy.url })
    const { id } = await rail.enqueue(exports, 0)
    const { seen } = follow(far.watch(exports, { id }))
    await until(() => seen.length === 1 && far.store.mailbox.isLive)
    proxy.cut()
    await until(() => seen.length === 2)
    expect(seen[1]).toEqual({ id, state: 'waiting' })
  })

  test('goes on after the clock has stepped back', async ({ rail }) => {
    const { id } = await rail.enqueue(exports, 0)
    rail.store.clockOffset = 3_600_000
    const { seen, ended } = follow(rail.watch(exports, { id }))
    await until(() => seen.length === 1 && rail.store.mailbox.isLive)
    rail.store.clockOffset = 0
    // The run is too short for a renewal of the watch to see, so only a message can tell of it.
    rail.work(exports.handle(() => 0))
    expect((await ended).map(({ state }) => state)).toContain('running')
  })

  test('is not undone by another watch of the job that stops as it starts', async ({ rail }) => {
    const { id } = await rail.enqueue(forgetful, 0)
    follow(rail.watch(forgetful, { id }))
    await until(() => rail.store.mailbox.isLive)
    const other = await rail.enqueue(forgetful, 1)
    void rail.watch(forgetful, { id: other.id }, { signal: AbortSignal.abort() })
    const { seen, ended } = follow(rail.watch(forgetful, { id: other.id }))
    await until(() => seen.length === 1)
    rail.work(forgetful.handle(() => 'done'))
    expect((await ended).at(-1)).toMatchObject({ result: 'done' })
  })

  test(`follows a subscription's event, and a job that completes with a batch`, async ({ rail }) => {
    const topic = defineTopic('orders')
    const billing = topic.subscription('billing', { from: 'start' })
    await rail.subscribe(billing)
    const { id } = await rail.publish(topic, 1)
    const { seen, ended } = follow(rail.watch(billing, { id }))
    await until(() => seen.length === 1 && rail.store.mailbox.isLive)
    rail.work(billing.handle(() => {}))
    expect((await ended).map(({ state }) => state)).toEqual(['waiting', 'running', 'completed'])
  })
})

describe('watching a queue', () => {
  test('tells of every job until it is aborted, and then costs the queue nothing', async ({ rail, redis, prefix }) => {
    const plain = defineQueue('plain')
    const stop = new AbortController()
    const { seen, ended } = follow(rail.watch(plain, { signal: stop.signal }))
    await until(async () => rail.store.mailbox.isLive && (await redis.exists(`${prefix}:{plain}:watched`)))
    const sent = await rail.enqueueMany(plain, numbered(30))
    rail.work(plain.handle(() => {}))
    await until(() => seen.length === 90)
    for (const { id } of sent)
      expect(seen.filter((update) => update.id === id).map(({ state }) => state)).toEqual([
        'waiting',
        'running',
        'completed',
      ])
    stop.abort()
    await ended
    await until(async () => !(await redis.getBuffer(`${prefix}:{plain}:state`))!.includes('isWatched'))
  })

  test('does not hide from its producer that the queue was deleted', async ({ rail }) => {
    await rail.enqueue(exports, 0)
    await rail.admin.deleteQueue(exports)
    const { seen } = follow(rail.watch(exports))
    await expect(rail.result(exports, { id: 'unknown' })).rejects.toMatchObject({ code: 'NOT_FOUND' })
    await until(() => rail.store.mailbox.isLive)
    await rail.enqueue(exports, 1)
    await until(() => seen.length === 1)
    expect(await rail.admin.overview()).toMatchObject([{ name: 'exports', waiting: 1 }])
  })

  test('calls onGap after a break, and goes on', async ({ rail, openRail, startProxy }) => {
    const proxy = await startProxy()
    const far = openRail({ url: proxy.url })
    let gaps = 0
    const { seen } = follow(far.watch(exports, { onGap: () => gaps++ }))
    await until(() => far.store.mailbox.isLive)
    proxy.cut()
    await until(() => gaps === 1)
    const { id } = await rail.enqueue(exports, 0)
    await until(() => seen.some((update) => update.id === id))
  })
})

describe('result', () => {
  test('by a key finds no older job once the latest has been removed', async ({ rail }) => {
    rail.work(exports.handle(() => 'old'))
    await rail.enqueue(exports, 1, { key: 'k' })
    await rail.result(exports, { key: 'k' })
    const { id } = await rail.enqueue(exports, 2, { key: 'k', delay: '1h' })
    await rail.admin.remove(exports, { id })
    await expect(rail.result(exports, { key: 'k' })).rejects.toMatchObject({ code: 'NOT_FOUND' })
  })

  test('tells a result that an older worker did not keep from one that is undefined', async ({ rail }) => {
    const older = rail.work(defineQueue('exports').handle(() => 'file.csv'))
    const first = await rail.enqueue(exports, 1)
    const failure = { code: 'JOB_FAILED', message: expect.stringContaining('with no result schema') }
    await expect(rail.result(exports, { id: first.id })).rejects.toMatchObject(failure)
    await expect(rail.result(exports, { id: first.id })).rejects.toMatchObject(failure)
    await older.stop()

    const second = await rail.enqueue(exports, 2)
    const waiting = rail.result(exports, { id: second.id })
    rail.work(exports.handle(() => undefined as never))
    expect([await waiting, await rail.result(exports, { id: second.id })]).toEqual([undefined, undefined])
  })

  test('gives the results of many jobs, before and after they end, by id and by key', async ({
    rail,
    redis,
    prefix,
  }) => {
    const sent = await rail.enqueueMany(
      exports,
      range(500).map((data) => ({ data, key: `k${data}` })),
    )
    const early = Promise.all(sent.map(({ id }) => rail.result(exports, { id })))
    rail.work(
      exports.handle((job) => (job.data as number) * 2),
      { concurrency: 50 },
    )
    expect(await early).toEqual(range(500).map((data) => data * 2))
    expect(await rail.result(exports, { key: 'k7' })).toBe(14)
    await until(
      async () => !(await redis.hkeys(`${prefix}:{exports}:answers`)).some((name) => name.startsWith('ended')),
    )
  })

  test.for([10, 100_000])(
    'of %i characters outlives the history, and a lost message',
    async (size, { rail, openRail, startProxy, redis, prefix }) => {
      const proxy = await startProxy()
      const { id } = await rail.enqueue(forgetful, 0)
      const results = [rail, openRail({ url: proxy.url })].map((each) => each.result(forgetful, { id }))
      await until(async () => (await redis.hstrlen(`${prefix}:{exports}:watched`, id)) > 30)
      proxy.stall()
      rail.work(forgetful.handle(() => 'x'.repeat(size)))
      await completed(rail, forgetful, 1)
      proxy.cut()
      proxy.resume()
      expect(await Promise.all(results)).toEqual(['x'.repeat(size), 'x'.repeat(size)])
      await expect(rail.result(forgetful, { id })).rejects.toMatchObject({ code: 'NOT_FOUND' })
    },
  )

  test('rejects for a dead job, and at its time limit without touching the job', async ({ rail }) => {
    const { id } = await rail.enqueue(exports, 0)
    await expect(rail.result(exports, { id }, { waitFor: 50 })).rejects.toMatchObject({ code: 'TIMEOUT' })
    await expect(rail.result(exports, { id }, { signal: AbortSignal.abort('no more') })).rejects.toBe('no more')
    rail.work(exports.handle(() => Promise.reject(new PermanentError('for good'))))
    await expect(rail.result(exports, { id })).rejects.toMatchObject({
      code: 'JOB_FAILED',
      id,
      cause: { message: 'for good' },
    })
  })

  test('needs a result schema, and an open rail', async ({ rail }) => {
    await expect(rail.result(defineQueue('plain') as never, { id: 'x' })).rejects.toThrow(/has no result schema/)
    const pending = rail.result(exports, { id: (await rail.enqueue(exports, 0)).id }).catch((error) => error.code)
    await rail.close()
    expect(await pending).toBe('CLOSED')
  })
})
