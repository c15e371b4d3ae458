import * as check from '../../model/check.ts'
import { decode, encode } from '../../model/codec.ts'
import { permanent, RailError, show } from '../../model/errors.ts'
import { MAX_ENTRIES, MAX_VALUE_BYTES } from '../../model/workflow.ts'
import type { Detail } from '../../protocol/calls/workflows.ts'
import { unfollowed } from './continuation.ts'
import { decodeFailure, encodeFailure, wraps } from '../../model/failures.ts'
import type { WorkflowRun } from './host.ts'
import { entryName, type Journal, nameTaken, noRoom } from './journal.ts'
import { Nesting } from './nesting.ts'
import { Postponing } from './postponing.ts'
import type { Turns } from './turns.ts'

/** Marks a step that was done, but whose result could not be stored. The reason follows, as JSON. */
export const UNSTORABLE_STEP = '?'

const stepWork = check.callable<() => unknown>()

export interface StepsOwner {
  readonly run: WorkflowRun
  readonly journal: Journal
  readonly turns: Turns
  /** Whether the handler has asked for no wait, and no answer is due to it. */
  readonly isSimple: boolean
  /** The call that has used this name for a wait, if one has. */
  waitNamed(name: string): string | undefined
  /** Records the waits that have ended by now, if any is open. */
  catchUp(): Promise<void> | undefined
  onChange(): void
}

/** One call of a step that failed. A handler may call a step again, so the calls of a name are counted. */
interface Failure {
  name: string
  call: number
  order: number
  thrown: unknown
  isRecorded: boolean
}

function encodeResult(name: string, result: unknown): string {
  try {
    return encode(result, 'its result', MAX_VALUE_BYTES)
  } catch (error) {
    const { code, message } = error as RailError
    return UNSTORABLE_STEP + JSON.stringify({ code, message: `The step ${show(name)} ran, but ${message}` })
  }
}

function decodeResult(text: string): unknown {
  if (!text.startsWith(UNSTORABLE_STEP)) return decode(text)
  // The work has been done, so a retry could only repeat it or fail in the same way.
  const { code, message } = JSON.parse(text.slice(1)) as RailError
  throw permanent(new RailError(code, message))
}

function failureField({ name, call }: Failure): string {
  return `failure:${call}:${name}`
}

/** The steps of one run. */
export class Steps {
  /** Steps whose work or record is under way. */
  inFlight = 0
  readonly #owner: StepsOwner
  readonly #nesting: Nesting
  readonly #begun = new Map<string, Promise<unknown>>()
  readonly #failures: Failure[] = []
  #postponing: Postponing | undefined

  constructor(owner: StepsOwner) {
    this.#owner = owner
    this.#nesting = new Nesting(owner.run.handler)
  }

  /** Why no new step or wait may begin, if none may. */
  get refusal(): RailError | undefined {
    return this.#postponing?.refusal
  }

  onPostponed(): void {
    if (this.inFlight > 0) (this.#postponing ??= new Postponing()).calls++
  }

  has(name: string): boolean {
    return this.#begun.has(name) || this.#owner.journal.earlier?.steps.has(name) === true
  }

  /** Runs `work` unless this job has a record of the step, and gives its result. */
  begin(name: string, work: () => unknown): Promise<unknown> {
    let step = this.#begun.get(name)
    if (step) return step
    try {
      entryName(name, `The step's name`)
      stepWork(work, `The step's work`)
      const wait = this.#owner.waitNamed(name)
      if (wait) throw nameTaken(name, wait, 'job.step')
      step = unfollowed(() => this.#replay(name) ?? this.performStep(name, work))
    } catch (error) {
      return Promise.reject(error as Error)
    }
    this.#begun.set(name, step)
    return step
  }

  /** Resolves when every step that has begun has ended. */
  async finish(): Promise<void> {
    await Promise.allSettled(this.#begun.values())
  }

  /** Whether the caller is the work of a step. */
  isCalledFromWork(): boolean {
    return this.inFlight > 0 && this.#nesting.isInStep(this.performStep.name)
  }

  /** The run suspends, so the handler has caught these. Later runs must take the same path without the work. */
  caughtFailures(): Detail[] {
    return this.#failures.flatMap((failure) => {
      if (failure.isRecorded) return []
      const text = encodeFailure(failure.thrown)
      if (!this.#owner.journal.reserve('step', text)) throw noRoom('step', failure.name)
      return { kind: 'entry', field: failureField(failure), order: failure.order, text }
    })
  }

  /** A recorded failure has ended the attempt after all. It is deleted, so that the next attempt runs the step. */
  uncaughtFailures(thrown: unknown): Detail[] {
    const culprits = this.#failures.filter((failure) => wraps(thrown, failure.thrown)).map(({ name }) => name)
    return this.#failures
      .filter(({ name, isRecorded }) => isRecorded && culprits.includes(name))
      .map((failure) => ({ kind: 'erase', field: failureField(failure), order: 0, text: '' }))
  }

  /** Not private, since `isCalledFromWork` knows it by a name that no minifier changes. */
  async performStep(name: string, work: () => unknown): Promise<unknown> {
    const owner = this.#owner
    const { journal } = owner
    const postponedBefore = this.#postponing?.calls ?? 0
    const mayBeNested = this.inFlight > 0 && this.#nesting.mayBeInStep()
    let result: unknown
    this.inFlight++
    try {
      result = await this.#nesting.enter(work, mayBeNested)
    } catch (thrown) {
      await owner.catchUp()
      this.#onLanded()
      return this.#fail({ name, call: this.#callsOf(name), order: journal.nextOrder(), thrown, isRecorded: false })
    }
    let text: string
    try {
      if (this.#postponing?.blames(name, result, postponedBefore, mayBeNested)) {
        this.#begun.delete(name)
        return result
      }
      text = encodeResult(name, result)
      if (!journal.reserve('step', text)) throw noRoom('step', name)
      // A wait that ended during the work has ended first.
      if (!owner.isSimple) await owner.catchUp()
      const order = journal.nextOrder()
      const writing = journal.write([{ kind: 'entry', field: `step:${name}`, order, text }])
      await (owner.isSimple && this.inFlight === 1 ? writing : owner.turns.take(order, writing))
    } finally {
      this.#onLanded()
    }
    return decodeResult(text)
  }

  /** The recorded answer to this call, if there is one. It throws if the work may not run. */
  #replay(name: string): Promise<unknown> | undefined {
    const { run, journal, turns } = this.#owner
    if (journal.earlier) {
      const call = this.#callsOf(name)
      const failure = journal.earlier.failures.get(`${call}:${name}`)
      if (failure)
        return this.#fail({ name, call, order: failure.order, thrown: decodeFailure(failure.text), isRecorded: true })
      const step = journal.earlier.steps.get(name)
      if (step) return turns.take(step.order, step.text).then(decodeResult)
    }
    const refusal = run.abortReason ?? this.refusal
    if (refusal) throw refusal
    if (!journal.hasRoomForStep || this.#begun.size >= MAX_ENTRIES) throw noRoom('step', name)
    return undefined
  }

  #callsOf(name: string): number {
    return this.#failures.filter((failure) => failure.name === name).length
  }

  async #fail(failure: Failure): Promise<never> {
    this.#failures.push(failure)
    await this.#owner.turns.take(failure.order, undefined)
    // Work that failed may be tried again in the same run. Work that was done may not, even if it goes unrecorded.
    this.#begun.delete(failure.name)
    throw failure.thrown
  }

  #onLanded(): void {
    this.inFlight--
    this.#owner.onChange()
  }
}
