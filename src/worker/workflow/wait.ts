import { decode } from '../../model/codec.ts'
import type { Detail } from '../../protocol/calls/workflows.ts'
import { deadlineOf, type StoredWait, type WaitKind, type WaitRecord } from '../../protocol/journal.ts'
import type { WorkflowRun } from './host.ts'
import { type Journal, waitDetail } from './journal.ts'

export interface WaitContext {
  readonly run: WorkflowRun
  readonly journal: Journal
}

/** A promise that tells when somebody awaits it. A wait that the handler has only begun does not suspend the run. */
export class WatchedPromise extends Promise<unknown> {
  static override readonly [Symbol.species]: PromiseConstructor = Promise
  onAwaited: (() => void) | undefined

  // oxlint-disable-next-line unicorn/no-thenable
  override then<Fulfilled = unknown, Rejected = never>(
    onFulfilled?: ((value: unknown) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.onAwaited?.()
    return super.then(onFulfilled, onRejected)
  }
}

/** One wait of one run. Each kind says how it opens, when it has ended, and what it answers. */
export abstract class Wait {
  readonly name: string
  readonly kind: WaitKind
  /** Missing until the server has it. */
  record: WaitRecord | undefined
  /** Whether the record has a change that only spares later runs some work, and so can wait for the run's report. */
  hasUnwritten = false
  protected readonly context: WaitContext

  constructor(context: WaitContext, kind: WaitKind, name: string) {
    this.context = context
    this.kind = kind
    this.name = name
  }

  /** The server's time at which the job must run again for this wait, even if nothing else happens. */
  get deadline(): number | undefined {
    return this.record && deadlineOf(this.record)
  }

  /** The wait is this one, if an earlier run recorded it. Returns true if its recorded answer stands. */
  resume({ record, order }: StoredWait): boolean {
    this.record = record
    return order > 0
  }

  /** Whether the handler, which has asked for this wait's name again with `other`, means the same wait. */
  isSameAs(_other: this): boolean {
    return true
  }

  /** Does the next thing that must be done before the wait can end. It returns nothing if there is none. */
  abstract prepare(): Promise<void> | undefined

  /** The server's time at which the wait ended, if the journal's facts show that it has. */
  abstract endedAt(): number | undefined

  /** The details that record the end, and the text from which `answer` works. */
  end(order: number): { details: Detail[]; text: string } {
    return { details: [waitDetail(this.name, this.record!, order)], text: '' }
  }

  async answer(text: string): Promise<unknown> {
    return text === '' ? undefined : decode(text)
  }

  /** Records the opening, and gives the server's time. */
  protected async open(fields: Partial<WaitRecord>, ...more: ((number: number) => Detail)[]): Promise<number> {
    const { journal } = this.context
    const record = { ...fields, kind: this.kind, number: journal.nextWaitNumber(this.name) }
    const openedAt = await journal.write([waitDetail(this.name, record), ...more.map((each) => each(record.number))])
    this.record = { ...record, openedAt }
    return openedAt
  }

  /** The deadline, if it has passed. */
  protected timedOutAt(): number | undefined {
    const { deadline } = this
    if (deadline === undefined || deadline > this.context.journal.facts.now) return undefined
    return Math.max(deadline, this.record!.openedAt!)
  }
}
