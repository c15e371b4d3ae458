// Counting, retrying and removing, a bounded batch at a time, so that the server is never held.

import { setTimeout as sleep } from 'node:timers/promises'
import * as check from '../model/check.ts'
import { RailError } from '../model/errors.ts'
import { label } from '../model/sending.ts'
import type { JobState } from '../model/states.ts'
import { isPlaced } from '../protocol/places.ts'
import { type JobPlace, readCounts, readJob, removeJobs, retryJobs } from '../store/operating.ts'
import type { Store } from '../store/store.ts'
import { seek } from '../store/topics.ts'
import { Filter, filterRules, type Mask, stateRule } from './filter.ts'
import type { ListOptions } from './listing.ts'

interface AsOf {
  /** From `count`. It leaves out the jobs that entered the state later, or have changed since. */
  asOf?: Date
}

/** Which jobs a bulk operation takes. */
export type Selection =
  | { id: string }
  | (({ search: string; signature?: string } | { signature: string } | { group: string } | { all: true }) &
      Pick<ListOptions, 'group' | 'where'> &
      AsOf)

/** A selection among the jobs of a `state`, by default the dead. A state by itself selects all of its jobs. */
export type StateSelection = (Selection & { state?: JobState }) | ({ state: JobState } & AsOf)

export interface BulkOptions {
  /** Called after each batch, with the jobs or items looked at so far and the number that there were to look at. */
  onProgress?: (done: number, total: number) => void
}

export interface Counted {
  count: number
  /** The server's time of the count. An operation that is given it touches no more than were counted. */
  asOf: Date
}

export interface RetryResult {
  retried: number
  /** Ids of jobs that stay dead, because another job now has their key. */
  keyTaken: string[]
}

const BATCH = 500

/** The part of a selection that can be written as JSON. */
export const plainSelectionRules = {
  search: filterRules.search,
  signature: filterRules.signature,
  group: filterRules.group,
  id: label,
  all: check.when<true>((value) => value === true, 'true'),
}
const selectionRules = { ...plainSelectionRules, where: filterRules.where, asOf: check.date }
const retrySelection = check.options(selectionRules)
const stateSelection = check.options({ ...selectionRules, state: stateRule })
export const bulkOptions = check.options({ onProgress: check.callable<(done: number, total: number) => void>() })

type CheckedSelection = check.Checked<typeof selectionRules>

export function requireOne(selection: Omit<CheckedSelection, 'asOf'> & { asOf?: unknown }): void {
  const { id, all, search, signature, group } = selection
  const ways = [id, all, search ?? signature ?? (all ? undefined : group)].filter((way) => way !== undefined)
  if (ways.length !== 1)
    throw check.invalid(
      'The selection',
      selection,
      'one of { id }, { search }, { signature }, { group } or { all: true }',
    )
  check.notBoth(selection, 'The selection', 'id', 'where')
  check.notBoth(selection, 'The selection', 'id', 'asOf')
}

function checkStateSelection(given: unknown): CheckedSelection & { state?: JobState } {
  const selection = stateSelection(given, 'selection')
  // A state by itself selects all of its jobs, but not beside an `id` or a `search` that happens to be undefined.
  const isBare = selection.state && Object.keys(given as object).every((name) => name === 'state' || name === 'asOf')
  const whole = isBare ? { ...selection, all: true as const } : selection
  requireOne(whole)
  return whole
}

/** Lets the millisecond of an `asOf` end, so that nothing can enter it once the count has begun. */
export function settle(): Promise<void> {
  return sleep(2)
}

/** A subscription's unread events belong to the topic. They are removed by skipping them, and so only all together. */
function takesUnread({ all, where, group }: CheckedSelection): boolean {
  return all === true && !where && !group
}

interface Walk extends BulkOptions {
  state: JobState
  selection: CheckedSelection
  mask: Mask | undefined
  /** Gets each batch of the selected jobs. Without it they are only counted. */
  apply?: (jobs: JobPlace[]) => Promise<void>
}

