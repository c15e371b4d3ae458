// The calls on shared limits, overrides and groups.

import type { GroupOverride, LimitRules, Override, Rate } from '../../model/limit.ts'
import { call, flag, json, layout, listOf, number, optional, text } from '../layout.ts'

/** What a holder has and wants of one scope: a group, or with `''` the whole limit. `running`, `spare` and `want` are totals. */
export interface Stake {
  scope: string
  running: number
  /** Permits that it has heard of, and has not used. */
  spare: number
  /** Jobs that have started since its last call. */
  started: number
  /** Further permits that it waits for. */
  want: number
  /** Those of them that it has just freed, and wants straight back, as `returns` allowed. */
  expects?: number
  /** Permits of ended jobs that it has kept since its last call, as `mayReuse` allowed. */
  reused?: number
}

export interface PermitRequest {
  /** It rises by one with each call. A holder has one call in flight. */
  sequence: number
  stakes: Stake[]
  listsHolders?: true
}

export interface PermitReply {
  /** The server's time. */
  at: number
  /** When it changes, so have the rules. The holder then gives back its spare permits, and states every stake anew. */
  generation: number
  /** Whether a job needs a permit for its group too. */
  isPerGroup: boolean
  /** Permits of the whole limit that nobody has or wants. */
  room: number
  /** In milliseconds: the shortest window of the rates on the scopes of this call, if they have any. */
  rateWindow?: number
  grants?: { scope: string; count: number }[]
  /**
   * How many of the permits that the holder frees next it is likely to get back. It is a forecast, and no grant.
   * But with `mayReuse`, it may keep those that it frees within `REUSE_WITHIN` of its call, and say so afterwards.
   */
  returns?: { scope: string; count: number; mayReuse?: true }[]
  /** Milliseconds until the holder should call again, if it waits for permits. */
  wakeIn?: number
  /** The server has lost a call. These are the scopes that it has for the holder, who must state those anew too. */
  lost?: { scopes?: string[] }
  /** The ids of all holders, each `<epoch> <the start of its queue's keys>`. */
  holders?: string[]
}

/** A holder is one worker's epoch on one queue. `definition` is the limit as that queue's policy has it. */
export const permits = call({
  args: { holder: text, definition: json<LimitRules>(), request: json<PermitRequest>() },
  reply: json<PermitReply>(),
})

/** Its reply says that the holder has more permits to take back, for which the call is made again. */
export const releasePermits = call({ args: { holder: text }, reply: flag })

/** What a fetch says of the groups that wait for a shared limit. lua/lib/limits/parking.lua applies it. */
export interface Parking {
  /** It rises by one with each fetch that has a `Parking`. Any other number unparks all of the queue's groups. */
  round: number
  /** Each is parked, and may start as many jobs as it has permits. */
  offers: { group: string; permits: number }[]
  unparks: string[]
}

/** A queue's override as it is stored, in the words of its policy. */
export interface PolicyOverride extends Omit<Override<Rate>, 'concurrency'> {
  globalConcurrency?: number | false
}

/** Without an `override`, it resets. Its reply says that it refused, since the queue's groups are ordered. */
export const overrideQueue = call({
  once: true,
  args: { group: optional(text), override: optional(json<PolicyOverride | GroupOverride<Rate>>()) },
  reply: flag,
})

export type LimitChange = { paused: boolean } | { override: Override<Rate> } | { resets: true }

/** Replies whether holders may be reusing permits under the former rules. */
export const changeLimit = call({
  once: true,
  args: { group: optional(text), change: json<LimitChange>() },
  reply: flag,
})

/** A queue, a shared limit, or one group of either. */
export interface Usage<Rules> {
  /** With the override on top. */
  inForce?: Rules
  override?: Override<Rate>
  paused?: true
  running: number
  /** Starts in the window of its rate. */
  started?: number
  /** Whether jobs wait for it now. */
  isReached?: true
}

export interface StoredUsage extends Usage<LimitRules> {
  defined?: LimitRules
  /** How many groups have an override or are paused. */
  overriddenGroups: number
}

export const groupUsage = layout({ name: text, usage: json<Usage<Omit<LimitRules, 'groups'>>>() })

export const limitUsage = layout({ usage: json<StoredUsage>(), groups: listOf(groupUsage) })

/** It lists the first `count` groups that have an override or are paused; or else the one `group`. */
const usageArguments = { count: number, group: optional(text) }

/** `definition` stands in until a worker has defined the limit. */
export const limitInfo = call({
  args: { ...usageArguments, definition: optional(json<LimitRules>()) },
  reply: limitUsage,
})

export const queueLimitInfo = call({ args: usageArguments, reply: limitUsage })

export type GroupBlock = 'pause' | 'hold' | 'rate' | 'concurrency' | 'order' | 'shared-limit'

export interface StoredGroup {
  name: string
  waiting: number
  running: number
  oldestWaitingMs: number
  paused?: true
  heldUntil?: number
  override?: GroupOverride<Rate>
  blockedBy?: GroupBlock
  waitsFor?: string
}

export const groupPage = layout({
  groups: listOf(json<StoredGroup>()),
  /** Missing on the last page. */
  cursor: optional(text),
  /** How many groups the queue has. */
  total: number,
  /** Some groups, stored in an earlier format, are not in the index yet. */
  isPartial: flag,
  /** The group of the grouped job that has waited longest. */
  oldest: optional(text),
})

/** With a `group`, it gives that one alone. */
export const listGroups = call({
  args: { cursor: optional(text), count: number, group: optional(text) },
  reply: groupPage,
})

/** Its reply says that there are more groups to look at, for which the call is made again. */
export const reviewGroups = call({ once: true, args: { isFirst: flag }, reply: flag })
