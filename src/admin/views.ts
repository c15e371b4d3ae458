// Jobs as an operator is shown them.

import { decode } from '../model/codec.ts'
import type { ErrorInfo } from '../model/errors.ts'
import type { JobState } from '../model/states.ts'
import { parseTimed } from '../protocol/details.ts'
import { parseEntry, parseParent } from '../protocol/journal.ts'
import { isUnfinished } from '../protocol/places.ts'
import type { FoundJob } from '../store/operating.ts'
import type { ChildCounts, WaitInfo } from './workflow-views.ts'

export interface RunInfo {
  attempt: number
  /** The worker's `id`. */
  worker: string
  startedAt: Date
  /** Missing while it runs, and after a crash. */
  durationMs?: number
  outcome: 'running' | 'completed' | 'failed' | 'postponed' | 'suspended' | 'interrupted' | 'crashed' | 'cancelled'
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
  version: number
  key?: string
  group?: string
  /** The name of the schedule that made it. */
  schedule?: string
  /** Attempts that have failed. */
  failedAttempts: number
  enqueuedAt: Date
  /** When it was first due. */
  dueAt: Date
  /** When a delayed job is next due, or a suspended one wakes if nothing else wakes it first. */
  nextRunAt?: Date
  finishedAt?: Date
  /** The job that made this one as its child. */
  parent?: { queue: string; id: string }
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
  checkpoint?: unknown
  /** Every wait that it has had, in the order that they opened. */
  waits?: WaitInfo[]
  /** The open ones, while it is unfinished. */
  waitingOn?: WaitInfo[]
  /** The messages that it has been sent and has not received. */
  messages?: { name: string; at: Date; data: unknown }[]
  /** The children of all its waits. */
  children?: ChildCounts
}

/** Text that cannot be decoded is shown as it is, so that one damaged job does not hide the others. */
export function decodeOrText(text: string): unknown {
  try {
    return decode(text)
  } catch {
    return text
  }
}

export function toSummary(queue: string, job: FoundJob): JobSummary {
  const { id, state, metadata, enqueuedAt, time, error } = job
  const summary: JobSummary = {
    id,
    queue,
    state,
    data: decodeOrText(job.data),
    bytes: job.bytes,
    priority: metadata.priority ?? 0,
    version: metadata.version ?? 1,
    failedAttempts: metadata.failed ?? 0,
    enqueuedAt: new Date(enqueuedAt),
    dueAt: new Date(metadata.dueAt ?? enqueuedAt),
  }
  if (metadata.key !== undefined) summary.key = metadata.key
  if (metadata.schedule !== undefined) summary.schedule = metadata.schedule
  if (metadata.group !== undefined) summary.group = metadata.group
  if (metadata.parent !== undefined) summary.parent = parseParent(metadata.parent)
  if (state === 'delayed' || (state === 'suspended' && metadata.readyAt)) summary.nextRunAt = new Date(time)
  else if (!isUnfinished(state)) summary.finishedAt = new Date(time)
  if (error) summary.error = error
  return summary
}

function series(details: Map<string, string>, kind: string): [name: string, text: string][] {
  return [...details]
    .filter(([field]) => field.startsWith(`${kind}:`))
    .map(([field, text]) => [field.slice(kind.length + 1), text])
}

function numbered(details: Map<string, string>, kind: string): string[] {
  return series(details, kind)
    .sort(([a], [b]) => Number(a) - Number(b))
    .map(([, text]) => text)
}

function runsOf(
  { state, metadata, worker = '', time, startedAt = 0 }: FoundJob,
  details: Map<string, string>,
): RunInfo[] {
  const runs = numbered(details, 'run').flatMap((json) => {
    // The runs that repeat an error are stored with the first that had it.
    const { repeats = [], ...first } = JSON.parse(json) as RunInfo & { repeats?: RunInfo[] }
    return [first, ...repeats].map((run): RunInfo => ({ ...first, ...run, startedAt: new Date(run.startedAt) }))
  })
  // These two need no note: the claim and the history have them.
  const attempt = (metadata.failed ?? 0) + 1
  if (state === 'running') runs.push({ attempt, worker, startedAt: new Date(time), outcome: 'running' })
  if (state === 'completed')
    runs.push({ attempt, worker, startedAt: new Date(startedAt), durationMs: time - startedAt, outcome: 'completed' })
  return runs
}

export function toInfo(queue: string, job: FoundJob, details: Map<string, string>): JobInfo {
  const runs = runsOf(job, details)
  const info: JobInfo = {
    ...toSummary(queue, { ...job, error: runs.findLast((run) => run.error)?.error }),
    runs,
    logs: numbered(details, 'log').map(parseTimed),
    steps: series(details, 'step')
      .map(([name, stored]) => ({ name, ...parseEntry(stored) }))
      .sort((a, b) => a.order - b.order)
      .map(({ name, time, text }) => ({ name, at: new Date(time), result: decodeOrText(text) })),
  }
  const [result, resultError, progress] = ['result', 'resultError', 'progress'].map((field) => details.get(field))
  if (result !== undefined) info.result = decodeOrText(result)
  if (resultError !== undefined) info.resultError = JSON.parse(resultError) as ErrorInfo
  if (progress !== undefined) info.progress = decodeOrText(parseTimed(progress).text)
  return info
}
