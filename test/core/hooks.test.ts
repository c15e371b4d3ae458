import { AsyncLocalStorage } from 'node:async_hooks'
import { defineQueue } from '../../src/index.ts'
import { describe, expect, test, until } from '../support/index.ts'
import { completed, numbered, untilState, untilTotal } from '../support/jobs.ts'

const jobs = defineQueue('jobs', { attempts: 2, backoff: 0 })
const doubleOrFail = jobs.handle(({ data }) => (data < 0 ? Promise.reject(new Error('negative')) : data * 2))

describe('events', () => {
  test('tell of each ending, after the server has recorded it', async ({ rail, logs }) => {
    const heard = []
    let stateWhenDead
    rail
      .work(doubleOrFail, { concurrency: 1 })
      .on('completed', (job, result) => heard.push(['completed', job.data, result]))
      .on('attemptFailed', (job, error) => heard.push(['attemptFailed', job.attempt, error.message]))
      .on('dead', (job, error) => heard.push(['dead', job.data, error.message]))
      .on('dead', async ({ id }) => (stateWhenDead = (await rail.admin.getJob(jobs, { id })).state))
    await rail.enqueueMany(jobs, [{ data: 4 }, { data: -1 }])
    expect(await until(() => stateWhenDead)).toBe('dead')
    expect(heard).toEqual([
      ['completed', 4, 8],
      ['attemptFailed', 1, 'negative'],
      ['attemptFailed', 2, 'negative'],
      ['dead', -1, 'negative'],
    ])
    expect(logs).toEqual([])
  })

  test('once hears one, and off ends either kind of listener for good', async ({ rail }) => {
    const heard = { once: 0, off: 0, again: 0 }
    const off = () => heard.off++
    const again = () => heard.again++
    const worker = rail.work(doubleOrFail).once('completed', () => heard.once++)
    worker.on('completed', off).off('completed', off)
    worker.once('completed', again).off('completed', again).on('completed', again)
    await rail.enqueueMany(jobs, numbered(3))
    await completed(rail, jobs, 3)
    await worker.stop()
    expect(heard).toEqual({ once: 1, off: 0, again: 3 })
    expect(() => worker.on('failed', off)).toThrow(`must be one of 'completed', 'attemptFailed'`)
  })

  test('a listener that throws or rejects is logged, and disturbs nothing', async ({ rail, logs }) => {
    rail
      .work(doubleOrFail)
      .on('completed', () => Promise.reject(new Error('later')))
      .on('completed', () => {
        throw new Error('now')
      })
    await rail.enqueueMany(jobs, numbered(2))
    await until(() => logs.length === 4)
    expect(new Set(logs.map((line) => line.split('failed: ')[1]))).toEqual(new Set(['now', 'later']))
    expect((await rail.admin.stats(jobs)).totals).toMatchObject({ completed: 2, failedAttempts: 0 })
  })
})

describe('middleware', () => {
  test('wraps each run, outermost first, and sees its outcome', async ({ rail }) => {
    const trail = []
    const layer = (name) => async (_, next) => {
      trail.push(name)
      const outcome = await next()
      trail.push(`${name} ${outcome.state} ${outcome.result ?? outcome.error.message}`)
      return outcome
    }
    await rail.enqueueMany(jobs, [{ data: 1 }, { data: -1, attempts: 1 }])
    rail.work(doubleOrFail, { concurrency: 1, middleware: [layer('outer'), layer('inner')] })
    await untilTotal(rail, jobs, 'died', 1)
    expect(trail.join(', ')).toBe(
      'outer, inner, inner completed 2, outer completed 2, outer, inner, inner failed negative, outer failed negative',
    )
  })

  test('can give each run its own context', async ({ rail }) => {
    const context = new AsyncLocalStorage()
    const matches = []
    const handler = jobs.handle((job) => rail.ping().then(() => matches.push(context.getStore() === job.id)))
    rail.work(handler, { middleware: (job, next) => context.run(job.id, next) })
    await rail.enqueueMany(jobs, numbered(30))
    await until(() => matches.length === 30)
    expect(matches).not.toContain(false)
  })

  test.for([
    ['throws', () => Promise.reject(new Error('no tenant')), 'no tenant'],
    ['never calls next', async () => ({ state: 'completed' }), 'without calling next()'],
  ])('that %s fails the attempt', async ([, middleware, message], { rail }) => {
    const { id } = await rail.enqueue(jobs, 1)
    rail.work(doubleOrFail, { middleware })
    expect((await untilState(rail, jobs, id, 'dead')).error.message).toContain(message)
  })

  test('that drops the outcome cannot turn a failure into a success', async ({ rail }) => {
    const errors = []
    const { id } = await rail.enqueue(jobs, -1)
    const middleware = (_, next) => next().then(() => {})
    rail.work(doubleOrFail, { middleware }).on('error', (error) => errors.push(error.message))
    expect((await untilState(rail, jobs, id, 'dead')).error.message).toBe('negative')
    expect(errors[0]).toContain('must return what next() gave')
  })
})
