import { setImmediate } from 'node:timers'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { Gatherer } from '../../client/gatherer.ts'
import type { Producer } from '../../client/producer.ts'
import type { Channel, Queue, Topic } from '../../model/definitions.ts'
import { hasCode, RailError, toError } from '../../model/errors.ts'
import { type Detail, type DetailRow, NO_CHANGE, type Overrun } from '../../protocol/calls/workflows.ts'
import { BATCH_CHILDREN, type ChildBatch, type ChildRange, type JournalReading } from '../../protocol/journal.ts'
import type { QueueStore } from '../../store/worker/queue-store.ts'
import { pauseAfterFailure } from '../pause.ts'
import type { ClaimedRun } from './claim.ts'
import { RunDetails, type Unsent } from './run-details.ts'
import type { RunHost } from './run.ts'

export interface WriterOwner {
  readonly producer: Producer
  readonly epoch: string
  readonly onError: (error: Error) => void
}

// What one script takes.
const MAX_ROWS = 500
const MAX_CHARACTERS = 1024 * 1024
const JOURNALS_IN_A_CALL = 100
/** More runs than this share two calls, so that the server works on one while this process works on the other. */
const WORTH_SPLITTING = 64

export function lostError(): RailError {
  return new RailError(
    'INTERRUPTED',
    'This worker no longer owns the job: it was cancelled, or given to another worker.',
  )
}

/**
 * What the handlers of one queue ask of the server while they run. The details that they write in one turn of the event
 * loop share a call. A run has one call at a time, which keeps its details in order; and what it has not sent when it
 * ends goes with its report.
 */
export class JobWriter implements RunHost {
  readonly enqueue: RunHost['enqueue']
  readonly enqueueMany: RunHost['enqueueMany']
  readonly publish: RunHost['publish']
  readonly broadcast: RunHost['broadcast']
  readonly #owner: WriterOwner
  readonly #queue: QueueStore
  readonly #onLost: (run: ClaimedRun) => void
  readonly #journals: Gatherer<string, JournalReading>
  readonly #facts: Gatherer<string, JournalReading>
  readonly #endings: Gatherer<ChildRange, string[]>
  /** The runs that have details to send, and no call in flight. */
  #due: ClaimedRun[] = []
  #isFlushDue = false
  #calls = 0

