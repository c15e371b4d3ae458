// A step whose work postpones the job is not done: it goes unrecorded, and runs again in the next run.

import { RailError, show } from '../../model/errors.ts'
import type { Postponed } from '../../model/job.ts'

/** What `job.postpone` returns. */
export const POSTPONED = Object.freeze({}) as Postponed

/** Of one run, from the first call of `job.postpone` that is made while a step is in flight. */
export class Postponing {
  /** How many such calls there have been. */
  calls = 0
  /** How many steps have returned what such a call returns. */
  #owned = 0
  #undone: string | undefined

  /**
   * Whether a step that has ended may have made one of the calls, of which there had been `before` when it began.
   * It has not, if other steps have owned up to all of them. A step that `mayBeNested` clears no other of the blame,
   * since the step around it is not done either.
   */
  blames(name: string, result: unknown, before: number, mayBeNested: boolean): boolean {
    if (result !== POSTPONED && (this.calls === before || this.calls <= this.#owned)) return false
    if (result === POSTPONED && !mayBeNested) this.#owned++
    this.#undone ??= name
    return true
  }

  /** New steps and waits would go by a result that does not exist, and be recorded for good. So they throw this. */
  get refusal(): RailError | undefined {
    if (this.#undone === undefined) return undefined
    const message = `The step ${show(this.#undone)} has postponed the job, so the later steps and waits belong to its next run.`
    return new RailError('INTERRUPTED', message)
  }
}
