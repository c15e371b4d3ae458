import type { AsyncResource } from 'node:async_hooks'
import { performance } from 'node:perf_hooks'
import { decode } from '../../model/codec.ts'
import type { Handler } from '../../model/definitions.ts'
import { RailError, toError } from '../../model/errors.ts'
import type { Job, Middleware, Outcome } from '../../model/job.ts'
import type { FetchReply } from '../../protocol/fetch.ts'
import type { StoredJob } from '../../protocol/record.ts'
import type { QueueStore } from '../../store/worker/queue-store.ts'
import { AbortedRuns } from './aborted-runs.ts'
import { ClaimedRun, ClaimRuns } from './claim.ts'
import { type Executor, executorFor } from './executor.ts'
import { JobWriter, lostError, type WriterOwner } from './job-writer.ts'
import { RunLauncher } from './launcher.ts'
import { Run } from './run.ts'
import { UnsentTimings } from './timings.ts'
import { holdTrial, isSuspect, type TrialOwner } from './trials.ts'
import { askBackoff, type Ending } from './verdict.ts'

export interface RunsOwner extends WriterOwner, Omit<TrialOwner, keyof WriterOwner> {
  /** The ambient context in which the worker was started. */
  readonly scope: AsyncResource
  readonly middleware: readonly Middleware[]
  /** There may be a call to make. */
  onChange(): void
  /** A run is ready to be reported. */
  onEnded(active: ActiveRuns): void
  /** The first of this queue's runs has started, the last has freed its slot, or `longestTimeout` has grown. */
  onBusyOrIdle(): void
}

/** The consumer whose runs these are. */
interface RunsSource {
  /** Whether the server limits how many of the queue's jobs run at once. */
  isLimited(): boolean
  /** Makes a call soon. */
  recheck(): void
}

/** Which of a claim's jobs may start. */
interface StartRules {
  room: number
  cancelled: ReadonlySet<string>
  /** By `performance.now()`. With `mustStartOne`, it does not bind the first job. */
  deadline: number
  mustStartOne: boolean
  /** The executor's deadline, which may be earlier. */
  launchBy: number
  /** The claim is of one suspect, for which the process's place is reserved. */
  isTrial: boolean
}

const INTERRUPTED: Ending = { state: 'interrupted' }

/** The runs of one queue on one worker, from their claim until the server has their report. */
export class ActiveRuns {
  readonly timings: UnsentTimings = new UnsentTimings()
  readonly aborted: AbortedRuns
  readonly #owner: RunsOwner
  readonly #source: RunsSource
  readonly #handler: Handler
  readonly #queue: QueueStore
  readonly #writer: JobWriter
  readonly #executor: Executor<ClaimedRun>
  readonly #claims = new Set<ClaimRuns>()
  readonly #ended: ClaimedRun[] = []
  readonly #launcher: RunLauncher
  /** Runs whose data or journal is being read. */
  #loading = 0
  /** Runs that have missed their deadline meanwhile, since the last fetch. */
  #lateLoads = 0
  /** In milliseconds. */
  #quickestLoad: number | undefined
  #lingering = 0
  #running = 0
  #typicalMs = 0

  constructor(owner: RunsOwner, handler: Handler, queue: QueueStore, source: RunsSource) {
    this.aborted = new AbortedRuns(
      (run) => this.#stopLingering(run),
      () => source.recheck(),
    )
    this.#source = source
    this.#owner = owner
    this.#handler = handler
    this.#queue = queue
    this.#writer = new JobWriter(owner, queue, (run) => this.abort(run, lostError()))
    this.#launcher = new RunLauncher(owner, this, handler.source.policy.timeout)
    this.#executor = executorFor(handler, this.#launcher)
  }

  /** Runs that have a slot. */
  get running(): number {
    return this.#running
  }

  get lingering(): number {
    return this.#lingering
  }

  /** Runs that wait to be reported. */
  get ended(): readonly ClaimedRun[] {
    return this.#ended
  }

  /** Whether the server has answered the report of every run. */
  get isSettled(): boolean {
    return this.#claims.size === 0
  }

