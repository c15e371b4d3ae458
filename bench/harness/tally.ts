import { setTimeout as sleep } from 'node:timers/promises'
import { now } from './clock.ts'

const STALLED_MS = 20_000

/** Counts each job's runs, at the cost of one array write a run. */
export class Tally {
  readonly runs: Uint8Array
  total = 0
  /** When the first run started. */
  first = Infinity
  /** When the last of the expected runs started. */
  last = 0
  readonly #runsEach: number
  readonly #expected: number

  constructor(jobs: number, runsEach = 1) {
    this.runs = new Uint8Array(jobs)
    this.#runsEach = runsEach
    this.#expected = jobs * runsEach
  }

  /** Returns which run of the job this is, from 1. */
  mark(n: number): number {
    if (++this.total === 1) this.first = now()
    if (this.total === this.#expected) this.last = now()
    return ++this.runs[n]!
  }

  /** Resolves once there have been as many runs as expected, here or wherever `progress` counts them. */
  async filled(progress: () => number = () => this.total): Promise<void> {
    let seen = -1
    let seenAt = 0
    while (progress() < this.#expected) {
      if (progress() !== seen) [seen, seenAt] = [progress(), now()]
      if (now() - seenAt > STALLED_MS) throw new Error(`Wrong count: work stopped at run ${seen} of ${this.#expected}.`)
      await sleep(10)
    }
  }

  /** Adds what another process counted. */
  merge(runs: Uint8Array): void {
    for (let n = 0; n < runs.length; n++) this.runs[n]! += runs[n]!
  }

  verify(): void {
    const wrong = this.runs.findIndex((runs) => runs !== this.#runsEach)
    if (wrong >= 0) throw new Error(`Wrong count: job ${wrong} ran ${this.runs[wrong]} times, not ${this.#runsEach}.`)
  }
}
