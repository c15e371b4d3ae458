// What a job's record holds beside its data. Each field is declared here once, with how the engine must treat it.

import type { EnqueueOptions, JobSettings } from '../model/sending.ts'

/** Each rule is an exception. A field that names none gets the slow, safe treatment everywhere. */
interface Rules {
  /** The job may complete with a batch: the server then needs nothing of the field, or the batch's `effects` tell it. */
  completesInBatch?: true
  /**
   * It only tells of the job's details or its earlier runs, so the job may still complete with a batch. That does not hold
   * for a job that has an open family, or a group, at whose head an earlier run may have pinned it.
   */
  tellsOfPast?: true
  /** The server stores it as the producer sent it, and it does not change where the job waits. */
  enqueuesInBatch?: true
  /** An operator's retry of the dead job deletes it. */
  resetByRetry?: true
  /** The copy that `admin.runAgain` makes has it too. */
  copied?: true
}

function field<Value>(rules: Rules = {}): Rules & { type?: Value } {
  return rules
}

/** What a job keeps of the calls of several jobs in which it has failed. */
export interface Split {
  /** The most jobs in its next call. */
  size: number
  /** How many of its failed attempts those were. */
  failures: number
  /** When the last began, by its worker's clock. */
  at: number
}

/** Times are milliseconds since 1970. */
const FIELDS = {
  priority: field<number>({ completesInBatch: true, copied: true }),
  key: field<string>({ enqueuesInBatch: true, copied: true }),
  group: field<string>({ completesInBatch: true, copied: true }),
  attempts: field<number>({ completesInBatch: true, enqueuesInBatch: true, copied: true }),
  /** Its own, in place of the queue's. */
  backoff: field<JobSettings['backoff']>({ completesInBatch: true, enqueuesInBatch: true, copied: true }),
  timeout: field<number>({ completesInBatch: true, enqueuesInBatch: true, copied: true }),
  /** Missing where it is 1. The server must learn of it, so a batch gives its jobs' version in its terms instead. */
  version: field<number>({ completesInBatch: true, copied: true }),
  /** When it was first due, if that was not at its enqueue. */
  dueAt: field<number>({ completesInBatch: true }),
  /** When it was last due, after a retry or a postponement. */
  readyAt: field<number>({ completesInBatch: true }),
  /** Its score among the waiting before it put its queue or group on hold. It comes back there. */
  place: field<string>({ completesInBatch: true, resetByRetry: true }),
  /** When an unfinished job was last changed after its enqueue. */
  changedAt: field<number>({ completesInBatch: true }),
  expiresAt: field<number>({ completesInBatch: true, resetByRetry: true }),
  replyTo: field<string>({ enqueuesInBatch: true, resetByRetry: true }),
  /** The other `replyTo` queues that enqueues of its key have named. */
  alsoReplyTo: field<string[]>({ resetByRetry: true }),
  /** The addresses of the requests that wait for it, and until when. */
  waiters: field<Record<string, number>>({ resetByRetry: true }),
  /** More requests wait for it: see lua/lib/jobs/sharing.lua. */
  moreWaiters: field<true>({ resetByRetry: true }),
  /** Set while only requests want the job, which then expires with the last: the time that `expiresIn` gave, or 0. */
  ownExpiry: field<number>({ resetByRetry: true }),
  schedule: field<string>(),
  trace: field<string>({ completesInBatch: true, enqueuesInBatch: true }),
  unparsed: field<true>({ completesInBatch: true, enqueuesInBatch: true, copied: true }),
  /** Failed attempts. */
  failed: field<number>({ tellsOfPast: true, resetByRetry: true }),
  split: field<Split>({ resetByRetry: true }),
  /** Workers that have died under it since it last recorded any work. The next three count only while it has some. */
  crashes: field<number>({ resetByRetry: true }),
  /** The most milliseconds that it can have run before the latest of those. */
  crashedWithin: field<number>({ resetByRetry: true }),
  /** See `BLAME_FOR_CRASH`. */
  blame: field<number>({ resetByRetry: true }),
  /** It is a suspect that has just started, and its process starts nothing else. */
  onTrial: field<true>({ resetByRetry: true }),
  /** The size of its data, which then stands in its details. */
  dataBytes: field<number>(),
  /** The size of its details, if it has any. */
  noteBytes: field<number>({ tellsOfPast: true }),
  /** How many runs and logs its details have had. */
  runs: field<number>({ tellsOfPast: true }),
  logs: field<number>({ tellsOfPast: true }),
  /** Its details have steps, waits, messages or a checkpoint, which a run reads before it starts. */
  hasJournal: field<true>({ tellsOfPast: true }),
  /** How many steps it recorded in format 1 or 2, which have no `hasJournal`. */
  steps: field<number>({ tellsOfPast: true }),
  /** When it last suspended. */
  suspendedAt: field<number>({ tellsOfPast: true }),
  /** How many milliseconds its runs hold on before they suspend, for the sake of work outside steps. */
  patience: field<number>({ tellsOfPast: true }),
  /** The names of the messages that would wake it. */
  awaits: field<string[]>({ tellsOfPast: true }),
  /** How many messages and ended families it has ever had. */
  signals: field<number>({ tellsOfPast: true }),
  /** The number and size of the messages that it has not received. */
  messages: field<number>({ tellsOfPast: true }),
  messageBytes: field<number>({ tellsOfPast: true }),
  /** How many of its families are open, if it has ever had one. */
  families: field<number>({ tellsOfPast: true }),
  /** How often an operator has retried it since it first had children. */
  retries: field<number>({ tellsOfPast: true }),
  /** A child's link to its parent, as `formatParent` writes it. */
  parent: field<string>({ completesInBatch: true, enqueuesInBatch: true }),
  /** The ordered groups at whose heads its ancestors wait for it. */
  heads: field<string[]>({ completesInBatch: true, enqueuesInBatch: true }),
  /** Its parent has heard that it is dead. It is `'completed'` if an operator's retry has completed it since. */
  heard: field<'dead' | 'completed'>(),
  /** The number of the latest run that has an error. */
  errorRun: field<number>({ tellsOfPast: true }),
  /** The digest of that run's error, if it is among the queue's shared texts. It spares a search the job's details. */
  errorDigest: field<string>({ tellsOfPast: true }),
  /** For a dead job whose details hold that error alone, the digest of its stack. It spares a search under `redact` too. */
  soleStack: field<string>(),
  /** How it ended, unless it completed. */
  state: field<'dead' | 'cancelled' | 'expired'>(),
  /** The kind of error for which a schedule's job was last retried. */
  retrySignature: field<string>({ resetByRetry: true }),
  /** A dead job's kind of error. */
  signature: field<string>(),
}

