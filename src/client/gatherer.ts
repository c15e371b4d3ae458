import { setImmediate } from 'node:timers'

// It is a class because it leads back to a run. Where many objects of one literal outlive a collection, V8 makes the next
// ones in the old generation, and there each would keep its run in memory.
class Waiting<Item, Result> {
  readonly item: Item
  readonly resolve: (result: Result) => void
  readonly reject: (error: unknown) => void

  constructor(item: Item, resolve: (result: Result) => void, reject: (error: unknown) => void) {
    this.item = item
    this.resolve = resolve
    this.reject = reject
  }
}

/** Lets the calls of one event-loop turn share calls to the server, where their order does not matter. */
export class Gatherer<Item, Result> {
  readonly #send: (items: Item[]) => Promise<Result[]>
  readonly #shareOf: (item: Item) => number
  #waiting: Waiting<Item, Result>[] = []

  /**
   * `send` may answer only the first items, and is then given the rest again. `shareOf` says how much of one call an
   * item takes up, where 1 is all of it.
   */
  constructor(send: (items: Item[]) => Promise<Result[]>, shareOf: (item: Item) => number) {
    this.#send = send
    this.#shareOf = shareOf
  }

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push(new Waiting(item, resolve, reject)) === 1) setImmediate(() => this.#flush())
    })
  }

  #flush(): void {
    const waiting = this.#waiting
    this.#waiting = []
    for (let start = 0, end = 0; start < waiting.length; start = end) {
      for (let share = 0; end < waiting.length && share < 1; end++) share += this.#shareOf(waiting[end]!.item)
      void this.#call(waiting.slice(start, end))
    }
  }

  async #call(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      while (batch.length > 0) {
        const results = await this.#send(batch.map(({ item }) => item))
        batch.splice(0, results.length).forEach(({ resolve }, at) => resolve(results[at]!))
      }
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
  }
}
