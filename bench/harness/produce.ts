import type { NewJob, Payload, Queue } from '../contenders/contender.ts'
import { timed } from './clock.ts'

/** Makes job number `n`. */
export type MakeJob = (n: number) => NewJob

/** Payloads whose JSON has this many bytes when `n` has six digits. */
export function payloads(bytes: number): (n: number) => Payload {
  const to = 'asha@example.org'
  const text = ''.padEnd(bytes - JSON.stringify({ n: 100_000, to, text: '' }).length, 'lorem ipsum ')
  return (n) => ({ n, to, text })
}

export const payload: (n: number) => Payload = payloads(100)

export const plainJob: MakeJob = (n) => ({ data: payload(n) })

/** Sends jobs `0` to `count - 1`, and returns the milliseconds that it took. */
export type Produce = (queue: Queue, count: number, job?: MakeJob) => Promise<number>

/** One batch after another. */
export function inBatches(size: number): Produce {
  return (queue, count, job = plainJob) =>
    timed(async () => {
      for (let start = 0; start < count; start += size) {
        const batch: NewJob[] = []
        for (let n = start; n < Math.min(count, start + size); n++) batch.push(job(n))
        await queue.addMany(batch)
      }
    })
}

export const fill: Produce = inBatches(1000)

/** Makes `count` calls from so many callers, each of which waits for one call before its next. */
export function callAll(callers: number, count: number, call: (n: number) => Promise<unknown>): Promise<number> {
  let next = 0
  const caller = async (): Promise<void> => {
    while (next < count) await call(next++)
  }
  return timed(() => Promise.all(Array.from({ length: callers }, caller)))
}

export function byCallers(callers: number): Produce {
  return (queue, count, job = plainJob) => callAll(callers, count, (n) => queue.add!(job(n)))
}
