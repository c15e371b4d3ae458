import { performance } from 'node:perf_hooks'
import { Tally } from '../../model/timings.ts'

/** A worker adds its timings to the server's this often. */
const SEND_EVERY = 1000

/** The wait and run times that one consumer has measured, until a fetch carries them. */
export class UnsentTimings {
  readonly waits: Tally = new Tally('wait')
  readonly runs: Tally = new Tally('run')
  #sentAt = -Infinity

  get isEmpty(): boolean {
    return this.runs.isEmpty && this.waits.isEmpty
  }

  /** In milliseconds. */
  get dueIn(): number {
    return this.#sentAt + SEND_EVERY - performance.now()
  }

  makeDue(): void {
    this.#sentAt = -Infinity
  }

  /** Gives them as the server's fields, if they are due. `now` is by `performance.now()`. */
  take(now: number): Record<string, string> | undefined {
    if (now - this.#sentAt < SEND_EVERY || this.isEmpty) return undefined
    const fields = {}
    this.waits.drainInto(fields)
    this.runs.drainInto(fields)
    this.#sentAt = now
    return fields
  }
}
