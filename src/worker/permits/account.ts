import { performance } from 'node:perf_hooks'
import { Alarm } from '../../model/alarm.ts'
import { toError } from '../../model/errors.ts'
import { type LimitRules, REUSE_WITHIN } from '../../model/limit.ts'
import type { PermitReply, PermitRequest, Stake } from '../../protocol/calls/limits.ts'
import type { LimitStore } from '../../store/worker/limit-store.ts'
import { pauseAfterFailure } from '../pause.ts'
import { Balance, FORECAST_LIFE } from './balance.ts'

export interface AccountOwner {
  /** Permits have come for this scope. */
  onGrant(scope: string): void
  /** The limit's rules have changed, or the server has lost some of what it knew. */
  onReset(): void
  /** The account has no call left to make. */
  onIdle(): void
  onError(error: Error): void
  findDeparted(epochs: string[]): Promise<string[]>
}

/** The scope of the whole limit. Any other is a group. */
export const WHOLE = ''

const NONE = new Balance()
const MAX_STAKES = 500
/** In milliseconds: how long a change waits for another to share its call, unless somebody waits for the answer. */
const GATHER = 1
/** The same while the worker's permits circulate, for a change that frees nothing and waits for nothing. */
const GATHER_AT_LEISURE = 20

/** One consumer's permits of one shared limit. It tells the server totals, so a repeated or lost call miscounts nothing. */
export class Account {
  readonly #store: LimitStore
  readonly #owner: AccountOwner
  readonly #balances = new Map<string, Balance>()
  /** The scopes that the next call states. */
  readonly #changed = new Set<string>()
  readonly #gathering = new Alarm(() => void this.flush())
  readonly #alarm = new Alarm(() => this.refresh())
  #definition: LimitRules
  #sequence = 0
  #generation: number | undefined
  #isPerGroup = false
  #circulatesUntil = 0
  #isUrgent = false
  #room = 0
  #rateWindow = Infinity
  #listsHolders = true
  #isFailing = false
  #isClosed = false
  #answeredAt = 0
  #wakeAt = Infinity
  #inFlight: Promise<void> | undefined
  #next: Promise<void> | undefined

  constructor(store: LimitStore, definition: LimitRules, owner: AccountOwner) {
    this.#store = store
    this.#definition = definition
    this.#owner = owner
  }

  /** Whether a job needs a permit for its group too. */
  get isPerGroup(): boolean {
    return this.#isPerGroup
  }

  /** Permits that nobody had or wanted, as last heard. */
  get room(): number {
    return this.#room
  }

  /** In milliseconds: the shortest window of a rate that it has met under the present rules, or Infinity. */
  get rateWindow(): number {
    return this.#rateWindow
  }

  /** Whether it has something to say or to hear, on a server that answers. */
  get isBusy(): boolean {
    return !this.#isFailing && !this.#isClosed && (this.#changed.size > 0 || this.#inFlight !== undefined)
  }

  /** Whether its jobs are quick, and the permits that they free keep coming back to it. */
  get circulates(): boolean {
    return performance.now() < this.#circulatesUntil
  }

  /** By `performance.now()`. */
  get answeredAt(): number {
    return this.#answeredAt
  }

  /** The server's time at which a rate next lifts, if the worker waits for permits. */
  get wakeAt(): number {
    return this.#wakeAt
  }

  /** Whether a job of the scope needs its permit. */
  covers(scope: string): boolean {
    return scope === WHOLE || this.#isPerGroup
  }

