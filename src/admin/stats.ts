import type { StoredPolicy } from '../model/policy.ts'
import { type PlacedState, UNFINISHED_STATES } from '../protocol/places.ts'
import { type Counts, readCounts } from '../store/operating.ts'
import { readRoster } from '../store/registry.ts'
import type { Store } from '../store/store.ts'
import { withSharedLimits, type SharedLimitStats } from './limits.ts'
import { describeOrigin, type PolicyOrigin } from './policy.ts'

/** Counters since the queue was created. */
export interface Totals {
  enqueued: number
  completed: number
  failedAttempts: number
  /** Runs taken back from a dead worker. */
  recovered: number
  died: number
  cancelled: number
  expired: number
  /** Unfinished and dead jobs that an operator removed. */
  removed: number
}

export interface QueueStats extends Record<PlacedState, number> {
  name: string
  /** Due and not started. It includes overdue delayed jobs, and a subscription's unread events. */
  waiting: number
  delayed: number
  /** Waiting inside their handlers, for a time, a message or children. */
  suspended: number
  /** Held by a live worker. */
  running: number
  /** Held by a worker that has died, and not yet recovered. */
  stranded: number
  dead: number
  /** How long the oldest waiting job has been due; 0 if there is none. */
  oldestWaitingMs: number
  oldestRunningMs: number
  /** Handlers that are still running 30 s after they were aborted, if there are any: how many, and the oldest. */
  stuck?: { count: number; id: string; worker: string; abortedAt: Date }
  /** Live workers that serve this queue. */
  workers: number
  /** How many of those are paused by their own `worker.pause()`. */
  pausedWorkers: number
  paused: boolean
  /** When a handler's hold on the queue ends. Missing if there is none. `admin.resume` lifts it. */
  heldUntil?: Date
  /** When the queue's own rate allows the next start. Missing unless it is used up. */
  rateLiftsAt?: Date
  /** How many of its groups are paused, and how many are held by a handler, with the hold that ends last. */
  stoppedGroups: { paused: number; held: number; longestHold?: { group: string; until: Date } }
  /** Jobs that the counters and the stored data disagree about. It is 0 unless data was changed from outside. */
  unaccounted: number
  totals: Totals
  /** How often a job has become due since the queue was created: when enqueued, after a delay, or for a retry. */
  arrived: number
  /** How long the most overdue schedule tick has waited for a worker; 0 if none has. */
  overdueTickMs: number
  /** A schedule whose ticks make no job, because the one that was due at `since` is delayed or suspended. The oldest, of several. */
  blockedSchedule?: { name: string; jobId: string; since: Date }
  /** Keys whose job has ended, and whose `holdKey` still drops new jobs. `admin.releaseKey` ends such a hold. */
  heldKeys: number
  /** Waiting jobs that workers have passed over, since none that is at work has their `version`; and the highest version among them. */
  tooNew?: { count: number; version: number }
  /** Finished jobs that are still kept. */
  history: number
  /** The policy in force. */
  policy: StoredPolicy
  policyOrigin: PolicyOrigin
  /** The shared limits that it is under, each with its rules in force and its use now. */
  limits: SharedLimitStats[]
  /** The server's time of this reading. */
  at: Date
}

type Living = Map<string, { paused?: boolean }>

async function livingEpochs(store: Store): Promise<Living> {
  return new Map((await readRoster(store)).filter(({ alive }) => alive).map((worker) => [worker.epoch, worker]))
}

/** A worker that is paused or dead runs no job, whatever its version. With no other, the last policy says what is too new. */
function tooNewIn({ setAside = [], epochs, policy }: Counts, living: Living): QueueStats['tooNew'] {
  const atWork = Object.entries(epochs).filter(([epoch]) => living.has(epoch) && !living.get(epoch)!.paused)
  const served = atWork.length > 0 ? Math.max(...atWork.map(([, { version }]) => version)) : (policy.version ?? 1)
  const sets = setAside.filter(({ version }) => version > served)
  if (sets.length === 0) return undefined
  return {
    count: sets.reduce((sum, { count }) => sum + count, 0),
    version: Math.max(...sets.map(({ version }) => version)),
  }
}

function toStats(name: string, stored: Counts, living: Living): QueueStats {
  const {
    epochs,
    at,
    heldUntil,
    rateLiftsAt,
    blockedSchedule,
    stoppedGroups: { longestHold, ...stoppedGroups },
    origin,
    overriddenGroups,
    setAside,
    ...counts
  } = stored
  const stats: QueueStats = {
    name,
    ...counts,
    stoppedGroups,
    policyOrigin: describeOrigin(origin, overriddenGroups),
    limits: [],
    running: 0,
    stranded: 0,
    workers: 0,
    pausedWorkers: 0,
    oldestRunningMs: 0,
    at: new Date(at),
  }
  const tooNew = setAside && tooNewIn(stored, living)
  if (tooNew) stats.tooNew = tooNew
  if (rateLiftsAt) stats.rateLiftsAt = new Date(rateLiftsAt)
  if (blockedSchedule) stats.blockedSchedule = { ...blockedSchedule, since: new Date(blockedSchedule.since) }
  if (heldUntil) stats.heldUntil = new Date(heldUntil)
  if (longestHold) stats.stoppedGroups.longestHold = { ...longestHold, until: new Date(longestHold.until) }
  for (const [epoch, { running, since = at, stuck }] of Object.entries(epochs)) {
    if (living.has(epoch)) {
      stats.workers++
      if (living.get(epoch)!.paused) stats.pausedWorkers++
      stats.running += running
      stats.oldestRunningMs = Math.max(stats.oldestRunningMs, at - since)
      if (stuck) {
        const oldest = stats.stuck && +stats.stuck.abortedAt < stuck.abortedAt ? stats.stuck : stuck
        const count = stuck.count + (stats.stuck?.count ?? 0)
        stats.stuck = { ...oldest, count, abortedAt: new Date(oldest.abortedAt) }
      }
    } else stats.stranded += running
  }
  return stats
}

export async function readStats(store: Store, names: string[]): Promise<QueueStats[]> {
  const [living, ...counts] = await Promise.all([livingEpochs(store), ...names.map((name) => readCounts(store, name))])
  // A worker that started between the two readings is in a second one.
  const hasStranger = counts.some(({ epochs }) => Object.keys(epochs).some((epoch) => !living.has(epoch)))
  if (hasStranger) for (const [epoch, worker] of await livingEpochs(store)) living.set(epoch, worker)
  return withSharedLimits(
    store,
    counts.map((each, at) => toStats(names[at]!, each, living)),
  )
}

export function countUnfinished(stats: QueueStats): number {
  return UNFINISHED_STATES.reduce((sum, state) => sum + stats[state], stats.stranded)
}