  constructor(owner: WriterOwner, queue: QueueStore, onLost: (run: ClaimedRun) => void) {
    const { producer } = owner
    this.#owner = owner
    this.#queue = queue
    this.#onLost = onLost
    this.enqueue = (target, data, options) => producer.enqueue(target as Queue, data, options)
    this.enqueueMany = (target, items) => producer.enqueueMany(target as Queue, items)
    this.publish = (topic, data, options) => producer.publish(topic as Topic, data, options)
    this.broadcast = (channel, data) => producer.broadcast(channel as Channel, data)
    const share = (): number => 1 / JOURNALS_IN_A_CALL
    this.#journals = new Gatherer((ids) => queue.readJournals(ids, false), share)
    this.#facts = new Gatherer((ids) => queue.readJournals(ids, true), share)
    this.#endings = new Gatherer(
      (ranges) => queue.readEndings(ranges),
      ({ count }) => count / BATCH_CHILDREN,
    )
  }

  /** Reads what a run needs and its record does not hold. */
  async load(run: ClaimedRun): Promise<void> {
    const { stored } = run
    const { dataBytes, hasJournal, steps, crashes } = stored.metadata
    if (dataBytes !== undefined) stored.data = (await this.#queue.readLargeData(stored.id)) ?? ''
    if (hasJournal ?? steps) stored.journal = await this.#journals.add(stored.id)
    // A run that crashed did not wait for the replicas to have its last step, and no run may act on what could be undone.
    if (hasJournal && crashes && mayWrite(run)) await this.record(run, [NO_CHANGE])
  }

  writeDetail(run: ClaimedRun, kind: 'log' | 'progress', text: string): Promise<void> {
    if (!mayWrite(run)) return Promise.resolve()
    const details = this.#detailsOf(run)
    details.add({ kind, field: '', order: 0, text })
    return details.whenSent()
  }

  record(run: ClaimedRun, entries: Detail[]): Promise<number> {
    if (!mayWrite(run)) return Promise.reject(run.abortReason ?? lostError())
    const details = this.#detailsOf(run)
    for (const entry of entries) details.add(entry)
    return details.whenStored()
  }

  readFacts(run: ClaimedRun): Promise<JournalReading> {
    return this.#persist(run, () => this.#facts.add(run.stored.id))
  }

  readEndings(run: ClaimedRun, wait: number, from: number, count: number): Promise<string[]> {
    return this.#persist(run, () => this.#endings.add({ id: run.stored.id, wait, from, count }))
  }

  addChildren(run: ClaimedRun, batch: ChildBatch): Promise<number | undefined> {
    return this.#persist(run, () => this.#owner.producer.children.add(batch))
  }

  async wake(queue: string, overrun: Overrun): Promise<void> {
    await this.#owner.producer.messages.wake(queue, overrun).catch((error: unknown) => {
      if (!hasCode(error, 'CLOSED')) this.#owner.onError(toError(error))
    })
  }

  /** An outage must not reach a handler as the failure of a wait, so the call is made again while the run lasts. */
  async #persist<Result>(run: ClaimedRun, call: () => Promise<Result>): Promise<Result> {
    while (run.phase === 'running') {
      try {
        return await call()
      } catch (error) {
        if (run.phase === 'running') this.#owner.onError(toError(error))
        await pauseAfterFailure()
      }
    }
    throw run.abortReason ?? lostError()
  }

  #detailsOf(run: ClaimedRun): RunDetails {
    const details = (run.details ??= new RunDetails(run.claim.token, run.stored))
    if (!details.hasUnsent && run.detailsWritten === undefined) this.#markDue(run)
    return details
  }

  #markDue(run: ClaimedRun): void {
    this.#due.push(run)
    this.#flushSoon()
  }

  #flushSoon(): void {
    if (!this.#isFlushDue) setImmediate(this.#flush)
    this.#isFlushDue = true
  }

  readonly #flush = (): void => {
    const due = this.#due.filter((run) => mayWrite(run) && run.details!.hasUnsent)
    this.#due = []
    this.#isFlushDue = false
    const most = this.#calls === 0 && due.length > WORTH_SPLITTING ? Math.ceil(due.length / 2) : Infinity
    for (let at = 0; at < due.length;) {
      const rows: DetailRow[] = []
      const parts: Part[] = []
      for (
        let characters = 0;
        at < due.length && parts.length < most && rows.length < MAX_ROWS && characters < MAX_CHARACTERS;
        at++
      ) {
        const run = due[at]!
        const unsent = run.details!.take(rows)
        parts.push({ run, unsent })
        characters += unsent.characters
      }
      const sending = this.#send(rows, parts)
      for (const { run } of parts) run.detailsWritten = sending
    }
  }

  async #send(rows: DetailRow[], parts: Part[]): Promise<void> {
    this.#calls++
    const answer = await this.#queue.writeDetails(this.#owner.epoch, rows).catch((error: unknown) => {
      if (parts.some(({ run }) => !run.abortReason)) this.#owner.onError(toError(error))
      return pauseAfterFailure()
    })
    // Two replies that came together are taken apart, or the server and this process would go on taking turns to wait.
    if (this.#isFlushDue && parts.length > 1) await nextTurn()
    this.#flushSoon()
    this.#calls--
    for (const { run, unsent } of parts) {
      run.detailsWritten = undefined
      const isLost = answer ? answer.lost?.includes(`${run.claim.token} ${run.stored.id}`) : run.phase !== 'running'
      if (answer && !isLost) unsent.resolve(answer.now)
      else if (!isLost) run.details!.putBack(unsent)
      else {
        if (answer) this.#onLost(run)
        unsent.reject(run.abortReason ?? lostError())
      }
      if (run.details!.hasUnsent && run.phase !== 'ended') this.#markDue(run)
    }
  }
}

/** One run's share of a call. */
interface Part {
  run: ClaimedRun
  unsent: Unsent
}

function mayWrite(run: ClaimedRun): boolean {
  return run.phase === 'running' || run.phase === 'lingering'
}
