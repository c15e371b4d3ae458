import { permanent, RailError, show } from '../../model/errors.ts'
import type { Wake } from '../../model/workflow.ts'
import type { Detail } from '../../protocol/calls/workflows.ts'
import { Children } from './children.ts'
import { wraps } from '../../model/failures.ts'
import type { WorkflowRun } from './host.ts'
import { type Journal, nameTaken, waitDetail } from './journal.ts'
import { Receive } from './receive.ts'
import type { Turns } from './turns.ts'
import { type Wait, WatchedPromise } from './wait.ts'

/** A loop that reuses one name gets the same answer at once, and would spin for ever. */
const MAX_REPEATS = 1000

export interface WaitsOwner {
  readonly run: WorkflowRun
  readonly journal: Journal
  readonly turns: Turns
  /** Whether no step or other call of the handler is in flight. */
  readonly isIdle: boolean
  /** The handler has begun to await a wait that has not ended. */
  onAwaited(): void
  onChange(): void
}

/** A wait that the handler has asked for in this run. */
class Asked {
  readonly wait: Wait
  settle!: (answer: Promise<unknown>) => void
  readonly promise: WatchedPromise = new WatchedPromise((resolve) => (this.settle = resolve))
  /** 0 until it has ended. */
  order = 0
  isAnswered = false
  isAwaited = false
  /** Another wait has ended while this one was open, so it may be the loser of a race. */
  isOutlasted = false
  rejection: { error: unknown } | undefined = undefined
  repeats = 0

  constructor(wait: Wait) {
    this.wait = wait
    // A handler may await one wait while another fails, which must not end the process.
    this.promise.catch(() => {})
  }
}

/** The waits of one run. */
export class Waits {
  readonly #owner: WaitsOwner
  readonly #asked = new Map<string, Asked>()
  /** In the order that the handler asked for them. */
  readonly #open = new Set<Asked>()
  #lastAnswered: Asked | undefined

  constructor(owner: WaitsOwner) {
    this.#owner = owner
  }

  get hasOpen(): boolean {
    return this.#open.size > 0
  }