  /** How long a run takes, as a moving average. */
  get typicalMs(): number {
    return this.#typicalMs
  }

  /** Whether a limit bounds how many of the queue's jobs run at once. */
  get isLimited(): boolean {
    return this.#source.isLimited()
  }

  get longestTimeout(): number {
    return this.#launcher.longestTimeout
  }

  /** The slots that its runs take, together with those of `coming` more jobs. */
  slotsWith(coming: number): number {
    const { occupancy } = this.#executor
    if (!occupancy) return this.#running + coming
    return occupancy.slots + Math.ceil((occupancy.gathered + this.#loading + coming) / this.#handler.batch!.size)
  }

  /** How many more jobs fit into that many free slots, and into a batch that has been begun. */
  roomIn(slots: number, coming: number): number {
    const { occupancy } = this.#executor
    if (!occupancy || slots < 0) return slots
    const { size } = this.#handler.batch!
    const waiting = occupancy.gathered + this.#loading + coming
    return (slots + Math.ceil(waiting / size)) * size - waiting
  }

  /** Starts a batch that is not full. */
  flush(): void {
    this.#executor.flush?.()
  }

  /**
   * Starts the jobs that a fetch brought, and hands back those that may not start. Gives how many were too late,
   * counting those of earlier fetches that have turned out so since.
   */
  start({ claim, jobs }: FetchReply, rules: StartRules): number {
    const { cancelled, deadline, mustStartOne, launchBy, isTrial } = rules
    const siblings = new ClaimRuns()
    const runs = jobs.map((job) => new ClaimedRun(job, this.#handler, this.#writer, claim, siblings))
    this.#claims.add(siblings)
    const wasIdle = this.#running === 0
    this.#running += jobs.length
    if (wasIdle) this.#owner.onBusyOrIdle()

    let { room } = rules
    let late = 0
    for (const run of runs) {
      const isFirst = run === runs[0]
      const isBound = deadline < Infinity && !(isFirst && mustStartOne)
      const isLate = isBound && performance.now() > deadline
      if (isLate) late++
      // A suspect that comes back from a retry's delay is handed back too, and then waits among the other suspects.
      const mayStart =
        !isLate &&
        room-- > 0 &&
        !(cancelled.size > 0 && cancelled.has(run.stored.id)) &&
        (isTrial || !isSuspect(run.stored))
      // A handler may have stopped the worker, and so have aborted the rest.
      if (!mayStart) this.handBack(run)
      if (isTrial && isFirst) {
        const actions = { start: () => this.#begin(run, Infinity, false), handBack: () => this.handBack(run) }
        void holdTrial(run, this.#owner, this.#queue, actions)
      } else if (run.phase === 'running') this.#begin(run, launchBy, isBound)
    }
    late = Math.min(runs.length, late + this.#lateLoads)
    this.#lateLoads = 0
    return late
  }

  onOutcome(run: ClaimedRun, outcome: Outcome): void {
    if (run.phase === 'running') return this.#end(run, outcome)
    this.aborted.noteSettled(run)
    this.#stopLingering(run)
    this.#owner.onChange()
  }

  /** False if no run of that job has a slot here. */
  cancel(id: string): boolean {
    const run = [...this.runs()].find(({ stored, phase }) => stored.id === id && phase === 'running')
    if (run) this.abort(run, new RailError('CANCELLED', 'The job was cancelled.'))
    return run !== undefined
  }

  /** Frees the run's slot at once, whether or not its handler heeds the signal. */
  abort(run: ClaimedRun, reason: RailError, ending: Ending = INTERRUPTED): void {
    if (run.phase !== 'running') return
    // The signal goes first, so that its listeners can still log.
    run.inScope(() => run.abort(reason))
    if (run.phase !== 'running') return
    this.#executor.abort?.(run)
    if (run.startedAt === 0) return this.#end(run, INTERRUPTED)
    this.aborted.add(run)
    const { key, group, schedule } = run.stored.metadata
    const lingers =
      (key ?? group ?? schedule) !== undefined || this.#executor.endsAbortedRuns || this.#source.isLimited()
    if (!lingers) return this.#end(run, ending)
    // Until the run is reported, its job keeps all that it holds on the server.
    this.#freeSlot(run, ending)
    run.phase = 'lingering'
    this.#lingering++
    this.#owner.onChange()
  }

  /** A job that is not running here, as a listener is shown it. */
  async view(stored: StoredJob): Promise<Job> {
    const { job } = new Run(stored, this.#handler, this.#writer)
    job.data = decode(stored.data || ((await this.#queue.readLargeData(stored.id)) ?? 'null'))
    return job
  }

  *runs(): Generator<ClaimedRun> {
    for (const { runs } of this.#claims) yield* runs
  }

  /** A fetch has taken the reports of the first `count` runs that have ended. */
  noteReported(count: number): void {
    this.#ended.splice(0, count)
  }

  /** The server has answered the reports of these runs. */
  settle(runs: ClaimedRun[]): void {
    for (const run of runs) if (run.siblings.settle(run)) this.#claims.delete(run.siblings)
    for (const { siblings } of runs) siblings.forgetSettled()
  }

  /** Resolves when its child processes, if it has any, have ended. */
  async close(): Promise<void> {
    this.#launcher.close()
    this.aborted.close()
    await this.#executor.close?.()
  }

  handBack(run: ClaimedRun): void {
    if (run.phase === 'running') this.#end(run, INTERRUPTED)
  }

  #begin(run: ClaimedRun, deadline: number, isBound: boolean): void {
    const { metadata, enqueuedAt } = run.stored
    this.timings.waits.add(Math.max(0, run.claim.startedAt - (metadata.readyAt ?? metadata.dueAt ?? enqueuedAt)))
    if ((metadata.dataBytes ?? metadata.hasJournal ?? metadata.steps) === undefined) this.#executor.start(run, deadline)
    else void this.#loadAndStart(run, deadline, isBound)
  }

  async #loadAndStart(run: ClaimedRun, deadline: number, isBound: boolean): Promise<void> {
    // A delay that every start has crowds no window of a rate, so the time of the quickest load does not count.
    const [askedAt, latest] = [performance.now(), deadline + (this.#quickestLoad ?? 0)]
    this.#loading++
    try {
      await this.#writer.load(run).finally(() => this.#loading--)
      const now = performance.now()
      this.#quickestLoad = Math.min(this.#quickestLoad ?? Infinity, now - askedAt)
      if (isBound && now > latest) {
        this.#lateLoads++
        this.handBack(run)
      } else if (run.phase === 'running') this.#executor.start(run, latest)
    } catch (error) {
      this.#owner.onError(toError(error))
      this.handBack(run)
    }
  }

  #freeSlot(run: ClaimedRun, ending: Ending): void {
    run.ending = ending
    if (run.startedAt !== 0) {
      run.durationMs = performance.now() - run.startedAt
      this.timings.runs.add(run.durationMs)
      this.#typicalMs += (run.durationMs - this.#typicalMs) / 16
    }
    if (--this.#running > 0) return
    this.#launcher.noteIdle()
    this.#owner.onBusyOrIdle()
  }

  #end(run: ClaimedRun, ending: Ending): void {
    const last = this.#lastWork(run, ending)
    if (!last) {
      this.#freeSlot(run, ending)
      return this.#report(run)
    }
    void last.then((final) => {
      this.#freeSlot(run, final)
      this.#report(run)
    })
  }

  #stopLingering(run: ClaimedRun): void {
    if (run.phase !== 'lingering') return
    void Promise.resolve(this.#lastWork(run, run.ending!) ?? run.ending).then((final) => {
      run.ending = final
      this.#lingering--
      this.#report(run)
    })
  }

  /** What a run's report waits for, if anything: its details, which must arrive while it owns the job, and its backoff. */
  #lastWork(run: ClaimedRun, ending: Ending): Promise<Ending> | undefined {
    run.phase = 'ended'
    const asked =
      ending.state === 'failed' ? run.inScope(() => askBackoff(run, ending, this.#owner.onError)) : undefined
    return run.detailsWritten?.then(() => asked ?? ending) ?? asked
  }

  #report(run: ClaimedRun): void {
    this.#ended.push(run)
    this.#owner.onEnded(this)
  }
}
