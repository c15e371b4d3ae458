import { performance } from 'node:perf_hooks'
import { clearTimeout, setTimeout } from 'node:timers'
import { types } from 'node:util'
import { RailError, toError } from '../../model/errors.ts'
import type { Job, Middleware, Outcome } from '../../model/job.ts'
import { queueMicrotask } from '../../model/next-tick.ts'
import { execute, type ExecutorOwner, isBare, readData, RefusedResult, returned, threw } from '../run/execute.ts'
import type { Launcher } from '../run/executor.ts'
import type { Run } from '../run/run.ts'
import { isResultWanted } from '../run/verdict.ts'
import { POSTPONED } from '../workflow/postponing.ts'
import { type FailedCall, shareFailure } from './splitting.ts'

/** A middleware may let only a few jobs through at a time. After this long, the call goes without the others. */
const PATIENCE_MS = 100
const NO_WAITS = 'cannot wait in a batch handler, since the jobs of a call end together. Use handle for this queue.'

export interface BatchHandler {
  call(jobs: Job[]): unknown
  /** By the wall clock: when a call last succeeded. The batch sets it. */
  succeededAt: number
}

/** A run that has come through its middleware, and awaits its share of the call. */
interface Seat<R> {
  run: R
  position: number
  resolve(result: unknown): void
  reject(error: unknown): void
}

/** The seat of a run that has nothing around it. It spares the promises, which would cost a quarter of such a job. */
class BareSeat<R extends Run> implements Seat<R> {
  readonly run: R
  readonly position: number
  readonly #owner: ExecutorOwner<R>

  constructor(run: R, position: number, owner: ExecutorOwner<R>) {
    this.run = run
    this.position = position
    this.#owner = owner
  }

  resolve(result: unknown): void {
    this.#owner.onOutcome(this.run, returned(this.run, result))
  }

  reject(error: unknown): void {
    void threw(this.run, error).then((outcome) => this.#owner.onOutcome(this.run, outcome))
  }
}

/** A call of the handler that is under way. */
interface Call<R> {
  seats: Seat<R>[]
  /** Made at the first abort. */
  positions?: Map<R, number>
  aborted: number
  jitter: number
}

function isError(value: unknown): boolean {
  return value instanceof Error || types.isNativeError(value)
}

function isPromise(value: unknown): boolean {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === 'function'
}

/** As `jobs.map(async (job) => …)` gives them: a job's work is not done until its promise has settled. */
function settleEach(results: unknown[]): Promise<unknown[]> {
  return Promise.all(results.map((result) => Promise.resolve(result).catch(toError)))
}

/** A handler that returns one job's postponement has not done the others either. A group's hold stays with that group. */
function postponeAll(seats: Seat<Run>[]): void {
  const first = seats.find(({ run }) => run.postponed)?.run
  if (!first?.postponed) return
  const { hold } = first.postponed
  for (const { run } of seats)
    run.postponed ??= {
      ...first.postponed,
      hold: hold === 'queue' || run.job.group === first.job.group ? hold : undefined,
    }
}

function lengthError(results: unknown[], jobs: number): RailError {
  const problem = `the handler returned an array of ${results.length} for a call of ${jobs} jobs`
  return new RailError('INVALID_OPTION', `No job has a result of its own: ${problem}. Return one entry for each job.`)
}

/** Runs that share a call. Each is executed as any other, with its schema, middleware and span, up to the handler. */
export class Batch<R extends Run> implements ExecutorOwner<R> {
  readonly middleware: readonly Middleware[]
  readonly #owner: Launcher<R>
  readonly #handler: BatchHandler
  readonly #beganAt: number
  /** One time for all its runs, so that they time out together. */
  readonly #launchedAt = performance.now()
  /** The runs that are on their way to the handler, with their positions. */
  readonly #expected = new Map<R, number>()
  #seated: Seat<R>[] = []
  #runs: readonly R[] = []
  /** Made at the first abort, since a stop may abort tens of thousands. */
  #members: Set<R> | undefined
  #call: Call<R> | undefined
  #timer: NodeJS.Timeout | undefined
  #onDone: () => void = () => {}

  constructor(owner: Launcher<R>, handler: BatchHandler, beganAt: number) {
    this.middleware = owner.middleware
    this.#owner = owner
    this.#handler = handler
    this.#beganAt = beganAt
  }

