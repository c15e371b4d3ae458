// A job's waits, messages and children, as an operator is shown them.

import * as check from '../model/check.ts'
import { describeError, type ErrorInfo, RailError, show, toError } from '../model/errors.ts'
import { jobRefRule } from '../model/sending.ts'
import type { JobState } from '../model/states.ts'
import {
  type ChildEnding,
  childSuffix,
  deadlineOf,
  endingsWithin,
  errorOfChild,
  type Family,
  type JournalContents,
  parseChildEnding,
  parseJournal,
  type WaitKind,
} from '../protocol/journal.ts'
import { countChildren } from '../store/child-counts.ts'
import { type FoundJob, readJob } from '../store/operating.ts'
import type { Store } from '../store/store.ts'
import { readEndings } from '../store/workflows.ts'
import { decodeOrText, type JobInfo, toInfo } from './views.ts'
import type { ChildCounts, ChildInfo, ChildPage, TimelineEntry, TimelinePage, WaitInfo } from './workflow-views.ts'
import { decodeFailure } from '../model/failures.ts'

export interface PageOptions {
  /** From 1 to 200. Default 50. */
  limit?: number
  cursor?: string
}

export interface ListChildrenOptions extends PageOptions {
  /** The name of one wait. Default: all, in the order that they opened. */
  wait?: string
}

const NO_CHILDREN: ChildCounts = {
  total: 0,
  delayed: 0,
  waiting: 0,
  running: 0,
  suspended: 0,
  completed: 0,
  dead: 0,
  cancelled: 0,
  expired: 0,
}
const UNFINISHED = new Set<JobState>(['delayed', 'waiting', 'running', 'suspended'])

const pageRules = {
  limit: check.integer(1, 200),
  cursor: check.when<string>((value) => typeof value === 'string' && /^\d{1,9}$/.test(value), `the last page's cursor`),
}
const pageOptions = check.options(pageRules)
const childrenOptions = check.options({ ...pageRules, wait: check.text(200) })

interface Found {
  job: FoundJob
  details: Map<string, string>
  journal: JournalContents
}

function journalOf(details: Map<string, string>): JournalContents {
  return parseJournal({ now: 0, signals: 0, fields: [...details] })
}

async function find(store: Store, queue: string, ref: unknown): Promise<Found | undefined> {
  const found = await readJob(store, queue, jobRefRule(ref, 'The job'))
  return found && { ...found, journal: journalOf(found.details) }
}

async function findOrFail(store: Store, queue: string, ref: unknown): Promise<Found> {
  const found = await find(store, queue, ref)
  if (!found) throw new RailError('NOT_FOUND', `${show(queue)} has no job ${show(ref)}.`)
  return found
}

async function countsOf(store: Store, family: Family): Promise<ChildCounts> {
  const { total, completed, dead, cancelled, expired } = family
  const unfinished = family.heard < family.expected && (await countChildren(store, family.queue, family.token))
  return { ...NO_CHILDREN, ...unfinished, total, completed, dead, cancelled, expired }
}

function waitsOf({ waits }: JournalContents): WaitInfo[] {
  const opened = [...waits].sort(([, a], [, b]) => a.record.number - b.record.number)
  return opened.map(([name, { record, order, time, text }]) => {
    const until = deadlineOf(record)
    const wait: WaitInfo = { name, kind: record.kind as WaitKind, since: new Date(record.openedAt!) }
    if (until !== undefined) wait.until = new Date(until)
    if (order > 0) wait.endedAt = new Date(time)
    if (record.message !== undefined) wait.message = record.message
    if (text !== '') wait.data = decodeOrText(text)
    return wait
  })
}

function describeWaits(store: Store, journal: JournalContents): Promise<WaitInfo[]> {
  return Promise.all(
    waitsOf(journal).map(async (wait) => {
      const family = journal.facts.families.get(journal.waits.get(wait.name)!.record.number)
      return family ? { ...wait, queue: family.queue, children: await countsOf(store, family) } : wait
    }),
  )
}

function sum(all: ChildCounts[]): ChildCounts {
  const total = { ...NO_CHILDREN }
  for (const counts of all)
    for (const state of Object.keys(total) as (keyof ChildCounts)[]) total[state] += counts[state]
  return total
}

/** All that a job's own details tell of it, which is all but its children. */
export function toWholeInfo(
  queue: string,
  job: FoundJob,
  details: Map<string, string>,
  journal: JournalContents = journalOf(details),
): JobInfo {
  const info = toInfo(queue, job, details)
  if (journal.checkpoint !== undefined) info.checkpoint = decodeOrText(journal.checkpoint)
  const { messages } = journal.facts
  if (messages.length > 0)
    info.messages = messages.map(({ name, time, text }) => ({ name, at: new Date(time), data: decodeOrText(text) }))
  if (journal.waits.size > 0) info.waits = waitsOf(journal)
  return info
}

