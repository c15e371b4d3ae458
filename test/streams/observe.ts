import type { Redis } from 'ioredis'
import type { Rail, Subscription } from '../../src/index.ts'
import { until } from '../support/index.ts'

export const range = (count: number, from = 0) => Array.from({ length: count }, (_, at) => from + at)
export const numbered = (count: number, from = 0) => range(count, from).map((data) => ({ data }))
export const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b)

export const streamKey = (prefix: string, topic = 'orders') => `${prefix}:{${topic}}:topic:events`

/** A consumer group, as an outside tool sees it. */
export async function groupInfo(redis: Redis, key: string, name: string) {
  const groups = ((await redis.xinfo('GROUPS', key)) as any[][]).map((flat) =>
    Object.fromEntries(range(flat.length / 2).map((at) => [flat[2 * at], flat[2 * at + 1]])),
  )
  return groups.find((group) => group.name === name)
}

/** Starts a worker that gathers the data of a queue's or a subscription's jobs. */
export function gather(rail: Rail, source: Pick<Subscription<any, any>, 'handle'>, options = {}) {
  const seen: any[] = []
  const worker = rail.work(
    source.handle((job) => void seen.push(job.data)),
    options,
  )
  return { seen, worker }
}

/** Waits until so many jobs have completed in all, and gives the stats. */
export function completed(rail: Rail, source: { name: string }, count: number, within?: number) {
  return until(async () => {
    const stats = await rail.admin.stats(source.name)
    return stats.totals.completed >= count && stats
  }, within)
}