  spare(scope: string): number {
    return (this.#balances.get(scope) ?? NONE).spare
  }

  credit(scope: string): number {
    return (this.#balances.get(scope) ?? NONE).credit
  }

  /** Whether the worker stands in line for the scope, so that to ask again would bring nothing. */
  isInLine(scope: string): boolean {
    return (this.#balances.get(scope) ?? NONE).isInLine
  }

  /** Whether the limit has refused the scope, and has granted nothing since. */
  isRefusing(scope: string): boolean {
    return this.isInLine(scope) && this.spare(scope) <= 0
  }

  define(definition: LimitRules): void {
    this.#definition = definition
    this.refresh()
  }

  /** Asks for permits until `demand` are spare, and gives back any beyond that. */
  need(scope: string, demand: number): void {
    if (demand === 0 && !this.#balances.has(scope)) return
    const balance = this.#open(scope)
    const hasSurplus = balance.spare > demand
    balance.demand = demand
    balance.spare = Math.min(balance.spare, demand)
    balance.isInLine &&= balance.want > 0
    const joinsOrLeaves = balance.spare <= 0 && balance.want > 0 !== balance.asked > 0
    if (hasSurplus || balance.want !== balance.asked) this.#noteChange(scope, hasSurplus || joinsOrLeaves)
  }

  /** Lowers the demand to `most`. */
  trim(scope: string, most: number): void {
    this.need(scope, Math.min(most, (this.#balances.get(scope) ?? NONE).demand))
  }

  /** Sets permits aside for a fetch, on credit once none is spare. With a negative `count`, they are spare again. */
  lend(scope: string, count: number): void {
    this.#open(scope).lend(count)
  }

  /** Jobs have started, and use up spare permits. */
  start(scope: string, count: number): void {
    const balance = this.#open(scope)
    const used = Math.max(0, Math.min(count, balance.spare))
    balance.spare -= used
    balance.demand = Math.max(0, balance.demand - used)
    balance.started += count
    this.addRunning(scope, count)
  }

  addRunning(scope: string, count: number): void {
    this.#open(scope).running += count
    this.#noteChange(scope, false)
  }

  /** Jobs have ended. Returns whether it has kept some of their permits. Nobody waits for a scope that `isPlentiful`. */
  release(scope: string, count: number, isPlentiful: boolean): boolean {
    const kept = this.#open(scope).release(count)
    this.#noteChange(scope, kept < count && !isPlentiful)
    return kept > 0
  }

  /** Makes a call, though nothing has changed here. With `sweeps`, it also looks for the permits of dead workers. */
  refresh(sweeps = false): void {
    this.#listsHolders ||= sweeps
    this.#changed.add(WHOLE)
    void this.flush()
  }

  /** Resolves when the server has answered all that has changed. Gives nothing if there is no answer to wait for. */
  flush(): Promise<void> | undefined {
    if (this.#changed.size > 0 && !this.#isClosed) this.#next ??= this.#callNext()
    return this.#isFailing ? undefined : (this.#next ?? this.#inFlight)
  }

  /** Makes the call now, unless it is one that can be made at leisure. */
  hurry(): void {
    if (this.#isUrgent) void this.flush()
  }

  close(): void {
    this.#isClosed = true
    this.#gathering.stop()
    this.#alarm.stop()
  }

  /** Gives back all its permits. If that fails, other workers take them back once the epoch has left the registry. */
  async leave(): Promise<void> {
    // The server takes any permit that it still counts as spare for one that was used.
    for (const scope of this.#balances.keys()) this.need(scope, 0)
    await this.flush()
    this.close()
    if (this.#isFailing) return
    await this.#inFlight
    await this.#store.leave()
  }

  #open(scope: string): Balance {
    let balance = this.#balances.get(scope)
    if (!balance) this.#balances.set(scope, (balance = new Balance()))
    return balance
  }

  #noteChange(scope: string, isUrgent: boolean): void {
    this.#isUrgent ||= isUrgent || !this.circulates
    this.#gathering.ringIn(this.#isUrgent ? GATHER : GATHER_AT_LEISURE)
    this.#changed.add(scope)
  }

  async #callNext(): Promise<void> {
    await this.#inFlight
    this.#next = undefined
    if (this.#isClosed) return
    this.#inFlight = this.#call()
    await this.#inFlight
  }

  #takeStakes(): Stake[] {
    const stakes: Stake[] = []
    for (const scope of this.#changed) {
      const balance = this.#open(scope)
      this.#changed.delete(scope)
      if (balance.isEmpty) this.#balances.delete(scope)
      if (stakes.push(balance.takeStake(scope)) === MAX_STAKES) break
    }
    return stakes
  }

  async #call(): Promise<void> {
    const request: PermitRequest = { sequence: ++this.#sequence, stakes: this.#takeStakes() }
    this.#gathering.clear()
    this.#isUrgent = this.#changed.size > 0
    if (this.#listsHolders) request.listsHolders = true
    this.#listsHolders = false
    // The same request is sent until it is answered: the server may have granted permits under it.
    let reply: PermitReply | undefined
    const sentAt = performance.now()
    while (!reply && !this.#isClosed) reply = await this.#send(request)
    if (reply && !this.#isClosed) this.#receive(request, reply, sentAt)
    this.#inFlight = undefined
    if (this.#isUrgent) void this.flush()
    if (!this.isBusy) this.#owner.onIdle()
  }

  async #send(request: PermitRequest): Promise<PermitReply | undefined> {
    try {
      const reply = await this.#store.updatePermits(this.#definition, request)
      this.#isFailing = false
      return reply
    } catch (error) {
      this.#isFailing = true
      if (!this.#isClosed) this.#owner.onError(toError(error))
      return pauseAfterFailure()
    }
  }

  #receive({ stakes }: PermitRequest, reply: PermitReply, sentAt: number): void {
    const { at, generation, isPerGroup, room, grants = [], returns = [], wakeIn, lost, holders } = reply
    const isReset = lost !== undefined || generation !== (this.#generation ?? generation)
    this.#answeredAt = performance.now()
    this.#generation = generation
    this.#isPerGroup = isPerGroup
    if (stakes.some(({ expects, reused }) => expects ?? reused))
      this.#circulatesUntil = this.#answeredAt + FORECAST_LIFE
    this.#room = room
    this.#rateWindow = Math.min(reply.rateWindow ?? Infinity, isReset ? Infinity : this.#rateWindow)
    for (const { scope, count } of grants) {
      const balance = this.#open(scope)
      if (!isReset) balance.spare += count
      balance.asked = Math.max(0, balance.asked - count)
    }
    for (const { scope } of [...stakes, ...grants]) {
      const balance = this.#balances.get(scope)
      if (!balance) continue
      balance.isInLine = balance.asked > 0
      balance.noteReturns(0)
      this.need(scope, balance.demand)
    }
    for (const { scope, count, mayReuse } of returns)
      this.#balances.get(scope)?.noteReturns(count, mayReuse && sentAt + REUSE_WITHIN)
    if (isReset) this.#reset(lost?.scopes ?? [])
    for (const { scope } of grants) if (this.spare(scope) > 0) this.#owner.onGrant(scope)

    this.#wakeAt = wakeIn !== undefined && this.#isWaiting() ? at + wakeIn : Infinity
    if (this.#wakeAt < Infinity) this.#alarm.ringIn(wakeIn!)
    if (holders) this.#recover(holders)
  }

  #isWaiting(): boolean {
    for (const { asked } of this.#balances.values()) if (asked > 0) return true
    return false
  }

  // Spare permits were granted under other rules, or by a server that has forgotten them.
  #reset(serverScopes: string[]): void {
    for (const scope of [...this.#balances.keys(), ...serverScopes]) {
      const balance = this.#open(scope)
      balance.spare = Math.min(0, balance.spare)
      balance.noteReturns(0)
      this.#noteChange(scope, true)
    }
    this.#owner.onReset()
  }

  #recover(holders: string[]): void {
    this.#store
      .recover(holders, (epochs) => this.#owner.findDeparted(epochs))
      .catch((error: unknown) => this.#isClosed || this.#owner.onError(toError(error)))
  }
}
