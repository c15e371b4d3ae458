import { setTimeout as sleep } from 'node:timers/promises'
import { open } from '../contenders/contender.ts'
import { instantOf, now } from '../harness/clock.ts'
import { consume } from '../harness/consume.ts'
import { closeEmpty, newSpec, withQueue, type Stage } from '../harness/pass.ts'
import { fill, payload, plainJob } from '../harness/produce.ts'
import { median, percentile, scatter } from '../harness/statistics.ts'
import { Tally } from '../harness/tally.ts'
import type { Measure } from '../workloads/workload.ts'

/** Milliseconds from each call of enqueue to its handler's start, with a rest before the next. */
function pickUpTimes(stage: Stage, count: number, restMs: number): Promise<number[]> {
  return withQueue(stage, {}, async (queue) => {
    const tally = new Tally(count)
    const waits: number[] = []
    let started: (at: number) => void
    await consume(queue, tally, {
      concurrency: 10,
      handler({ n }) {
        started(now())
        tally.mark(n)
      },
      async meanwhile() {
        // Lets the worker finish starting up.
        await sleep(200)
        for (let n = 0; n < count; n++) {
          const start = new Promise<number>((resolve) => (started = resolve))
          const sent = now()
          await queue.add!(plainJob(n))
          waits.push((await start) - sent)
          if (restMs > 0) await sleep(restMs)
        }
      },
    })
    return waits
  })
}

/** In a process that has run 2,000 jobs: the p99 of a new worker's first thousand, that of the rest, and the median. */
export const pickUp: Measure = async (stage) => {
  await pickUpTimes(stage, 2000, 0)
  const waits = await pickUpTimes(stage, 4000, 2)
  return [percentile(waits.slice(0, 1000), 99), percentile(waits.slice(1000), 99), median(waits)]
}

export const coldPickUp: Measure = async (stage) => [percentile(await pickUpTimes(stage, 1000, 2), 99)]

async function latenessPass(stage: Stage, count: number, overMs: number, patienceMs: number): Promise<number[]> {
  const queue = await open(newSpec(stage))
  const begin = Date.now() + 300
  const origin = instantOf(new Date(begin))
  const offset = (n: number): number => Math.floor(scatter(n) * overMs)
  const tally = new Tally(count)
  const starts = new Map<number, number>()
  let early = 0
  const stop = await queue.work(({ n }) => {
    starts.set(n, now())
    if (Date.now() < begin + offset(n)) early++
    tally.mark(n)
  }, 10)
  await fill(queue, count, (n) => ({ data: payload(n), at: new Date(begin + offset(n)) }))
  while (starts.size < count && now() < origin + overMs + patienceMs) await sleep(100)
  await stop()

  const end = now()
  const late = Array.from({ length: count }, (_, n) => (starts.get(n) ?? end) - origin - offset(n))
  const missing = count - starts.size
  if (missing === 0) tally.verify()
  await (missing === 0 ? closeEmpty(queue) : queue.close())
  return [percentile(late, 99), early, missing]
}

/**
 * The p99 of lateness, the jobs that started early, and those that had not started `patienceMs` after the last was due.
 * Expired keys can take many minutes, so a job that has not started by then counts as starting then.
 */
export function lateness(count: number, overMs: number, patienceMs: number): Measure {
  return async (stage) => {
    await latenessPass(stage, count, 200, 200)
    return latenessPass(stage, count, overMs, patienceMs)
  }
}
