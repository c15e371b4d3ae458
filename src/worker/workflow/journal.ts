import * as check from '../../model/check.ts'
import { permanent, RailError, show } from '../../model/errors.ts'
import { MAX_ENTRIES, MAX_JOURNAL_BYTES } from '../../model/workflow.ts'
import type { Detail } from '../../protocol/calls/workflows.ts'
import {
  type Facts,
  formatWait,
  type JournalContents,
  parseJournal,
  type StoredEntry,
  type StoredMessage,
  type WaitRecord,
} from '../../protocol/journal.ts'
import type { WorkflowRun } from './host.ts'

export const entryName: check.Rule<string> = check.text(200)

export function noRoom(kind: 'step' | 'wait', name: string): RailError {
  const limits = `A job may record ${MAX_ENTRIES} steps and ${MAX_ENTRIES} waits, of 8 MiB in all`
  const message = `There is no room to record the ${kind} ${show(name)}. ${limits}. Split the work among several jobs.`
  return permanent(new RailError('TOO_LARGE', message))
}

export function nameTaken(name: string, was: string, is: string): RailError {
  const message = `This job has used the name ${show(name)} for ${was}, and now uses it for ${is}. Give the new one another name.`
  return permanent(new RailError('INVALID_OPTION', message))
}

/** What a job has recorded, as one run knows it. Only the run that owns the job writes entries, so it numbers them. */
export class Journal {
  /** As they were when the run began. Most jobs have none. */
  readonly earlier: JournalContents | undefined
  readonly #run: WorkflowRun
  readonly #taken: number[] = []
  #deferred: Detail[] | undefined
  #facts: Facts | undefined
  #lastOrder = 0
  #waits = 0
  #steps = 0
  #bytes = 0

  constructor(run: WorkflowRun) {
    this.#run = run
    this.earlier = run.stored.journal && parseJournal(run.stored.journal)
    if (!this.earlier) return
    const { steps, failures, waits, facts } = this.earlier
    this.#facts = facts
    this.#steps = steps.size + failures.size
    for (const { record } of waits.values()) this.#waits = Math.max(this.#waits, record.number)
    for (const entries of [steps, failures, waits] as Map<string, StoredEntry>[]) {
      for (const { order, text } of entries.values()) {
        this.#lastOrder = Math.max(this.#lastOrder, order)
        this.#bytes += Buffer.byteLength(text)
      }
    }
  }

  /** The latest reading. A job that had no journal when it was claimed had no message and no family. */
  get facts(): Facts {
    return (this.#facts ??= { now: 0, signals: 0, messages: [], families: new Map() })
  }

  get hasRoomForStep(): boolean {
    return this.#steps < MAX_ENTRIES
  }

  get hasDeferred(): boolean {
    return this.#deferred !== undefined
  }

  nextOrder(): number {
    return ++this.#lastOrder
  }

  nextWaitNumber(name: string): number {
    if (this.#waits >= MAX_ENTRIES) throw noRoom('wait', name)
    return ++this.#waits
  }

  /** Counts an entry against the limits. It returns false, and counts nothing, if there is no room for it. */
  reserve(kind: 'step' | 'wait', text: string): boolean {
    const bytes = this.#bytes + Buffer.byteLength(text)
    if (bytes > MAX_JOURNAL_BYTES || (kind === 'step' && !this.hasRoomForStep)) return false
    this.#bytes = bytes
    if (kind === 'step') this.#steps++
    return true
  }

  write(details: Detail[]): Promise<number> {
    const deferred = this.#deferred
    this.#deferred = undefined
    return this.#run.host.record(this.#run, deferred ? deferred.concat(details) : details)
  }

  /** Keeps details that a later run could work out again, until the next `write` or `flush`. */
  defer(details: Detail[]): void {
    this.#deferred = this.#deferred?.concat(details) ?? details
  }

  /** Writes what is deferred, and these. Nobody waits for that: it fails only if the run has lost its job. */
  flush(details: Detail[] = []): void {
    if (this.#deferred || details.length > 0) this.write(details).catch(() => {})
  }

  async refresh(): Promise<void> {
    const { facts } = parseJournal(await this.#run.host.readFacts(this.#run))
    // The reading may have overtaken the write that deletes a message.
    facts.messages = facts.messages.filter(({ number }) => !this.#taken.includes(number))
    this.#facts = facts
  }

  /** Takes a message out of the facts, and returns the detail that deletes it on the server. */
  take(message: StoredMessage): Detail {
    this.#taken.push(message.number)
    this.facts.messages = this.facts.messages.filter(({ number }) => number !== message.number)
    return { kind: 'take', field: `message:${message.number}`, order: 0, text: '' }
  }
}

export function waitDetail(name: string, record: WaitRecord, order = 0, received = ''): Detail {
  return { kind: 'entry', field: `wait:${name}`, order, text: `${formatWait(record)}\t${received}` }
}
