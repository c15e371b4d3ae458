import type { Handler, Queue } from '../contenders/contender.ts'
import { Tally } from './tally.ts'

export interface Consumption {
  concurrency?: number
  /** It must mark the tally. By default that is all it does. */
  handler?: Handler
  /** Runs while the worker is up. */
  meanwhile?: () => Promise<unknown>
}

/** Runs a worker until the tally is full, checks it, and returns the milliseconds from the first run to the last. */
export async function consume(queue: Queue, tally: Tally, how: Consumption = {}): Promise<number> {
  const { concurrency = 100, handler = ({ n }) => void tally.mark(n), meanwhile } = how
  const stop = await queue.work(handler, concurrency)
  await meanwhile?.()
  await tally.filled()
  await stop()
  tally.verify()
  return tally.last - tally.first
}

export function drain(queue: Queue, count: number, concurrency?: number): Promise<number> {
  return consume(queue, new Tally(count), { concurrency })
}