  /** Resolves when the handler has settled, or all of its runs have been aborted. */
  run(runs: readonly R[]): Promise<void> {
    return new Promise((resolve) => {
      this.#onDone = resolve
      this.#runs = runs
      const left = runs.filter((run) => !run.abortReason)
      for (const run of left) run.refusesWaits = NO_WAITS
      if (left.every((run) => isBare(run, this))) left.forEach((run, position) => this.#seatBare(run, position))
      else this.#executeEach(left)
      this.#proceed()
    })
  }

  /** It does nothing for a run of another batch. */
  abort(run: R): void {
    if (!(this.#members ??= new Set(this.#runs)).has(run)) return
    const call = this.#call
    const position = call && (call.positions ??= new Map(call.seats.map((seat, at) => [seat.run, at]))).get(run)
    if (call && position !== undefined) {
      // A timeout is shared as a throw is, since any job of the call may be the one that hangs.
      this.#share(run, position, call, run.abortReason)
      if (++call.aborted === call.seats.length) this.#call = undefined
    }
    this.#expected.delete(run)
    const seated = this.#seated.findIndex((seat) => seat.run === run)
    if (seated >= 0) this.#seated.splice(seated, 1)[0]!.reject(run.abortReason)
    // Other runs may be aborted in the same turn, and must not be given to the handler meanwhile.
    queueMicrotask(() => this.#proceed())
  }

  onOutcome(run: R, outcome: Outcome): void {
    this.#owner.onOutcome(run, outcome)
    // Its data or a middleware has failed it before it reached the handler.
    if (this.#expected.size > 0 && this.#expected.delete(run)) this.#proceed()
  }

  onMisuse(error: Error): void {
    this.#owner.onMisuse(error)
  }

  #seatBare(run: R, position: number): void {
    const seat = new BareSeat(run, position, this.#owner)
    this.#owner.launch(run, undefined, this.#launchedAt)
    try {
      readData(run)
      this.#seated.push(seat)
    } catch (error) {
      seat.reject(error)
    }
  }

  #executeEach(runs: R[]): void {
    runs.forEach((run, position) => this.#expected.set(run, position))
    for (const run of runs) {
      // A middleware may have stopped the worker.
      if (run.abortReason) continue
      run.standIn = this.#join
      this.#owner.launch(run, () => execute(run, this), this.#launchedAt)
    }
  }

  readonly #join = (run: Run): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const position = this.#expected.get(run as R)
      if (position === undefined) return reject(run.abortReason)
      this.#expected.delete(run as R)
      this.#seated.push({ run: run as R, position, resolve, reject })
      if (this.#expected.size === 0 || this.#seated.length === 1) queueMicrotask(() => this.#proceed())
    })

  #proceed(isImpatient = false): void {
    if (this.#call) return
    if (this.#expected.size > 0 && !isImpatient) {
      if (this.#seated.length > 0) this.#timer ??= setTimeout(() => this.#proceed(true), PATIENCE_MS)
      return
    }
    clearTimeout(this.#timer)
    this.#timer = undefined
    if (this.#seated.length > 0) void this.#callHandler()
    else if (this.#expected.size === 0) this.#onDone()
  }

  async #callHandler(): Promise<void> {
    const seats = this.#seated.sort((a, b) => a.position - b.position)
    const call = (this.#call = { seats, aborted: 0, jitter: Math.random() })
    this.#seated = []
    try {
      const jobs = seats.map(({ run }) => run.job)
      const results: unknown = await this.#owner.inNewScope(() => this.#handler.call(jobs))
      this.#deliver(seats, Array.isArray(results) && results.some(isPromise) ? await settleEach(results) : results)
      this.#handler.succeededAt = Date.now()
    } catch (thrown) {
      for (const [position, seat] of seats.entries()) {
        if (!seat.run.abortReason) this.#share(seat.run, position, call, thrown)
        seat.reject(thrown)
      }
    }
    if (this.#call === call) this.#call = undefined
    this.#proceed()
  }

  #deliver(seats: Seat<R>[], results: unknown): void {
    if (isError(results)) throw results
    if (results === POSTPONED) postponeAll(seats)
    if (!Array.isArray(results)) for (const seat of seats) seat.resolve(undefined)
    else if (results.length === seats.length)
      seats.forEach((seat, at) => (isError(results[at]) ? seat.reject(results[at]) : seat.resolve(results[at])))
    else if (results.some((result) => isError(result) || result === POSTPONED)) throw lengthError(results, seats.length)
    else {
      // The work is done, and the array may be only what the handler's last statement gave.
      const refused = new RefusedResult(lengthError(results, seats.length))
      for (const seat of seats) seat.resolve(isResultWanted(seat.run) ? refused : undefined)
    }
  }

  #share(run: R, position: number, { seats, jitter }: Call<R>, error: unknown): void {
    if (seats.length === 1) return
    const call: FailedCall = {
      size: seats.length,
      beganAt: this.#beganAt,
      succeededAt: this.#handler.succeededAt,
      jitter,
    }
    run.sharedFailure = shareFailure(run, position, call, toError(error))
  }
}
