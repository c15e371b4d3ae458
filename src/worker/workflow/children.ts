import { isDeepStrictEqual } from 'node:util'
import * as check from '../../model/check.ts'
import { decode } from '../../model/codec.ts'
import { formatNumber } from '../../model/counts.ts'
import { type Queue, queueRule } from '../../model/definitions.ts'
import { MINUTE, SECOND } from '../../model/duration.ts'
import { describeError, permanent, RailError, show } from '../../model/errors.ts'
import { newId } from '../../model/ids.ts'
import type { Outgoing } from '../../model/prepare.ts'
import type { JobSettings } from '../../model/sending.ts'
import { isTracing, traceSend } from '../../model/tracing.ts'
import { type ChildOutcome, MAX_CHILDREN, type OnFailure } from '../../model/workflow.ts'
import { type Detail, NO_CHANGE } from '../../protocol/calls/workflows.ts'
import {
  BATCH_BYTES,
  BATCH_CHILDREN,
  type ChildBatch,
  type ChildEnding,
  childSuffix,
  endingsWithin,
  errorOfChild,
  type Family,
  type FamilyPlan,
  formatParent,
  indexOfChild,
  newFamily,
  parseChildEnding,
  type StoredWait,
} from '../../protocol/journal.ts'
import { prepareChildren } from './child-items.ts'
import { decodeFailure } from '../../model/failures.ts'
import { waitDetail } from './journal.ts'
import { Wait, type WaitContext } from './wait.ts'

/** How long after seeing its family open a run may still add children. The record of a closed family outlasts this. */
const VALID_FOR = 5 * MINUTE
/** How long the parent is suspended when the server has no room for its children. */
const TRY_AGAIN_AFTER = SECOND

const LOST: ChildEnding = { token: '', id: '', outcome: 'removed', content: '' }

const childrenOptions = check.options({ onFailure: check.oneOf('throw', 'cancel', 'collect') })

function outcomeOf(ending: ChildEnding): ChildOutcome {
  if (ending.outcome !== 'completed') return { ok: false, error: errorOfChild(ending) }
  return { ok: true, result: ending.content === '' ? undefined : decode(ending.content) }
}

/** `job.children`, and `job.child` as a list of one. */
export class Children extends Wait {
  readonly #queue: Queue
  readonly #items: unknown[]
  readonly #onFailure: OnFailure
  /** Made at the call, since families that share a call to the server are stored in the order of their tokens. */
  readonly #firstToken = newId()
  /** The family as this run began it, until a reading of the facts has it. */
  #begun: { family: Family; at: number } | undefined
  #jobs: Promise<Outgoing<JobSettings>[]> | undefined
  #tryAgainAt: number | undefined
  /** This run has begun the family, and expects to send all of it at once. */
  #fitsOneCall = false

  constructor(
    context: WaitContext,
    kind: 'child' | 'children',
    name: string,
    given: { queue: unknown; items: unknown; options?: unknown },
  ) {
    super(context, kind, name)
    this.#queue = queueRule(given.queue, 'The second argument')
    this.#onFailure = childrenOptions(given.options, 'options').onFailure ?? 'throw'
    if (!Array.isArray(given.items)) throw check.invalid('items', given.items, 'an array of { data, ...options }')
    if (given.items.length > MAX_CHILDREN) {
      const counts = `${formatNumber(given.items.length)} children, and the limit is ${formatNumber(MAX_CHILDREN)}`
      const remedy = 'Use several calls, or give each child a range of the work'
      throw permanent(new RailError('TOO_LARGE', `${show(name)} has ${counts}. ${remedy}.`))
    }
    this.#items = [...(given.items as unknown[])]
    // As with `enqueue`, the data is read during the call, so the handler may change it afterwards.
    if (!context.journal.earlier?.waits.has(name)) this.#prepared().catch(() => {})
  }

  override get deadline(): number | undefined {
    return this.#tryAgainAt
  }

  get queueName(): string {
    return this.#queue.name
  }

