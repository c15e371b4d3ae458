import type { Notices } from '../../protocol/calls/fetching.ts'
import { suspectPlace } from '../run/trials.ts'

/** What one consumer knows of its queue's suspects, which it may claim only while the process's place for one is free. */
export class Suspects {
  #exist = false
  /** It found the place taken. */
  #awaitsPlace = false

  /** Whether the next fetch is to ask for one. If so, the place is now reserved. */
  reserve(): boolean {
    return this.#exist && suspectPlace().reserve()
  }

  /** Learns from a fetch's reply. Returns whether another fetch could take a suspect now. */
  learn(notices: Notices | undefined, hasAsked: boolean): boolean {
    this.#exist = notices?.suspects === true
    const areUntried = this.#exist && !hasAsked
    const couldTake = areUntried && suspectPlace().isFree
    this.#awaitsPlace = areUntried && !couldTake
    return couldTake
  }

  /** `hasRun` is false if no suspect came to fill the place. Returns whether to fetch. */
  onPlaceFree(hasRun: boolean): boolean {
    if (!hasRun) return this.#awaitsPlace
    const existed = this.#exist
    // Other jobs get a turn between two trials. The reply to that fetch tells of the suspects again.
    this.#exist = false
    return existed
  }
}
