// Tells whether a wait, or another step, is asked for by the work of a step.
//
// V8 lists the async functions that await the running one in its stack trace, which costs nothing until it is asked
// for. But that chain breaks at a timer, an event or any other callback. An AsyncLocalStorage follows those too, and
// slows every promise of the process while it is on. So it is on only for the first runs of a handler, and for the
// runs that follow one in which the handler has asked for a wait or a later step while a step was in flight. A wait that
// slips through works, but keeps its run from suspending. If that run times out, its error says why.

import { AsyncLocalStorage } from 'node:async_hooks'
import type { Handler } from '../../model/definitions.ts'

const TRACKED_RUNS = 20
const RESOLVED = Promise.resolve()

interface TrackedStep {
  nesting: Nesting
  hasEnded: boolean
}

const current = new AsyncLocalStorage<TrackedStep>()
const runsLeft = new WeakMap<Handler, number>()
let trackedInFlight = 0

function isOnStack(name: string): boolean {
  const saved = Object.getOwnPropertyDescriptors(Error)
  const trace: { stack?: boolean } = {}
  try {
    Error.stackTraceLimit = 200
    Error.prepareStackTrace = (_, frames) => frames.some((frame) => frame.getFunctionName() === name)
    Error.captureStackTrace(trace)
    return trace.stack === true
  } finally {
    Reflect.deleteProperty(Error, 'prepareStackTrace')
    Object.defineProperties(Error, saved)
  }
}

/** Of one run. */
export class Nesting {
  readonly #handler: Handler
  #isTracked: boolean | undefined
  /** The code that is running has begun a step from outside any other, and has not paused since, as in a `Promise.all`. */
  #isBesideSteps = false

  constructor(handler: Handler) {
    this.#handler = handler
  }

  /** Whether a step that begins now may be the work of another. It errs toward true. Call it only while a step is in flight. */
  mayBeInStep(): boolean {
    if (this.#isBesideSteps) return false
    runsLeft.set(this.#handler, TRACKED_RUNS)
    return !this.#isTracked || this.#isInTrackedStep
  }

  get #isInTrackedStep(): boolean {
    const step = current.getStore()
    return step?.nesting === this && !step.hasEnded
  }

  /** Calls the work of a step. */
  enter(work: () => unknown, mayBeNested: boolean): unknown {
    this.#isTracked ??= this.#takeTrackedRun()
    if (!this.#isBesideSteps && !mayBeNested) void RESOLVED.then(this.#onCallerPaused)
    this.#isBesideSteps = false
    try {
      return this.#isTracked ? this.#track(work) : work()
    } finally {
      this.#isBesideSteps = !mayBeNested
    }
  }

  /** Call it only while a step is in flight. `frame` names the async function that awaits a step's work. */
  isInStep(frame: string): boolean {
    runsLeft.set(this.#handler, TRACKED_RUNS)
    return this.#isInTrackedStep || isOnStack(frame)
  }

  readonly #onCallerPaused = (): void => void (this.#isBesideSteps = false)

  #takeTrackedRun(): boolean {
    const left = runsLeft.get(this.#handler) ?? TRACKED_RUNS
    if (left > 0) runsLeft.set(this.#handler, left - 1)
    return left > 0
  }

  async #track(work: () => unknown): Promise<unknown> {
    const step = { nesting: this, hasEnded: false }
    trackedInFlight++
    try {
      return await current.run(step, work)
    } finally {
      step.hasEnded = true
      if (--trackedInFlight === 0) current.disable()
    }
  }
}
