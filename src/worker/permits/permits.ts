import { performance } from 'node:perf_hooks'
import { SECOND } from '../../model/duration.ts'
import { toError } from '../../model/errors.ts'
import type { StoredLimit } from '../../model/limit.ts'
import type { Parking } from '../../protocol/calls/limits.ts'
import type { FetchReply } from '../../protocol/fetch.ts'
import type { StoredJob } from '../../protocol/record.ts'
import type { LimitStore } from '../../store/worker/limit-store.ts'
import { Account, type AccountOwner, WHOLE } from './account.ts'
import { Accounts, type Rules, type Loan } from './accounts.ts'
import { ParkedGroups } from './parked-groups.ts'

export interface PermitsOwner extends Pick<AccountOwner, 'onError' | 'onIdle' | 'findDeparted'> {
  openLimit(name: string): LimitStore
  /** The jobs that the consumer has claimed, and has not reported. */
  unreported(): StoredJob[]
  /** There is a reason to fetch. */
  wake(): void
  /** `hasWork` may have become true. */
  dispatch(): void
}

/** What one fetch takes with it. */
export interface Pass {
  /** How many jobs it may claim. */
  want: number
  parking: Parking | undefined
  loan: Loan
}

/** A worker that waits in line, and is made to look, asks again if it has heard nothing for this long. */
const STALE_AFTER = SECOND
/** A worker whose fetches come within this many milliseconds of each other keeps permits in stock, and so waits for none. */
const BRISK = 10
/** The stock lasts this many fetches, and is at most this share of a limit's free permits. */
const STOCK_FETCHES = 30
const STOCK_SHARE = 1 / 4

function countByGroup(jobs: readonly StoredJob[]): Map<string, number> {
  const counts = new Map<string, number>()
  for (const {
    metadata: { group },
  } of jobs)
    if (group !== undefined) counts.set(group, (counts.get(group) ?? 0) + 1)
  return counts
}

/**
 * One consumer's dealings with its queue's shared limits.
 *
 * A fetch claims only as many jobs as it has permits of the whole limit for. Which groups it will bring is not known
 * beforehand, so their permits are asked for afterwards. A job that is refused then is handed back, and its group is parked.
 */
export class Permits {
  readonly #owner: PermitsOwner
  readonly #accounts = new Accounts((scope) => this.#onExpired(scope))
  readonly #parked = new ParkedGroups(this.#accounts)
  readonly #refused = new WeakSet<StoredJob>()
  /** The groups whose permits a reply is waiting for. */
  readonly #awaited = new Map<string, number>()
  /** Permits of the whole limit that fetches are waiting for. */
  #asking = 0
  /** Those that the last fetch had to go without, and that the worker stands in line for. */
  #unmet = 0
  /** Those that it keeps for later fetches. */
  #stock = 0
  #takenAt = 0

  constructor(owner: PermitsOwner) {
    this.#owner = owner
  }

  /** Whether it is no use to fetch until a limit grants something. */
  get isWaiting(): boolean {
    return this.#unmet > 0 && this.#accounts.usable(WHOLE) === 0
  }

  /** Whether a parked group may be able to start a job. */
  get hasWork(): boolean {
    return this.#parked.hasPermits && !this.isWaiting
  }

  get mustCall(): boolean {
    return this.#parked.hasNews
  }

  get isBusy(): boolean {
    return this.#accounts.each.some((account) => account.isBusy)
  }

