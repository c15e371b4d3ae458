// Picks the faults. The seed fixes their kinds, targets and lengths; how they meet the jobs is up to the machine.

import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Fleet } from './fleet.ts'

export type FaultKind = 'kill' | 'freeze' | 'cut' | 'restart'

// Dealt like cards, so that even a short run has every kind.
const DECK: FaultKind[] = ['kill', 'kill', 'freeze', 'cut', 'cut', 'cut', 'restart']
const MAX_DOWN = 1000

export class Faults {
  readonly counts: Record<FaultKind, number> = { kill: 0, freeze: 0, cut: 0, restart: 0 }
  readonly #fleet: Fleet
  readonly #seed: number
  readonly #lease: number
  #draws = 0
  #hand: FaultKind[] = []

  constructor(fleet: Fleet, seed: number, lease: number) {
    this.#fleet = fleet
    this.#seed = seed
    this.#lease = lease
  }

  /** Waits about `gapMs`, and causes one fault. */
  async next(gapMs: number): Promise<void> {
    const fleet = this.#fleet
    await sleep(this.#below(2 * gapMs))
    fleet.thaw()
    if (this.#hand.length === 0) this.#hand = [...DECK]
    const [kind] = this.#hand.splice(this.#below(this.#hand.length), 1) as [FaultKind]
    const seat = fleet.seats[this.#below(fleet.seats.length)]!
    const [heads, share] = [this.#below(2) === 1, this.#below(1000) / 1000]

    if (kind === 'kill') await fleet.kill(seat, heads)
    if (kind === 'restart') await fleet.restartServer(heads, share * MAX_DOWN)
    if (kind === 'cut') for (const proxy of heads ? [seat.proxy] : [seat.proxy, fleet.producerProxy]) proxy.cut()
    if (kind === 'freeze') {
      const awake = fleet.seats.filter(({ freeze }) => !freeze)
      if (awake.length <= 2) return
      // Every second one outlasts the lease.
      const leases = this.counts.freeze % 2 === 0 ? 1.2 + share / 4 : share / 2
      fleet.freeze(seat.freeze ? awake[0]! : seat, leases * this.#lease)
    }
    this.counts[kind]++
  }

  #below(limit: number): number {
    return (
      createHash('sha256')
        .update(`${this.#seed} ${this.#draws++}`)
        .digest()
        .readUInt32BE() % limit
    )
  }
}
