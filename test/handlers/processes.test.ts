import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { onTestFinished, vi } from 'vitest'
import { defineLimit, defineMessage, defineQueue, PermanentError, typed } from '../../src/index.ts'
import { runJob } from '../../src/testing/index.ts'
import { HandlerProcess } from '../../src/worker/process/handler-process.ts'
import { describe, expect, test, until } from '../support/index.ts'
import { completed, numbered, untilState } from '../support/jobs.ts'

const MODULE = new URL('in-child.js', import.meta.url)
const jobs = defineQueue('jobs', { schema: typed<any>(), result: typed<any>(), backoff: '1h' })

/** A process that nobody has reaped yet is dead too. */
const isAlive = (pid) =>
  execFileSync('ps', ['-A', '-o', 'pid=,stat='], { encoding: 'utf8' })
    .split('\n')
    .some((line) => new RegExp(`^ *${pid} +[^Z ]`).test(line))
const pidsOf = (rail, id) => until(async () => (await rail.admin.getJob(jobs, { id })).progress, 60_000)

test('a handler in a child process hears of its timeout before it is killed', async ({ rail }) => {
  // A busy machine may not give the child a turn in the time that it has, so here it gets as long as it needs.
  const abort = vi.spyOn(HandlerProcess.prototype, 'abort').mockImplementationOnce(function (reason) {
    this.abort(reason, 60_000)
  })
  onTestFinished(() => abort.mockRestore())
  rail.work(jobs.handleInProcess(MODULE))
  const { id } = await rail.enqueue(jobs, { plan: 'listen' }, { timeout: 300 })
  const { logs } = await untilState(rail, jobs, id, 'delayed')
  expect(logs).toMatchObject([{ text: 'TIMEOUT' }])
  expect(abort.mock.calls[0][1]).toBe(200)
})