  /** The server's time at which a limit that it waits for next lifts. */
  get wakeAt(): number {
    return Math.min(...this.#accounts.each.map((account) => account.wakeAt))
  }

  /** In milliseconds: the shortest window of the limits' rates, or Infinity. */
  get rateWindow(): number {
    return Math.min(...this.#accounts.each.map((account) => account.rateWindow))
  }

  /** These are now the queue's limits. Jobs that are already running count toward a new one. */
  follow(limits: readonly StoredLimit[]): void {
    const dropped = this.#accounts.follow(limits, (name, rules) => this.#open(name, rules))
    if (!dropped) return
    for (const account of dropped) account.leave().catch((error: unknown) => this.#owner.onError(toError(error)))
    this.#parked.unparkAll()
    this.#unmet = 0
  }

  /** A limit has news for this consumer. */
  refresh(): void {
    for (const account of this.#accounts.each) account.refresh()
  }

  /** Compares the books, and looks for the permits of dead workers. */
  sweep(): void {
    this.#parked.sweep()
    for (const account of this.#accounts.each) account.refresh(true)
  }

  /** These jobs are being reported, and their permits are free. */
  release(jobs: readonly StoredJob[]): void {
    if (jobs.length === 0) return
    const started = jobs.filter((job) => !this.#refused.has(job))
    const counts = countByGroup(started).set(WHOLE, started.length)
    for (const account of this.#accounts.each) {
      for (const [scope, count] of counts)
        if (account.release(scope, count, scope === WHOLE && this.#stock > 0)) this.#accounts.watch(scope)
      // With permits in stock, nobody is waiting for these, unless for those of their groups.
      if (this.#stock === 0 || !this.#parked.isEmpty) account.hurry()
    }
    for (const scope of counts.keys()) this.#parked.onFreed(scope)
  }

  /** The most jobs that a fetch can claim if the queue has no work but in parked groups, and it reports `ended` runs. */
  mostFor(ended: number): number {
    return this.#unmet > 0 || this.#parked.isEmpty ? Infinity : this.#parked.claimable + ended
  }

  /** Gets permits for a fetch of up to `most` jobs. With no `hasWork`, it only looks whether there is any. */
  async take(most: number, hasWork: boolean): Promise<Pass> {
    const accounts = this.#accounts
    const pass: Pass = { want: 0, parking: undefined, loan: [] }
    // A fetch that only serves parked groups leaves the other slots to the worker's other queues.
    const want = hasWork || this.#unmet > 0 ? most : Math.min(most, this.#parked.claimable)
    if (want > 0) {
      this.#asking += want
      this.#unmet = 0
      this.#sizeStock(most)
      this.#askForWhole()
      // Without notifications, this is how the worker hears of a grant.
      for (const account of this.#accounts.each)
        if (performance.now() - account.answeredAt > STALE_AFTER) account.refresh()
      const enough = this.#accounts.each.every((account) => account.isInLine(WHOLE)) ? 1 : want
      // An earlier fetch that still waits may be handing back jobs, which this one must not overtake.
      if (accounts.claimable(WHOLE) < enough || this.#asking > want) await accounts.flush()
      pass.want = Math.min(want, accounts.claimable(WHOLE))
      accounts.lend(WHOLE, pass.want, pass.loan)
      this.#asking -= want
      this.#unmet = want - pass.want
      this.#askForWhole()
    }
    pass.parking = this.#parked.offer(pass.want, pass.loan)
    return pass
  }

  /** Asks for the permits of the jobs' groups, and waits for any that are on credit. Gives nothing if it has them all. */
  askForGroups(jobs: readonly StoredJob[]): Promise<void> | undefined {
    const accounts = this.#accounts
    const groups = this.#accounts.each.some((account) => account.isPerGroup) ? [...countByGroup(jobs)] : []
    const counts = groups.filter(([group]) => !this.#parked.has(group))
    const owes = jobs.length > 0 && (accounts.owed(WHOLE) > 0 || groups.some(([group]) => accounts.owed(group) > 0))
    if (counts.length === 0 && !owes) return undefined
    for (const [group, count] of counts) accounts.ask(group, this.#await(group, count))
    return Promise.resolve(accounts.flush()).then(() => counts.forEach(([group, count]) => this.#await(group, -count)))
  }

  /** Uses the permits on the jobs that a fetch brought, which must then start at once. Returns the ids of those that got none. */
  use(pass: Pass | undefined, { jobs, more, notices }: FetchReply): string[] {
    const { loan = [], parking, want = 0 } = pass ?? {}
    const owed = this.#accounts.owed(WHOLE)
    let wholeRoom = owed > 0 ? want - owed : Infinity
    for (const { account, scope, count } of loan) account.lend(scope, -count)
    const counts = countByGroup(jobs)
    const room = new Map([...counts.keys()].map((group) => [group, this.#roomFor(group, parking)]))
    const refused = jobs.filter(({ metadata: { group } }) => {
      const isGroupFull = group !== undefined && room.set(group, room.get(group)! - 1).get(group)! < 0
      return isGroupFull || --wholeRoom < 0
    })
    for (const job of refused) this.#refused.add(job)
    const refusals = countByGroup(refused)
    for (const account of this.#accounts.each) {
      if (jobs.length > refused.length) account.start(WHOLE, jobs.length - refused.length)
      for (const [group, count] of counts) account.start(group, count - (refusals.get(group) ?? 0))
    }

    if (parking) this.#parked.onAnswer(parking, notices?.unparked ?? [])
    for (const group of new Set([...counts.keys(), ...(parking?.offers ?? []).map((offer) => offer.group)])) {
      if (room.get(group)! < 0 || this.#parked.has(group)) this.#keepWaitingFor(group)
      else this.#accounts.ask(group, this.#awaited.get(group) ?? 0)
    }
    const isDrained = !(more || notices?.suspects || this.#parked.hasPermits || wholeRoom < 0)
    if (isDrained) this.#unmet = 0
    if (isDrained && !this.#servesGroups) this.#stock = 0
    this.#askForWhole()
    return refused.map(({ id }) => id)
  }

  /** Returns whether it had any unused permits to give back. */
  expireAll(): boolean {
    return this.#accounts.expireAll()
  }

  close(): void {
    this.#accounts.close()
  }

  /** Gives back all permits. */
  async leave(): Promise<void> {
    await Promise.all(this.#accounts.each.map((account) => account.leave()))
  }

  #open(name: string, rules: Rules): Account {
    const owner = this.#owner
    const account = new Account(owner.openLimit(name), rules, {
      onGrant: (scope) => this.#onGrant(scope),
      onReset: () => this.#parked.unparkAll(),
      onIdle: () => owner.onIdle(),
      onError: (error) => owner.onError(error),
      findDeparted: (epochs) => owner.findDeparted(epochs),
    })
    const running = owner.unreported().filter((job) => !this.#refused.has(job))
    for (const [scope, count] of countByGroup(running).set(WHOLE, running.length)) account.addRunning(scope, count)
    return account
  }

  // A job that was claimed before its group was parked must not overtake those that were handed back.
  #roomFor(group: string, parking: Parking | undefined): number {
    const usable = this.#accounts.usable(group)
    if (!this.#parked.has(group)) return usable
    return Math.min(usable, parking?.offers.find((offer) => offer.group === group)?.permits ?? 0)
  }

  /** Whether parked groups take quick turns. Their permits would lie idle while it asked for those of the whole limit. */
  get #servesGroups(): boolean {
    return !this.#parked.isEmpty && this.#accounts.each.some((account) => account.circulates)
  }

  get #mostInStock(): number {
    return Math.floor(STOCK_SHARE * this.#accounts.each.reduce((least, { room }) => Math.min(least, room), Infinity))
  }

  #sizeStock(want: number): void {
    const now = performance.now()
    const most = Math.min(STOCK_FETCHES * want, this.#mostInStock)
    this.#stock = now - this.#takenAt < BRISK || (most >= want && this.#servesGroups) ? most : 0
    this.#takenAt = now
  }

  #askForWhole(): void {
    const demand = this.#asking + this.#unmet + this.#stock
    // That stock lasts long, and a call to keep it at its exact size would only delay the groups' calls.
    const spare = this.#stock > 0 && this.#servesGroups ? this.#accounts.usable(WHOLE) : 0
    const isEnough = spare > Math.max(demand / 2, demand - this.#stock) && spare <= this.#mostInStock
    this.#accounts.ask(WHOLE, isEnough ? spare : demand)
    if (this.#unmet + this.#stock > 0) this.#accounts.watch(WHOLE)
  }

  #await(group: string, count: number): number {
    const total = (this.#awaited.get(group) ?? 0) + count
    if (total > 0) this.#awaited.set(group, total)
    else this.#awaited.delete(group)
    return total
  }

  #keepWaitingFor(group: string): void {
    this.#parked.park(group)
    this.#parked.onGrant(group)
    this.#accounts.watch(group)
  }

  #onGrant(scope: string): void {
    this.#accounts.watch(scope)
    if (scope === WHOLE) {
      if (this.#asking === 0 && this.#unmet > 0) this.#owner.wake()
    } else if (this.#parked.has(scope) && this.#parked.onGrant(scope)) {
      if (this.#parked.has(scope)) this.#owner.dispatch()
      else this.#owner.wake()
    }
  }

  // The worker has no slot for them, so another worker should take the jobs.
  #onExpired(scope: string): void {
    if (scope === WHOLE) this.#unmet = this.#stock = 0
    else this.#parked.unpark(scope)
    this.#owner.wake()
  }
}
