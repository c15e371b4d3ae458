import { performance } from 'node:perf_hooks'
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Handler } from '../../model/definitions.ts'
import { hasCode, toError } from '../../model/errors.ts'
import type { StoredLimit } from '../../model/limit.ts'
import type { Extras, Notices } from '../../protocol/calls/fetching.ts'
import type { FetchReply, FetchRequest } from '../../protocol/fetch.ts'
import type { QueueStore } from '../../store/worker/queue-store.ts'
import { Alarm } from '../../model/alarm.ts'
import { ActiveRuns, type RunsOwner } from '../run/active-runs.ts'
import type { ClaimedRun } from '../run/claim.ts'
import { Books } from './books.ts'
import { LimitsInForce } from './limits.ts'
import { isSuspect, suspectPlace } from '../run/trials.ts'
import { type Lane, Lanes } from './lanes.ts'
import { LateStarts, sharedDeadline } from './late-starts.ts'
import { type Pass, Permits } from '../permits/permits.ts'
import { gather } from './reporting.ts'
import type { Demand } from './sharing.ts'
import { Suspects } from './suspects.ts'

export interface ConsumerOwner extends RunsOwner {
  readonly workerId: string
  /** The worker is about to make its next calls. */
  readonly isDispatchDue: boolean
  /** Makes the calls that are due. */
  dispatch(): void
  /** The free slots that this consumer could use. It is below 0 if the consumer has more than it should. */
  roomFor(consumer: QueueConsumer): number
  onSettled(runs: ClaimedRun[], refused: string[]): void
  onNotices(consumer: QueueConsumer, notices: Notices): void
  /** The server has taken this epoch off the queue. */
  onFenced(): void
  /** The epochs among these that are dead for good. */
  findDeparted(epochs: string[]): Promise<string[]>
}

/** How things stood when a fetch was sent. */
interface Sent {
  readonly wakeups: number
  readonly at: number
  pass: Pass | undefined
}

/** What one script claims for a batch handler. */
const MAX_JOBS = 500

/** One worker's dealings with one queue: the fetches in flight, and what it knows of the work there. */
export class QueueConsumer {
  readonly handler: Handler
  readonly queue: QueueStore
  readonly active: ActiveRuns
  readonly limits: LimitsInForce = new LimitsInForce()
  readonly #owner: ConsumerOwner
  readonly #books: Books
  readonly #lanes: Lanes
  /** The ids of cancelled jobs that a call in flight may bring. */
  readonly #cancelled = new Set<string>()
  // An alarm that is too early costs one call, whose reply sets the right one.
  readonly #alarm = new Alarm(() => this.poke())
  readonly #lateStarts = new LateStarts()
  readonly #suspects = new Suspects()
  /** Made when the queue first has a shared limit. */
  #permits: Permits | undefined
  #wakeups = 0
  #hasJoined = false
  #hasWork = true
  #hasBacklog = false
  #reserved = 0
  #claimed = 0
  #mustCall = true
  #mustSweep = true
  #sweptAt = 0
  #wakeAt = Infinity
  #hasStopped = false
  #stopListening: (() => void) | undefined

  constructor(owner: ConsumerOwner, handler: Handler, queue: QueueStore) {
    this.#owner = owner
    this.handler = handler
    this.queue = queue
    this.#lanes = new Lanes(handler.batch !== undefined)
    this.active = new ActiveRuns(owner, handler, queue, this)
    this.#books = new Books(this.active, handler.source.policy.delivery === 'at-most-once')
  }

  get hasJoined(): boolean {
    return this.#hasJoined
  }

  /** By `performance.now()`. */
  get sweptAt(): number {
    return this.#sweptAt
  }