export type Metadata = { [Name in keyof typeof FIELDS]?: (typeof FIELDS)[Name]['type'] }

/** A job's options that are no metadata: the server acts on each as it admits the job, and does not store it. */
export const ENQUEUE_INSTRUCTIONS: string[] = Object.keys({
  delay: true,
  at: true,
  expiresIn: true,
  holdKey: true,
  replace: true,
  waiter: true,
  dataAt: true,
  past: true,
} satisfies Record<
  Exclude<keyof EnqueueOptions | keyof JobSettings | 'dataAt' | 'past', keyof Metadata | 'onDuplicate'>,
  true
>)

/** Every field's name. A test holds the scripts to it. */
export const METADATA_FIELDS: string[] = Object.keys(FIELDS)

function fieldsWith(rule: keyof Rules): string[] {
  return METADATA_FIELDS.filter((name) => FIELDS[name as keyof Metadata][rule])
}

/** Tests whether every field has one of these rules. */
function allHave(...rules: (keyof Rules)[]): (fields: Metadata | JobSettings) => boolean {
  const allowed = new Set(rules.flatMap(fieldsWith))
  return (fields) => {
    for (const name in fields) if (!allowed.has(name)) return false
    return true
  }
}

export const COPIED_TO_RUN_AGAIN: string[] = fieldsWith('copied')
export const RESET_BY_RETRY: string[] = fieldsWith('resetByRetry')
export const enqueuesInBatch: (settings: JobSettings) => boolean = allHave('enqueuesInBatch')

const needsNothing = allHave('completesInBatch')
const needsOnlyItsPast = allHave('completesInBatch', 'tellsOfPast')

export function completesInBatch(metadata: Metadata): boolean {
  return metadata.group === undefined && !metadata.families ? needsOnlyItsPast(metadata) : needsNothing(metadata)
}
