import { defineMessage, defineQueue, type Job } from '../../src/index.ts'
import { expect, test } from '../support/index.ts'
import { untilState } from '../support/jobs.ts'

const jobs = defineQueue('jobs', { attempts: 1 })
const approval = defineMessage('approval')
const WORKER = 'billing-worker-7d9f8b6c5d-x2x4z'

test.for<[string, (job: Job) => unknown]>([
  ['sleeps', (job) => job.sleep('trial period', '30d')],
  ['sleeps until a date', (job) => job.sleep('trial period', new Date('2100-01-01'))],
  ['waits for a message', (job) => job.receive('review', approval, { timeout: '3d' })],
])(`the details of a job that %s fit the server's compact form`, async ([, handler], { rail, redis, prefix }) => {
  const { id } = await rail.enqueue(jobs, 0)
  rail.work(jobs.handle(handler), { id: WORKER })
  await untilState(rail, jobs, id, 'suspended')
  expect(await redis.object('ENCODING', `${prefix}:{jobs}:job:${id}`)).toBe('listpack')
})

test('a run that suspended is shown in full, also beside a failed one', async ({ rail }) => {
  const { id } = await rail.enqueue(jobs, 0)
  const handler = jobs.handle(async (job) => {
    if (!(await job.receive('first', approval))) throw new Error('no')
  })
  rail.work(handler, { id: WORKER }).on('dead', () => {})
  await untilState(rail, jobs, id, 'suspended')
  await rail.send(jobs, { id }, approval, false)
  expect((await untilState(rail, jobs, id, 'dead')).runs).toEqual([
    { attempt: 1, worker: WORKER, startedAt: expect.any(Date), durationMs: expect.any(Number), outcome: 'suspended' },
    expect.objectContaining({ outcome: 'failed' }),
  ])
  expect((await rail.admin.listJobs(jobs, { state: 'dead', search: 'no' })).jobs).toHaveLength(1)
})

test('a run that suspended goes when it is the oldest of too many', async ({ rail }) => {
  const retried = defineQueue('retried', { attempts: 300, backoff: 0 })
  const { id } = await rail.enqueue(retried, 0)
  let runs = 0
  const handler = retried.handle(async (job) => {
    // Each error differs, so that no two runs are stored as one.
    if (++runs > 1 && runs < 205) throw new Error(`run ${runs}`)
    await job.receive('first', approval)
  })
  rail.work(handler)
  await untilState(rail, retried, id, 'suspended')
  await rail.send(retried, { id }, approval, true)
  const outcomes = (await untilState(rail, retried, id, 'completed')).runs.map(({ outcome }) => outcome)
  expect(outcomes).toEqual([...Array(200).fill('failed'), 'completed'])
})
