import type { LimitRules } from '../../model/limit.ts'
import type { PermitReply, PermitRequest } from '../../protocol/calls/limits.ts'
import * as scripts from '../generated/scripts.ts'
import type { Store } from '../store.ts'

/** All that one worker's epoch asks of one shared limit, for one queue. Together the epoch and the queue are a holder. */
export class LimitStore {
  readonly #store: Store
  readonly #base: string
  readonly #holder: string

  constructor(store: Store, name: string, epoch: string, queueBase: string) {
    this.#store = store
    this.#base = store.keys.limit(name)
    this.#holder = `${epoch} ${queueBase}`
  }

  /** It waits for the replicas, since a grant that a failover undid would be given out a second time. */
  updatePermits(definition: LimitRules, request: PermitRequest): Promise<PermitReply> {
    return this.#store.run(
      scripts.permits,
      this.#base,
      { holder: this.#holder, definition, request },
      { confirm: true, patient: true },
    )
  }

  /** Gives back all of this holder's permits. */
  leave(): Promise<void> {
    return this.#release(this.#holder)
  }

  /** Takes back the permits of those `holders` whose epochs `findDeparted` gives. */
  async recover(holders: string[], findDeparted: (epochs: string[]) => Promise<string[]>): Promise<void> {
    const epochOf = (holder: string): string => holder.slice(0, holder.indexOf(' '))
    const departed = await findDeparted([...new Set(holders.map(epochOf))])
    for (const holder of holders) if (departed.includes(epochOf(holder))) await this.#release(holder)
  }

  async #release(holder: string): Promise<void> {
    while (await this.#store.run(scripts.releasePermits, this.#base, { holder }));
  }
}
