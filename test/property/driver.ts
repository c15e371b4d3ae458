// Does each operation to a real queue, through the verbs of src/redis, and to the model, and compares the two.
import assert from 'node:assert/strict'
import { defineQueue, type Rail } from '../../src/index.ts'
import { newId } from '../../src/model/ids.ts'
import type { JobState } from '../../src/model/states.ts'
import { declareQueue, serverTime } from '../../src/redis/catalogue.ts'
import { exchange, type ExchangeRequest, recoverEpoch, writeNotes } from '../../src/redis/exchange.ts'
import { readCounts, readJob, removeJobs, retryJobs, setPaused } from '../../src/redis/operating.ts'
import { addJobs, cancelJob, parseReply, readReplies, rescheduleJob, turnOutbox } from '../../src/redis/producing.ts'
import type { Store } from '../../src/redis/store.ts'
import { type Claim, ClaimedRun } from '../../src/worker/claim.ts'
import { gather } from '../../src/worker/reporting.ts'
import { isUnfinished, type Job, Model } from './model.ts'
import { type Ending, HOUR, type NewJob, type Operation, type Rules } from './operations.ts'

interface Run {
  job: Job
  epoch: string
  token: string
  isOver: boolean
  wasCancelled: boolean
  /** The worker's side of it, which knows nothing of a cancellation or a recovery. */
  claimed: ClaimedRun
}

type Exchange = Pick<
  Extract<Operation, { type: 'exchange' }>,
  'worker' | 'want' | 'endings' | 'takesSuspect' | 'sweeps'
>

const LARGE = 'x'.repeat(5000)
const COMPLETED: Ending = { run: 0, outcome: 'completed', delay: 0, hold: undefined }
const choose = <T>(list: T[], pick: number) => list[pick % list.length]

export class Driver {
  readonly base: string
  readonly #store: Store
  readonly #queue
  readonly #rules: Rules
  readonly #model: Model
  readonly #runs: Run[] = []
  readonly #epochs: (string | undefined)[] = []
  /** The state in which each finished job was last seen. */
  readonly #seen = new Map<Job, string>()
  #tokens = 0
  #names = 0
  #replies = 0
  #isRepeating = false

