import { performance } from 'node:perf_hooks'
import { clearTimeout, setImmediate, setTimeout } from 'node:timers'

export interface Timed {
  /** By `performance.now()`. */
  deadline: number
}

/** The calls in flight. They share one timer, which keeps the process alive while there are any. */
export class Deadlines<Call extends Timed> {
  readonly calls: Set<Call> = new Set()
  readonly #onLate: (call: Call) => void
  #timer: NodeJS.Timeout | undefined
  #ringsAt = Infinity

  /** `onLate` must delete the call, or move its deadline. */
  constructor(onLate: (call: Call) => void) {
    this.#onLate = onLate
  }

  add(call: Call): void {
    this.calls.add(call)
    if (call.deadline < this.#ringsAt) this.#arm(call.deadline)
    else this.#timer!.ref()
  }

  delete(call: Call): void {
    this.calls.delete(call)
    if (this.calls.size === 0) this.#timer?.unref()
  }

  stop(): void {
    clearTimeout(this.#timer)
    this.#ringsAt = Infinity
  }

  #arm(at: number): void {
    clearTimeout(this.#timer)
    this.#ringsAt = at
    // If the event loop was blocked, the reply may be waiting to be read.
    const ring = (): unknown => setImmediate((now) => this.#expire(now), performance.now())
    this.#timer = setTimeout(ring, Math.max(1, Math.ceil(at - performance.now())))
  }

  #expire(now: number): void {
    let soonest = Infinity
    for (const call of this.calls) {
      if (call.deadline <= now) this.#onLate(call)
      if (call.deadline > now) soonest = Math.min(soonest, call.deadline)
    }
    this.stop()
    if (soonest < Infinity) this.#arm(soonest)
  }
}
