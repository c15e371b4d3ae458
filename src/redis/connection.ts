import { performance } from 'node:perf_hooks'
import { clearTimeout, setImmediate, setTimeout } from 'node:timers'
import { setTimeout as sleep } from 'node:timers/promises'
import { formatDuration } from '../model/duration.ts'
import { closedError, RailError } from '../model/errors.ts'
import { isReplyError, type Link } from './link.ts'
import { Links } from './links.ts'
import { explainRefusal, remedyFor } from './refusals.ts'
import { countReplicas } from './replication.ts'
import type { Target } from './target.ts'

export interface ConnectionOptions {
  /** Called at first use, and again after it has failed. */
  findTarget: () => Target | Promise<Target>
  callTimeout: number
  /** How many replicas must have a confirmed write. */
  replicas?: number
}

export interface CallOptions {
  /** Whether the call changes anything, and so has an outcome that may be unknown. */
  writes?: boolean
  /** Whether it waits for the replicas that the rail asks for. */
  confirm?: boolean
  /** By `performance.now()`. Default: `callTimeout` from now. */
  deadline?: number
  /** Called when a copy of the call is sent again after it may have arrived. */
  onResend?: () => void
}

/** One call, across all the times that it is sent. */
interface Call {
  isOver: boolean
  /** Copies that were sent and not refused. */
  copies: number
  problem?: Error
  abandon: (isClosing: boolean) => void
}

/** The pause before the next try, after `tries` have failed. */
export function retryPause(tries: number): number {
  return Math.min(5 * 2 ** tries, 400)
}

/**
 * Gets a call to the right server, through reconnections and failovers, until its deadline.
 * A call is sent again if its reply is lost, so each must be safe to run twice.
 */
export class Connection {
  readonly callTimeout: number
  readonly #options: ConnectionOptions
  readonly #calls = new Set<Call>()
  #links: Links | undefined
  #starting: Promise<Links> | undefined
  #isClosed = false

  constructor(options: ConnectionOptions) {
    this.#options = options
    this.callTimeout = options.callTimeout
  }

  get isClosed(): boolean {
    return this.#isClosed
  }

  get isCluster(): boolean {
    return this.#links?.target.kind === 'cluster'
  }

  links(): Promise<Links> {
    // Finding the target may start an embedded server, which nothing would stop.
    if (this.#isClosed) return Promise.reject(closedError())
    return (this.#starting ??= this.#start())
  }

  /** Calls `send` with a link to the key's server, as often as it takes. */
  call<T>(key: string, send: (link: Link) => Promise<T>, options: CallOptions = {}): Promise<T> {
    if (this.#isClosed) return Promise.reject(closedError())
    return new Promise((resolve, reject) => {
      const end = (): void => {
        call.isOver = true
        clearTimeout(timer)
        this.#calls.delete(call)
      }
      const fail = (error: unknown): void => {
        end()
        reject(options.writes && call.copies > 0 ? unknownOutcome(error as Error) : error)
      }
      const call: Call = {
        isOver: false,
        copies: 0,
        abandon: (isClosing) => {
          if (!call.isOver) fail(isClosing ? closedError() : this.#lateError(call))
        },
      }
      this.#deliver(key, send, options, call).then((reply) => {
        end()
        resolve(reply as T)
      }, fail)
      // With a link at hand the call has gone by now, and the server works while the books are kept.
      this.#calls.add(call)
      const timeout =
        options.deadline === undefined ? this.callTimeout : Math.ceil(options.deadline - performance.now())
      // If the event loop was blocked, the reply may be waiting to be read.
      const timer = setTimeout(() => setImmediate(call.abandon, false), Math.max(1, timeout))
    })
  }

  close(): void {
    this.#isClosed = true
    for (const call of this.#calls) call.abandon(true)
    this.#links?.close()
  }

  async #start(): Promise<Links> {
    try {
      // A socket that has gone silent must be given up early enough to try another.
      const silenceMs = Math.min(Math.max(this.callTimeout / 2.5, 1000), 8000)
      this.#links = new Links(await this.#options.findTarget(), silenceMs)
      if (this.#isClosed) this.#links.close()
      return this.#links
    } catch (error) {
      await Promise.resolve()
      this.#starting = undefined
      throw error
    }
  }

  async #deliver<T>(
    key: string,
    send: (link: Link) => Promise<T>,
    options: CallOptions,
    call: Call,
  ): Promise<T | undefined> {
    for (let tries = 0; !call.isOver; tries++) {
      let link: Link | undefined
      let isUnanswered = false
      try {
        link = this.#links?.ready(key) ?? (await (await this.links()).get(key))
        if (call.isOver) break
        if (link.isClosed) throw link.failure
        if (call.copies++ > 0) options.onResend?.()
        isUnanswered = true
        const reply = await send(link)
        isUnanswered = false
        if (options.confirm && this.#options.replicas) await this.#confirm(link, this.#options.replicas, call)
        return reply
      } catch (error) {
        if (error instanceof RailError) throw error
        if (isUnanswered && isReplyError(error)) call.copies--
        if (!isReplyError(error)) call.problem = link?.failure ?? (error as Error)
        // Valkey does not keep a script that it has refused, so every other refusal is one that hides the reason.
        else if (remedyFor(error, this.isCluster) !== 'reload') call.problem = error
        if (isReplyError(error) && this.#recoverFrom(error, link) && tries < 2) continue
        await sleep(retryPause(tries), undefined, { ref: false })
      }
    }
    return undefined
  }

  /** Throws if trying again cannot help. Returns true if there is no need to pause first. */
  #recoverFrom(refusal: Error, link: Link | undefined): boolean {
    const remedy = remedyFor(refusal, this.isCluster)
    const error = explainRefusal(refusal)
    if (!remedy) throw error
    if (remedy === 'reload') link?.forgetScripts()
    if (remedy === 'reroute') this.#links?.reroute(link?.address)
    if (remedy === 'leave' && link) this.#links?.leave(link.address)
    return remedy === 'reload' || remedy === 'reroute'
  }

  async #confirm(link: Link, replicas: number, call: Call): Promise<void> {
    while (!call.isOver) {
      const count = await countReplicas(link, replicas)
      if (count >= replicas) return
      call.problem = new Error(`the primary has the write, but only ${count} of ${replicas} replicas confirmed it`)
    }
  }

  #lateError({ copies, problem }: Call): RailError {
    const within = `within ${formatDuration(this.callTimeout)}`
    const reason = problem ? ` (${problem.message || (problem as NodeJS.ErrnoException).code})` : ''
    const remedy = 'Check that it is up and can be reached, or raise callTimeout'
    return copies > 0
      ? new RailError('TIMEOUT', `The server gave no answer ${within}${reason}. ${remedy}.`, { cause: problem })
      : new RailError(
          'NOT_SENT',
          `The server could not be reached ${within}${reason}, so nothing was sent. ${remedy}.`,
          { cause: problem },
        )
  }
}

function unknownOutcome(cause: Error): RailError {
  return new RailError('OUTCOME_UNKNOWN', `The call may or may not have taken effect. ${cause.message}`, { cause })
}
