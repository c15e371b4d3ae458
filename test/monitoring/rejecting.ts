import type { Redis } from 'ioredis'
import { defineQueue, type Rail } from '../../src/index.ts'
import { until } from '../support/index.ts'

/** Has an inbox reject these items, and then stops it, so that retried ones stay in the list. */
export async function reject(rail: Rail, redis: Redis, list: string, items: (string | Buffer)[]) {
  await redis.lpush(list, ...items)
  const inbox = rail.inbox(list, { job: defineQueue('jobs') })
  await until(async () => (await rail.admin.inboxes()).find(({ name }) => name === list)?.rejected === items.length)
  await inbox.stop()
}
