import { clearTimeout, setImmediate, setTimeout } from 'node:timers'
import { decode, encode } from '../../model/codec.ts'
import { permanent, RailError, show } from '../../model/errors.ts'
import { MAX_VALUE_BYTES } from '../../model/workflow.ts'
import type { Detail } from '../../protocol/calls/workflows.ts'
import { Continuation, unfollowed } from './continuation.ts'
import type { WorkflowRun } from './host.ts'
import { entryName, Journal, nameTaken } from './journal.ts'
import { Patience, patienceForPromises } from './patience.ts'
import { Steps, type StepsOwner } from './steps.ts'
import { Turns, type TurnsOwner } from './turns.ts'
import type { Wait } from './wait.ts'
import { Waits, type WaitsOwner } from './waits.ts'

// A run that has an open wait and cannot suspend, since a step is in flight, asks the server ever less often.
const FIRST_POLL = 20
const LAST_POLL = 500

function ignore(): void {}

/** The steps, waits and checkpoint of one run. It replays what earlier runs recorded, and decides when to suspend. */
export class Workflow implements StepsOwner, WaitsOwner, TurnsOwner {
  readonly run: WorkflowRun
  readonly journal: Journal
  readonly turns: Turns = new Turns(this)
  readonly steps: Steps
  #waits: Waits | undefined
  #continuation: Continuation | undefined
  #patience: Patience | undefined
  #checkpoint: { text: string | undefined; written: Promise<unknown> | undefined }
  /** The waits are being opened or read. One such piece of work runs at a time. */
  #work: Promise<unknown> | undefined
  #poll: NodeJS.Timeout | undefined
  #pollAfter = FIRST_POLL
  #lastOrder = 0
  #isCheckDue = false
  #isOver = false

  constructor(run: WorkflowRun) {
    this.run = run
    this.journal = new Journal(run)
    this.steps = new Steps(this)
    this.#checkpoint = { text: this.journal.earlier?.checkpoint, written: undefined }
  }

  get isSimple(): boolean {
    return this.#waits === undefined && this.turns.isEmpty
  }

  get isIdle(): boolean {
    return this.steps.inFlight === 0 && this.run.callsInFlight === 0
  }

  /** The open waits, if a step is in flight and the handler awaits one. The step may be what awaits it: see nesting.ts. */
  get waitsBesideStep(): string[] {
    return this.steps.inFlight > 0 && this.#waits?.isAwaited ? this.#waits.openNames : []
  }

  get checkpoint(): unknown {
    const { text } = this.#checkpoint
    return text === undefined ? undefined : decode(text)
  }

  async setCheckpoint(value: unknown): Promise<void> {
    const text = encode(value, 'The checkpoint', MAX_VALUE_BYTES)
    // Only a change is written, since a write tells the server that the job is getting somewhere between its crashes.
    if (text !== this.#checkpoint.text)
      this.#checkpoint = {
        text,
        written: this.journal.write([{ kind: 'checkpoint', field: 'checkpoint', order: 0, text }]),
      }
    await this.#checkpoint.written
  }

  waitNamed(name: string): string | undefined {
    const kind = this.#waits?.kindOf(name) ?? this.journal.earlier?.waits.get(name)?.record.kind
    return kind && (kind === 'supplied' ? 'a wait' : `job.${kind}`)
  }

