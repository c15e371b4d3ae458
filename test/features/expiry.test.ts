import { defineQueue } from '../../src/index.ts'
import { HOUR, MINUTE } from '../../src/model/duration.ts'
import { expect, gate, test, until } from '../support/index.ts'
import { collect, completed, numbered, untilState } from '../support/jobs.ts'
import { advance, look, stateOf } from './watching.ts'

const jobs = defineQueue('jobs', { backoff: '40m' })

test('expiresIn counts from when the job was first due', async ({ rail }) => {
  const late = await rail.enqueue(jobs, 'late', { expiresIn: '1h' })
  await rail.enqueue(jobs, 'delayed', { expiresIn: '1h', delay: '1h' })
  const moved = await rail.enqueue(jobs, 'moved', { expiresIn: '1h' })
  await rail.reschedule(jobs, { id: moved.id }, { delay: '1h' })
  await advance(rail, 90 * MINUTE)
  const { seen, worker } = collect(rail, jobs)
  await look(worker)
  expect(seen).toEqual(['delayed', 'moved'])
  expect(await stateOf(rail, jobs, late)).toBe('expired')
  expect((await rail.admin.stats(jobs)).totals.expired).toBe(1)
})

test('rescheduling a request moves its expiresIn, but not its waitFor', async ({ rail }) => {
  const requests = (['1d', '1m'] as const).map((key) =>
    rail.request(jobs, key, { key, waitFor: key, expiresIn: '1m' }).catch(({ code }) => code),
  )
  for (const key of ['1d', '1m']) await until(() => rail.reschedule(jobs, { key }, { delay: '1h' }))
  await advance(rail, HOUR)
  rail.work(jobs.handle((job) => job.data))
  expect(await Promise.all(requests)).toEqual(['1d', 'TIMEOUT'])
})

test('a retry that would come too late is not waited for', async ({ rail }) => {
  const worker = rail.work(jobs.handle(() => Promise.reject(new Error('no'))))
  const { id } = await rail.enqueue(jobs, 1, { expiresIn: '1h' })
  await look(worker)
  await advance(rail, 40 * MINUTE, worker)
  expect(await rail.admin.getJob(jobs, { id })).toMatchObject({ state: 'expired', failedAttempts: 2 })
})

test('a run that has started in time may finish', async ({ rail }) => {
  const held = gate()
  rail.work(jobs.handle(() => held.wait()))
  const job = await rail.enqueue(jobs, 1, { expiresIn: '1m', key: 'k' })
  await until(() => held.arrivals)
  await advance(rail, HOUR)
  expect((await rail.enqueue(jobs, 2, { key: 'k' })).duplicate).toBe(true)
  held.open()
  await untilState(rail, jobs, job.id, 'completed')
})

test('a job that can no longer start does not swallow a new one with its key', async ({ rail }) => {
  const late = await rail.enqueue(jobs, 1, { key: 'k', expiresIn: '1m' })
  await advance(rail, HOUR)
  expect((await rail.enqueue(jobs, 2, { key: 'k' })).duplicate).toBe(false)
  expect(await stateOf(rail, jobs, late)).toBe('expired')
})

test.for([{}, { group: 'g' }])('a backlog of expired jobs %j uses up no rate', async (options, { rail }) => {
  const rate = { limit: 1, per: '1d' } as const
  const slow = defineQueue('slow', { rate, groups: { rate } })
  await rail.enqueueMany(slow, [...numbered(1200, { ...options, expiresIn: '1m' }), { data: 'fresh', ...options }])
  await advance(rail, HOUR)
  rail.work(slow.handle(() => {}))
  await completed(rail, slow, 1)
  expect((await rail.admin.stats(slow)).totals.expired).toBe(1200)
})
