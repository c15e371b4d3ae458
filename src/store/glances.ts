// Reading a state's jobs in two steps: a glance at all their texts, and then in full those that the caller picks.

import type { ErrorInfo } from '../model/errors.ts'
import { type Ending, glance, glances, type ScanQuery, textUse } from '../protocol/calls/operating.ts'
import { STAMP_DIGITS } from '../protocol/constants.ts'
import { parseParent } from '../protocol/journal.ts'
import { type Fields, type Layout, pairs } from '../protocol/layout.ts'
import type { Metadata } from '../protocol/metadata.ts'
import * as scripts from './generated/scripts.ts'
import { scanJobs, type ScanPage } from './operating.ts'
import type { Store } from './store.ts'

/** What a job's runs failed with. */
interface Failures {
  /** The oldest first. */
  errors: ErrorInfo[]
  /** Each has marks in place of its messages. */
  stacks: string[]
}

/** Where a walk met a job. Neighbours often share one. */
interface Place {
  cursor: string
  time: number | false
  position: number | undefined
}

/** A job's texts, with no more decoded than a search needs. */
export interface Glance {
  id: string
  /** Of a finished job's entry in history. */
  position: number | undefined
  key: string | undefined
  group: string | undefined
  schedule: string | undefined
  parent: { queue: string; id: string } | undefined
  /** Encoded. */
  data: string
  /** The latest. */
  error: ErrorInfo | undefined
  failures: Failures
  /** Fields and values, without the runs that `failures` has. */
  details: readonly [string, string][]
  record: string
  place: Place
}

const SLICE = 1000
/** A sieve that lets most jobs through only costs the server time. It is tried again after this many slices. */
const UNSIFTED_SLICES = 15
const NO_DETAILS: Glance['details'] = []
const NO_FAILURES: Failures = { errors: [], stacks: [] }
const NO_METADATA: Metadata = {}
const HAS_LABELS = /"(?:key|group|schedule|parent)":/
const LINE = offsetsOf(glance)
const USE = offsetsOf(textUse)

function offsetsOf<Named extends Fields>({ names }: Layout<Named>): Record<keyof Named, number> {
  return Object.fromEntries(names.map((name, index) => [name, index])) as Record<keyof Named, number>
}

/** What is no error is a stack. */
function parseErrorOrStack(text: string): ErrorInfo | string {
  try {
    return text.startsWith('{"') ? (JSON.parse(text) as ErrorInfo) : text
  } catch {
    return text
  }
}

function parsePlace(line: string): Place {
  const [cursor, time, position] = line.split('\t') as [string, string, string]
  return { cursor, time: time !== '' && Number(time), position: position === '' ? undefined : Number(position) }
}

/** Gives each job's failures, by its number in the page. */
function failuresOf(texts: string[], uses: number[]): (Failures | undefined)[] {
  const parsed = texts.map(parseErrorOrStack)
  const all: (Failures | undefined)[] = []
  for (let at = 0; at < uses.length; at += textUse.names.length) {
    const failures = (all[uses[at + USE.job]! - 1] ??= { errors: [], stacks: [] })
    const used = parsed[uses[at + USE.text]! - 1]!
    if (typeof used === 'string') failures.stacks.push(used)
    else failures.errors.push(used)
  }
  return all
}

function toGlance(id: string, record: string, place: Place, failures: Failures, stored: string[] | undefined): Glance {
  const tab = record.indexOf('\t', STAMP_DIGITS)
  const json = record.slice(STAMP_DIGITS, tab)
  const metadata = stored || HAS_LABELS.test(json) ? (JSON.parse(json) as Metadata) : NO_METADATA
  const job: Glance = {
    id,
    position: place.position,
    key: metadata.key,
    group: metadata.group,
    schedule: metadata.schedule,
    parent: metadata.parent === undefined ? undefined : parseParent(metadata.parent),
    data: record.slice(tab + 1),
    error: failures.errors.at(-1),
    failures,
    details: stored ? pairs.read(stored) : NO_DETAILS,
    record,
    place,
  }
  for (const [field, text] of job.details) {
    if (field === 'data') job.data = text || job.data
    else if (field === `run:${metadata.errorRun}`) job.error = (JSON.parse(text) as { error?: ErrorInfo }).error
  }
  return job
}

/** One slice of a state. It is parsed only when it is used, by when the server has been asked for the next. */
export class GlancePage {
  readonly looked: number
  /** Empty at the end. */
  readonly cursor: string
  readonly #reply: unknown
  readonly #readPicks: (picks: Picks) => Promise<ScanPage>
  #endings: Record<string, Ending> = {}

  constructor(reply: Omit<ScanPage, 'jobs'> & { glances: unknown }, read: (picks: Picks) => Promise<ScanPage>) {
    this.looked = reply.looked
    this.cursor = reply.cursor
    this.#reply = reply.glances
    this.#readPicks = read
  }

  filter(isWanted: (job: Glance) => boolean): Glance[] {
    const page = glances.read(this.#reply)
    const lines = page.lines.split('\n')
    const failures = failuresOf(page.texts, page.uses)
    const details = new Map(Object.entries(page.details))
    const wanted: Glance[] = []
    let place: Place | undefined
    this.#endings = page.endings
    for (const [at, record] of page.records.entries()) {
      const line = at * glance.names.length
      const id = lines[line + LINE.id]!
      if (lines[line + LINE.place] !== '') place = parsePlace(lines[line + LINE.place]!)
      const job = toGlance(
        id,
        record,
        place!,
        failures[at] ?? NO_FAILURES,
        details.size > 0 ? details.get(id) : undefined,
      )
      if (isWanted(job)) wanted.push(job)
    }
    return wanted
  }

  /** Reads those jobs in full, in pages of a bounded size. The last has this page's cursor. */
  async *read(jobs: Glance[]): AsyncGenerator<ScanPage> {
    const { looked, cursor } = this
    let picks: Picks = jobs.map(({ id, record, position, place }) => {
      const extra = position === undefined ? record : this.#endings[position]!
      return { id, cursor: place.cursor, time: place.time, extra }
    })
    while (picks.length > 0) {
      const page = await this.#readPicks(picks)
      const last = picks.findIndex(({ id, cursor: after }) => page.cursor === after || page.cursor.endsWith(` ${id}`))
      picks = page.cursor === '' ? [] : picks.slice(last + 1)
      if (picks.length === 0) return yield { ...page, looked, cursor }
      yield { ...page, looked: 0 }
    }
    yield { jobs: [], count: 0, looked, cursor }
  }
}

type Picks = NonNullable<ScanQuery['picks']>

/** Gives the function that reads one walk's slices. `query.reads` says how much is read of the jobs that are then picked. */
export function glancesAt(store: Store, queue: string, query: ScanQuery): (from: string) => Promise<GlancePage> {
  const { state, reads } = query
  const readPicks = (picks: Picks): Promise<ScanPage> =>
    scanJobs(store, queue, { state, limit: picks.length, reads, picks }, '')
  const glancing: ScanQuery = { ...query, reads: 'glances', hasAllDetails: reads === 'details', limit: SLICE }
  let unsifted = 0
  return async (cursor) => {
    const sieve = unsifted-- > 0 ? undefined : query.sieve
    const reply = await store.run(scripts.scan, store.keys.queue(queue), { cursor, query: { ...glancing, sieve } })
    if (sieve) unsifted = reply.count > SLICE / 3 ? UNSIFTED_SLICES : 0
    return new GlancePage(reply, readPicks)
  }
}
