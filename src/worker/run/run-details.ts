import type { Detail, DetailRow } from '../../protocol/calls/workflows.ts'
import { KEPT_LOGS } from '../../protocol/constants.ts'
import type { StoredJob } from '../../protocol/record.ts'

/** A job's record counts the size of its details to within this many bytes, so that most writes leave it alone. */
const MAX_UNCOUNTED = 1024
/** A row counts for this much beside its text, which bounds the number of rows in a call. */
const ROW_CHARACTERS = 500

class Deferred<Value> {
  resolve!: (value: Value | Promise<Value>) => void
  reject!: (error: unknown) => void
  readonly promise: Promise<Value> = new Promise((resolve, reject) => {
    this.resolve = resolve
    this.reject = reject
  })
}

/** Details that go in one call, and those who wait for it. */
export class Unsent {
  details: Detail[] = []
  characters = 0
  /** For entries of the journal: it resolves with the server's time, or rejects if the run has lost its job. */
  stored: Deferred<number> | undefined
  /** For logs and progress: it resolves when the call has ended, however it did. */
  sent: Deferred<void> | undefined

  resolve(now: number): void {
    this.stored?.resolve(now)
    this.sent?.resolve()
  }

  reject(error: unknown): void {
    this.stored?.reject(error)
    this.sent?.resolve()
  }
}

/** What one run has written to its job's details, and has yet to send. */
export class RunDetails {
  /** The size of all that it has written. */
  bytes = 0
  /** Whether it has begun a family, so that the server must look at the job when it ends. */
  hasFamily = false
  readonly #token: string
  readonly #id: string
  #unsent: Unsent | undefined
  #uncounted = 0
  #progressBytes = 0
  #checkpointBytes = 0
  /** What the record need not be told again: nothing, that there are details, or that the journal has grown. */
  #told: 'nothing' | 'details' | 'journal'

  constructor(token: string, { id, metadata }: StoredJob) {
    this.#token = token
    this.#id = id
    this.#told = metadata.hasJournal && metadata.crashes === undefined ? 'journal' : 'nothing'
  }

  /** The size of what it has sent and the record has not counted. */
  get uncounted(): number {
    return this.#uncounted
  }

  get hasUnsent(): boolean {
    return this.#unsent !== undefined
  }

  add(detail: Detail): void {
    const unsent = (this.#unsent ??= new Unsent()).details
    const { kind } = detail
    // More lines than are kept would push each other out of the job's log at once.
    const replaces = kind === 'progress' || kind === 'checkpoint' || (kind === 'log' && unsent.length > KEPT_LOGS)
    const replaced = replaces ? unsent.findIndex((other) => other.kind === kind) : -1
    if (replaced >= 0 && (kind !== 'log' || unsent.filter((other) => other.kind === kind).length >= KEPT_LOGS))
      unsent.splice(replaced, 1)
    unsent.push(detail)
    if (kind === 'family') this.hasFamily = true
  }

  whenStored(): Promise<number> {
    return (this.#unsent!.stored ??= new Deferred()).promise
  }

  whenSent(): Promise<void> {
    return (this.#unsent!.sent ??= new Deferred()).promise
  }

  /** Appends what is unsent to `rows`. */
  take(rows: DetailRow[]): Unsent {
    const unsent = this.#unsent!
    this.#unsent = undefined
    for (const detail of unsent.details) {
      const { kind, field, order, text } = detail
      rows.push({ token: this.#token, id: this.#id, kind, field, order, text, bytes: this.#count(detail) })
      unsent.characters += text.length + ROW_CHARACTERS
    }
    return unsent
  }

  /** As `take`, for a run that has ended, whose report is then their only receipt. Gives their size. */
  takeForReport(rows: DetailRow[]): number {
    const unsent = this.take(rows)
    unsent.resolve(Date.now())
    return unsent.characters
  }

  /** A call has failed. Its entries can be written twice, so they go again. Its log lines cannot, and are dropped. */
  putBack({ details, stored, sent }: Unsent): void {
    this.#told = 'nothing'
    sent?.resolve()
    if (!stored) return
    const unsent = (this.#unsent ??= new Unsent())
    unsent.details.unshift(...details.filter(({ kind }) => kind !== 'log'))
    stored.resolve(this.whenStored())
  }

  /** The bytes that the record must count, if this detail needs it to change. */
  #count({ kind, text }: Detail): number | undefined {
    let growth = text.length
    if (kind === 'progress') this.#progressBytes += growth = Math.max(0, growth - this.#progressBytes)
    if (kind === 'checkpoint') this.#checkpointBytes += growth = Math.max(0, growth - this.#checkpointBytes)
    this.bytes += growth
    // The server counts the lines of a log, since it also deletes the old ones.
    if (kind !== 'log') this.#uncounted += growth
    const isJournal = kind === 'entry' || kind === 'checkpoint'
    const isKnown = isJournal ? this.#told === 'journal' : kind === 'progress' && this.#told !== 'nothing'
    if (isKnown && this.#uncounted <= MAX_UNCOUNTED) return undefined
    if (this.#told !== 'journal') this.#told = isJournal ? 'journal' : 'details'
    const bytes = this.#uncounted
    this.#uncounted = 0
    return bytes
  }
}