  /** The server's time at which something next falls due, as last heard. */
  get wakeAt(): number {
    return Math.min(this.#wakeAt, this.#permits?.wakeAt ?? Infinity)
  }

  get canCall(): boolean {
    return this.#hasJoined ? this.#lanes.hasFree : !this.#lanes.isBusy
  }

  get isCalling(): boolean {
    return this.#lanes.isBusy || this.#permits?.isBusy === true
  }

  /** When the oldest call in flight was sent, or Infinity. */
  get waitingSince(): number {
    return this.#lanes.waitingSince
  }

  /** Whether there is something to say or ask even with no slot to fill. */
  get mustCall(): boolean {
    return this.#mustCall || this.active.ended.length > 0 || this.#books.hasOrphans || this.#permits?.mustCall === true
  }

  /** Slots that it uses or has asked for. A run that has ended keeps its slot until there is a lane to report it on. */
  get slotsTaken(): number {
    return this.active.slotsWith(this.#reserved) + (this.canCall ? 0 : this.#toSlots(this.active.ended.length))
  }

  /** Handlers that may be running, and jobs that it has claimed or asked for. */
  get load(): number {
    return this.active.running + this.active.aborted.count + this.#reserved
  }

  snapshot(): Demand {
    const { concurrency } = this.handler
    const taken = this.slotsTaken
    const hasPermits = this.#permits?.hasWork === true
    // Slots that it could not fill would be missed by the worker's other queues, in the same round of calls.
    const most = this.#permits && !this.#hasWork ? taken + this.#permits.mostFor(this.active.ended.length) : concurrency
    return {
      weight: this.handler.weight,
      concurrency: Math.min(concurrency, most),
      taken,
      running: this.active.slotsWith(0),
      reserved: this.#toSlots(this.#reserved),
      claimed: this.#claimed / (this.handler.batch?.size ?? 1),
      typicalMs: this.active.typicalMs,
      hasWork: this.#hasWork || hasPermits,
      hasBacklog: this.#hasBacklog || hasPermits,
      mustCall: this.mustCall,
      canCall: this.canCall,
      isCalling: this.#lanes.isBusy,
      failure: this.#lanes.failure,
      queue: this.queue,
    }
  }

  /** Its epoch has registered. */
  open(): void {
    this.#sweptAt = performance.now()
    this.#stopListening = this.queue.listen(this.#owner.epoch, this)
  }

  /** There may be work. Without a free slot, the call passes the wakeup on to another worker. */
  poke(): void {
    this.#noteWakeup()
    this.#owner.onChange()
  }

  /** A poke that does not wait for the end of the turn, since somebody's job is waiting. */
  wake(): void {
    this.#noteWakeup()
    this.#owner.dispatch()
  }

  /** Compares the worker's books with the server's, when there may be work. */
  sweep(): void {
    this.recheck()
    this.poke()
  }

  /** The slow re-check: a sweep that expects no work, and so takes one call and not every lane. */
  recheck(): void {
    this.#mustSweep = this.#mustCall = true
    this.#sweptAt = performance.now()
    this.#owner.onChange()
  }

  onPermits(): void {
    this.#permits?.refresh()
  }

  /** For the test kit: gives back at once the permits that lie unused. Returns whether there were any. */
  expirePermits(): boolean {
    return this.#permits?.expireAll() === true
  }

  cancel(id: string): void {
    // The message may have overtaken the claim that brings the job.
    if (!this.active.cancel(id) && this.#lanes.isBusy) this.#cancelled.add(id)
  }

  /** The process's place for a suspect is free again. `hasRun` is false if none came to fill it. */
  onSuspectPlaceFree(hasRun: boolean): void {
    if (this.#suspects.onPlaceFree(hasRun)) this.poke()
  }

  /** The process may be ended at any moment now, and that must not count against its jobs as a crash. */
  expectExit(): void {
    this.#hasStopped = true
    this.active.flush()
    if (!this.active.isSettled || this.isCalling) this.#mustCall = true
  }

  /** The worker has stopped. The next call carries the timings that are left. */
  signOff(): void {
    if (this.active.timings.isEmpty) return
    this.active.timings.makeDue()
    this.#mustCall = true
  }

  isLimited(): boolean {
    return this.limits.limitsConcurrency
  }

  /** How many jobs to ask for, given this many free slots. */
  wantFor(slots: number): number {
    const jobs = slots > 0 || this.#mayFillBatch ? this.active.roomIn(slots, this.#reserved) : 0
    return Math.max(0, Math.min(jobs, MAX_JOBS, this.#lateStarts.most - this.#reserved))
  }

  /** Reports the runs that have ended, and asks for `want` jobs. */
  call(want: number): void {
    const owner = this.#owner
    const { runs, completions, reports, details } = gather(this.active.ended, owner.workerId)
    this.active.noteReported(runs.length)
    this.#permits?.release(runs.map(({ stored }) => stored))
    if (this.#books.hasOrphans) reports.push(...this.#books.takeOrphans())
    const lane = this.#lanes.take()
    const extras = this.#takeExtras(lane.sentAt, want)
    const { name, token } = lane
    this.#reserved += want
    this.#mustCall = false
    void this.#ackAndFetch(
      lane,
      { epoch: owner.epoch, lane: name, token, want, completions, reports, details, extras },
      runs,
    )
  }

  /** Gives back its jobs and its permits. */
  async leave(): Promise<void> {
    await Promise.all([this.queue.recover(this.#owner.epoch), this.#permits?.leave()])
  }

  close(): Promise<void> {
    this.#permits?.close()
    this.#stopListening?.()
    this.#alarm.stop()
    return this.active.close()
  }

  /** A batch that has been begun has its slot already. */
  get #mayFillBatch(): boolean {
    if (!this.handler.batch || !this.canCall || this.#lanes.failure) return false
    const mayHaveWork = (this.isCalling ? this.#hasBacklog : this.#hasWork) || this.#permits?.hasWork === true
    return (this.mustCall || mayHaveWork) && this.#owner.roomFor(this) >= 0
  }

  #toSlots(jobs: number): number {
    return Math.ceil(jobs / (this.handler.batch?.size ?? 1))
  }

  #noteWakeup(): void {
    this.#wakeups++
    this.#hasWork = this.#mustCall = true
  }

  #takeExtras(now: number, want: number): Extras | undefined {
    const timings = this.active.timings.take(now)
    const takesSuspect = want > 0 && this.#suspects.reserve()
    const limits = this.limits.version
    const { version } = this.handler.source.policy
    const isUsual = this.#hasJoined && !timings && !takesSuspect && !this.#mustSweep && !this.#hasStopped
    if (isUsual && (limits ?? version) === undefined) return undefined

    const extras: Extras = { limits, version, timings }
    if (!this.#hasJoined)
      extras.join = { worker: this.#owner.workerId, policy: JSON.stringify(this.handler.source.policy) }
    if (takesSuspect) extras.suspect = true
    if (this.#mustSweep) extras.sweep = true
    if (this.#mustSweep) this.#permits?.sweep()
    if (this.#hasStopped) extras.stopped = true
    extras.overdue = this.active.aborted.takeNews()
    this.#mustSweep = false
    return extras
  }

  async #ackAndFetch(lane: Lane, request: FetchRequest, runs: ClaimedRun[]): Promise<void> {
    const owner = this.#owner
    const sent: Sent = { wakeups: this.#wakeups, at: lane.sentAt, pass: undefined }
    const known = request.extras?.sweep ? [...this.active.runs()] : undefined
    if (this.#permits) sent.pass = await this.#takePermits(this.#permits, request)
    let reply: FetchReply | undefined
    // The same token is sent until it is answered: the server may have claimed jobs under it.
    for (let isAnswered = false; !isAnswered && !owner.isOver;) {
      try {
        reply = await this.queue.ackAndFetch(request)
        isAnswered = true
      } catch (error) {
        if (owner.isOver) break
        owner.onError(toError(error))
        // The worker's other queues may be on servers that are up.
        this.#reserved -= request.want
        request.want = 0
        owner.onChange()
        await this.#lanes.noteFailure(
          hasCode(error, 'NOT_SENT', 'OUTCOME_UNKNOWN', 'TIMEOUT') ? 'unanswered' : 'refused',
        )
      }
    }
    const answer = reply && sent.pass && this.#permits!.askForGroups(reply.jobs)
    // Replies that wait for a limit go on in their order, since the first to go on gets a group's permits.
    if (answer) await answer
    // Two others that came together are taken apart, or the server and this process would go on taking turns to wait.
    else if (owner.isDispatchDue && reply !== undefined && reply.jobs.length > 1) await nextTurn()
    this.#reserved -= request.want
    this.#lanes.release(lane)

    const isUsable = reply !== undefined && !owner.isOver
    const first = isUsable && request.extras?.suspect ? reply!.jobs[0] : undefined
    const hasSuspect = first !== undefined && isSuspect(first) && reply!.jobs.length === 1
    if (isUsable) this.#receive(request, reply!, runs, sent, hasSuspect)
    // The epoch has ended since, but what the server recorded stands.
    else if (reply) this.#settle(runs, reply.notices)
    if (request.extras?.suspect && !hasSuspect) suspectPlace().release()
    if (!isUsable) return owner.onFenced()
    if (!this.#lanes.isBusy && this.#cancelled.size > 0) this.#cancelled.clear()
    if (known && reply!.notices?.claims) this.#books.compare(reply!.notices.claims, known, this.#lanes)
    owner.onChange()
  }

  #receive(request: FetchRequest, reply: FetchReply, runs: ClaimedRun[], sent: Sent, hasSuspect: boolean): void {
    const { notices } = reply
    if (notices?.limits) this.limits.learn(notices.limits)
    const refused = this.#permits?.use(sent.pass, reply) ?? []
    this.#hasJoined = true
    this.#lanes.noteAnswer()
    const couldTakeSuspect = this.#suspects.learn(notices, request.extras?.suspect === true)
    this.#hasBacklog = reply.more && !this.#permits?.isWaiting
    this.#hasWork = this.#hasBacklog || sent.wakeups !== this.#wakeups || couldTakeSuspect
    this.#claimed += reply.jobs.length
    this.#wakeAt = reply.claim.startedAt + reply.wakeIn
    if (reply.wakeIn < Infinity) this.#alarm.ringIn(reply.wakeIn)
    this.#settle(runs, notices)
    const rateWindow = Math.min(this.limits.rateWindow, notices?.rateWindow ?? Infinity)
    const deadline = this.#lateStarts.deadline(reply, sent.at, rateWindow)
    if (reply.jobs.length > 0) {
      const { mustStartOne } = this.#lateStarts
      const room = this.active.roomIn(this.#owner.roomFor(this), this.#reserved)
      const late = this.active.start(reply, {
        room,
        cancelled: refused.length > 0 ? new Set([...this.#cancelled, ...refused]) : this.#cancelled,
        deadline,
        launchBy: Math.min(deadline, sharedDeadline(this.#permits?.rateWindow ?? Infinity)),
        mustStartOne,
        isTrial: hasSuspect,
      })
      this.#lateStarts.note(reply.jobs.length, late)
    } else if (!this.active.timings.isEmpty) {
      // With no more jobs, no call may come to carry them.
      this.#alarm.ringIn(this.active.timings.dueIn)
    }
    if (notices?.limits) this.#followLimits(notices.limits.policy?.limits ?? [])
    if (notices?.replayed) this.sweep()
    if (notices) this.#owner.onNotices(this, notices)
  }

  #followLimits(limits: StoredLimit[]): void {
    const owner = this.#owner
    if (limits.length === 0 && !this.#permits) return
    this.#permits ??= new Permits({
      openLimit: (name) => this.queue.limit(name, owner.epoch),
      unreported: () => [...this.active.runs()].filter((run) => !run.isReported).map(({ stored }) => stored),
      wake: () => this.wake(),
      dispatch: () => owner.dispatch(),
      onIdle: () => owner.onChange(),
      onError: owner.onError,
      findDeparted: (epochs) => owner.findDeparted(epochs),
    })
    this.#permits.follow(limits)
  }

  /** Narrows the request to the jobs that the shared limits allow. */
  async #takePermits(permits: Permits, request: FetchRequest): Promise<Pass> {
    const pass = await permits.take(request.want, this.#hasWork)
    // The worker's other queues may use the slots that are left.
    if (pass.want < request.want) this.#owner.onChange()
    this.#reserved -= request.want - pass.want
    request.want = pass.want
    if (pass.parking) request.extras = { ...request.extras, parking: pass.parking }
    return pass
  }

  #settle(runs: ClaimedRun[], notices: Notices | undefined): void {
    if (runs.length === 0) return
    this.active.settle(runs)
    this.#owner.onSettled(runs, notices?.refused ?? [])
  }
}
