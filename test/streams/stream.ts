import type { Redis } from 'ioredis'
import { range } from '../support/jobs.ts'

export const streamKey = (prefix: string, topic = 'orders') => `${prefix}:{${topic}}:topic:events`

/** A consumer group, as an outside tool sees it. */
export async function groupInfo(redis: Redis, key: string, name: string) {
  const groups = ((await redis.xinfo('GROUPS', key)) as any[][]).map((flat) =>
    Object.fromEntries(range(flat.length / 2).map((at) => [flat[2 * at], flat[2 * at + 1]])),
  )
  return groups.find((group) => group.name === name)
}
