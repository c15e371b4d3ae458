// Reading a state's jobs in two steps: a glance at all their texts, and then in full those that the caller picks.

import type { ErrorInfo } from '../model/errors.ts'
import { glance, type Glances, type ScanQuery } from '../protocol/calls/operating.ts'
import { DIGEST_DIGITS, STAMP_DIGITS } from '../protocol/constants.ts'
import { parseParent } from '../protocol/journal.ts'
import { pairs } from '../protocol/layout.ts'
import type { Metadata } from '../protocol/metadata.ts'
import * as scripts from './generated/scripts.ts'
import { scanJobs, type ScanPage } from './operating.ts'
import type { Store } from './store.ts'

/** What a job's runs failed with. The jobs of a page that failed alike share one. */
interface Failures {
  /** The oldest first. */
  errors: readonly ErrorInfo[]
  /** Each has marks in place of its messages. */
  stacks: readonly string[]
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
  /** Where its lines start in the page. */
  line: number
}

const SLICE = 1000
/** A sieve that lets most jobs through only costs the server time. It is tried again after this many slices. */
const UNSIFTED_SLICES = 15
const NO_DETAILS: Glance['details'] = []
const NO_FAILURES: Failures = { errors: [], stacks: [] }
const NO_METADATA: Metadata = {}
const HAS_LABELS = /"(?:key|group|schedule|parent)":/
const at = Object.fromEntries(glance.names.map((name, index) => [name, index])) as Record<Line, number>

type Line = keyof ReturnType<typeof glance.read>

function errorIn(text: string): ErrorInfo | undefined {
  try {
    return text.startsWith('{"') ? (JSON.parse(text) as ErrorInfo) : undefined
  } catch {
    return undefined
  }
}

/** One slice of a state. It is parsed only when it is used, by when the server has been asked for the next. */
export class GlancePage {
  readonly looked: number
  /** Empty at the end. */
  readonly cursor: string
  readonly #text: string
  readonly #readPicks: (picks: Picks) => Promise<ScanPage>
  readonly #failures = new Map<string, Failures>()
  #lines: string[] = []
  #shared: Glances = { details: {}, errors: {}, endings: {} }

  constructor(reply: Omit<ScanPage, 'jobs'> & { glances?: string }, read: (picks: Picks) => Promise<ScanPage>) {
    this.looked = reply.looked
    this.cursor = reply.cursor
    this.#text = reply.glances!
    this.#readPicks = read
  }

  filter(isWanted: (job: Glance) => boolean): Glance[] {
    this.#lines = this.#text.split('\n')
    this.#shared = JSON.parse(this.#lines[0]!) as Glances
    const wanted: Glance[] = []
    const hasDetails = Object.keys(this.#shared.details).length > 0
    for (let line = 1; line < this.#lines.length; line += glance.names.length) {
      const job = this.#glanceAt(line, hasDetails)
      if (isWanted(job)) wanted.push(job)
    }
    return wanted
  }

  /** Reads those jobs in full, in pages of a bounded size. The last has this page's cursor. */
  async *read(jobs: Glance[]): AsyncGenerator<ScanPage> {
    const { looked, cursor } = this
    let picks: Picks = jobs.map(({ id, position, line }) => {
      const time = this.#lines[line + at.time]!
      const extra = position === undefined ? this.#lines[line + at.record]! : this.#shared.endings[position]!
      return { id, cursor: this.#lines[line + at.cursor]!, time: time !== '' && Number(time), extra }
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

  #glanceAt(line: number, pageHasDetails: boolean): Glance {
    const lines = this.#lines
    const id = lines[line + at.id]!
    const record = lines[line + at.record]!
    const position = lines[line + at.position]!
    const tab = record.indexOf('\t', STAMP_DIGITS)
    const stored = pageHasDetails && Object.hasOwn(this.#shared.details, id) && this.#shared.details[id]!
    const json = record.slice(STAMP_DIGITS, tab)
    const metadata = stored || HAS_LABELS.test(json) ? (JSON.parse(json) as Metadata) : NO_METADATA
    const failures = this.#failuresOf(lines[line + at.digests]!)
    const job: Glance = {
      id,
      position: position === '' ? undefined : Number(position),
      key: metadata.key,
      group: metadata.group,
      schedule: metadata.schedule,
      parent: metadata.parent === undefined ? undefined : parseParent(metadata.parent),
      data: record.slice(tab + 1),
      error: failures.errors.at(-1),
      failures,
      details: stored ? pairs.read(stored) : NO_DETAILS,
      line,
    }
    for (const [field, text] of job.details) {
      if (field === 'data') job.data = text || job.data
      else if (field === `run:${metadata.errorRun}`) job.error = (JSON.parse(text) as { error?: ErrorInfo }).error
    }
    return job
  }

  #failuresOf(digests: string): Failures {
    if (digests === '') return NO_FAILURES
    const known = this.#failures.get(digests)
    if (known) return known
    const failures = { errors: [] as ErrorInfo[], stacks: [] as string[] }
    for (let from = 0; from < digests.length; from += DIGEST_DIGITS) {
      const text = this.#shared.errors[digests.slice(from, from + DIGEST_DIGITS)]!
      const error = errorIn(text)
      if (error) failures.errors.push(error)
      else failures.stacks.push(text)
    }
    this.#failures.set(digests, failures)
    return failures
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
