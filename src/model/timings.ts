/** The upper bounds of the histograms of wait and run time, in milliseconds. Each is part of a stored field's name. */
export const BUCKETS: readonly number[] = [
  1,
  5,
  10,
  25,
  50,
  100,
  250,
  500,
  1000,
  2500,
  5000,
  10_000,
  30_000,
  60_000,
  300_000,
  900_000,
  3_600_000,
  21_600_000,
  Infinity,
]

/** Times that a worker has measured, and has yet to add to the server's histogram. */
export class Tally {
  readonly #name: 'wait' | 'run'
  readonly #counts = new Uint32Array(BUCKETS.length)
  #sumMs = 0
  isEmpty = true

  constructor(name: 'wait' | 'run') {
    this.#name = name
  }

  add(ms: number): void {
    let bucket = 0
    while (ms > BUCKETS[bucket]!) bucket++
    this.#counts[bucket]!++
    this.#sumMs += ms
    this.isEmpty = false
  }

  /** Moves the tally into `fields`: `<name>:<bound>` for each count, and `<name>:sum` in milliseconds. */
  drainInto(fields: Record<string, string>): void {
    this.#counts.forEach((count, bucket) => {
      if (count > 0) fields[`${this.#name}:${BUCKETS[bucket]}`] = String(count)
    })
    const whole = Math.floor(this.#sumMs)
    if (whole > 0) fields[`${this.#name}:sum`] = String(whole)
    this.#counts.fill(0)
    this.#sumMs -= whole
    this.isEmpty = true
  }
}
