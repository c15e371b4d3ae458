import { clearTimeout, setTimeout } from 'node:timers'
import * as check from '../model/check.ts'
import { closedError, RailError, toError } from '../model/errors.ts'
import type { Crew } from './crew.ts'
import { Announcer, type Listener, type WorkerEvents } from './events.ts'
import { checkGrace, type StopOptions, type WorkerSettings } from './options.ts'
import { Shift } from './shift.ts'

export interface Worker {
  readonly id: string
  /** For a readiness probe: the claim loop and the heartbeat have really reached the server lately. */
  readonly healthy: boolean
  on<Event extends keyof WorkerEvents>(event: Event, listener: Listener<Event>): this
  once<Event extends keyof WorkerEvents>(event: Event, listener: Listener<Event>): this
  off<Event extends keyof WorkerEvents>(event: Event, listener: Listener<Event>): this
  /** Lets running jobs finish, then aborts the rest and hands them back, spending no attempt. It always ends. */
  stop(options?: StopOptions): Promise<void>
}

/** A call that has been unanswered this long makes a worker unhealthy. */
const UNANSWERED = 2000
/** How long a stopping worker tries to reach the server once its grace is over. */
const LAST_WORDS = 2000
/** How long it gives an aborted handler with a key or a group to settle, before it stops waiting for it. */
const LAST_BREATH = 500

const eventRule = check.oneOf('completed', 'attemptFailed', 'dead', 'error')

export class QueueWorker implements Worker {
  readonly #crew: Crew
  readonly #settings: WorkerSettings
  readonly #announcer: Announcer
  #shift: Shift
  #stopping: Promise<void> | undefined
  /** By `performance.now()`. */
  #graceEndsAt = Infinity

  constructor(crew: Crew, settings: WorkerSettings) {
    this.#crew = crew
    this.#settings = settings
    this.#announcer = new Announcer(crew.logger)
    crew.enrol(this)
    this.#shift = this.#beginShift(undefined)
  }

  get id(): string {
    return this.#shift.workerId
  }

  get healthy(): boolean {
    const since = performance.now() - UNANSWERED
    const { isStopping, isOver, lines } = this.#shift
    return (
      !isStopping &&
      !isOver &&
      this.#crew.isInTouch &&
      lines.every((line) => line.hasJoined && line.waitingSince > since)
    )
  }

  /** For the test kit. */
  get shift(): Shift {
    return this.#shift
  }

  on<Event extends keyof WorkerEvents>(event: Event, listener: Listener<Event>): this {
    eventRule(event, 'The event')
    this.#announcer.listeners[event].set(check.callable<Listener<Event>>()(listener, 'The listener'), 'always')
    return this
  }

  once<Event extends keyof WorkerEvents>(event: Event, listener: Listener<Event>): this {
    this.on(event, listener).#announcer.listeners[event].set(listener, 'once')
    return this
  }

  off<Event extends keyof WorkerEvents>(event: Event, listener: Listener<Event>): this {
    this.#announcer.listeners[eventRule(event, 'The event') as Event].delete(listener)
    return this
  }

  async stop(options?: StopOptions): Promise<void> {
    // A second call may shorten the grace.
    this.#graceEndsAt = Math.min(this.#graceEndsAt, performance.now() + checkGrace(options))
    this.#shift.onProgress?.()
    await (this.#stopping ??= this.#stop(this.#shift))
  }

  /** Gives up on handlers that linger after a stop. */
  abandon(): void {
    this.#shift.end(closedError())
    this.#crew.dismiss(this)
  }

  #beginShift(former: string | undefined): Shift {
    const shift = new Shift(this.#crew, this.#settings, this.#announcer, () => {
      if (shift.isStopping) return
      const message =
        'This worker was silent for too long, or its id was taken, or the server lost its data. Its running jobs are aborted and go to other workers. It starts afresh.'
      this.#announcer.error(new RailError('INTERRUPTED', message))
      this.#shift = this.#beginShift(shift.epoch)
    })
    void shift.begin(former)
    return shift
  }

  async #stop(shift: Shift): Promise<void> {
    const { lines } = shift
    const lastWords = Math.min(LAST_WORDS, this.#crew.store.connection.callTimeout)
    const within = (ms: number): (() => number) =>
      (
        (end) => () =>
          end
      )(performance.now() + ms)
    const hasLingerers = (): boolean => lines.some(({ runner }) => runner.lingering > 0)
    const isDone = (): boolean => shift.isQuiet && !shift.hasChores
    shift.isStopping = true

    await this.#until(
      shift,
      () => lines.every(({ runner }) => runner.running === 0),
      () => this.#graceEndsAt,
    )
    shift.abortAll(
      new RailError('INTERRUPTED', 'The worker is stopping, and its grace is over. The job is handed back.'),
    )
    await this.#until(shift, () => !hasLingerers(), within(LAST_BREATH))
    for (const line of lines) {
      line.flushTimings()
      // The process may end before such a handler does, and that must not count against its job as a crash.
      line.hasStopped = line.runner.lingering > 0
      if (line.hasStopped) line.recheck()
    }
    shift.onChange()
    // The results of finished jobs are worth waiting out an outage for, as long as any call would and the grace allows.
    const patience = within(
      Math.max(
        lastWords,
        Math.min(
          this.#graceEndsAt - performance.now(),
          this.#hasResults(shift) ? this.#crew.store.connection.callTimeout : 0,
        ),
      ),
    )
    await this.#until(shift, () => isDone() && !(shift.hasBegun && lines.some((line) => line.mustCall)), patience)

    // A chore that is still at work is no reason to stay registered: any worker can finish it.
    if (!shift.isOver && shift.isQuiet && hasLingerers()) {
      // The lease goes on in the background, so that their keys and groups stay taken until they settle.
      this.#crew.letGo(this)
      void this.#until(
        shift,
        () => shift.isQuiet && !hasLingerers(),
        () => Infinity,
      ).then(() => this.#leave(shift, lastWords))
    } else if (shift.isQuiet) await this.#leave(shift, lastWords)
    else this.abandon()
  }

  #hasResults({ lines }: Shift): boolean {
    return lines.some(({ runner }) => runner.claims.size > 0)
  }

  async #leave(shift: Shift, ms: number): Promise<void> {
    const end = performance.now() + ms
    if (!shift.isOver)
      shift
        .leave()
        .catch((error: unknown) => this.#crew.store.connection.isClosed || this.#announcer.error(toError(error)))
    await this.#until(
      shift,
      () => false,
      () => end,
    )
    this.abandon()
  }

  /** Resolves when the condition holds, the deadline has passed, or the shift is over. */
  #until(shift: Shift, condition: () => boolean, deadline: () => number): Promise<void> {
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined
      const look = (): void => {
        clearTimeout(timer)
        const left = deadline() - performance.now()
        if (shift.isOver || left <= 0 || condition()) {
          shift.onProgress = undefined
          resolve()
        } else if (left < Infinity) timer = setTimeout(look, left)
      }
      shift.onProgress = look
      look()
    })
  }
}