  constructor(rail: Rail, rules: Rules) {
    this.#queue = defineQueue(newId(), {
      ...rules,
      backoff: (_, error) => Number(error.message),
      keep: { for: '1000d' },
    })
    this.#rules = rules
    this.#model = new Model(rules)
    this.base = rail.store.keys.queue(this.#queue.name)
    // A store whose replies get lost, so that every script runs twice.
    const store = rail.store
    const once = Object.getPrototypeOf(store).run.bind(store) as Store['run']
    store.run = async (...call) => {
      if (this.#isRepeating) await once(...call)
      return once(...call)
    }
    store.clockOffset = 0
    this.#store = store
  }

  declare() {
    return declareQueue(this.#store, this.#queue.name, this.#queue.policy)
  }

  async apply(operation: Operation) {
    // No two operations share a millisecond.
    this.#wait(2)
    this.#isRepeating = operation.isRepeated
    await this.#perform(operation)
    this.#isRepeating = false
    await this.#compare()
  }

  /** Whatever has happened, workers can finish every job. Then all are removed. */
  async drain() {
    const model = this.#model
    await this.apply({ type: 'pause', isPaused: false, isRepeated: false })
    await this.apply({ type: 'crash', worker: 1, isRepeated: false })
    const endings = Array.from({ length: this.#runs.length + 10 }, () => COMPLETED)
    for (let round = 0; round < 2 || model.jobs.some(isUnfinished); round++) {
      assert(round < 5 + 2 * model.jobs.length, 'Some jobs are stuck')
      this.#wait(3 * HOUR)
      await this.apply({
        type: 'exchange',
        worker: 0,
        want: 10,
        endings,
        takesSuspect: true,
        sweeps: true,
        isRepeated: false,
      })
    }
    this.#wait(3 * HOUR)
    await this.apply({
      type: 'exchange',
      worker: 0,
      want: 1,
      endings,
      takesSuspect: true,
      sweeps: true,
      isRepeated: false,
    })
    await Promise.all(model.jobs.map((job) => this.#remove(job)))
    await this.apply({ type: 'crash', worker: 0, isRepeated: false })
  }

  #wait(ms: number) {
    this.#store.clockOffset += ms
    this.#model.now += ms
  }

  async #perform(operation: Operation) {
    const [store, model, queue] = [this.#store, this.#model, this.#queue.name]
    switch (operation.type) {
      case 'enqueue':
        return this.#enqueue(operation.jobs)
      case 'exchange':
        return this.#exchange(operation)
      case 'lateReport':
        return this.#reportLate(
          choose(
            this.#runs.filter(({ isOver }) => isOver),
            operation.run,
          ),
        )
      case 'note': {
        const run = choose(this.#runs.slice(-6), operation.run)
        if (!run) return
        const note = { kind: operation.kind, name: 'step', text: '1' }
        assert.equal(await writeNotes(store, this.base, { ...run, id: run.job.id }, [note]), run.isOver ? 'lost' : '')
        return void (run.claimed.notesWritten = Promise.resolve())
      }
      case 'crash': {
        const epoch = this.#epochs[operation.worker]
        if (!epoch) return
        this.#epochs[operation.worker] = undefined
        await recoverEpoch(store, this.base, epoch)
        for (const run of this.#runsOf(epoch)) {
          run.isOver = true
          model.recover(run.job)
        }
        return
      }
      case 'cancel': {
        const { ref, jobs } = this.#find(operation.target)
        assert.equal(await cancelJob(store, queue, ref), jobs.length > 0)
        for (const run of this.#runs) if (jobs.includes(run.job) && !run.isOver) run.isOver = run.wasCancelled = true
        return jobs.forEach((job) => model.cancel(job))
      }
      case 'reschedule': {
        const { ref, jobs } = this.#find(operation.target)
        return assert.equal(
          await rescheduleJob(store, queue, ref, ['delay', operation.delay]),
          model.reschedule(jobs[0], operation.delay),
        )
      }
      case 'retry': {
        const dead = model.jobs.filter(({ phase }) => phase === 'dead')
        const job = choose(dead.length > 0 ? dead : model.jobs, operation.job)
        if (!job) return
        const expected =
          dead.length === 0 ? { retried: 0 } : model.retry(job) ? { retried: 1 } : { retried: 0, keyTaken: [job.id] }
        return assert.deepEqual(await retryJobs(store, queue, [job.id]), expected)
      }
      case 'remove':
        return this.#remove(choose(model.jobs, operation.job))
      case 'pause':
        return setPaused(store, queue, (model.isPaused = operation.isPaused))
      case 'wait':
        return this.#wait(operation.ms)
    }
  }

  #find(target: string | number): { ref: [string, string]; jobs: Job[] } {
    if (typeof target === 'string') return { ref: ['key', target], jobs: this.#model.withKey(target) }
    const job = choose(this.#model.jobs.slice(-8), target)
    return { ref: ['id', job?.id ?? 'unknown'], jobs: job && isUnfinished(job) ? [job] : [] }
  }

  #runsOf(epoch: string) {
    return this.#runs.filter((run) => run.epoch === epoch && !run.isOver)
  }

  #read(job: Job) {
    return readJob(this.#store, this.#queue.name, ['id', job.id]).then((found) => found?.job)
  }

  async #enqueue(given: NewJob[]) {
    const model = this.#model
    const now = await serverTime(this.#store)
    const batch = given.map(({ delay, usesAt, keyed, waitFor, repliesTo, isLarge, ...rest }) => {
      const id = newId()
      const settings = {
        ...rest,
        ...(usesAt && !delay ? { at: now - HOUR } : { delay }),
        key: keyed?.key,
        replace: keyed?.use === 'replace' || undefined,
        holdKey: typeof keyed?.use === 'number' ? keyed.use : undefined,
        waiter: waitFor ? { address: `caller.${id}`, patience: waitFor } : undefined,
        replyTo: repliesTo && 'replies',
      }
      return {
        id,
        settings: JSON.stringify(settings) === '{}' ? undefined : settings,
        data: `"job ${++this.#names}${isLarge ? LARGE : ''}"`,
      }
    })
    const { maxWaiting } = this.#rules
    const { duplicates, full } = await addJobs(this.#store, this.base, batch, { maxWaiting }, {})
    let room = (maxWaiting ?? Infinity) - model.count('waiting')
    for (const [at, { id, data }] of batch.entries()) {
      const expected = model.enqueue(id, data, given[at]!, room > 0)
      assert.equal(full?.includes(id) ? undefined : (duplicates?.[id] ?? id), expected)
      if (expected === id && !given[at]!.delay) room--
    }
  }

  #call(epoch: string, request: Partial<ExchangeRequest>) {
    const token = String(++this.#tokens)
    const defaults = { epoch, lane: this.#tokens % 2 ? 'a' : 'b', token, want: 0, completions: undefined, reports: [] }
    return exchange(
      this.#store,
      this.base,
      { ...defaults, ...request, extras: { limited: true, ...request.extras } },
      false,
    )
  }

  #end({ claimed }: Run, { outcome: state, delay, hold }: Ending) {
    claimed.startedAt = 1
    claimed.ending = { state, result: 'result', error: new Error(String(delay)), delay, hold }
    return claimed
  }

  async #exchange({ worker, want, endings, takesSuspect, sweeps }: Exchange) {
    const model = this.#model
    const join = this.#epochs[worker] ? undefined : { worker: `w${worker}`, policy: JSON.stringify(this.#queue.policy) }
    const epoch = (this.#epochs[worker] ??= `worker.${++this.#names}`)
    const ended: ClaimedRun[] = []
    for (const ending of endings) {
      const run = choose(this.#runsOf(epoch), ending.run)
      if (!run) break
      ended.push(this.#end(run, ending))
      run.isOver = true
      model.settle(run.job, ending)
    }
    const { runs, completions, reports } = gather(ended, 'worker', assert.ifError)
    const extras = { join, suspect: takesSuspect || undefined, sweep: sweeps || undefined }
    const reply = (await this.#call(epoch, { completions, reports, want, extras }))!
    for (const { job } of runs) assert(!reply.notices?.refused?.includes(job.id))
    assert(reply.jobs.length <= want)
    model.catchUp()
    const hasExpired = await this.#noticeExpired()

    if (takesSuspect && want > 0 && model.startableSuspects().length > 0) assert(reply.jobs[0]!.traits.crashes! >= 2)
    const jobs = reply.jobs.map(({ id }) => model.jobs.find((job) => job.id === id)!)
    model.claim(jobs, hasExpired)
    const token = String(this.#tokens)
    const claim: Claim = { token, ids: reply.ids, startedAt: reply.now, runs: [], unsettled: reply.jobs.length }
    for (const [at, stored] of reply.jobs.entries()) {
      const job = jobs[at]!
      assert.equal(stored.traits.failed ?? 0, job.failed)
      const claimed = new ClaimedRun(
        stored,
        this.#queue.handle(() => {}),
        undefined as never,
        claim,
      )
      claim.runs.push(claimed)
      this.#runs.push({ job, epoch, token, isOver: false, wasCancelled: false, claimed })
    }
    const couldStart = model.startable().length > 0
    if (reply.jobs.length < want && !hasExpired) assert(!couldStart, 'A slot was left empty')
    if (reply.notices?.replayed) return
    assert.equal(reply.more, couldStart)
    // A worker that is told of no more work sleeps, so it must be told when to wake.
    const soonest = [1, 2, 3].find((hours) => model.startable(model.now + hours * HOUR).length > 0)
    if (soonest && !couldStart)
      assert(reply.wakeIn >= 0 && reply.wakeIn <= soonest * HOUR, 'The worker would oversleep')
    assert(reply.wakeIn !== 0, 'The worker would spin')
  }

  async #reportLate(run: Run | undefined) {
    if (!run) return
    const again = { token: run.token, id: run.job.id, report: { outcome: 'completed' as const }, text: '' }
    const request = run.claimed.ending
      ? { reports: [again] }
      : gather([this.#end(run, COMPLETED)], 'worker', assert.ifError)
    const reply = await this.#call(run.epoch, request)
    if (!this.#epochs.includes(run.epoch)) return assert.equal(reply, undefined)
    assert(reply!.notices?.refused?.includes(run.job.id))
    if (run.wasCancelled) this.#model.stopLingering(run.job)
    this.#model.catchUp()
  }

  async #remove(job: Job | undefined) {
    const found = job && (await this.#read(job))
    if (!found) return
    const isRunning = job.phase === 'running'
    // It may have started since the caller saw it waiting.
    const state = isRunning ? 'waiting' : (this.#model.stateOf(job) as JobState)
    assert.equal(await removeJobs(this.#store, this.#queue.name, state, [found]), isRunning ? 0 : 1)
    if (!isRunning) this.#model.remove(job)
  }

  async #noticeExpired() {
    const model = this.#model
    const late = model.jobs.filter((job) => model.stateOf(job) === 'waiting' && model.isLate(job))
    for (const job of late) {
      if ((await this.#read(job))?.state === 'expired') model.finish(job, 'expired')
    }
    return late.some(({ phase }) => phase === 'expired')
  }

  async #compare() {
    const [store, model] = [this.#store, this.#model]
    const jobs = model.jobs.filter((job) => isUnfinished(job) || this.#seen.get(job) !== job.phase)
    const answered = [...model.answered]
    model.answered.clear()
    const [counts, found, answers, outbox] = await Promise.all([
      readCounts(store, this.#queue.name),
      Promise.all(jobs.map((job) => this.#read(job))),
      answered.length > 0
        ? readReplies(
            store,
            this.base,
            answered.map(([address]) => address),
          )
        : [],
      turnOutbox(store, this.base, []),
    ])
    assert.deepEqual(
      found.map((job) => job && [job.data, job.state]),
      jobs.map((job) => (job.phase === 'removed' ? undefined : [job.data, model.stateOf(job)])),
    )
    for (const job of jobs) this.#seen.set(job, job.phase)
    const { waiting, delayed, dead, totals, unaccounted, epochs } = counts
    const running = Object.values(epochs).reduce((sum, epoch) => sum + epoch.running, 0)
    assert.deepEqual(
      { waiting, delayed, running, dead, totals, unaccounted },
      {
        ...Object.fromEntries(['waiting', 'delayed', 'running', 'dead'].map((state) => [state, model.count(state)])),
        totals: model.totals,
        unaccounted: 0,
      },
    )
    assert.deepEqual(
      answers.map((reply) => reply && parseReply(reply).id),
      answered.map(([, id]) => id),
    )
    assert.equal((this.#replies += outbox.messages.length), model.replies)
    if (outbox.messages.length > 0)
      await turnOutbox(
        store,
        this.base,
        outbox.messages.map(({ id }) => id),
      )
  }
}
