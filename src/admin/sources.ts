// What feeds the queues: schedules, topics and inboxes.

import * as check from '../model/check.ts'
import { serverKey } from '../model/sending.ts'
import { JOB_STATES } from '../model/states.ts'
import { countInbox, readRejected } from '../redis/inboxes.ts'
import { listSchedules } from '../redis/schedules.ts'
import type { Store } from '../redis/store.ts'
import { dropQueue, endSubscription, readTopic } from '../redis/topics.ts'
import { remove } from './bulk.ts'
import type { InboxInfo, RejectedItem, ScheduleInfo, TopicInfo } from './types.ts'
import { decodeOrText } from './views.ts'

const UPCOMING_TICKS = 5

export async function describeSchedules(store: Store, queue: string): Promise<ScheduleInfo[]> {
  const schedules = (await listSchedules(store, queue)).sort((a, b) => a.name.localeCompare(b.name))
  const { ticksOf } = await import('../model/calendar.ts')
  return schedules.map((schedule) => {
    const { name, cron, every, timeZone, missed, overlap, skipped, lastTick } = schedule
    const ticks = ticksOf(schedule)
    const next: Date[] = []
    for (let tick = schedule.next; tick !== undefined && next.length < UPCOMING_TICKS; tick = ticks(tick))
      next.push(new Date(tick))
    const lastTickAt = lastTick === undefined ? undefined : new Date(lastTick)
    return {
      queue,
      name,
      cron,
      everyMs: every,
      timeZone,
      missed,
      overlap,
      data: decodeOrText(schedule.data),
      next,
      lastTickAt,
      skipped,
    }
  })
}

export async function describeTopic(store: Store, name: string): Promise<TopicInfo> {
  const { oldestAt, ...topic } = await readTopic(store, name)
  return { name, ...topic, oldestAt: oldestAt === 0 ? undefined : new Date(oldestAt) }
}

/** Ends a subscription and deletes its jobs, but for those that are running. False if there is none. */
export async function unsubscribe(store: Store, name: string): Promise<boolean> {
  const existed = await endSubscription(store, name)
  for (const state of JOB_STATES) if (state !== 'running') await remove(store, name, { state, all: true }, undefined)
  await dropQueue(store, name)
  return existed
}

export const itemId: check.Rule<string> = check.when(
  (value) => typeof value === 'string' && /^\d{1,15}-\d{1,15}$/.test(value),
  'the id of a rejected item',
)

const pageOptions = check.options({ limit: check.integer(1, 1000), cursor: itemId })

export async function describeInbox(store: Store, name: string): Promise<InboxInfo> {
  return { name, ...(await countInbox(store, name)) }
}

export async function listRejected(
  store: Store,
  list: string,
  options: unknown,
): Promise<{ items: RejectedItem[]; cursor?: string }> {
  const { limit = 50, cursor } = pageOptions(options, 'options')
  const found = await readRejected(store, serverKey(list, `The inbox's name`), limit + 1, cursor)
  const items = found
    .slice(0, limit)
    .map((entry) => ({ ...entry, at: new Date(parseInt(entry.id)), item: entry.raw.toString() }))
  return found.length > limit ? { items, cursor: items.at(-1)!.id } : { items }
}
