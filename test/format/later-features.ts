// What format 3 added. record.ts stores it under a prefix of its own, beside what the earlier formats had.
import { defineLimit, defineMessage, defineQueue, type Rail, typed } from '../../src/index.ts'
import { until } from '../support/waiting.ts'

export const LATER_PREFIX = 'later'
const crm = defineLimit('crm', { concurrency: 20 })
export const parts = defineQueue('parts', { result: typed(), limits: [crm], backoff: '1h' })
export const flows = defineQueue('flows', { result: typed() })
export const newerFlows = defineQueue('flows', { result: typed(), version: 2 })
const approval = defineMessage('approval', { schema: typed<string>() })

export const flow = (queue: typeof flows, step: string) =>
  queue.handle(async (job) => {
    if (job.data !== 'workflow') return job.data
    const first = await job.step('first', () => step)
    const single = await job.child('single', parts, 'alone')
    const results = await job.children('parts', parts, [{ data: 'done' }, { data: 'paused', group: 'tenant' }])
    await job.sleep('rest', 1)
    return [first, single, results, await job.receive('review', approval)]
  })

export async function storeLaterFeatures(rail: Rail) {
  const { admin } = rail
  await rail.enqueue(parts, 'failing', { key: 'failing' })
  await admin.pause(parts, { group: 'tenant' })
  await rail.enqueue(flows, 'workflow', { key: 'workflow' })
  await rail.enqueue(newerFlows, 'too new', { key: 'too new' })
  const worker = rail.work([
    flow(flows, 'recorded'),
    parts.handle((job) =>
      job.data === 'failing' ? Promise.reject(new Error('outer', { cause: new Error('root') })) : job.data,
    ),
  ])
  await until(async () => {
    const [ofFlows, ofParts] = await Promise.all([admin.stats(flows), admin.stats(parts)])
    return ofFlows.suspended === 1 && ofFlows.tooNew && ofParts.totals.completed === 2 && ofParts.delayed === 1
  })
  await worker.stop()
  await rail.send(flows, { key: 'workflow' }, approval, 'kept')
  await admin.setLimits(crm, { concurrency: 5 })
  await rail.schedule(flows, 'paused', { every: '1h', data: 'tick' })
  await admin.pauseSchedule(flows, 'paused')
}
