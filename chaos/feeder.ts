// Sends the work of a chaos run, and remembers what must come of it.

import type { EnqueueOptions, Queue, Rail } from '../src/index.ts'
import { pushOnce } from '../test/support/push.ts'
import * as workload from './workload.ts'

/** What one queue has been promised. */
export interface Promised {
  /** How many jobs the answers said were made. */
  jobs: number
  /** The numbers that must run, by what would replace each. */
  mustRun: Map<string | number, number>
  /** The numbers that were refused as duplicates. */
  mustNotRun: Set<number>
}

export class Feeder {
  readonly promised = new Map<string, Promised>(
    workload.sources.map(({ name }) => [name, { jobs: 0, mustRun: new Map(), mustNotRun: new Set() }]),
  )
  badItems = 0
  readonly #rail: Rail
  #rounds = 0

  constructor(rail: Rail) {
    this.#rail = rail
  }

  get jobs(): number {
    return [...this.promised.values()].reduce((sum, { jobs }) => sum + jobs, 0)
  }

  /** About a hundred jobs. Each round waits for the one before, so the order of each queue's numbers is known. */
  async sendRound(): Promise<void> {
    await Promise.all([
      this.#enqueue(workload.plain, 40, (n) => (n % 20 === 0 ? { delay: 200 } : {})),
      this.#enqueue(workload.keyed, 14, (n) => ({ key: `key ${n % 2 === 0 ? n % 40 : n}` })),
      this.#enqueue(workload.debounced, 4, (n) => ({
        key: `key ${Math.floor(n / 20)} ${n % 2}`,
        onDuplicate: 'replace',
      })),
      this.#enqueue(workload.ordered, 10, (n) => ({ group: `group ${Math.floor(n / 3) % 12}` })),
      this.#enqueue(workload.grouped, 10, (n) => ({ group: `group ${n % 3}`, priority: n % 2 })),
      this.#enqueue(workload.limited, 6, () => ({})),
      this.#publish(5),
      this.#push(10),
      this.#rail.broadcast(workload.notices, this.#rounds),
    ])
    this.#rounds++
  }

  #numbers(count: number): number[] {
    return Array.from({ length: count }, (_, at) => this.#rounds * count + at)
  }

  #promise(queue: { name: string }, n: number, duplicate = false, replaces?: string): void {
    const promised = this.promised.get(queue.name)!
    if (!duplicate) promised.jobs++
    if (duplicate && !replaces) promised.mustNotRun.add(n)
    else promised.mustRun.set(replaces ?? n, n)
  }

  async #enqueue(queue: Queue<workload.Work>, count: number, optionsOf: (n: number) => EnqueueOptions): Promise<void> {
    const items = this.#numbers(count).map((n) => ({ data: { n }, ...optionsOf(n) }))
    const results = await this.#rail.enqueueMany(queue, items)
    for (const [at, { data, key, onDuplicate }] of items.entries())
      this.#promise(queue, data.n, results[at]!.duplicate, onDuplicate && key)
  }

  async #publish(count: number): Promise<void> {
    const numbers = this.#numbers(count)
    await Promise.all(numbers.map((n) => this.#rail.publish(workload.orders, { n })))
    for (const subscription of workload.subscriptions) for (const n of numbers) this.#promise(subscription, n)
  }

  async #push(count: number): Promise<void> {
    const numbers = this.#numbers(count)
    const items = numbers.map((n) => JSON.stringify({ type: 'push', n }))
    await pushOnce(this.#rail, workload.INBOX, [...items, 'not JSON'])
    this.badItems++
    for (const n of numbers) this.#promise(workload.pushed, n)
  }
}
