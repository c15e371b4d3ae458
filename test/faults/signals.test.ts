import { setTimeout as sleep } from 'node:timers/promises'
import { defineQueue } from '../../src/index.ts'
import { describe, expect, gate, test as base, until } from '../support/index.ts'
import { completed, numbered } from '../support/jobs.ts'
import { jobs, outcomes } from './jobs.ts'
import { terminateFiveTimes } from './restarts.ts'

const test = base.extend<{ busyApp: (setup?: object, options?: object) => Promise<any> }>({
  busyApp: ({ rail, url, prefix, startChild }, use) =>
    use(async (setup, options) => {
      const { id } = await rail.enqueue(jobs, null)
      const input = { connection: { url, prefix, ...options }, ...setup }
      const app = startChild(new URL('signalled-app.js', import.meta.url), { input })
      await Promise.all([app.waitFor('started', 1, 20_000), app.waitFor('ready', 1, 20_000)])
      return { app, id }
    }),
})

describe.concurrent('a signal', () => {
  test.for([
    ['SIGTERM', {}],
    ['SIGINT', {}],
    ['SIGTERM', { watcher: true }],
  ])('%s with %o lets the job finish, and then ends the process', async ([signal, setup], { rail, busyApp }) => {
    const { app, id } = await busyApp(setup)
    app.signal(signal)
    await app.waitFor('stopping')
    app.signal('SIGTERM')
    const late = await rail.enqueue(jobs, null)
    app.send('release')
    expect(await app.exited).toBe(signal)
    expect([await outcomes(rail, id), await outcomes(rail, late.id)]).toEqual([['completed'], []])
    expect(await rail.admin.workers()).toEqual([])
  })

  test(`that is repeated does not cut short the app's own shutdown`, async ({ rail, busyApp }) => {
    const { app, id } = await busyApp({ listens: true })
    app.signal('SIGTERM')
    await app.waitFor('stopping')
    app.signal('SIGTERM')
    await rail.ping()
    app.send('release')
    expect(await app.exited).toBe(0)
    expect(app.seen('cleaned up')).toHaveLength(1)
    expect(await outcomes(rail, id)).toEqual(['completed'])
  })

  test('at which the app exits at once counts against no job', async ({ rail, busyApp }) => {
    const { app, id } = await busyApp({ exits: true })
    app.signal('SIGTERM')
    await app.exited
    rail.work(
      jobs.handle(() => {}),
      { id: 'pod' },
    )
    await completed(rail, jobs, 1)
    expect(await outcomes(rail, id)).toEqual(['interrupted', 'completed'])
  })

  test('from a second Ctrl-C hands the job back', async ({ rail, busyApp }) => {
    const { app, id } = await busyApp()
    app.signal('SIGINT')
    await app.waitFor('stopping')
    // Any sooner, and it would be taken for the first one, passed on by npm.
    await sleep(550)
    app.signal('SIGINT')
    expect(await app.exited).toBe('SIGINT')
    expect(await outcomes(rail, id)).toEqual(['interrupted'])
  })

  test('that kills five workers under a job with steps does not make it dead', async ({
    rail,
    url,
    prefix,
    startChild,
  }) => {
    const runs = await terminateFiveTimes(rail, startChild, { url, prefix, signals: false })
    expect(runs).toEqual([...Array(5).fill('crashed'), 'completed'])
  })

  test('ends the process at once with signals: false', async ({ busyApp }) => {
    const { app } = await busyApp({}, { signals: false })
    app.signal('SIGTERM')
    expect(await app.exited).toBe('SIGTERM')
    expect(app.seen('stopping')).toEqual([])
  })
})

test('a process listens once for all its workers, and only while it has any', async ({ rail, openRail }) => {
  const before = process.listenerCount('SIGTERM')
  const other = openRail()
  const worker = rail.work(jobs.handle(() => {}))
  other.work(jobs.handle(() => {}))
  expect(process.listenerCount('SIGTERM')).toBe(before + 1)
  await Promise.all([worker.stop(), other.close()])
  expect(process.listenerCount('SIGTERM')).toBe(before)
})

test('after each reload of a module with a fixed id, only the new code runs', async ({ rail, openRail }) => {
  const ran = []
  const stuck = gate()
  const load = (release) =>
    openRail().work(
      defineQueue('jobs').handle(() => (release === 1 ? stuck.wait() : void ran.push(release))),
      { id: 'dev' },
    )
  const { id } = await rail.enqueue(jobs, null)
  load(1)
  await until(() => stuck.arrivals)
  load(2)
  load(3)
  await rail.enqueueMany(jobs, numbered(30))
  await completed(rail, jobs, 31)
  expect(new Set(ran)).toEqual(new Set([3]))
  expect(await outcomes(rail, id)).toEqual(['interrupted', 'completed'])
  expect(await rail.admin.workers()).toMatchObject([{ id: 'dev' }])
})

test('a reload that changes only the middleware replaces the worker too', async ({ rail, openRail }) => {
  const ran = new Set()
  const handler = jobs.handle(() => {})
  const load = (release) => openRail().work(handler, { id: 'dev', middleware: (_, next) => (ran.add(release), next()) })
  const first = load(1)
  await until(() => first.healthy)
  load(2)
  await rail.enqueueMany(jobs, numbered(30))
  await completed(rail, jobs, 30)
  expect([...ran]).toEqual([2])
  expect(await rail.admin.workers()).toMatchObject([{ id: 'dev' }])
})

test('a worker with the same id on other queues, or under another prefix, is no reload', async ({
  rail,
  openRail,
  prefix,
}) => {
  rail.work(
    jobs.handle(() => {}),
    { id: 'pod' },
  )
  rail.work(
    defineQueue('other').handle(() => {}),
    { id: 'pod' },
  )
  openRail({ prefix: `${prefix}-other` }).work(
    jobs.handle(() => {}),
    { id: 'pod' },
  )
  await rail.enqueue(jobs, null)
  await completed(rail, jobs, 1)
})
