// A rate counts a job when it is claimed, so the job must start then, whoever has set that rate.
import { defineLimit, defineQueue, type Queue, type Rail } from '../../src/index.ts'
import { describe, expect, test, until } from '../support/index.ts'
import { numbered } from '../support/jobs.ts'
import { look, startTimes } from './watching.ts'

// A start may be late by a twentieth of the window, which here is more than a busy machine would cause by itself.
const rate = { limit: 5, per: '20s' } as const
const group = 'tenant'
const shared = (rules = {}) => defineQueue('jobs', { limits: [defineLimit('crm', rules)] })

async function overriding(rail: Rail, queue: Queue, target: Parameters<Rail['admin']['setLimits']>[0] = queue) {
  await rail.admin.setLimits(target, { rate }, { group })
  return queue
}

describe.for<[string, (rail: Rail) => Queue | Promise<Queue>]>([
  [`the queue's rate`, () => defineQueue('jobs', { rate })],
  [`an operator's rate for a group`, (rail) => overriding(rail, defineQueue('jobs'))],
  ['a shared rate', () => shared({ rate })],
  ['a shared rate for each group', () => shared({ groups: { rate } })],
  [
    `an operator's rate for a group of a shared limit`,
    (rail) => overriding(rail, shared({ concurrency: 50 }), defineLimit('crm', { concurrency: 50 })),
  ],
])('under %s', ([, define]) => {
  test('a batch that is not full does not wait for company', async ({ rail }) => {
    const queue = await define(rail)
    await rail.enqueueMany(queue, numbered(10, { group }))
    const calls: number[] = []

    rail.work(queue.handleMany((batch) => void calls.push(batch.length), { wait: '1h' }))

    await until(() => calls.length > 0)
    expect(calls).toEqual([5])
  })
})

test(`under an operator's rate for a group, jobs that a blocked event loop has held up are claimed anew`, async ({
  rail,
}) => {
  const queue = await overriding(rail, defineQueue('jobs'))
  await rail.enqueueMany(queue, numbered(10, { group }))
  const started = []
  const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100)
  const handler = queue.handle((job) => started.push(job) === 1 && block())

  await look(rail.work(handler, { concurrency: 50 }))

  const [first, ...others] = await startTimes(rail, queue, started)
  expect(others).toHaveLength(4)
  expect(Math.min(...others) - first).toBeGreaterThan(1000)
})
