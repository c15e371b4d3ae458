// The server and the worker processes of a chaos run, and what can be done to them.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Child } from '../test/support/child.ts'
import { TestProxy } from '../test/support/proxy.ts'
import { TestServer } from '../test/support/server.ts'
import { type Journal, now, readJournal } from './journal.ts'
import type { WorkerInput } from './worker.ts'

/** A span in which one process did not run. That of a kill has no end. */
export interface Outage {
  owner: number
  kind: 'kill' | 'freeze'
  from: number
  to: number
}

/** A place that one process after another fills, with its own path to the server. */
export interface Seat {
  proxy: TestProxy
  id: string
  owner: number
  freeze?: Outage
}

export class Fleet {
  readonly server: TestServer
  readonly producerProxy: TestProxy
  readonly seats: Seat[] = []
  readonly outages: Outage[] = []
  readonly #processes: Child[] = []
  readonly #lease: number | undefined

  private constructor(server: TestServer, producerProxy: TestProxy, lease: number | undefined) {
    this.server = server
    this.producerProxy = producerProxy
    this.#lease = lease
  }

  static async start(workers: number, lease: number | undefined): Promise<Fleet> {
    const server = await TestServer.start({ appendonly: 'yes', appendfsync: 'always' })
    const fleet = new Fleet(server, await TestProxy.start(server.url), lease)
    // One file starts quickly, which matters when processes live for seconds.
    const entry = fileURLToPath(new URL('worker.ts', import.meta.url))
    await build({ entryPoints: [entry], outfile: fleet.#program, bundle: true, platform: 'node', logLevel: 'error' })
    while (fleet.seats.length < workers) {
      const seat = { proxy: await TestProxy.start(server.url), id: '', owner: 0 }
      fleet.seats.push(seat)
      fleet.#fill(seat, false)
    }
    return fleet
  }

  /** SIGKILL, and a new process in its place. */
  async kill(seat: Seat, keepsId: boolean): Promise<void> {
    this.outages.push({ owner: seat.owner, kind: 'kill', from: now(), to: Infinity })
    seat.freeze = undefined
    await this.#processes[seat.owner]!.kill()
    this.#fill(seat, keepsId)
  }

  freeze(seat: Seat, ms: number): void {
    seat.freeze = { owner: seat.owner, kind: 'freeze', from: now(), to: now() + ms }
    this.outages.push(seat.freeze)
    this.#processes[seat.owner]!.signal('SIGSTOP')
  }

  /** Lets the processes go on whose time is up. */
  thaw(): void {
    for (const seat of this.seats) {
      if (!seat.freeze || seat.freeze.to > now()) continue
      this.#processes[seat.owner]!.signal('SIGCONT')
      seat.freeze.to = now()
      seat.freeze = undefined
    }
  }

  async restartServer(isKilled: boolean, downMs: number): Promise<void> {
    await (isKilled ? this.server.kill() : this.server.stop())
    await sleep(downMs)
    await this.server.start()
  }

  /** The output of each process that ended without being killed. */
  crashes(): string[] {
    const wasKilled = (owner: number): boolean =>
      this.outages.some((each) => each.owner === owner && each.kind === 'kill')
    return this.#processes.filter(({ alive }, owner) => !alive && !wasKilled(owner)).map(({ output }) => output)
  }

  journals(): Journal[] {
    return this.#processes.map((_, owner) => readJournal(this.#journalOf(owner), owner))
  }

  async close(): Promise<void> {
    await Promise.all(this.#processes.map((child) => child.kill()))
    await Promise.all([this.producerProxy, ...this.seats.map(({ proxy }) => proxy)].map((proxy) => proxy.close()))
    await this.server.remove()
  }

  get #program(): string {
    return join(this.server.folder, 'worker.cjs')
  }

  #journalOf(owner: number): string {
    return join(this.server.folder, `journal-${owner}`)
  }

  #fill(seat: Seat, keepsId: boolean): void {
    seat.owner = this.#processes.length
    if (!keepsId) seat.id = `worker-${seat.owner}`
    const input: WorkerInput = {
      url: seat.proxy.url,
      id: seat.id,
      lease: this.#lease,
      journal: this.#journalOf(seat.owner),
    }
    writeFileSync(input.journal, '')
    this.#processes.push(new Child(this.#program, { input }))
  }
}
