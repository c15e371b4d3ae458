// A job's journal: the fields of its details that later runs read. No encoded value holds a tab or a line feed.
//
// The run that owns the job writes these. The server adds the time, and `order` counts steps and waits as they end:
//   step:<name>             <order> <time> <result>
//   failure:<call>:<name>   <order> <time> <error>, for a call of a step whose failure the handler caught
//   wait:<name>             <order, or 0 while it is open> <time> <WaitRecord, by `formatWait`> <the message that it received>
//   checkpoint              <0> <time> <value>
// The server writes these, at any time. They are the facts by which a run tells that a wait has ended:
//   message:<number>        <time> <its name as JSON> <1 if no schema has parsed it> <data>
//   family:<wait's number>  Family as JSON

import type { ErrorInfo } from '../model/errors.ts'
import { numberOfSuffix, sortableSuffix } from '../model/ids.ts'
import type { Policy } from '../model/policy.ts'
import type { Outgoing } from '../model/prepare.ts'
import type { JobSettings } from '../model/sending.ts'
import type { OnFailure } from '../model/workflow.ts'

export type WaitKind = 'sleep' | 'receive' | 'child' | 'children'

export interface WaitRecord {
  /** The test kit records answers as `'supplied'`, which stands for any kind. */
  kind: WaitKind | 'supplied'
  /** Counts the job's waits as they open, from 1. */
  number: number
  /** The first write leaves it out, since the time of that write is the opening. */
  openedAt?: number
  /** The end of a sleep, or the timeout of a receive: milliseconds after the opening, or else a time. */
  delay?: number
  at?: number
  message?: string
  /** The family whose children have all been enqueued. */
  sent?: string
  /** The job failed over this wait. Once its `retries` reach this, the children that did not complete run again. */
  rerunsOnRetry?: number
  /** The family that an operator's retry is replacing. */
  replaces?: string
}

export interface StoredEntry {
  order: number
  time: number
  text: string
}

export interface StoredWait extends StoredEntry {
  record: WaitRecord
}

export interface StoredMessage {
  number: number
  time: number
  name: string
  isUnparsed: boolean
  text: string
}

export interface FamilyPlan {
  /** Names the family in both queues, and starts its children's ids. A retry of the parent makes a new one. */
  token: string
  /** The children's queue, and the parent's. */
  queue: string
  home: string
  total: number
  onFailure: OnFailure
}

/** The children of one wait, as their parent's queue counts them. lua/lib/workflows/families.lua keeps it. */
export interface Family extends FamilyPlan {
  /** How many children have this token, and of how many the parent has heard. */
  expected: number
  heard: number
  /** `completed` includes those of earlier tokens, and `cancelled` those that an operator removed. */
  completed: number
  dead: number
  cancelled: number
  expired: number
  /** The size of the results. Past the limit, no more are stored. */
  bytes: number
  isTooLarge?: true
  /** If the children are few and completed together: a tab before each one's id, and before its result. */
  results?: string
  /** The id of the first child that failed. */
  failure?: string
  /** When the wait had its answer. */
  endedAt?: number
  /** The parent ended first, which cancelled the rest. */
  isAbandoned?: true
}

export function newFamily({ token, queue, home, total, onFailure }: FamilyPlan, now: number | undefined): Family {
  const endedAt = total === 0 ? now : undefined
  return {
    token,
    queue,
    home,
    total,
    onFailure,
    expected: total,
    heard: 0,
    completed: 0,
    dead: 0,
    cancelled: 0,
    expired: 0,
    bytes: 0,
    endedAt,
  }
}

/** Fields of a journal, as the server had them at one moment. */
export interface JournalReading {
  now: number
  /** How many messages and ended families the job has ever had. */
  signals: number
  fields: [name: string, value: string][]
}

export interface Facts {
  now: number
  signals: number
  /** Oldest first. */
  messages: StoredMessage[]
  /** By the number of the wait. */
  families: Map<number, Family>
}

export interface JournalContents {
  steps: Map<string, StoredEntry>
  /** By `<call>:<name>`. */
  failures: Map<string, StoredEntry>
  waits: Map<string, StoredWait>
  checkpoint: string | undefined
  facts: Facts
}

export function parseEntry(value: string): StoredEntry {
  const first = value.indexOf('\t')
  const second = value.indexOf('\t', first + 1)
  return { order: parseInt(value), time: Number(value.slice(first + 1, second)), text: value.slice(second + 1) }
}

type ShortWait = [kind: WaitRecord['kind'], number: number, delay?: number, message?: string, openedAt?: number]

/**
 * As JSON, and as an array if it has only the fields of a sleep or a receive. While no value of a hash exceeds 64 bytes,
 * the server stores the hash in half the memory, and millions of jobs may be waiting.
 */
export function formatWait(record: WaitRecord): string {
  const { kind, number, delay, message, openedAt, at, sent, rerunsOnRetry, replaces } = record
  if ((at ?? sent ?? rerunsOnRetry ?? replaces) !== undefined) return JSON.stringify(record)
  const short: ShortWait = [kind, number, delay, message, openedAt]
  return JSON.stringify(short.slice(0, short.findLastIndex((field) => field !== undefined) + 1))
}

function parseWaitRecord(json: string, writtenAt: number): WaitRecord {
  const stored = JSON.parse(json) as WaitRecord | ShortWait
  if (!Array.isArray(stored)) return { openedAt: writtenAt, ...stored }
  // JSON has null for a field that is missing.
  const [kind, number, delay, message, openedAt] = stored
  return { kind, number, delay: delay ?? undefined, message: message ?? undefined, openedAt: openedAt ?? writtenAt }
}