/** Gives how many jobs were selected. */
async function walk(store: Store, queue: string, { state, selection, mask, apply, onProgress }: Walk): Promise<number> {
  const filter = new Filter(queue, state, selection, mask)
  const counts = await readCounts(store, queue)
  const total = isPlaced(state) ? counts[state] : counts.history
  // Retried jobs rejoin their groups in the order that they died, and one that dies again is not met twice.
  const asOf = state === 'dead' ? Math.min(selection.asOf ?? Infinity, counts.at) : selection.asOf
  const reads = filter.testsHere ? filter.query.reads : apply ? 'ids' : 'nothing'
  const omitsUnread = !takesUnread(selection)
  const query = { ...filter.query, asOf, omitsUnread, reads, limit: reads === 'nothing' ? 2 * BATCH : BATCH }
  let [done, selected] = [0, 0]
  for await (const page of filter.select(store, query, filter.testsHere && !apply)) {
    selected += page.count
    for (let from = 0; apply && from < page.jobs.length; from += BATCH) await apply(page.jobs.slice(from, from + BATCH))
    done += page.looked
    // Producers could keep a walk over unfinished jobs going for ever.
    const isOver = page.cursor === '' || (isPlaced(state) && done > 2 * total + BATCH)
    onProgress?.(isOver ? total : Math.min(done, total), total)
    if (isOver) break
  }
  return selected
}

export async function count(
  store: Store,
  queue: string,
  given: unknown,
  options: unknown,
  mask?: Mask,
): Promise<Counted> {
  const { state, ...selection } = checkStateSelection(given)
  const checked = bulkOptions(options, 'options')
  const { at } = await readCounts(store, queue)
  const asOf = Math.min(selection.asOf ?? at, at)
  if (selection.id !== undefined) {
    const job = (await readJob(store, queue, ['id', selection.id]))?.job
    return { count: job && job.state === (state ?? job.state) ? 1 : 0, asOf: new Date(asOf) }
  }
  await settle()
  const selected = await walk(store, queue, {
    ...checked,
    state: state ?? 'dead',
    selection: { ...selection, asOf },
    mask,
  })
  return { count: selected, asOf: new Date(asOf) }
}

export async function retry(
  store: Store,
  queue: string,
  given: unknown,
  options: unknown,
  mask?: Mask,
): Promise<RetryResult> {
  const selection = retrySelection(given, 'selection')
  const checked = bulkOptions(options, 'options')
  requireOne(selection)
  const result: RetryResult = { retried: 0, keyTaken: [] }
  const apply = async (jobs: { id: string }[]): Promise<void> => {
    const { retried, keyTaken = [] } = await retryJobs(
      store,
      queue,
      jobs.map(({ id }) => id),
    )
    result.retried += retried
    result.keyTaken.push(...keyTaken)
  }
  if (selection.id === undefined) await walk(store, queue, { ...checked, state: 'dead', selection, mask, apply })
  else await apply([{ id: selection.id }])
  return result
}

function refuseRunning(state: JobState): void {
  if (state === 'running') throw new RailError('INVALID_OPTION', 'A running job cannot be removed. Cancel it first.')
}

export async function remove(
  store: Store,
  queue: string,
  given: unknown,
  options: unknown,
  mask?: Mask,
): Promise<{ removed: number }> {
  const { state: named, ...selection } = checkStateSelection(given)
  const checked = bulkOptions(options, 'options')
  if (selection.id !== undefined) {
    const job = (await readJob(store, queue, ['id', selection.id]))?.job
    if (!job || (named && job.state !== named)) return { removed: 0 }
    refuseRunning(job.state)
    return { removed: await removeJobs(store, queue, job.state, [job]) }
  }

  const state = named ?? 'dead'
  refuseRunning(state)
  const skipsUnread = state === 'waiting' && queue.includes('/') && takesUnread(selection)
  const until = selection.asOf === undefined ? 'now' : selection.asOf + 1
  let removed = skipsUnread ? ((await seek(store, queue, until, 'advance')) ?? 0) : 0
  const apply = async (jobs: JobPlace[]): Promise<void> => void (removed += await removeJobs(store, queue, state, jobs))
  await walk(store, queue, { ...checked, state, selection, mask, apply })
  return { removed }
}
