import type { ErrorInfo } from '../model/errors.ts'
import type { StoredPolicy } from '../model/policy.ts'
import type { JobState } from '../model/states.ts'

/** A queue or subscription, or its name. A subscription's name is `topic/subscription`. */
export type QueueRef = string | { readonly kind: 'queue' | 'subscription'; readonly name: string }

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

export interface QueueStats {
  name: string
  /** Due and not started. It includes overdue delayed jobs, and a subscription's unread events. */
  waiting: number
  delayed: number
  /** Held by a live worker. */
  running: number
  /** Held by a worker that has died, and not yet recovered. */
  stranded: number
  dead: number
  /** How long the oldest waiting job has been due; 0 if there is none. */
  oldestWaitingMs: number
  oldestRunningMs: number
  /** Live workers that serve this queue. */
  workers: number
  paused: boolean
  /** Jobs that the counters and the stored data disagree about. It is 0 unless data was changed from outside. */
  unaccounted: number
  totals: Totals
  /** How long the most overdue schedule tick has waited for a worker; 0 if none has. */
  overdueTickMs: number
  /** Finished jobs that are still kept. */
  history: number
  /** The options as a producer or worker last declared them. */
  policy: StoredPolicy
  /** The server's time of this reading. */
  at: Date
}

/** A queue at one moment. One is stored per active minute, before that minute's first change. */
export interface Reading {
  at: Date
  waiting: number
  running: number
  oldestWaitingMs: number
  enqueued: number
  completed: number
  failedAttempts: number
}

/** One minute of a queue: its gauges at the end, and what happened during it. */
export interface Minute extends Reading {
  /** When the minute began. */
  at: Date
}

export interface Histogram {
  count: number
  sumMs: number
  /** Cumulative, by rising bound. The last bound is `Infinity`. */
  buckets: { upToMs: number; count: number }[]
}

export interface Timings {
  /** From due to started. */
  wait: Histogram
  run: Histogram
}

/** One of a queue's latest 100 failed attempts. */
export interface Failure {
  at: Date
  /** The error's name and message. */
  error: string
  /** The queue's `totals.completed` at that moment. */
  completedBefore: number
}

export interface RunInfo {
  attempt: number
  /** The worker's `id`. */
  worker: string
  startedAt: Date
  /** Missing while it runs, and after a crash. */
  durationMs?: number
  outcome: 'running' | 'completed' | 'failed' | 'postponed' | 'interrupted' | 'crashed' | 'cancelled'
  error?: ErrorInfo
}

/** A job as a listing shows it. */
export interface JobSummary {
  id: string
  queue: string
  state: JobState
  data: unknown
  /** The stored size of `data`. */
  bytes: number
  priority: number
  key?: string
  group?: string
  /** Attempts that have failed. */
  failedAttempts: number
  enqueuedAt: Date
  /** When it was first due. */
  dueAt: Date
  /** When a delayed job is next due. */
  nextRunAt?: Date
  finishedAt?: Date
  /** The latest error. */
  error?: ErrorInfo
}

export interface JobInfo extends JobSummary {
  result?: unknown
  /** Why the handler's result was not stored. */
  resultError?: ErrorInfo
  progress?: unknown
  runs: RunInfo[]
  logs: { at: Date; text: string }[]
  steps: { name: string; at: Date; result: unknown }[]
}

export interface ListOptions {
  state: JobState
  /** Text to find in a job's id; or in its key, group, data or latest error, whatever the case of its ASCII letters. */
  search?: string
  /** Only dead jobs whose error has this `signature`, from `deadGroups`. */
  signature?: string
  /** A further test, run in this process on each job that the others let through. */
  where?: (job: JobSummary) => boolean
  /** 1 to 1,000. Default 50. A page of large jobs may be shorter. */
  limit?: number
  /** From the previous page. */
  cursor?: string
  /** Return what has been found after about this many milliseconds, with a cursor to go on from. Default: no bound. */
  within?: number
}

export interface JobPage {
  jobs: JobSummary[]
  /** Missing on the last page. */
  cursor?: string
}

/** Which jobs a bulk operation takes. */
export type Selection =
  | { id: string }
  | (({ search: string; signature?: string } | { signature: string } | { all: true }) & Pick<ListOptions, 'where'>)

export interface BulkOptions {
  /** Called after each batch, with the jobs looked at so far and the number that there were to look at. */
  onProgress?: (done: number, total: number) => void
}

export interface RetryResult {
  retried: number
  /** Ids of jobs that stay dead, because another job now has their key. */
  keyTaken: string[]
}

/** Dead jobs whose errors differ at most in numbers and ids. */
export interface DeadGroup {
  signature: string
  count: number
  /** One of the jobs, with its error. */
  example: { id: string; error?: ErrorInfo; diedAt: Date }
}

export interface WorkerInfo {
  id: string
  host: string
  pid: number
  concurrency: number
  queues: string[]
  startedAt: Date
  lastSeenAt: Date
  /** False once it has missed its lease, or its process is known to have gone. */
  alive: boolean
  running: { queue: string; id: string; startedAt: Date }[]
}

export interface ScheduleInfo {
  queue: string
  name: string
  cron?: string
  everyMs?: number
  timeZone: string
  missed: 'latest' | 'skip' | 'all'
  overlap: 'skip' | 'allow'
  data: unknown
  /** The next few ticks. The first is in the past when no worker is up. */
  next: Date[]
  lastTickAt?: Date
  /** Ticks that made no job, because they were missed or overlapped. */
  skipped: number
}

export interface TopicInfo {
  name: string
  /** Events that the stream holds now. */
  length: number
  published: number
  oldestAt?: Date
  /** Names, as `topic/subscription`. */
  subscriptions: string[]
}

export interface InboxInfo {
  /** The list's key. */
  name: string
  /** Items that are not jobs yet. */
  waiting: number
  rejected: number
}

export interface RejectedItem {
  id: string
  at: Date
  reason: string
  /** The item as text. */
  item: string
  /** The item byte for byte. */
  raw: Buffer
}

export type FindingCode = 'behind' | 'no-worker' | 'stranded' | 'failing' | 'dead-letters' | 'unaccounted' | 'server'

/** There is at most one finding for each `queue` and `code`, so the pair names it while its message changes. */
export interface Finding {
  /** Missing for `server`, and for the `dead-letters` of inboxes: their rejected items. */
  queue?: string
  code: FindingCode
  /** The cause and the remedy, on one line. */
  message: string
}

export interface Health {
  /** Whether there are no findings. */
  ok: boolean
  findings: Finding[]
}
