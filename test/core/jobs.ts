import { until } from '../support/index.ts'

/** Items for `enqueueMany` whose data counts up. */
export function numbered(count: number, options: object = {}, from = 0) {
  return Array.from({ length: count }, (_, at) => ({ data: from + at, ...options }))
}

/** Waits until one of the queue's totals has reached `count`, and gives its stats. */
export function untilTotal(rail, queue, total: string, count: number) {
  return until(async () => {
    const stats = await rail.admin.stats(queue)
    return stats.totals[total] >= count && stats
  }, 20_000)
}

/** Waits until the job is in that state, and gives it. */
export function untilState(rail, queue, id: string, state: string) {
  return until(async () => {
    const job = await rail.admin.getJob(queue, { id })
    return job?.state === state && job
  })
}

/** The data of every job in a state, read a page at a time. `between` runs after each page. */
export async function listAll(rail, queue, options: object, between = async (_jobs) => {}) {
  const all = []
  let cursor
  do {
    const page = await rail.admin.listJobs(queue, { ...options, cursor })
    all.push(...page.jobs.map(({ data }) => data))
    cursor = page.cursor
    await between(page.jobs)
  } while (cursor)
  return all
}