  get isAwaited(): boolean {
    for (const { isAwaited } of this.#open) if (isAwaited) return true
    return false
  }

  get openNames(): string[] {
    return Array.from(this.#open, ({ wait }) => wait.name)
  }

  kindOf(name: string): string | undefined {
    return this.#asked.get(name)?.wait.kind
  }

  add(wait: Wait): Promise<unknown> {
    const stored = this.#owner.journal.earlier?.waits.get(wait.name)
    const kind = this.kindOf(wait.name) ?? stored?.record.kind ?? wait.kind
    if (kind !== wait.kind && kind !== 'supplied') throw nameTaken(wait.name, `job.${kind}`, `job.${wait.kind}`)
    const earlier = this.#asked.get(wait.name)
    if (earlier) return repeat(earlier, wait)

    const hasAnswer = stored !== undefined && wait.resume(stored)
    const asked = this.#ask(wait)
    if (hasAnswer) this.#answer(asked, stored.order, wait.answer(stored.text))
    else this.#open.add(asked)
    return asked.promise
  }

  /** Opens the new waits, enqueues children, and the like. It returns nothing if there is no such work. */
  prepare(isHandlerBusy: boolean): Promise<unknown> | undefined {
    this.#chooseReceivers(isHandlerBusy)
    const work: Promise<void>[] = []
    const queuesInUse = new Set<string>()
    for (const asked of this.#open) {
      const { wait } = asked
      if (wait instanceof Children && queuesInUse.has(wait.queueName)) continue
      if (wait instanceof Children && wait.mayBeOvertaken) queuesInUse.add(wait.queueName)
      const preparing = wait.prepare()
      if (preparing) work.push(preparing.catch((error: unknown) => this.#refuse(asked, error)))
    }
    return work.length > 0 ? Promise.all(work) : undefined
  }

  /**
   * Records the waits that the facts show to have ended, earliest first, and says whether there were any. A receive
   * ends alone, since the answers before it may lead the handler to a newer receive for the same message.
   */
  endSome(): boolean {
    const ended = [...this.#open]
      .flatMap((asked) => {
        const at = asked.wait.record && asked.wait.endedAt()
        return at === undefined ? [] : { asked, at }
      })
      .sort((a, b) => a.at - b.at)
    const firstReceive = ended.findIndex(({ asked }) => asked.wait instanceof Receive)
    for (const { asked } of firstReceive < 0 ? ended : ended.slice(0, Math.max(1, firstReceive))) this.#end(asked)
    return ended.length > 0
  }

  /** What must wake the job, if it suspends now. */
  wake(): Wake {
    const waits = Array.from(this.#open, ({ wait }) => wait)
    const at = Math.min(...waits.map(({ deadline }) => deadline ?? Infinity))
    const messages = [...new Set(waits.flatMap((wait) => (wait instanceof Receive ? wait.message.name : [])))]
    return {
      at: at === Infinity ? undefined : at,
      messages: messages.length > 0 ? messages : undefined,
      signals: this.#owner.journal.facts.signals,
    }
  }

  unwritten(): Detail[] {
    return [...this.#open].flatMap(({ wait }) => (wait.hasUnwritten ? waitDetail(wait.name, wait.record!) : []))
  }

  /**
   * The run fails with `thrown`. An operator's retry must run again the failed children that it died of, and those of
   * the waits that it had not seen end. A failure that the handler caught and went past stays as it is.
   */
  toRerunOnRetry(thrown: unknown, hasGonePast: (order: number) => boolean): Detail[] {
    return [...this.#asked.values()].flatMap((asked) => {
      const { wait, order, isAnswered, isAwaited, rejection } = asked
      if (!(wait instanceof Children)) return []
      const isLast = asked === this.#lastAnswered && !hasGonePast(order)
      const isCulprit = rejection && (wraps(thrown, rejection.error) || isLast || !isAwaited)
      return isCulprit || !isAnswered ? wait.rerunOnRetry(order) : []
    })
  }

  #ask(wait: Wait): Asked {
    const asked = new Asked(wait)
    asked.promise.onAwaited = () => {
      asked.isAwaited = true
      if (this.#open.has(asked)) this.#owner.onAwaited()
    }
    this.#asked.set(wait.name, asked)
    return asked
  }

  /**
   * Of several receives for one message, the newest gets it. The loser of a race gets none while the handler is busy,
   * since it may be on its way to a newer receive, as in a loop that sends reminders.
   */
  #chooseReceivers(isHandlerBusy: boolean): void {
    const served = new Set<string>()
    for (const { wait, isOutlasted } of [...this.#open].reverse()) {
      if (!(wait instanceof Receive)) continue
      wait.mayTake = !served.has(wait.message.name) && !(isOutlasted && isHandlerBusy)
      served.add(wait.message.name)
    }
  }

  #end(asked: Asked): void {
    const { journal } = this.#owner
    const { wait } = asked
    const order = journal.nextOrder()
    try {
      const { details, text } = wait.end(order)
      const answer = this.#isForegone(wait)
        ? this.#answerAtOnce(wait, details, text)
        : answerOnceWritten(journal.write(details), wait.answer(text))
      this.#open.delete(asked)
      this.#answer(asked, order, answer)
    } catch (error) {
      this.#refuse(asked, error)
    }
  }

  /** Children that have ended stay so. With no other wait to race them, any run would give the same answer next. */
  #isForegone(wait: Wait): boolean {
    return wait instanceof Children && this.#open.size === 1 && this.#owner.isIdle
  }

  /** A handler that now returns, or writes something else, has the record go with that. */
  #answerAtOnce(wait: Wait, details: Detail[], text: string): Promise<unknown> {
    this.#owner.journal.defer(details)
    return wait.answer(text)
  }

  #answer(asked: Asked, order: number, answer: Promise<unknown>): void {
    asked.order = order
    const inTurn = this.#owner.turns.take(order, answer)
    const onAnswered = (rejection?: Asked['rejection']): void => {
      asked.isAnswered = true
      asked.rejection = rejection
      this.#lastAnswered = asked
      for (const other of this.#open) other.isOutlasted = true
      asked.settle(inTurn)
    }
    inTurn.then(
      () => onAnswered(),
      (error: unknown) => onAnswered({ error }),
    )
  }

  /** The wait cannot go on. Nothing is recorded of that, so the handler may mend its input and ask again. */
  #refuse(asked: Asked, error: unknown): void {
    this.#open.delete(asked)
    this.#asked.delete(asked.wait.name)
    asked.settle(this.#owner.turns.take(Infinity, Promise.reject(error as Error)))
    this.#owner.onChange()
  }
}

async function answerOnceWritten(writing: Promise<unknown>, answer: Promise<unknown>): Promise<unknown> {
  await Promise.all([writing, answer.catch(() => {})])
  return answer
}

function repeat(asked: Asked, again: Wait): Promise<unknown> {
  const isSame = asked.wait.isSameAs(again)
  if (isSame && (!asked.isAnswered || ++asked.repeats < MAX_REPEATS)) return asked.promise
  const how = isSame ? `${MAX_REPEATS} times` : 'again with other arguments'
  const problem = `The handler has asked for the wait ${show(asked.wait.name)} ${how}, and a name waits only once`
  throw permanent(new RailError('INVALID_OPTION', `${problem}. In a loop, put the number of the turn in the name.`))
}
