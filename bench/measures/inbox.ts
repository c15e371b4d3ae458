import { setTimeout as sleep } from 'node:timers/promises'
import { openRedis } from '../contenders/bare.ts'
import type { NewJob } from '../contenders/contender.ts'
import type { RailQueue } from '../contenders/ticketrail.ts'
import { timed } from '../harness/clock.ts'
import { drain } from '../harness/consume.ts'
import { withQueue } from '../harness/pass.ts'
import { fill, type Produce } from '../harness/produce.ts'
import type { Measure } from '../workloads/workload.ts'

/** The rate at which so many jobs get into a queue. */
export function intake(count: number, producer: (port: number) => Produce = () => fill): Measure {
  return async (stage) => {
    const pass = (): Promise<number> =>
      withQueue(stage, {}, async (queue) => {
        const ms = await producer(stage.port)(queue, count)
        await drain(queue, count)
        return (count / ms) * 1000
      })
    await pass()
    return [await pass()]
  }
}

/** Pushes the jobs to a plain list, and times an inbox from its start until the queue has them all. */
export function throughInbox(port: number): Produce {
  return async (queue, count) => {
    const { rail, definition } = queue as RailQueue
    const list = `${definition.name}-inbox`
    const redis = await openRedis(port)
    const addMany = (jobs: NewJob[]): Promise<number> =>
      redis.lpush(list, ...jobs.map(({ data }) => JSON.stringify({ type: 'job', ...data })))
    await fill({ ...queue, addMany }, count)
    await redis.quit()
    return timed(async () => {
      rail.inbox(list, { job: definition })
      while ((await rail.admin.stats(definition)).waiting < count) await sleep(5)
    })
  }
}
