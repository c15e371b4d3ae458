// Decides when a failover can no longer undo a write.
//
// Any replica may be the one that is promoted, so a write waits for all of them. When one falls silent, its primary
// cannot tell whether it has died or has been promoted. The primary's witnesses can (witnesses.ts), and only on their
// word do writes stop waiting for it.

import { performance } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { Absence } from './absence.ts'
import type { Link } from './link.ts'
import { ifAllowed, isForbidden } from './refusals.ts'
import { readInfo, readReplicas, type ServerInfo } from './server-info.ts'
import { Waits } from './waits.ts'
import type { Shortfall, Testimony } from './witnesses.ts'

/** Which replicas a write waits for: all that are alive, that many, or none. */
export type Confirm = boolean | number

/** A call that waits. */
export interface Confirmable {
  isOver: boolean
  /** What has kept it so far. */
  problem: Error | undefined
}

export class Unconfirmed extends Error {}

/** The ways to learn more about one primary. */
export interface Surroundings {
  /** Whether it belongs to a Sentinel group or a Cluster. */
  hasWitnesses: boolean
  askWitnesses(link: Link, shortfall: Shortfall): Promise<Testimony>
  /** A link that writes nothing. */
  probe(): Promise<Link>
  /** Has the primary looked up again. */
  reroute(): void
}

/** While writes go on, the replicas are counted this often, and more often while some are missing. */
const COUNT_EVERY = 1000
const COUNT_EVERY_WHILE_SHORT = 200
/** A silent replica is waited for this long. By then, news of its promotion has reached the witnesses. */
const GRACE = 2000
const ASK_AGAIN = 200
/** Two failovers take longer than this, and so does a WAIT that too few replicas answer. */
const QUICKEST_RETURN = 250
/** The number of replicas that the witnesses know of is trusted this long. */
const ROSTER_LIFE = 30_000
/** A primary lists a silent replica until its `repl-timeout`, which is this by default. */
const REPLICA_TIMEOUT = 60_000

/** What this process knows of one primary's replicas. */
export class Replicas {
  /** Whether a write to this primary has ever had replicas to wait for. */
  haveBeenAwaited = false
  readonly #isFixed: boolean
  readonly #surroundings: Surroundings
  readonly #waits = new WeakMap<Link, Waits>()
  readonly #absence = new Absence()
  /** Links on which the server has refused WAIT. */
  readonly #refused = new WeakSet<Link>()
  /** How many replicas must have a write. */
  #needed = 0
  /** How many there are, alive or not. */
  #known = 0
  /** Whether one may have been promoted while this process was not counting. */
  #isInDoubt = false
  /** How many the primary still listed at the last count, though they had stopped reporting. */
  #lagging = 0
  /** Whether one is loading its first copy of the data. It can be promoted as soon as it has. */
  #hasNewcomer = false
  /** Since when fewer than are needed have answered. */
  #shortSince: number | undefined
  /** When writes last stopped waiting for a replica, and how far that one must get to count again. */
  #excuse: { at: number; history: string | undefined; offset: number } | undefined
  /** The server's replication id, as last read. Each promotion gives it a new one. */
  #history: string | undefined
  #readingHistory: Promise<ServerInfo> | undefined
  #countedAt = -Infinity
  #askedAt = -Infinity
  #counting: Promise<void> | undefined
  #reviewing: Promise<void> | undefined

  constructor(confirm: Confirm, surroundings: Surroundings) {
    this.#isFixed = typeof confirm === 'number'
    this.#needed = typeof confirm === 'number' ? confirm : 0
    this.#surroundings = surroundings
  }

