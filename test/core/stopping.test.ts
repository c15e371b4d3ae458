import { once } from 'node:events'
import { defineQueue } from '../../src/index.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { numbered, untilState } from '../support/jobs.ts'

const jobs = defineQueue('jobs')

test.for([
  ['heeds', (job) => once(job.signal, 'abort').then(() => job.signal.throwIfAborted())],
  ['ignores', () => new Promise(() => {})],
])(
  'with too little grace, a job that %s its signal is handed back, with no attempt spent',
  async ([, work], { rail }) => {
    const runs = []
    const worker = rail.work(jobs.handle((job) => (runs.push(job), work(job))))
    const { id } = await rail.enqueue(jobs, null)
    await until(() => runs.length)
    await worker.stop({ grace: 20 })
    expect(runs[0].signal.reason.code).toBe('INTERRUPTED')
    expect(await rail.admin.getJob(jobs, { id })).toMatchObject({ state: 'waiting', failedAttempts: 0 })
    rail.work(jobs.handle((job) => runs.push(job)))
    await untilState(rail, jobs, id, 'completed')
    expect(runs[1].attempt).toBe(1)
  },
)

test('an at-most-once job that is cut off is dead', async ({ rail }) => {
  const queue = defineQueue('jobs', { delivery: 'at-most-once' })
  const held = gate()
  const worker = rail.work(queue.handle(() => held.wait()))
  const { id } = await rail.enqueue(queue, null)
  await until(() => held.arrivals)
  await worker.stop({ grace: 0 })
  expect(await rail.admin.getJob(queue, { id })).toMatchObject({ state: 'dead', error: { code: 'INTERRUPTED' } })
})

test('a worker that is stopped at full speed has reported every job that it ran', async ({ rail }) => {
  await rail.enqueueMany(jobs, numbered(5000))
  let runs = 0
  const handler = jobs.handle(() => void (++runs === 1234 && worker.stop()))
  const worker = rail.work(handler, { concurrency: 100 })
  await until(() => runs >= 1234)
  await worker.stop()
  expect(await rail.admin.stats(jobs)).toMatchObject({ waiting: 5000 - runs, running: 0, stranded: 0, workers: 0 })
  expect(worker.healthy).toBe(false)
})

test('close waits for running jobs, which can still enqueue, and then refuses calls', async ({ rail, openRail }) => {
  const held = gate()
  rail.work(jobs.handle((job) => held.wait().then(() => job.enqueue(jobs, 'next'))))
  await rail.enqueue(jobs, 'first')
  await until(() => held.arrivals)
  const closing = rail.close()
  held.open()
  await closing
  expect(await openRail().admin.stats(jobs)).toMatchObject({ waiting: 1, totals: { completed: 1 } })
  await expect(rail.enqueue(jobs, null)).rejects.toMatchObject({ code: 'CLOSED' })
  await expect(rail.admin.stats(jobs)).rejects.toMatchObject({ code: 'CLOSED' })
  expect(() => rail.work(jobs.handle(() => {}))).toThrow('This rail is closed')
})

test('close sends the enqueues that nobody awaited', async ({ rail, openRail }) => {
  const sent = [rail.enqueue(jobs, 0), rail.enqueueMany(jobs, numbered(2500))]
  await rail.close()
  await Promise.all(sent)
  expect((await openRail().admin.stats(jobs)).waiting).toBe(2501)
})