  /** `make` checks the other arguments. */
  wait(name: string, make: () => Wait): Promise<unknown> {
    // This is a branch that lost a race and has outlived the handler.
    if (this.#isOver) return new Promise(ignore)
    try {
      entryName(name, `The wait's name`)
      const wait = make()
      const refusal = this.#refusal()
      if (refusal) throw permanent(new RailError('INVALID_OPTION', `job.${wait.kind}(${show(name)}) ${refusal}`))
      if (this.steps.refusal) throw this.steps.refusal
      if (this.steps.has(name)) throw nameTaken(name, 'job.step', `job.${wait.kind}`)
      return unfollowed(() => (this.#waits ??= new Waits(this)).add(wait))
    } catch (error) {
      return Promise.reject(error as Error)
    } finally {
      this.onChange()
    }
  }

  catchUp(): Promise<void> | undefined {
    return this.#waits?.hasOpen ? this.#catchUp(this.#waits) : undefined
  }

  isEarly(order: number): boolean {
    // A branch of the handler may be awaiting a log or an enqueue on its way to the answer that is missing here.
    return order > this.#lastOrder + 1 && this.run.callsInFlight > 0 && this.journal.earlier !== undefined
  }

  onTurn(order: number): void {
    if (order !== Infinity) this.#lastOrder = Math.max(this.#lastOrder, order)
    if (this.journal.hasDeferred) setImmediate(() => this.journal.flush())
    if (!this.#waits?.hasOpen || this.#isOver) return this.#continuation?.stop()
    this.#continuation ??= new Continuation(() => this.onChange())
    this.#continuation.follow()
    this.onChange()
  }

  onAwaited(): void {
    // Whatever the handler has pending may now be pending on this wait.
    this.#continuation?.stop()
    this.onChange()
  }

  onChange(): void {
    this.turns.resume()
    if (this.#isCheckDue || !this.#waits?.hasOpen || this.#isOver) return
    this.#isCheckDue = true
    setImmediate(() => this.#check())
  }

  /** The handler has settled, or the run suspends. */
  close(): void {
    this.#isOver = true
    this.journal.flush()
    clearTimeout(this.#poll)
    this.#continuation?.stop()
  }

  /** The handler has settled, or has used its job, although the run has suspended. */
  onOverrun(): void {
    this.#patience?.onOverrun()
  }

  /** The handler has thrown. The steps in flight must still be recorded, or the next attempt would repeat them. */
  async fail(thrown: unknown): Promise<void> {
    const reruns = this.#waits?.toRerunOnRetry(thrown, (order) => this.#lastOrder > order) ?? []
    this.close()
    await this.steps.finish()
    this.journal.flush([...reruns, ...this.steps.uncaughtFailures(thrown)])
  }

  #refusal(): string | undefined {
    if (this.run.refusesWaits) return this.run.refusesWaits
    if (this.run.handler.source.policy.delivery === 'at-most-once')
      return 'cannot wait on a queue that delivers at most once, since the handler would run again from its top. Use an ordinary queue.'
    if (this.steps.isCalledFromWork())
      return 'was called inside a step, and a run cannot suspend while a step is in flight. Move the wait out of the step.'
    return undefined
  }

  get #isHandlerBusy(): boolean {
    const patience = patienceForPromises(this.run)
    return this.steps.inFlight > 0 || this.run.callsInFlight > 0 || this.#continuation?.isBusy(patience) === true
  }

  #check(): void {
    this.#isCheckDue = false
    const waits = this.#waits!
    if (this.#isOver || !waits.hasOpen || this.#work) return
    const isBusy = this.#isHandlerBusy
    if (!this.run.abortReason) {
      const preparing = waits.prepare(isBusy)
      if (preparing) return this.#holdUntil(preparing)
      // The handler must have each earlier answer first, since that may lead it to newer waits.
      if (!this.turns.isEmpty || waits.endSome()) return
    }
    if (waits.isAwaited && !isBusy && this.turns.isEmpty && this.#hasHeldOn()) this.#suspend(waits)
    else if (!this.run.abortReason || (isBusy && this.steps.inFlight === 0))
      this.#poll ??= setTimeout(() => this.#onPoll(), this.#pollAfter).unref()
    else this.#continuation?.stop()
  }

  #hasHeldOn(): boolean {
    return (this.#patience ??= new Patience(this.run)).maySuspend()
  }

  /** Nothing is decided about the waits until `work` has ended. It rejects only if the run has lost its job. */
  #holdUntil(work: Promise<unknown>): void {
    const held: Promise<void> = work.catch(ignore).then(() => {
      if (this.#work === held) this.#work = undefined
      this.onChange()
    })
    this.#work = held
  }

  #onPoll(): void {
    this.#poll = undefined
    this.#pollAfter = Math.min(this.#pollAfter * 2, LAST_POLL)
    if (!this.#work && this.#waits!.hasOpen) this.#holdUntil(this.journal.refresh())
  }

  async #catchUp(waits: Waits): Promise<void> {
    let isFresh = false
    while (!this.#isOver && !this.run.abortReason && waits.hasOpen) {
      const preparing = this.#work ?? waits.prepare(true)
      if (!preparing && isFresh) {
        if (this.turns.isEmpty) waits.endSome()
        return
      }
      isFresh ||= !preparing
      if (!this.#work) this.#holdUntil(preparing ?? this.journal.refresh())
      await this.#work
    }
  }

  #suspend(waits: Waits): void {
    this.close()
    let failures: Detail[]
    try {
      failures = this.steps.caughtFailures()
    } catch (error) {
      return this.run.leave({ state: 'failed', error: error as Error })
    }
    // The run's report follows in this same turn, and carries what has not been sent.
    this.journal.flush([...failures, ...waits.unwritten()])
    // A job that has put itself off must run again then, whether or not a wait has ended.
    this.run.leave(this.run.postponed ?? { state: 'suspended', waitingOn: waits.openNames, wake: waits.wake() })
  }
}
