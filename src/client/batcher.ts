import { performance } from 'node:perf_hooks'
import { setImmediate } from 'node:timers'
import { hasCode, type ItemOutcome, RailError } from '../model/errors.ts'
import type { Enqueued } from '../model/sending.ts'
import type { Outgoing } from '../model/prepare.ts'

/** Sends one batch to a queue or a topic, and says what became of each item. */
export type Destination<Settings> = (batch: Outgoing<Settings>[], deadline: number) => Promise<(Enqueued | RailError)[]>

interface Waiting<Settings> extends Outgoing<Settings> {
  resolve: (result: Enqueued) => void
  reject: (error: unknown) => void
}

// What one script takes. A single item may be larger.
const MAX_ITEMS = 1000
const MAX_CHARACTERS = 1024 * 1024

// This many calls are sent without waiting for the rest of their turn, so that the server works while those are prepared.
const HEAD_START = 50

// A resend can overtake a batch that is in flight beside it, which must not happen within a group.
function hasGroup({ settings }: Outgoing<unknown>): boolean {
  return (settings as { group?: string } | undefined)?.group !== undefined
}

function endOfBatch(items: readonly Outgoing<unknown>[], start: number): number {
  const last = Math.min(items.length, start + MAX_ITEMS)
  let end = start + 1
  for (let size = items[start]!.data.length; end < last; end++) {
    size += items[end]!.data.length
    if (size > MAX_CHARACTERS) break
  }
  return end
}

/** The error of a batch, as one of its items gets it. */
function errorFor(item: Outgoing<unknown>, error: unknown, wasSent: boolean): unknown {
  if (!hasCode(error, 'OUTCOME_UNKNOWN', 'TIMEOUT')) return error
  const { cause } = error
  if (wasSent && error.code === 'OUTCOME_UNKNOWN')
    return new RailError(error.code, error.message, { cause, id: item.id || undefined })
  return new RailError('NOT_SENT', `Nothing was sent. ${(hasCode(cause, 'TIMEOUT') ? cause : error).message}`, {
    cause,
  })
}

/** Lets the calls that are made in one turn of the event loop share a script call. A lone call waits for no timer. */
export class Batcher<Settings> {
  readonly #send: Destination<Settings>
  readonly #callTimeout: number
  readonly #onBusy: (change: 1 | -1) => void
  #waiting: Waiting<Settings>[] = []
  #isFlushDue = false
  #flushes = 0
  /** Grouped jobs are being flushed, and the next ones wait their turn. */
  #isOrdering = false
  /** When the calls that wait their turn give up, by `performance.now()`. */
  #heldDeadline: number | undefined

  /** `onBusy` is told when work begins and ends, so that closing can wait for it. */
  constructor(send: Destination<Settings>, callTimeout: number, onBusy: (change: 1 | -1) => void) {
    this.#send = send
    this.#callTimeout = callTimeout
    this.#onBusy = onBusy
  }

  add(id: string, settings: Settings | undefined, data: string): Promise<Enqueued> {
    return new Promise((resolve, reject) => {
      const count = this.#waiting.push({ id, settings, data, resolve, reject })
      if (!this.#isFlushDue) {
        this.#isFlushDue = true
        this.#onBusy(1)
        // A busy producer waits for the end of the turn, by which other callbacks may have added theirs.
        if (this.#flushes === 0) process.nextTick(this.#flushAsDue)
        else setImmediate(this.#flushAsDue)
      } else if (count === HEAD_START && this.#flushes < 2 && !this.#waiting.some(hasGroup)) void this.#flush()
    })
  }

  /** Sends batch after batch, and stops at the first that has a failure. */
  async addMany(items: Outgoing<Settings>[]): Promise<Enqueued[]> {
    // Calls that were made earlier in this turn go first.
    if (this.#waiting.length > 0) void this.#flush()
    const results: (Enqueued | RailError)[] = []
    const inFlight: Promise<typeof results>[] = []
    for (let start = 0, end = 0; start < items.length; start = end) {
      end = endOfBatch(items, start)
      const batch = items.slice(start, end)
      const failed = (error: unknown): RailError[] => batch.map((item) => errorFor(item, error, true) as RailError)
      inFlight.push(this.#sendBatch(batch).catch(failed))
      // Large jobs take as long to write as to store, so the next batch is written meanwhile.
      const overlaps = end < items.length && batch.length < MAX_ITEMS && !batch.some(hasGroup)
      let failure: RailError | undefined
      while (inFlight.length > (overlaps && !failure ? 1 : 0)) {
        const sent = await inFlight.shift()!
        results.push(...sent)
        failure ??= sent.find((result) => result instanceof RailError)
      }
      if (failure) throw partialFailure(failure, items, results)
    }
    return results as Enqueued[]
  }

  #sendBatch(batch: Outgoing<Settings>[], deadline?: number): Promise<(Enqueued | RailError)[]> {
    return this.#send(batch, deadline ?? performance.now() + this.#callTimeout)
  }

  readonly #flushAsDue = (): void => {
    this.#isFlushDue = false
    if (this.#waiting.length > 0) void this.#flush()
    this.#onBusy(-1)
  }

  // One batch at a time, so that a resend cannot overtake.
  async #flush(): Promise<void> {
    const items = this.#waiting
    const isOrdering = items.some(hasGroup)
    if (isOrdering && this.#isOrdering) {
      this.#heldDeadline ??= performance.now() + this.#callTimeout
      return
    }
    const deadline = this.#heldDeadline
    this.#heldDeadline = undefined
    this.#isOrdering ||= isOrdering
    this.#waiting = []
    this.#flushes++
    this.#onBusy(1)
    for (let start = 0, end = 0; start < items.length; start = end) {
      end = endOfBatch(items, start)
      const batch = end - start === items.length ? items : items.slice(start, end)
      try {
        const results = await this.#sendBatch(batch, start === 0 ? deadline : undefined)
        for (let at = 0; at < batch.length; at++) {
          const result = results[at]!
          if (result instanceof RailError) batch[at]!.reject(result)
          else batch[at]!.resolve(result)
        }
      } catch (error) {
        items.slice(start).forEach((item, at) => item.reject(errorFor(item, error, at < batch.length)))
        break
      }
    }
    this.#flushes--
    if (isOrdering) {
      this.#isOrdering = false
      if (this.#heldDeadline !== undefined) void this.#flush()
    }
    this.#onBusy(-1)
  }
}

function partialFailure(failure: RailError, items: Outgoing<unknown>[], results: (Enqueued | RailError)[]): RailError {
  const outcomes = items.map(({ id }, at): ItemOutcome => {
    const result = results[at]
    if (result && !(result instanceof Error)) return { status: 'enqueued', ...result }
    return result?.code === 'OUTCOME_UNKNOWN' ? { status: 'unknown', id } : { status: 'not-enqueued' }
  })
  const added = outcomes.filter(({ status }) => status === 'enqueued').length
  const message = `${failure.message} ${added} of ${items.length} items are known to be stored; this error's outcomes tell which.`
  return new RailError(failure.code, message, { cause: failure.cause, outcomes })
}
