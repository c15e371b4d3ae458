import { performance } from 'node:perf_hooks'
import { clearTimeout, setTimeout } from 'node:timers'
import { Alarm } from '../../model/alarm.ts'
import { MINUTE, SECOND } from '../../model/duration.ts'
import type { StoredLimit } from '../../model/limit.ts'
import { type Account, WHOLE } from './account.ts'

/** How long a fetch, with its reports and its slots, waits for a limit's answer. */
const ANSWER_WITHIN = SECOND
/** Unused permits go back after this long, but for one. */
const KEEP_ALL = 50
/** That one waits this long for a slot, or for another limit's permit. */
const KEEP_ONE = 250
const KEEP_ONE_AT_MOST = MINUTE

export type Rules = Omit<StoredLimit, 'name'>

/** Permits that a fetch in flight may use. */
export type Loan = { account: Account; scope: string; count: number }[]

/** A consumer's accounts, taken together: a job needs a permit from each. */
export class Accounts {
  #byName: ReadonlyMap<string, Account> = new Map()
  #each: readonly Account[] = []
  readonly #onExpired: (scope: string) => void
  /** By scope: since when permits have lain unused. */
  readonly #unusedSince = new Map<string, number>()
  readonly #alarm = new Alarm(() => this.#expire(performance.now()))
  // It doubles whenever it was too short, so that a queue gets its turn however long the jobs that it waits for.
  #patience = KEEP_ONE

  /** `onExpired` is called when a scope had all its permits, and no fetch came to use them. */
  constructor(onExpired: (scope: string) => void) {
    this.#onExpired = onExpired
  }

  /** It is replaced, and never changed. */
  get each(): readonly Account[] {
    return this.#each
  }

  /** Keeps one account for each of these limits, and for no other. Gives those that it has dropped, if anything has changed. */
  follow(limits: readonly StoredLimit[], open: (name: string, rules: Rules) => Account): Account[] | undefined {
    const former = this.#each
    const kept = new Map<string, Account>()
    for (const { name, ...rules } of limits) {
      kept.set(name, this.#byName.get(name) ?? open(name, rules))
      kept.get(name)!.define(rules)
    }
    this.#byName = kept
    this.#each = [...kept.values()]
    const dropped = former.filter((account) => !this.#each.includes(account))
    return dropped.length > 0 || kept.size > former.length ? dropped : undefined
  }

  /** How many jobs of the scope may start now. */
  usable(scope: string): number {
    return Math.max(0, this.#leastSpare(scope))
  }

  /** How many jobs of the scope a fetch may claim: those that may start, and those for which there is credit. */
  claimable(scope: string): number {
    let least = Infinity
    for (const account of this.each)
      if (account.covers(scope)) least = Math.min(least, Math.max(0, account.spare(scope)) + account.credit(scope))
    return least
  }

  /** The permits of the scope that fetches have on credit, and that a limit has not granted. */
  owed(scope: string): number {
    return Math.max(0, -this.#leastSpare(scope))
  }

  /** While one limit refuses, the others are asked for nothing more, since other queues may use their permits. */
  ask(scope: string, demand: number): void {
    const { each } = this
    const isRefused = each.length > 1 && each.some((account) => account.covers(scope) && account.isRefusing(scope))
    for (const account of each) {
      if (!account.covers(scope)) continue
      if (isRefused && !account.isRefusing(scope)) account.trim(scope, Math.min(1, demand))
      else account.need(scope, demand)
    }
  }

  /** Sends what has changed. Gives nothing if there is no answer to wait for. */
  flush(): Promise<void> | undefined {
    const answers = this.each.map((account) => account.flush()).filter((answer) => answer !== undefined)
    if (answers.length === 0) return undefined
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ANSWER_WITHIN).unref()
      void Promise.all(answers).then(() => resolve(clearTimeout(timer)))
    })
  }

  lend(scope: string, count: number, loan: Loan): void {
    if (count === 0) return
    for (const account of this.each) {
      if (!account.covers(scope)) continue
      account.lend(scope, count)
      loan.push({ account, scope, count })
    }
    if (scope === WHOLE) this.#patience = KEEP_ONE
    this.#unusedSince.delete(scope)
    this.watch(scope)
  }

  /** Sees to it that the scope's spare permits go back, unless they are used soon. */
  watch(scope: string): void {
    if (!this.#unusedSince.has(scope)) this.#unusedSince.set(scope, performance.now())
    this.#alarm.ringIn(KEEP_ALL)
  }

  /** Gives back all unused permits, as if their time were up. Returns whether there were any. */
  expireAll(): boolean {
    const hasAny = [...this.#unusedSince.keys()].some((scope) => this.#holding(scope).length > 0)
    if (hasAny) this.#expire(Infinity)
    return hasAny
  }

  close(): void {
    this.#alarm.stop()
    for (const account of this.each) account.close()
  }

  #leastSpare(scope: string): number {
    let least = Infinity
    for (const account of this.each) if (account.covers(scope)) least = Math.min(least, account.spare(scope))
    return least
  }

  #holding(scope: string): Account[] {
    return this.each.filter((account) => account.covers(scope) && account.spare(scope) > 0)
  }

  #expire(now: number): void {
    for (const [scope, since] of this.#unusedSince) {
      const holding = this.#holding(scope)
      const age = now - since
      const isOver = age >= (scope === WHOLE ? this.#patience : KEEP_ONE)
      if (holding.length === 0 || isOver) this.#unusedSince.delete(scope)
      if (holding.length === 0 || age < KEEP_ALL) continue
      const wasUsable = this.usable(scope) > 0
      for (const account of holding) account.trim(scope, isOver ? 0 : 1)
      if (isOver && scope === WHOLE) this.#patience = Math.min(2 * this.#patience, KEEP_ONE_AT_MOST)
      if (isOver && wasUsable) this.#onExpired(scope)
    }
    if (this.#unusedSince.size > 0) this.#alarm.ringIn(KEEP_ALL)
  }
}