describe.concurrent('a handler in a child process', () => {
  test('gets its job and gives its outcome, from a pool that ends with the worker', async ({ rail }) => {
    const worker = rail.work(jobs.handleInProcess(MODULE, { runsPerProcess: 6 }), { concurrency: 1 })
    const run = (plan, state, more = {}) =>
      rail.enqueue(jobs, { plan, ...more }, { key: plan }).then(({ id }) => untilState(rail, jobs, id, state))
    const first = await rail.request(jobs, { plan: 'pid' })
    const more = { when: new Date(0), large: 'x'.repeat(10_000) }
    const { id, dueAt, result } = await run('echo', 'completed', more)
    expect(result).toEqual({ data: { plan: 'echo', ...more }, id, attempt: 1, key: 'echo', dueAt })
    const { error } = await run('permanent', 'dead')
    expect(error).toMatchObject({ name: 'PermanentError', message: 'no use', cause: { code: 'ENOENT' } })
    expect(error.stack.match(/Caused by/g)).toHaveLength(1)
    expect((await run('unstorable', 'completed')).resultError.message).toContain('a function')
    expect((await run('postpone', 'delayed')).failedAttempts).toBe(0)

    const [sixth, seventh] = [await rail.request(jobs, { plan: 'pid' }), await rail.request(jobs, { plan: 'pid' })]
    expect([first === process.pid, sixth === first, seventh === first]).toEqual([false, true, false])
    await worker.stop()
    expect([first, seventh].filter(isAlive)).toEqual([])
  })

  test('has every member of a job, waits included', async ({ rail }) => {
    const shouts = defineQueue('shouts')
    const shouted = []
    const shout = ({ data }) => (
      shouted.push(data),
      data === 'FAIL' ? Promise.reject(new PermanentError('no')) : `${data}!`
    )
    const outcomes = new Set()
    const middleware = (job, next) =>
      next().then((outcome) => (job.queue === 'jobs' && outcomes.add(outcome.state), outcome))
    rail.work([jobs.handleInProcess(MODULE, { concurrency: 1 }), shouts.handle(shout)], { middleware })
    const { id } = await rail.enqueue(jobs, { plan: 'everything' })
    await until(() => shouted.includes('FAIL'), 60_000)
    await rail.send(jobs, { id }, defineMessage('go'), 'went')
    const { result, logs } = await untilState(rail, jobs, id, 'completed')
    expect(result).toEqual(['C!', 'JOB_FAILED', 'INVALID_DATA', 1n, 'went'])
    expect([shouted.toSorted((a, b) => a.localeCompare(b)), logs.length, [...outcomes]]).toEqual([
      ['A', 'B', 'C', 'FAIL'],
      1,
      ['suspended', 'completed'],
    ])
    expect(await rail.admin.topics()).toMatchObject([{ name: 'news' }])
  })

  test('whose work outside a step wins a race against a wait goes on', async ({ rail }) => {
    const { id } = await rail.enqueue(jobs, { plan: 'race' })
    rail.work(jobs.handleInProcess(MODULE))
    expect((await untilState(rail, jobs, id, 'completed')).result).toBe('outside')
  })

  test('that crashes fails its own job, at once and with the reason', async ({ rail }) => {
    const reasons = { exit: 'exited with code 3', segfault: 'SIGSEGV', uncaught: 'nobody awaits', hog: 'out of memory' }
    const sent = await rail.enqueueMany(
      jobs,
      [...Object.keys(reasons), 'pid'].map((plan) => ({ data: { plan } })),
    )
    rail.work(jobs.handleInProcess(MODULE, { execArgv: ['--max-old-space-size=48'] }), { concurrency: 1 })
    await completed(rail, jobs, 1, 60_000)
    for (const [at, reason] of Object.values(reasons).entries())
      expect((await untilState(rail, jobs, sent[at].id, 'delayed')).error.message).toContain(reason)
  })

  test('is killed at its timeout, with all that it has started, before its job moves on', async ({ rail }) => {
    rail.work(jobs.handleInProcess(MODULE), { concurrency: 1 })
    const [pid, grandchild] = await rail.request(jobs, { plan: 'spawn' })
    const { id } = await rail.enqueue(jobs, { plan: 'spin' }, { timeout: 100 })
    expect((await untilState(rail, jobs, id, 'delayed')).error.code).toBe('TIMEOUT')
    expect(isAlive(pid)).toBe(false)
    await until(() => !isAlive(grandchild))
  })

  test('is killed when its job is cancelled, even if it heeds its signal', async ({ rail }) => {
    rail.work(jobs.handleInProcess(MODULE))
    const { id } = await rail.enqueue(jobs, { plan: 'listen' })
    const [pid] = await pidsOf(rail, id)
    await rail.cancel(jobs, { id })
    await until(() => !isAlive(pid))
  })

  test('does not outlive a bundled worker that is killed, even in an endless loop', async ({
    rail,
    folder,
    startChild,
    url,
    prefix,
  }) => {
    const entryPoints = ['parent.js', 'in-child.js'].map((name) => join(import.meta.dirname, name))
    await build({
      entryPoints,
      outdir: folder,
      outExtension: { '.js': '.cjs' },
      bundle: true,
      platform: 'node',
      logLevel: 'error',
    })
    const parent = startChild(join(folder, 'parent.cjs'), {
      input: { connection: { url, prefix }, module: join(folder, 'in-child.cjs') },
    })
    const { id } = await rail.enqueue(jobs, { plan: 'spin' })
    const pids = await pidsOf(rail, id)
    parent.signal('SIGKILL')
    await until(() => !pids.some(isAlive))
  })

  test('is killed when a stop runs out of grace, and its job spends no attempt', async ({ rail }) => {
    const worker = rail.work(jobs.handleInProcess(MODULE))
    const { id } = await rail.enqueue(jobs, { plan: 'spin' })
    const [pid] = await pidsOf(rail, id)
    await worker.stop({ grace: 0 })
    expect((await untilState(rail, jobs, id, 'waiting')).failedAttempts).toBe(0)
    expect(isAlive(pid)).toBe(false)
  })

  test('keeps to a rate though its process is slow to start, and may start threads', async ({ rail, folder }) => {
    const limited = defineQueue('limited', { rate: { limit: 1, per: '1s' }, result: typed<any>() })
    // Middleware runs once the job has its process, and does not wait for the system to give that process a turn.
    const starts = []
    const middleware = (_, next) => (starts.push(performance.now()), next())
    rail.work(limited.handleInProcess(MODULE, { concurrency: 1 }), { middleware })
    await Promise.all([0, 1].map(() => rail.request(limited, { plan: 'pid' })))
    expect(starts[1] - starts[0]).toBeGreaterThan(850)

    const file = join(folder, 'thread.mjs')
    writeFileSync(file, '')
    expect(await rail.request(limited, { plan: 'thread', file })).toEqual([0])
  })

  test('keeps to a shared rate though its processes are slow to start', async ({ rail, folder }) => {
    const limited = defineQueue('limited', { limits: [defineLimit('crm', { rate: { limit: 1, per: '300ms' } })] })
    const path = join(folder, 'slow.mjs')
    // Every process is ready at the same moment, by when several permits have been given out.
    writeFileSync(
      path,
      `await new Promise((end) => setTimeout(end, ${Date.now() + 1500} - Date.now()))\nexport default () => {}`,
    )
    const starts = []
    const middleware = (_, next) => (starts.push(performance.now()), next())
    await rail.enqueueMany(limited, numbered(3))

    rail.work(limited.handleInProcess(path, { concurrency: 3 }), { middleware })

    await completed(rail, limited, 3)
    expect(starts[2] - starts[0]).toBeGreaterThan(450)
  })

  test('may be TypeScript, named as its compiled file, and runs in the test kit', async () => {
    const handler = jobs.handleInProcess(new URL('typed-child.js', import.meta.url))
    expect(await runJob(handler, 21)).toMatchObject({ state: 'completed', result: 42 })
  })

  test('that cannot be loaded says why', async ({ rail, folder }) => {
    const path = join(folder, 'handler.mjs')
    expect(() => jobs.handleInProcess('./handler.js')).toThrow(`The handler's module is './handler.js'`)
    expect(() => rail.work(jobs.handleInProcess(path))).toThrow(`There is no file at ${path}`)
    writeFileSync(path, 'export const handler = () => {}')
    expect((await runJob(jobs.handleInProcess(path), 1)).error.message).toContain('has no handler')
  })
})
