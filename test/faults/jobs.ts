import { defineQueue, typed, type Rail } from '../../src/index.ts'
import { until, type Child } from '../support/index.ts'
import { range } from '../support/jobs.ts'

/** The queue that worker processes serve by default. A job's data is its plan: see support/worker-process.js. */
export const jobs = defineQueue('jobs', { schema: typed<any>(), result: typed<any>() })

/** Short enough to wait out, and long enough that a busy machine is not taken for a dead worker. */
export const LEASE = 1000

export const DURABLE = { appendonly: 'yes' }

/** Items for `enqueueMany` that all have the same plan. */
export const planned = (count: number, plan: object) => range(count).map(() => ({ data: plan }))

export async function outcomes(rail: Rail, id: string) {
  return (await rail.admin.getJob(jobs, { id }))!.runs.map(({ outcome }) => outcome)
}

/** The ids of all the runs that these workers began. */
export function starts(...workers: Child[]): string[] {
  return workers.flatMap((worker) => worker.seen('started').map(({ id }) => id))
}

/** Works 20 empty queues, shared out among `count` workers, and waits until they have settled down. */
export async function idleProcess(rail: Rail, count: number) {
  const handlers = Array.from({ length: 20 }, (_, n) => defineQueue(`idle${n}`).handle(() => {}))
  const workers = Array.from({ length: count }, (_, w) => rail.work(handlers.filter((_, n) => n % count === w)))
  await until(() => workers.every(({ healthy }) => healthy))
  await until(async () => (await rail.admin.overview()).filter((queue) => queue.workers === 1).length === 20)
}