function parseWait(value: string): StoredWait {
  const { order, time, text } = parseEntry(value)
  const [json = '', received = ''] = text.split('\t')
  return { order, time, text: received, record: parseWaitRecord(json, time) }
}

function parseMessage(number: number, value: string): StoredMessage {
  const [time, name = '', isUnparsed, text = ''] = value.split('\t')
  return { number, time: Number(time), name: JSON.parse(name) as string, isUnparsed: isUnparsed === '1', text }
}

export function parseJournal({ now, signals, fields }: JournalReading): JournalContents {
  const facts: Facts = { now, signals, messages: [], families: new Map() }
  const journal: JournalContents = {
    steps: new Map(),
    failures: new Map(),
    waits: new Map(),
    checkpoint: undefined,
    facts,
  }
  for (const [field, value] of fields) {
    const colon = field.indexOf(':')
    const kind = colon < 0 ? field : field.slice(0, colon)
    const name = field.slice(colon + 1)
    if (kind === 'step') journal.steps.set(name, parseEntry(value))
    else if (kind === 'failure') journal.failures.set(name, parseEntry(value))
    else if (kind === 'wait') journal.waits.set(name, parseWait(value))
    else if (kind === 'checkpoint') journal.checkpoint = parseEntry(value).text
    else if (kind === 'message') facts.messages.push(parseMessage(Number(name), value))
    else if (kind === 'family') facts.families.set(Number(name), JSON.parse(value) as Family)
  }
  facts.messages.sort((a, b) => a.number - b.number)
  return journal
}

/** When a sleep ends or a receive times out, if it does. */
export function deadlineOf({ at, delay, openedAt = 0 }: WaitRecord): number | undefined {
  return delay === undefined ? at : openedAt + delay
}

/** A child's id is its family's token, and then its place in the list in this many characters. */
export const CHILD_SUFFIX_LENGTH = 3
const SUFFIX_RADIX = 62 * 62

export function childSuffix(index: number): string {
  return sortableSuffix(Math.floor(index / SUFFIX_RADIX)).slice(1) + sortableSuffix(index % SUFFIX_RADIX)
}

export function indexOfChild(id: string): number {
  return numberOfSuffix(id.slice(-CHILD_SUFFIX_LENGTH))
}

/** The metadata field `parent`: `<token> <wait's number> <parent's id> <parent's queue>`. */
export function formatParent(token: string, wait: number, id: string, queue: string): string {
  return `${token} ${wait} ${id} ${queue}`
}

export function parseParent(link: string): { queue: string; id: string } {
  const [, , id = '', ...queue] = link.split(' ')
  return { queue: queue.join(' '), id }
}

/** How one child ended. The hash `children:<parent's id>` has it under `<wait's number>:<child's suffix>`. */
export interface ChildEnding {
  token: string
  id: string
  /** `'unstorable'` is a child that completed, but whose result could not be stored. */
  outcome: 'completed' | 'unstorable' | 'dead' | 'cancelled' | 'expired' | 'removed'
  /** The result, or else the error as JSON. Empty if there is none. */
  content: string
}

/** Some children of a job's wait, by their places in its list. */
export interface ChildRange {
  id: string
  wait: number
  from: number
  count: number
}

/** `stored` is empty for a child that has not been heard of. */
export function parseChildEnding(stored: string): ChildEnding | undefined {
  if (stored === '') return undefined
  const idAt = stored.indexOf('\t') + 1
  const outcomeAt = stored.indexOf('\t', idAt) + 1
  const contentAt = stored.indexOf('\t', outcomeAt) + 1
  return {
    token: stored.slice(0, idAt - 1),
    id: stored.slice(idAt, outcomeAt - 1),
    outcome: stored.slice(outcomeAt, contentAt - 1) as ChildEnding['outcome'],
    content: stored.slice(contentAt),
  }
}

/** How all its children ended, in their order, if the family has that itself. The hash then has nothing that counts. */
export function endingsWithin({ token, results }: Family): ChildEnding[] | undefined {
  if (results === undefined) return undefined
  const endings: ChildEnding[] = []
  for (const [, id = '', content = ''] of results.matchAll(/\t([^\t]+)\t([^\t]*)/g))
    endings[indexOfChild(id)] = { token, id, outcome: 'completed', content }
  return endings
}

const ENDINGS: Partial<Record<ChildEnding['outcome'], Pick<ErrorInfo, 'code' | 'message'>>> = {
  cancelled: { code: 'CANCELLED', message: 'The job was cancelled.' },
  removed: { code: 'CANCELLED', message: 'The job was removed.' },
  expired: { code: 'TIMEOUT', message: 'The job expired before it could run.' },
}

/** For a child that did not complete. */
export function errorOfChild({ outcome, content }: ChildEnding): ErrorInfo {
  if (content !== '') return JSON.parse(content) as ErrorInfo
  return { name: 'RailError', code: 'JOB_FAILED', message: 'The job failed.', ...ENDINGS[outcome] }
}

// What one call takes or gives.
export const BATCH_CHILDREN = 1000
export const BATCH_BYTES: number = 1024 * 1024

/** Some children of one family, to be enqueued once. */
export interface ChildBatch {
  queue: { name: string; policy: Policy }
  /** The parent's queue. */
  home: string
  token: string
  /** The batch covers the list from `from` up to `to`. The server takes it only if it has come as far as `from`. */
  from: number
  to: number
  /** The server's time after which it must refuse them, since it may have forgotten the family. */
  validUntil: number
  children: Outgoing<JobSettings>[]
  /** For each child that has been tried before, the id that it had then. */
  formerIds: Record<string, string> | undefined
}
