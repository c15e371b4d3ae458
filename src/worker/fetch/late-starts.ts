// A rate counts a job when the server hands it out. If it starts much later, behind a handler that blocks the event loop
// or a reply that was lost, it comes on top of a later window's jobs. So a job that is late is handed back unstarted.

import { performance } from 'node:perf_hooks'
import type { FetchReply } from '../../protocol/fetch.ts'

/** The share of a rate's window by which a start may be late. */
const SLACK = 0.05
/** Any busy process has pauses this long. */
const LEAST_SLACK_MS = 50
/** A bound above this is no longer worth having. */
const FORGET_AT = 256

function slackIn(window: number): number {
  return Math.max(LEAST_SLACK_MS, window * SLACK)
}

/**
 * A shared rate counts a job when the worker next calls the limit, which a blocked event loop delays just as much. So only
 * a job that waits for something else, such as a batch's company or a new process, can be late for it.
 */
export function sharedDeadline(window: number): number {
  return window === Infinity ? Infinity : performance.now() + slackIn(window)
}

/** Times are by `performance.now()`. */
export class LateStarts {
  /** What to add to a time of the server's, to get the moment when a reply that nothing delays arrives here. */
  #offset = Infinity
  #most = Infinity
  #halfway = Infinity
  #mustStartOne = false

  /** The most jobs to have asked for at a time. Other workers cannot start a job until it is handed back, so few should be. */
  get most(): number {
    return this.#most
  }

  /** After a claim that came too late for all its jobs, the next starts one. A process that is always late still works. */
  get mustStartOne(): boolean {
    return this.#mustStartOne
  }

  /** The time by which the reply's jobs must start. `window` is the shortest of the rates that count them. */
  deadline({ claim, notices }: FetchReply, sentAt: number, window: number): number {
    if (window === Infinity) return (this.#halfway = Infinity)
    const quickest = Math.min(this.#offset, performance.now() - (notices?.lateMs ?? 0) - claim.startedAt)
    // No claim is made before it is asked for, even if the server's clock has stepped back.
    this.#offset = Math.max(quickest, sentAt - claim.startedAt)
    const slack = slackIn(window)
    this.#halfway = claim.startedAt + this.#offset + slack / 2
    return this.#halfway + slack / 2
  }

  /** Learns from a claim of `count` jobs, of which `late` missed the deadline. */
  note(count: number, late: number): void {
    this.#mustStartOne = late === count
    if (late > 0) this.#most = Math.max(1, count - late)
    else if (this.#most < Infinity && performance.now() <= this.#halfway)
      this.#most = this.#most * 2 < FORGET_AT ? this.#most * 2 : Infinity
  }
}
