import { performance } from 'node:perf_hooks'
import { type Answer, type EngineSetup, GATE, type Request, type Task } from '../messages.ts'
import { COMMANDS } from './commands/index.ts'
import { explain } from './failures.ts'
import type { Lua } from './lua/runtime.ts'
import { Session } from './session.ts'
import { isBusy } from './sqlite.ts'

type Tell = (answer: Answer) => void

// Another process usually holds the lock for well under a millisecond, and is soon back for it. So the engine tries
// often at first, and then pauses for a share of the time that it has waited: the holder may need this core.
const SHORTEST_PAUSE = 0.1
const PAUSE_SHARE = 0.1
const LONGEST_PAUSE = 10
/** Reading takes no lock, so reads go ahead of a write that has waited this long for it. */
const OVERTAKE_AFTER = 100

/** Does requests one at a time, in the order of their arrival, and waits for the folder's lock when it must. */
export class Engine {
  readonly #setup: EngineSetup
  readonly #tellOwner: Tell
  readonly #lua: Lua
  readonly #nap = new Int32Array(new SharedArrayBuffer(4))
  #session: Session | undefined
  #queue: { request: Request; deadline: number; tell: Tell; goesFirst: boolean }[] = []
  #blockedSince: number | undefined
  #hasWorkedThisTurn = false
  #retry: NodeJS.Timeout | undefined

  /** `tellOwner` gets the messages of Pub/Sub. */
  constructor(setup: EngineSetup, lua: Lua, tellOwner: Tell) {
    this.#setup = setup
    this.#lua = lua
    this.#tellOwner = tellOwner
  }

  /** A request that `goesFirst` overtakes the others that wait, which may each have to wait for the lock. */
  accept(request: Request, tell: Tell, { goesFirst = false }: { goesFirst?: boolean } = {}): void {
    const { task } = request
    if (task.kind === 'script' && task.source !== undefined) this.#lua.define(task.sha, task.source)
    const place = goesFirst ? this.#queue.findLastIndex((other) => other.goesFirst) + 1 : this.#queue.length
    this.#queue.splice(place, 0, { request, deadline: performance.now() + request.patience, tell, goesFirst })
    if (this.#retry || this.#hasWorkedThisTurn) return
    // Node gives a busy port a thousand messages in a row. So only a turn's first request is done at once: the others wait
    // for the end of the turn, and cannot keep the heartbeat's calls, the doorbell and the timers waiting that long.
    this.#hasWorkedThisTurn = true
    this.#work()
    setImmediate(() => {
      this.#hasWorkedThisTurn = false
      if (!this.#retry) this.#work()
    })
  }

  async close(): Promise<void> {
    if (!this.#retry) this.#work()
    clearTimeout(this.#retry)
    this.#queue = []
    await this.#inSqlite(() => this.#session?.close())
  }

  /** An exiting process waits until the engine is out of SQLite, and after that the engine stays out. */
  #inSqlite<T>(work: () => T): T | undefined {
    const { gate } = this.#setup
    Atomics.store(gate, GATE.isWorking, 1)
    try {
      return Atomics.load(gate, GATE.isExiting) === 0 ? work() : undefined
    } finally {
      Atomics.store(gate, GATE.isWorking, 0)
      Atomics.notify(gate, GATE.isWorking)
    }
  }

  #work(): void {
    this.#retry = undefined
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      const { request, tell } = next
      const answer = this.#inSqlite(() => this.#attempt(request))
      if (answer) {
        this.#blockedSince = undefined
        this.#queue.shift()
        tell(answer)
        continue
      }
      const now = performance.now()
      const pause = Math.max(PAUSE_SHARE * (now - (this.#blockedSince ??= now)), SHORTEST_PAUSE)
      // A timer cannot be set for less than a millisecond.
      if (pause >= 1) return this.#waitForLock(now, Math.min(pause, LONGEST_PAUSE))
      Atomics.wait(this.#nap, 0, 0, pause)
    }
  }

  /** Gives nothing if another process has the lock. */
  #attempt({ id, task, asBytes }: Request): Answer | undefined {
    try {
      const onRing = (): void => this.#inSqlite(() => this.#session?.pubSub.receive())
      this.#session ??= new Session(this.#setup, this.#lua, onRing, this.#tellOwner)
      return { kind: 'reply', id, reply: this.#session.perform(task, asBytes) }
    } catch (error) {
      if (isBusy(error)) return undefined
      const { code, message } = explain(error, this.#setup.folder)
      return { kind: 'refusal', id, code, message }
    }
  }

  #onlyReads(task: Task): boolean {
    if (task.kind === 'script') return !this.#lua.writes(task.sha)
    return task.kind === 'command' ? !COMMANDS.get(task.name.toUpperCase())?.writes : task.kind === 'describe'
  }

  #waitForLock(now: number, pause: number): void {
    const isStuck = now - this.#blockedSince! > OVERTAKE_AFTER
    this.#queue = this.#queue.filter(({ request, deadline, tell }) => {
      const mayOvertake = (isStuck || now >= deadline) && this.#onlyReads(request.task)
      const answer = mayOvertake ? this.#inSqlite(() => this.#attempt(request)) : undefined
      if (answer) tell(answer)
      if (answer || now < deadline) return !answer
      const message =
        `The folder ${this.#setup.folder} stayed locked for all of callTimeout, so nothing was done. ` +
        'Another process that uses it may be frozen, or stopped in a debugger: resume or end that one.'
      tell({ kind: 'refusal', id: request.id, code: 'NOT_SENT', message })
      return false
    })
    if (this.#queue.length === 0) this.#blockedSince = undefined
    this.#retry = setTimeout(() => this.#work(), pause)
  }
}
