// The calls of an operator on one queue.

import type { ErrorInfo } from '../../model/errors.ts'
import type { Policy, StoredPolicy } from '../../model/policy.ts'
import type { JobState } from '../../model/states.ts'
import { asIs, call, flag, json, layout, listOf, number, oneOf, optional, pairs, text } from '../layout.ts'
import type { PolicyOverride } from './limits.ts'
import type { PlacedState } from '../places.ts'
import { recordBytes } from '../record.ts'
import { target } from './producing.ts'
import { orRepairing } from './repairing.ts'

export const declare = call({ args: { policy: json<Policy>(), isDefault: flag } })

/** Its reply says that there are more holds to lift, for which the call is made again. */
export const pause = call({ once: true, args: { isPaused: flag, group: optional(text) }, reply: flag })

/** As lua/lib/limits/policies.lua has it. */
export interface StoredOrigin {
  from?: 'workers' | 'producer' | 'defaults'
  override?: PolicyOverride
  /** The policy without the override, if there is one. */
  defined?: StoredPolicy
  definitions?: { policy: StoredPolicy; workers: string[] }[]
}

export interface Tallies extends Record<PlacedState, number> {
  at: number
  oldestWaitingMs: number
  /** For each epoch that serves the queue: the version that it runs, its running jobs, and when the oldest started. */
  epochs: Record<
    string,
    {
      version: number
      running: number
      since?: number
      stuck?: { count: number; id: string; worker: string; abortedAt: number }
    }
  >
  totals: Record<
    'enqueued' | 'completed' | 'failedAttempts' | 'recovered' | 'died' | 'cancelled' | 'expired' | 'removed',
    number
  >
  arrived: number
  paused: boolean
  heldUntil?: number
  rateLiftsAt?: number
  stoppedGroups: { paused: number; held: number; longestHold?: { group: string; until: number } }
  overriddenGroups: number
  origin: StoredOrigin
  heldKeys: number
  /** The jobs that claims have passed over as too new for their workers. A version may be listed more than once. */
  setAside?: { count: number; version: number }[]
  history: number
  unaccounted: number
  overdueTickMs: number
  blockedSchedule?: { name: string; jobId: string; since: number }
}

export const statsReply = layout({ tallies: json<Tallies>(), policy: optional(json<StoredPolicy>()) })

export const stats = call({ reply: statsReply })

/** Its reply has at least `count` stored readings, if there are that many, and then one of now; each as lua/lib/stats/minutes.lua writes it. */
export const readings = call({ args: { count: number }, reply: asIs<string[]>() })

export const timingsReply = layout({ now: pairs, before: pairs })

/** The histograms as they are, and as they were at the start of the last `minutes`. */
export const timings = call({ args: { minutes: optional(number) }, reply: timingsReply })

export const locatedJob = layout({
  id: text,
  record: recordBytes,
  /** A job that stands nowhere is `'finished'`. During a repair history may lack it, and `unlisted` is then its state. */
  place: json<{ state: JobState | 'finished'; unlisted?: JobState; time?: number; worker?: string }>(),
  details: pairs,
})

export const getJob = call({ args: target, reply: optional(locatedJob) })

/** A job passes if its id has `id` in it, or its stored text has every word in any mix of the two spellings. */
export interface Sieve {
  /**
   * `oddLetters`: a text that has one of these, such as `ß`, may have the word in a spelling that the server cannot fold.
   * `mayBeAdded`: a page may add the word as it shows data that is more than JSON.
   */
  words: { lower: string; upper: string; oddLetters: string[]; mayBeAdded: boolean }[]
  id?: string
  /**
   * For a search such as `customer.id:42`, whose value is a part of many others. The job must have just that `value`,
   * unless it has the field's `name` inside a text, where the search may be plain text. Both are in lower case.
   */
  field?: { name: string; value: string; oddLetters: string[] }
}

export interface ScanQuery {
  /** With `'finished'` and an `id`, it looks for that job in history. */
  state: JobState | 'finished'
  limit: number
  sieve?: Sieve
  signature?: string
  group?: string
  /** Only the jobs that were in their state by the end of this millisecond. The dead then come oldest first. */
  asOf?: number
  id?: string
  /** Leaves a subscription's unread events out of its waiting jobs. */
  omitsUnread?: boolean
  /** How much of each job comes back, by default its summary. With `'nothing'`, the jobs are only counted. */
  reads?: 'nothing' | 'ids' | 'summary' | 'details' | 'glances'
  /** Whether a glance has all of a job's details, and not only its large data and its latest error. */
  hasAllDetails?: boolean
  /** Jobs from a page of glances, to take in place of the state's. `extra` is a finished job's ending, or any other's record. */
  picks?: { id: string; cursor: string; time: number | false; extra: Ending | string }[]
}

/** From a finished job's history entry. */
export interface Ending {
  position: number
  starts: string
  outcome: JobState
  worker: string
}

/** One job, a line for each field. */
export const glance = layout({
  id: text,
  /**
   * `<cursor><tab><time><tab><position>`, or empty if it is that of the job before. The first two are as
   * lua/lib/stats/walks.lua gives them, where an empty time is `false`. The position is that of a finished job's ending.
   */
  place: text,
})

/** A job has an error or a stack. Both are counted from 1. */
export const textUse = layout({ job: number, text: number })

export const glances = layout({
  /** Those of each `glance`. */
  lines: text,
  records: asIs<string[]>(),
  /** The jobs' errors and stacks. */
  texts: asIs<string[]>(),
  /** Each `textUse`, job by job, and the oldest first. */
  uses: asIs<number[]>(),
  /** Fields and values, by the job's id. Runs that failed are left out, since `texts` has their errors. */
  details: json<Record<string, string[]>>(),
  /** By position. */
  endings: json<Record<string, Ending>>(),
})

export const scannedJob = layout({
  id: text,
  /** It goes on after this job. */
  cursor: text,
  /** When the job is due, started or ended, by its state. */
  time: number,
  record: optional(recordBytes),
  largeData: text,
  errorRun: optional(json<{ error?: ErrorInfo }>()),
  details: pairs,
  ending: optional(json<Ending>()),
})

/** `cursor` is empty at the end. */
export const scanPage = layout({
  cursor: text,
  looked: number,
  count: number,
  jobs: listOf(scannedJob),
  /** `glances`, which the caller reads once it has asked for the next page. */
  glances: asIs<unknown>(),
})

export const scan = call({ args: { cursor: text, query: json<ScanQuery>() }, reply: scanPage })

export const regrouping = layout({ id: text, signature: text })

/** Rest: each `regrouping`. Its reply is how many jobs moved. */
export const regroupDead = call({ reply: number })

/** Rest: the ids. */
export const retry = call({ once: true, reply: json<{ retried: number; keyTaken?: string[] }>() })

/** `position` is that of a finished job's entry in history. */
export const removal = layout({ id: text, position: optional(number) })

/** Rest: each `removal`. Its reply is how many were removed. */
export const remove = call({ once: true, args: { state: oneOf<JobState>() }, reply: orRepairing(number) })
