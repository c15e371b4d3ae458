// The calls of a worker on one queue.

import type { ErrorInfo } from '../../model/errors.ts'
import type { StoredPolicy } from '../../model/policy.ts'
import type { Wake } from '../../model/workflow.ts'
import { asIs, call, type Field, flag, json, layout, listOf, number, optional, pairs, text } from '../layout.ts'
import type { Split } from '../metadata.ts'
import type { Parking } from './limits.ts'

/** Job ids, with commas. Empty ones are gaps. */
const idList: Field<string[]> = {
  write: (ids) => ids.join(','),
  read: (raw) => text.read(raw).split(',').filter(Boolean),
}

/** How a run ended, unless it completed with a batch. lua/lib/fetch/reports.lua applies it. */
export interface Report {
  outcome: 'completed' | 'failed' | 'postponed' | 'suspended' | 'interrupted'
  /** Milliseconds until it runs again. Without it, the job goes back to its place. */
  delay?: number
  hold?: 'group' | 'queue'
  error?: Omit<ErrorInfo, 'stack'>
  /** Its handler was never called, so it does not count toward a rate. */
  isUnstarted?: true
  /** The job is dead. */
  isFinal?: boolean
  /** It is dead only by a request's count of attempts, which an enqueue of its key may have raised during the run. */
  mayBeShared?: true
  /** A dead job's kind of error. */
  signature?: string
  wake?: Wake
  /** It failed in a batch. */
  split?: Split
  /** By how much the run's details have grown since the record last counted them. */
  bytes?: number
  keepResult?: boolean
  resultError?: ErrorInfo
}

/** A worker's aborted handlers that have outlasted their allowance: how many, and the oldest's job. */
export interface Overdue {
  count: number
  id: string
  /** The time since it was aborted. */
  ageMs: number
}

/** What only some fetches say. */
export interface Extras {
  join?: { worker: string; policy: string }
  /** That of the worker's definition. Missing where it is 1. */
  version?: number
  /** The version of the limits that the worker knows of. */
  limits?: string
  parking?: Parking
  /** The process may run a suspect. */
  suspect?: true
  sweep?: true
  /** If the process ends now, its runs were interrupted, and did not crash. */
  stopped?: true
  overdue?: Overdue
  timings?: Record<string, string>
  /** How many arguments of `detailRows` come before the runs: what those wrote last, which needs no call of its own. */
  details?: number
}

/** What only some replies to a fetch say. */
export interface Notices {
  /** The reported jobs that this worker no longer owned. */
  refused?: string[]
  /** The limits in force are not those that the worker knows of. Both fields are missing if there are none. */
  limits?: { version?: string; policy?: StoredPolicy }
  /** The groups among the fetch's offers that are no longer parked. */
  unparked?: string[]
  suspects?: true
  /** There are `replyTo` messages to relay. */
  replies?: true
  /** There are notes to deliver to parents or children. */
  notes?: true
  /** After a sweep: the queues whose notes this one may be waiting for. */
  relatives?: string[]
  tick?: true
  /** The queue's repair has begun. */
  repair?: true
  /** Why the server would not read the subscription's events. They stay unread. */
  readRefusal?: string
  /** This is the repeat of a lost reply, which says nothing of the rest. */
  replayed?: true
  /** In milliseconds: the shortest window of the overridden rates of this claim's groups. */
  rateWindow?: number
  /** How long ago a repeat's jobs were claimed. */
  lateMs?: number
  /** After a sweep: who serves the queue, and the ids that the server has in each of this worker's claims, by token. */
  epochs?: string[]
  claims?: Record<string, string[]>
}

/** What else must follow when the jobs of a batch complete. */
export interface Effects {
  /** Each job's group, or `''`. */
  groups: string[] | undefined
  families: Siblings[] | undefined
}

/** Children that have one `parent` in their metadata. */
export interface Siblings {
  parent: string
  ids: string[]
  /** As a note has them: for each, its id, `completed` and its encoded result, all with tabs between. */
  endings: string
}

/** The jobs that complete as a batch. All but `effects` go into their history entry. */
export const completions = layout({
  count: number,
  bytes: number,
  /** The most that any of them has: `NO_DETAILS`, `WITH_DETAILS` or `WITH_CHILDREN`. */
  detailLevel: number,
  /** `<start time>:<count>` for each claim, with commas. */
  starts: text,
  ids: text,
  effects: optional(json<Effects>()),
})

/** A claim that has lost jobs to that batch, as it was and is to be stored. */
export const claimChange = layout({ token: text, before: text, after: text })

export const reportedRun = layout({
  token: text,
  id: text,
  report: json<Report>(),
  /** The encoded result, or else the run as JSON. Empty if there is none. */
  text,
})

export const fetched = layout({
  /** As it is stored: the server's time, and then the ids with commas. */
  claim: text,
  /** Whether more jobs could start. */
  more: flag,
  /** Microseconds until something falls due, or -1. */
  wakeIn: number,
  notices: optional(json<Notices>()),
  records: asIs<Buffer[]>(),
})

/** Rest: each `detailRows`; if `changedClaims` is not 0, the `completions` and that many of `claimChange`; then each `reportedRun`. */
export const ackAndFetch = call({
  args: {
    epoch: text,
    lane: text,
    token: text,
    want: number,
    extras: optional(json<Extras>()),
    changedClaims: number,
  },
  /** Missing if the epoch no longer serves this queue. */
  reply: optional(fetched),
})

export const recover = call({
  once: true,
  args: { epoch: text },
  reply: json<{ more?: true; dead?: { id: string; record: string; error: ErrorInfo }[] }>(),
})

export const pendingReplies = layout({ now: number, origin: text, messages: pairs })

/** `relayed` is the origin of the batch that has been relayed, if any. */
export const takeReplies = call({ args: { relayed: text }, reply: pendingReplies })

export const claim = layout({ worker: text, epoch: text, startedAt: number, ids: idList })

export const claims = call({ reply: listOf(claim) })
