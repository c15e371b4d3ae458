import { open, type Queue, type QueueSpec } from '../contenders/contender.ts'
import { instantOf } from '../harness/clock.ts'
import { consume } from '../harness/consume.ts'
import { closeEmpty, newSpec, rates, withQueue, type Stage } from '../harness/pass.ts'
import { callAll, fill, payload } from '../harness/produce.ts'
import { Tally } from '../harness/tally.ts'
import type { Measure } from '../workloads/workload.ts'

/** What the latest fill took. It tells the next one how far ahead its jobs must be due. */
let fillMsPerJob = 0.01

/** A new queue whose jobs all fall due at one moment, which is still far enough ahead to start a worker. */
export async function fillAhead(stage: Stage, count: number): Promise<{ queue: Queue; spec: QueueSpec; at: Date }> {
  const startUpMs = 100
  for (;;) {
    const spec = newSpec(stage)
    const queue = await open(spec)
    const at = new Date(Date.now() + 1.5 * (startUpMs + count * fillMsPerJob))
    fillMsPerJob = (await fill(queue, count, (n) => ({ data: payload(n), at }))) / count
    if (Date.now() + startUpMs < at.getTime()) return { queue, spec, at }
    await queue.close()
  }
}

/** Timed from the moment when the jobs fall due. */
export const dueTogether: Measure = (stage) =>
  rates(async (count) => {
    const { queue, at } = await fillAhead(stage, count)
    const due = instantOf(at)
    const tally = new Tally(count)
    await consume(queue, tally)
    await closeEmpty(queue)
    return [tally.last - due]
  })

export const failTwice: Measure = (stage) =>
  rates((count) =>
    withQueue(stage, { attempts: 3 }, async (queue) => {
      await fill(queue, count)
      const tally = new Tally(count, 3)
      const handler = ({ n }: { n: number }): void => {
        if (tally.mark(n) < 3) throw new Error('Not yet')
      }
      return [await consume(queue, tally, { handler })]
    }),
  )

export function requests(callers: number): Measure {
  return (stage) =>
    rates((count) =>
      withQueue(stage, { replies: true }, async (queue) => {
        const tally = new Tally(count)
        const ask = async (n: number): Promise<void> => {
          const reply = await queue.request!(payload(n))
          if (reply !== n + 1) throw new Error(`Request ${n} got the wrong reply: ${JSON.stringify(reply)}.`)
        }
        let ms = 0
        await consume(queue, tally, {
          handler: ({ n }) => n + tally.mark(n),
          meanwhile: async () => (ms = await callAll(callers, count, ask)),
        })
        return [ms]
      }),
    )
}

export function orderedGroups(groups: number): Measure {
  return (stage) =>
    rates((count) =>
      withQueue(stage, { ordered: true }, async (queue) => {
        await fill(queue, count, (n) => ({ data: payload(n), group: `tenant-${n % groups}` }))
        const tally = new Tally(count)
        let overtakers = 0
        const handler = ({ n }: { n: number }): void => {
          if (n >= groups && tally.runs[n - groups] === 0) overtakers++
          tally.mark(n)
        }
        const ms = await consume(queue, tally, { handler })
        if (overtakers > 0) throw new Error(`${overtakers} jobs ran ahead of an earlier one of their group.`)
        return [ms]
      }),
    )
}