  /** A link has opened, and the server's INFO is at hand. */
  onNewLink(info: ServerInfo): void {
    this.#history = info.master_replid
    if (this.#isFixed) return
    this.#countedAt = -Infinity
    this.#noteInfo(info)
  }

  /** Call it right after a write is sent. Gives nothing if there is nothing to wait for. */
  confirm(link: Link, call: Confirmable): Promise<void> | undefined {
    if (!this.#isFixed) {
      if (this.#refused.has(link)) return undefined
      const every = this.#hasNewcomer ? 0 : this.#needed < this.#known ? COUNT_EVERY_WHILE_SHORT : COUNT_EVERY
      if (performance.now() - this.#countedAt > every)
        this.#counting ??= this.#count(link).finally(() => (this.#counting = undefined))
    }
    return this.#needed > 0 || this.#counting || this.#isInDoubt ? this.#awaitInOneHistory(link, call) : undefined
  }

  /**
   * While this process is frozen or cut off, the server may be replaced, drop the write, and become the primary again.
   * WAIT compares only offsets, and would then confirm the write. So after a slow answer the history is compared too.
   */
  async #awaitInOneHistory(link: Link, call: Confirmable): Promise<void> {
    const [history, sentAt] = [this.#history, performance.now()]
    await this.#awaitReplicas(link, call)
    if (call.isOver || performance.now() - sentAt < QUICKEST_RETURN) return
    this.#readingHistory ??= readInfo(link, 'replication').finally(() => (this.#readingHistory = undefined))
    const { master_replid, role } = await this.#readingHistory
    this.#history = master_replid
    if (this.#history !== history || role === 'slave') throw new Unconfirmed('a failover may have undone the write')
  }

  async #awaitReplicas(link: Link, call: Confirmable): Promise<void> {
    while (!call.isOver) {
      const asked = this.#needed
      const [count] = await Promise.all([asked > 0 ? this.#wait(link) : 0, this.#counting])
      if (count === undefined) return
      if (count >= this.#needed) {
        this.#shortSince = undefined
        if (count > this.#needed && !this.#isFixed) this.#expect(count)
        if (!this.#isInDoubt) return this.#absence.end()
        call.problem = new Unconfirmed('the primary has the write, but a failover may be under way')
        await this.#review(link, () => this.#settleDoubt(link))
        if (!this.#isInDoubt && count >= this.#needed) return
      } else if (asked >= this.#needed) {
        call.problem = new Unconfirmed(`the primary has the write, but only ${count} of ${asked} replicas confirmed it`)
        this.#shortSince ??= performance.now()
        this.#absence.note(count)
        if (!this.#isFixed && performance.now() - this.#shortSince >= GRACE - ASK_AGAIN)
          await this.#review(link, () => this.#excuseMissing(link, count))
      }
      if (link.isClosed) throw link.failure
    }
  }

  /** `undefined` where the server refuses WAIT. Nothing can be confirmed there, and health says so. */
  #wait(link: Link): Promise<number | undefined> {
    let waits = this.#waits.get(link)
    if (!waits) this.#waits.set(link, (waits = new Waits(link)))
    return waits.count(this.#needed).catch((error: unknown) => {
      if (this.#isFixed || !isForbidden(error)) throw error
      this.#refused.add(link)
      return undefined
    })
  }

  async #count(link: Link): Promise<void> {
    const info = await readInfo(link, 'replication')
    if (this.#noteInfo(info)) return
    // On a link that has written nothing, WAIT answers at once with the number of replicas, the silent ones included.
    const listed = await ifAllowed<number>((await this.#surroundings.probe()).send('wait', ['0', '1']))
    if (listed === undefined) this.#refused.add(link)
    this.#note(this.#hasJustExcused ? 0 : (listed ?? 0))
  }

  get #hasJustExcused(): boolean {
    return this.#excuse !== undefined && performance.now() - this.#excuse.at < REPLICA_TIMEOUT
  }

  /** False if INFO does not list the replicas. */
  #noteInfo(info: ServerInfo): boolean {
    this.#history = info.master_replid
    const listed = readReplicas(info)
    if (!listed) return false
    const offset = this.#excuse?.history === info.master_replid ? (this.#excuse?.offset ?? 0) : 0
    // Some hosts list a replica that stands for their own replication, with an offset that never moves.
    const least = this.#excuse ? Math.max(offset, 1) : 0
    this.#hasNewcomer = listed.syncing > 0
    const alive = listed.offsets.filter((reached) => reached >= least).length
    this.#lagging = listed.silent
    // Only a server that has had a replica, or has been one, keeps a backlog.
    this.#note(alive, alive === 0 && info.repl_backlog_active === '1')
    return true
  }

  #note(alive: number, mayHaveLostAll = false): void {
    const now = performance.now()
    // A replica that leaves between two close counts is missed by the next WAIT. One that came and left unseen is not.
    const wasAway = now - this.#countedAt > 2 * COUNT_EVERY
    const mayBeShort = alive < this.#known || mayHaveLostAll || now - this.#askedAt > ROSTER_LIFE
    if (wasAway && this.#surroundings.hasWitnesses && mayBeShort) this.#isInDoubt = true
    this.#countedAt = now
    if (alive > this.#needed) this.#expect(alive)
  }

  #expect(replicas: number): void {
    this.#needed = replicas
    this.#known = Math.max(this.#known, replicas)
    this.haveBeenAwaited = true
  }

  /** All the writes that are waiting share one review. `decide` says whether they may go on. */
  #review(link: Link, decide: () => Promise<boolean>): Promise<void> {
    const review = async (): Promise<void> => {
      if (await decide()) return
      this.#surroundings.reroute()
      await Promise.race([sleep(ASK_AGAIN, undefined, { ref: false }), link.closed])
    }
    return (this.#reviewing ??= review().finally(() => (this.#reviewing = undefined)))
  }

  async #ask(link: Link, answering: number): Promise<Testimony> {
    const shortfall = { answering, lagging: this.#lagging, silentMs: this.#absence.note(answering) }
    const testimony = await this.#surroundings.askWitnesses(link, shortfall)
    this.#askedAt = performance.now()
    // While a failover is under way, the replica that is missing from the list may be the new primary.
    const listed = testimony.replicas ?? this.#known
    this.#known = Math.max(listed, testimony.verdict === 'contested' ? this.#known : 0, this.#needed)
    return testimony
  }

  async #settleDoubt(link: Link): Promise<boolean> {
    const { verdict, replicas = Infinity } = await this.#ask(link, this.#needed)
    // With every Sentinel down, writes go on unless there is a sign that a replica is missing.
    const isWhole = this.#needed >= (verdict === 'unheard' ? Math.min(this.#known, 1) : Math.max(replicas, this.#known))
    if (verdict !== 'primary' && !isWhole) return false
    this.#endDoubt()
    return true
  }

  #endDoubt(): void {
    this.#isInDoubt = false
    this.#absence.end()
  }

  async #excuseMissing(link: Link, answering: number): Promise<boolean> {
    const info = await readInfo(link, 'replication')
    if ((await this.#ask(link, answering)).verdict !== 'primary') return false
    this.#needed = answering
    this.#excuse = { at: performance.now(), history: info.master_replid, offset: Number(info.master_repl_offset ?? 0) }
    this.#shortSince = undefined
    this.#endDoubt()
    this.#countedAt = performance.now()
    return true
  }
}
