import { clearInterval, clearTimeout, setInterval, setTimeout } from 'node:timers'
import * as check from '../../model/check.ts'
import { type Queue, queueRule, type Subscription } from '../../model/definitions.ts'
import { DAY, formatDuration, SECOND } from '../../model/duration.ts'
import { closedError, RailError, show, toError } from '../../model/errors.ts'
import type { Logger } from '../../model/logger.ts'
import { jobRefRule } from '../../model/sending.ts'
import type { JobUpdate } from '../../model/updates.ts'
import type { Store } from '../../store/store.ts'
import { QueueWatches } from './queue-watches.ts'
import type { UpdateStream } from './stream.ts'

/** Watches are renewed this often while messages cannot reach the process, and otherwise every tenth time. */
const POLL_EVERY = 500
const POLLS_FOR_A_RENEWAL = 10

const watchOptions = check.options({ signal: check.abortSignal })
const watchQueueOptions = check.options({ signal: check.abortSignal, onGap: check.callable<() => unknown>() })
const resultOptions = check.options({ signal: check.abortSignal, waitFor: check.duration(1, 24 * DAY) })

function namesJob(given: unknown): boolean {
  return given !== undefined && (!check.isRecord(given) || 'id' in given || 'key' in given)
}

/** `rail.watch` and `rail.result`. */
export class Watcher {
  readonly #store: Store
  readonly #logger: Logger
  /** By the start of the queue's keys. */
  readonly #queues = new Map<string, QueueWatches>()
  /** It keeps the process alive, which sockets do not. */
  #poller: NodeJS.Timeout | undefined
  #open = 0
  #polls = 0
  #hasBeenLive = false
  #isClosed = false

  constructor(store: Store, logger: Logger) {
    this.#store = store
    this.#logger = logger
    store.mailbox.on('updates', ({ base, at, updates }) => this.#queues.get(base)?.onMessage(updates, Number(at)))
    store.mailbox.on('live', () => {
      for (const watches of this.#queues.values()) watches.renew(this.#hasBeenLive)
      this.#hasBeenLive = true
    })
  }

  watch(source: Queue | Subscription, second: unknown, third: unknown): UpdateStream {
    const { name } = source?.kind === 'subscription' ? source : queueRule(source, 'The first argument')
    if (namesJob(second) || third !== undefined) {
      const job = jobRefRule(second, 'The job')
      const { signal } = watchOptions(third, 'options')
      return this.#start(name, signal, (watches, onEnd) => watches.watchJob(job, onEnd))
    }
    const { signal, onGap } = watchQueueOptions(second, 'options')
    const noteGap = (): void => {
      const failed = (error: unknown): void =>
        this.#logger.error(`onGap of ${show(name)} failed: ${toError(error).message}`)
      Promise.resolve().then(onGap).catch(failed)
    }
    return this.#start(name, signal, (watches, onEnd) => watches.watchAll(noteGap, onEnd))
  }

  async result(queue: Queue, job: unknown, options: unknown): Promise<unknown> {
    const { name, result: schema } = queueRule(queue, 'The first argument')
    if (!schema) {
      const remedy = `Give it one, such as result: typed<string>(), or use rail.watch to wait for a job's end`
      throw new RailError('INVALID_OPTION', `${show(name)} has no result schema, so it stores no results. ${remedy}.`)
    }
    const { waitFor = 30 * SECOND, signal } = resultOptions(options, 'options')
    const stream = this.watch(queue, job, { signal })
    let last: JobUpdate | undefined
    const timer = setTimeout(() => {
      const message = `The job of ${show(name)} is still ${last?.state ?? 'unread'} after ${formatDuration(waitFor)}. It goes on. Ask again, or raise waitFor.`
      stream.end(new RailError('TIMEOUT', message, { id: last?.id }))
    }, waitFor)
    try {
      for await (last of stream);
    } finally {
      clearTimeout(timer)
    }
    if (last?.error) {
      const message = `Job ${last.id} of ${show(name)} gave no result. ${last.error.name}: ${last.error.message}`
      throw new RailError('JOB_FAILED', message, { id: last.id, cause: toError(last.error) })
    }
    if (last && 'result' in last) return last.result
    if (last?.state === 'completed') {
      const cause = 'Its worker kept none, as when that worker has an older definition with no result schema'
      const remedy = `Raise the queue's version along with such a change, so that new jobs wait for new workers`
      throw new RailError('JOB_FAILED', `Job ${last.id} of ${show(name)} gave no result. ${cause}. ${remedy}.`, {
        id: last.id,
      })
    }
    throw signal?.aborted ? signal.reason : closedError()
  }

  close(): void {
    this.#isClosed = true
    for (const watches of this.#queues.values()) watches.close()
    clearInterval(this.#poller)
  }

  #start(
    name: string,
    signal: AbortSignal | undefined,
    begin: (watches: QueueWatches, onEnd: () => void) => UpdateStream,
  ): UpdateStream {
    if (this.#isClosed) throw closedError()
    const base = this.#store.keys.queue(name)
    if (!this.#queues.has(base)) this.#queues.set(base, new QueueWatches(this.#store, name))
    this.#store.mailbox.open()
    this.#open++
    this.#poller = (this.#poller ?? setInterval(() => this.#poll(), POLL_EVERY)).ref()
    const abort = (): void => void stream.return()
    const stream = begin(this.#queues.get(base)!, () => {
      signal?.removeEventListener('abort', abort)
      if (--this.#open === 0) this.#poller?.unref()
    })
    if (signal?.aborted) abort()
    else signal?.addEventListener('abort', abort)
    return stream
  }

  #poll(): void {
    const isDue = ++this.#polls % POLLS_FOR_A_RENEWAL === 0 || !this.#store.mailbox.isLive
    for (const [base, watches] of this.#queues) {
      if (watches.isIdle) this.#queues.delete(base)
      else if (isDue) watches.renew(false)
    }
    if (this.#queues.size > 0) return
    clearInterval(this.#poller)
    this.#poller = undefined
  }
}