export async function getJob(store: Store, queue: string, ref: unknown): Promise<JobInfo | undefined> {
  const found = await find(store, queue, ref)
  if (!found) return undefined
  const { job, details, journal } = found
  const info = toWholeInfo(queue, job, details, journal)
  if (journal.waits.size === 0) return info
  info.waits = await describeWaits(store, journal)
  const open = info.waits.filter(({ endedAt }) => !endedAt)
  if (open.length > 0 && UNFINISHED.has(job.state)) info.waitingOn = open
  if (journal.facts.families.size > 0) info.children = sum(info.waits.flatMap(({ children }) => children ?? []))
  return info
}

function errorOfStep(text: string): ErrorInfo {
  return describeError(toError(decodeFailure(text)))
}

/** Steps, caught failures and waits in the order that they ended, and then the waits that are open. */
export async function getTimeline(store: Store, queue: string, ref: unknown, options: unknown): Promise<TimelinePage> {
  const { limit = 50, cursor = '0' } = pageOptions(options, 'options')
  const { journal } = await findOrFail(store, queue, ref)
  const ordered: [order: number, entry: TimelineEntry][] = []
  for (const [name, { order, time, text }] of journal.steps)
    ordered.push([order, { kind: 'step', name, endedAt: new Date(time), result: decodeOrText(text) }])
  for (const [field, { order, time, text }] of journal.failures) {
    const name = field.slice(field.indexOf(':') + 1)
    ordered.push([order, { kind: 'step', name, endedAt: new Date(time), error: errorOfStep(text) }])
  }
  for (const wait of await describeWaits(store, journal))
    ordered.push([journal.waits.get(wait.name)!.order || Number.MAX_SAFE_INTEGER, wait])
  const [from, to] = [Number(cursor), Number(cursor) + limit]
  const entries = ordered.sort(([a], [b]) => a - b).map(([, entry]) => entry)
  return { entries: entries.slice(from, to), ...(to < entries.length && { cursor: String(to) }) }
}

type ChildFate = Pick<ChildInfo, 'id' | 'state' | 'result' | 'error'>

function fateOf(ending: ChildEnding): ChildFate {
  const { id, outcome, content } = ending
  if (outcome === 'completed') return { id, state: outcome, ...(content !== '' && { result: decodeOrText(content) }) }
  const state = outcome === 'unstorable' ? 'completed' : outcome === 'removed' ? 'cancelled' : outcome
  return { id, state, error: errorOfChild(ending) }
}

/** The parent knows how a child ended, whatever its queue keeps. Until then only the child's own queue knows of it. */
async function findChild(store: Store, family: Family, index: number, ending?: ChildEnding): Promise<ChildFate> {
  if (ending && (ending.token === family.token || fateOf(ending).state === 'completed')) return fateOf(ending)
  // After a retry of the parent, the child is either a new job or the former one.
  const newId = family.token + childSuffix(index)
  for (const id of ending ? [newId, ending.id] : [newId]) {
    const found = await readJob(store, family.queue, ['id', id])
    if (found) return { id, state: found.job.state }
  }
  return { id: newId, state: 'pending' }
}

export async function listChildren(store: Store, queue: string, ref: unknown, options: unknown): Promise<ChildPage> {
  const { limit = 50, cursor = '0', wait: only } = childrenOptions(options, 'options')
  const { job, journal } = await findOrFail(store, queue, ref)
  const waits = [...journal.waits].sort(([, a], [, b]) => a.record.number - b.record.number)
  const [start, end] = [Number(cursor), Number(cursor) + limit]
  const children: ChildInfo[] = []
  let passed = 0
  for (const [wait, { record }] of waits) {
    const family = journal.facts.families.get(record.number)
    if (!family || (only !== undefined && wait !== only)) continue
    const from = Math.max(0, start - passed)
    const count = Math.min(family.total, end - passed) - from
    passed += family.total
    if (count <= 0) continue
    const range = { id: job.id, wait: record.number, from, count }
    const endings =
      endingsWithin(family)?.slice(from, from + count) ??
      (await readEndings(store, store.keys.queue(queue), [range]))[0]!.map(parseChildEnding)
    const fates = await Promise.all(endings.map((ending, at) => findChild(store, family, from + at, ending)))
    children.push(...fates.map((fate, at) => ({ wait, index: from + at, queue: family.queue, ...fate })))
  }
  return { children, ...(end < passed && { cursor: String(end) }) }
}
