// What holds a queue's jobs back besides a lack of workers: holds, shared limits, the limits of groups, and keys.

import { formatNumber, plural } from '../../model/counts.ts'
import { formatDuration } from '../../model/duration.ts'
import type { GroupBlock, StoredGroup } from '../../protocol/calls/limits.ts'
import { readGroups } from '../../store/limits.ts'
import { readFirstFollower } from '../../store/managing.ts'
import type { Store } from '../../store/store.ts'
import type { QueueStats } from '../stats.ts'
import { quoted } from './quoted.ts'

const LIFT = 'resume the queue to lift that (admin.resume, or ticketrail resume)'

/** A hold that ends within `alertAfter` is an ordinary answer to a 429. */
export function held({ at, heldUntil, stoppedGroups, policy }: QueueStats): string | undefined {
  const left = (until: Date | undefined): number => (until?.getTime() ?? 0) - at.getTime()
  if (left(heldUntil) > policy.alertAfter)
    return `A handler has put the queue on hold for another ${formatDuration(left(heldUntil))}, and no job starts. If that is a mistake, ${LIFT}.`
  const { held: count, longestHold } = stoppedGroups
  if (!longestHold || left(longestHold.until) <= policy.alertAfter) return undefined
  const others = count > 1 ? `, and ${plural(count - 1, 'other group')} for no longer` : ''
  return `A handler has put the group ${quoted(longestHold.group)} on hold for another ${formatDuration(left(longestHold.until))}${others}. If that is a mistake, resume the group to lift that (admin.resume, or ticketrail resume --group).`
}

/** The remedy for a backlog, if a hold or a shared limit stops the whole queue. */
export function stoppage({ heldUntil, limits }: QueueStats): string | undefined {
  if (heldUntil) return `A handler has put the queue on hold: ${LIFT}.`
  const paused = limits.find((limit) => limit.paused)
  if (paused) return `The shared limit ${quoted(paused.name)} is paused: resume it.`
  const reached = limits.find((limit) => limit.isReached)
  if (!reached) return undefined
  const { name, rate, started = 0, running, concurrency } = reached
  // Permits that are changing hands show in neither count, so the fuller of the two is taken for the one that is reached.
  const rule =
    concurrency !== undefined && (!rate || running / concurrency >= started / rate.limit)
      ? `${plural(concurrency, 'job')} at once`
      : rate && `${plural(rate.limit, 'start')} in ${formatDuration(rate.per)}`
  if (!rule) return undefined
  return `It waits for the shared limit ${quoted(name)}, which allows ${rule}: raise that (admin.setLimits), or raise alertAfter.`
}

const BLOCKS: Record<GroupBlock, (group: StoredGroup) => string> = {
  pause: () => 'is paused. Resume it',
  hold: () => 'has been put on hold by a handler. Resume it to lift that',
  rate: () => 'has used up its rate. Raise that (admin.setLimits)',
  concurrency: () =>
    'runs as many jobs as its concurrency allows. Raise that (admin.setLimits), or make the jobs quicker',
  order: ({ waitsFor }) =>
    waitsFor
      ? `is ordered, and waits for the next run of job ${waitsFor}. Run that now if it is delayed, or cancel it`
      : 'is ordered, and runs one job at a time. Make the jobs quicker',
  'shared-limit': () => 'has used up its share of a shared limit, or is paused there. See admin.limits',
}

export interface Tenants {
  /** Whose backlog it is, if that is mostly one group's. */
  owner: string | undefined
  /** What blocks the group whose job has waited longest, if anything does. */
  remedy: string | undefined
}

/** Groups are listed by their size to a power of 2, so one that has half of the backlog is among the first few. */
const LARGEST = 5

export async function examineTenants({ name, waiting, oldestWaitingMs }: QueueStats, store: Store): Promise<Tenants> {
  const page = await readGroups(store, name, { count: LARGEST, cursor: undefined, group: undefined })
  const largest = page.groups.find((group) => 2 * group.waiting > waiting)
  const owner =
    largest && `The group ${quoted(largest.name)} has ${formatNumber(Math.min(largest.waiting, waiting))} of them.`
  if (page.oldest === undefined) return { owner, remedy: undefined }
  const [oldest] = (await readGroups(store, name, { count: 1, cursor: undefined, group: page.oldest })).groups
  // An older job that has no group is held back by something else.
  if (!oldest?.blockedBy || oldest.oldestWaitingMs < oldestWaitingMs) return { owner, remedy: undefined }
  const condition = oldest.blockedBy === 'pause' || oldest.blockedBy === 'hold' ? 'stopped' : 'at its limit'
  return {
    owner,
    remedy: `The oldest is in a group that is ${condition}: ${quoted(oldest.name)} ${BLOCKS[oldest.blockedBy](oldest)}.`,
  }
}

/** The remedy for a backlog whose oldest job follows another with its key, as `onDuplicate: 'replace'` makes it do. */
export async function takenKey({ name, at, oldestWaitingMs }: QueueStats, store: Store): Promise<string | undefined> {
  const follower = await readFirstFollower(store, name)
  // Both times are cut to milliseconds.
  if (!follower || at.getTime() - follower.dueAt < oldestWaitingMs - 1) return undefined
  return `The oldest, job ${follower.id}, waits for an earlier job that has its key. Let that one end, or cancel it by its id.`
}