  /** Whether it has yet to send children of a group, whom those of a later wait would overtake. */
  get mayBeOvertaken(): boolean {
    if (!this.record || this.record.kind === 'supplied' || this.#fitsOneCall) return false
    const { token, endedAt } = this.#family
    const isUnsent = this.record.replaces === token || (this.record.sent !== token && endedAt === undefined)
    const optionsOf = (item: unknown): unknown =>
      this.kind === 'child' ? (item as { options: unknown }).options : item
    return (
      isUnsent && this.#items.map(optionsOf).some((options) => check.isRecord(options) && options.group !== undefined)
    )
  }

  override resume(stored: StoredWait): boolean {
    const hasAnswer = super.resume(stored)
    const { rerunsOnRetry, ...record } = stored.record
    if (record.kind === 'supplied') return true
    const { token, isAbandoned, completed, total } = this.#family
    const isRetried = this.#retries >= (rerunsOnRetry ?? Infinity) && completed < total
    if (!isRetried && !isAbandoned) return hasAnswer
    this.record = { ...record, replaces: token }
    return false
  }

  override isSameAs(other: this): boolean {
    const dataOf = (items: unknown[]): unknown[] => items.map((item) => (check.isRecord(item) ? item.data : item))
    return other.#queue.name === this.#queue.name && isDeepStrictEqual(dataOf(other.#items), dataOf(this.#items))
  }

  prepare(): Promise<void> | undefined {
    if (!this.record) return this.#open()
    const { token, heard, expected, endedAt } = this.#family
    // Until the last of the old family has reported, one of them may yet complete.
    if (this.record.replaces === token) return heard >= expected ? this.#reopen() : undefined
    if (this.record.sent === token || endedAt !== undefined) return undefined
    return this.context.journal.facts.now >= (this.#tryAgainAt ?? 0) ? this.#send() : undefined
  }

  endedAt(): number | undefined {
    const { token, endedAt } = this.#family
    return this.record!.replaces === token ? undefined : endedAt
  }

  override end(order: number): { details: Detail[]; text: string } {
    this.record = { ...this.record!, rerunsOnRetry: undefined }
    return super.end(order)
  }

  /** What an operator's retry must know, if the job fails now. `order` is 0 while the wait is open. */
  rerunOnRetry(order: number): Detail[] {
    if (!this.record || this.record.kind === 'supplied' || this.#onFailure === 'collect') return []
    return [waitDetail(this.name, { ...this.record, rerunsOnRetry: this.#retries + 1 }, order)]
  }

  override async answer(text: string): Promise<unknown> {
    const outcomes = this.record!.kind === 'supplied' ? await this.#supplied(text) : await this.#outcomes()
    if (this.#onFailure === 'collect') return outcomes.map(({ outcome }) => outcome)
    const results = outcomes.map(({ id, outcome }) => {
      if (outcome.ok) return outcome.result
      const { name, message } = outcome.error
      const child = `The child ${id} of ${show(this.name)}, in the queue ${show(this.#queue.name)},`
      throw permanent(new RailError('JOB_FAILED', `${child} failed. ${name}: ${message}`, { id, cause: outcome.error }))
    })
    return this.kind === 'child' ? results[0] : results
  }

  get #retries(): number {
    return this.context.run.stored.metadata.retries ?? 0
  }

  get #family(): Family {
    const read = this.context.journal.facts.families.get(this.record!.number)
    return this.#begun && read?.token !== this.#begun.family.token ? this.#begun.family : read!
  }

  async #prepared(): Promise<Outgoing<JobSettings>[]> {
    const family = this.record && this.record.kind !== 'supplied' ? this.#family : undefined
    if (family && (family.total !== this.#items.length || family.queue !== this.#queue.name)) {
      const was = `${family.total} children in ${show(family.queue)}`
      const is = `${this.#items.length} in ${show(this.#queue.name)}`
      const remedy = 'Make the list in a step, so that every run has the same one'
      throw permanent(new RailError('INVALID_OPTION', `${show(this.name)} had ${was}, and now has ${is}. ${remedy}.`))
    }
    return (this.#jobs ??= prepareChildren(this.context.run, this.#queue, this.#items, this.kind === 'child'))
  }

  #plan(token: string): FamilyPlan {
    return {
      token,
      queue: this.#queue.name,
      home: this.context.run.handler.source.name,
      total: this.#items.length,
      onFailure: this.#onFailure,
    }
  }

  async #open(): Promise<void> {
    const jobs = await this.#prepared()
    this.#fitsOneCall =
      jobs.length <= BATCH_CHILDREN && jobs.reduce((sum, { data }) => sum + data.length, 0) < BATCH_BYTES
    const plan = this.#plan(this.#firstToken)
    const at = await this.open({}, (number) => familyDetail(number, plan))
    this.#begun = { at, family: newFamily(plan, at) }
  }

  async #reopen(): Promise<void> {
    const { journal } = this.context
    await this.#prepared()
    await journal.write([waitDetail(this.name, this.record!), familyDetail(this.record!.number, this.#plan(newId()))])
    await journal.refresh()
  }

  async #send(): Promise<void> {
    const { run, journal } = this.context
    const { token, completed, heard } = this.#family
    const jobs = await this.#prepared()
    // An earlier run may have ended before the replicas had the family. If a failover then undid it, the next run would
    // make these children again.
    if (!this.#begun) await journal.write([NO_CHANGE])
    const endings = completed + heard > 0 || this.record!.replaces ? await this.#endings(0, jobs.length) : []
    const seenAt = Math.max(journal.facts.now, this.#begun?.at ?? 0)
    const parent = formatParent(token, this.record!.number, run.stored.id, run.handler.source.name)
    const sendAll = async (trace?: string): Promise<unknown[]> => {
      let next: number | undefined = 0
      while (next !== undefined && next < jobs.length) {
        const batch = this.#batch(jobs, endings, next, trace ? { parent, trace } : { parent })
        next = await run.host.addChildren(run, { ...batch, validUntil: seenAt + VALID_FOR })
      }
      if (next !== undefined) this.record = { ...this.record!, sent: token }
      return jobs
    }
    await (isTracing() ? traceSend(this.#queue.name, sendAll) : sendAll())
    if (this.record!.sent === token) {
      this.#jobs = this.#tryAgainAt = undefined
      this.hasUnwritten = true
    } else {
      this.#fitsOneCall = false
      await journal.refresh()
      this.#tryAgainAt = journal.facts.now + TRY_AGAIN_AFTER
    }
  }

  #batch(
    jobs: Outgoing<JobSettings>[],
    endings: (ChildEnding | undefined)[],
    from: number,
    shared: JobSettings,
  ): Omit<ChildBatch, 'validUntil'> {
    const { token, home } = this.#family
    const { name, policy } = this.#queue
    const children: Outgoing<JobSettings>[] = []
    let formerIds: ChildBatch['formerIds']
    let to = from
    for (let bytes = 0; to < jobs.length && children.length < BATCH_CHILDREN && bytes < BATCH_BYTES; to++) {
      const { settings, data } = jobs[to]!
      const ending = endings.at(to)
      if (ending?.token === token || ending?.outcome === 'completed' || ending?.outcome === 'unstorable') continue
      const id = token + childSuffix(to)
      if (ending) (formerIds ??= {})[id] = ending.id
      children.push({ id, settings: settings ? { ...settings, ...shared } : shared, data })
      bytes += data.length
    }
    return { queue: { name, policy }, home, token, from, to, children, formerIds }
  }

  async #endings(from: number, to: number): Promise<(ChildEnding | undefined)[]> {
    const within = endingsWithin(this.#family)
    if (within) return within.slice(from, to)
    const { run } = this.context
    const { bytes, total } = this.#family
    const pageSize = Math.max(1, Math.min(BATCH_CHILDREN, Math.floor((BATCH_BYTES * total) / Math.max(bytes, 1))))
    const endings: (ChildEnding | undefined)[] = []
    for (let at = from; at < to; at += pageSize) {
      const page = await run.host.readEndings(run, this.record!.number, at, Math.min(pageSize, to - at))
      endings.push(...page.map(parseChildEnding))
    }
    return endings
  }

  async #outcomes(): Promise<{ id: string; outcome: ChildOutcome }[]> {
    const { total, failure, isTooLarge } = this.#family
    const failedAt = this.#onFailure === 'collect' || !failure ? -1 : indexOfChild(failure)
    if (failedAt < 0 && isTooLarge) {
      const remedy = 'Have each child store its output elsewhere and return a reference, or use several calls'
      const problem = `The children of ${show(this.name)} completed, but their results take more than 64 MiB`
      throw permanent(new RailError('TOO_LARGE', `${problem}. ${remedy}.`))
    }
    const endings = await (failedAt < 0 ? this.#endings(0, total) : this.#endings(failedAt, failedAt + 1))
    return endings.map((ending = LOST) => ({ id: ending.id, outcome: outcomeOf(ending) }))
  }

  /** The test kit gives a result, or an error, for each child. The children are checked and shown to it all the same. */
  async #supplied(text: string): Promise<{ id: string; outcome: ChildOutcome }[]> {
    const { run } = this.context
    const children = await this.#prepared()
    const batch = {
      queue: { name: this.#queue.name, policy: this.#queue.policy },
      home: '',
      token: '',
      from: 0,
      to: children.length,
      validUntil: 0,
      formerIds: undefined,
    }
    await run.host.addChildren(run, { ...batch, children })
    const given = decode(text)
    const answers = this.kind === 'child' ? [given] : given
    if (!Array.isArray(answers) || answers.length !== children.length)
      throw check.invalid(
        `options.waits[${show(this.name)}]`,
        given,
        `an array of ${children.length} results or errors`,
      )
    return answers.map((answer: unknown) => {
      const failure = check.isRecord(answer) ? answer[SUPPLIED_FAILURE] : undefined
      if (typeof failure !== 'string') return { id: newId(), outcome: { ok: true, result: answer } }
      return {
        id: newId(),
        outcome: { ok: false, error: { ...describeError(decodeFailure(failure) as Error), stack: undefined } },
      }
    })
  }
}

/** The field under which the test kit puts a child's error, among the results that it supplies. */
export const SUPPLIED_FAILURE = 'ticketrail.failure'

function familyDetail(number: number, plan: FamilyPlan): Detail {
  return { kind: 'family', field: `family:${number}`, order: 0, text: JSON.stringify(newFamily(plan, undefined)) }
}
