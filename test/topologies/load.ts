import { setTimeout as sleep } from 'node:timers/promises'
import { defineChannel, defineQueue, defineTopic, type Rail } from '../../src/index.ts'
import { expect, until } from '../support/index.ts'
import { range } from '../support/jobs.ts'
import { pushOnce } from '../support/push.ts'

// Between them, these lie on all three shards of a Cluster.
const queues = ['emails', 'images', 'reports'].map((name) => defineQueue<{ n: number }>(name))
const ordered = defineQueue<{ n: number }>('ordered', { groups: { ordered: true } })
const questions = defineQueue<{ n: number }>('questions')
const replies = defineQueue<any>('replies')
const pushed = defineQueue<{ n: number }>('pushed')
const orders = defineTopic<{ n: number }>('orders')
const subscriptions = ['billing', 'audit'].map((name) => orders.subscription(name, { from: 'start' }))
const notices = defineChannel<number>('notices')

const PATIENCE = 30_000

/** Keeps every way of sending work busy, and checks at the end that all that was accepted has run. */
export class Load {
  /** For each queue, the numbers in the order that they ran. */
  readonly runs = new Map<string, number[]>()
  readonly #producer: Rail
  readonly #accepted = new Map<string, number>()
  readonly #senders: Promise<void>[] = []
  readonly #failures: unknown[] = []
  #lastNotice = -1
  #isStopped = false

  constructor(producer: Rail, workers: Rail[]) {
    this.#producer = producer
    const sources = [...queues, ordered, questions, replies, pushed, ...subscriptions]
    for (const { name } of sources) this.runs.set(name, [])
    const handlers = sources.map((source) =>
      source.handle(({ data }) => {
        const n = source === replies ? data.result : data.n
        this.runs.get(source.name)!.push(n)
        return n
      }),
    )
    for (const rail of workers) {
      rail.work(handlers)
      rail.inbox('jobs', { push: pushed })
    }
    this.#senders.push(workers[0]!.listen(notices, (n) => (this.#lastNotice = n)).then(() => {}))

    for (const queue of queues) this.#keepSending([queue], (n) => producer.enqueue(queue, { n }))
    this.#keepSending([ordered, replies], (n) => producer.enqueue(ordered, { n }, { group: 'one', replyTo: replies }))
    this.#keepSending(subscriptions, (n) => producer.publish(orders, { n }))
    this.#keepSending([pushed], (n) => pushOnce(producer, 'jobs', [JSON.stringify({ type: 'push', n })]))
    this.#keepSending([questions], async (n) => expect(await producer.request(questions, { n })).toBe(n))
  }

  /** Waits until every queue has run some jobs that were sent from now on, and a broadcast has been heard. */
  async progress(): Promise<void> {
    const before = new Map(this.#accepted)
    const hasMoved = () => [...this.runs].every(([name, runs]) => runs.includes((before.get(name) ?? 0) + 5))
    await until(() => this.#failures.length > 0 || hasMoved(), PATIENCE)
    expect(this.#failures).toEqual([])
    const notice = this.#lastNotice + 1
    await until(() => this.#lastNotice === notice || this.#producer.broadcast(notices, notice), PATIENCE)
  }

  /** Each accepted call must have made one job, which has completed. Gives the number of runs beyond the first. */
  async finish(): Promise<number> {
    this.#isStopped = true
    await Promise.all(this.#senders)
    expect(this.#failures).toEqual([])
    let repeats = 0
    for (const [name, count] of this.#accepted) {
      const stats = () => this.#producer.admin.stats(name)
      await until(async () => (await stats()).totals.completed >= count, PATIENCE).catch(() => {})
      const totals = { enqueued: count, completed: count }
      expect(await stats()).toMatchObject({ name, waiting: 0, running: 0, dead: 0, unaccounted: 0, totals })
      const firstRuns = [...new Set(this.runs.get(name))]
      if (name !== ordered.name) firstRuns.sort((a, b) => a - b)
      expect(firstRuns, name).toEqual(range(count))
      repeats += this.runs.get(name)!.length - count
    }
    return repeats
  }

  #keepSending(destinations: { name: string }[], send: (n: number) => Promise<unknown>): void {
    const loop = async () => {
      for (let n = 0; !this.#isStopped; n++) {
        await send(n)
        for (const { name } of destinations) this.#accepted.set(name, n + 1)
        // A pace that leaves the servers enough CPU to keep their own time limits.
        await sleep(10)
      }
    }
    this.#senders.push(loop().catch((error: unknown) => void this.#failures.push(error)))
  }
}
