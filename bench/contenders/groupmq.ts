import { Queue as GroupQueue, Worker } from 'groupmq'
import { Redis } from 'ioredis'
import { HOST, total, type Payload, type Queue, type QueueSpec } from './contender.ts'

export async function openQueue({ name, port }: QueueSpec): Promise<Queue> {
  // It keeps no history by default, which is also its fastest setting.
  const connect = (): GroupQueue<Payload> =>
    new GroupQueue({
      redis: new Redis({ host: HOST, port, maxRetriesPerRequest: null }),
      namespace: name,
      autoBatch: { size: 1000, maxWaitMs: 1 },
    })
  const queue = connect()
  const epoch = Date.now()
  return {
    addMany: (jobs) =>
      Promise.all(jobs.map(({ data, group }) => queue.add({ data, groupId: group!, orderMs: epoch + data.n }))),
    async work(handler, concurrency) {
      const own = connect()
      const worker = new Worker({ queue: own, concurrency, handler: async (job) => handler(job.data, 0) })
      void worker.run()
      return async () => {
        await worker.close()
        await own.close()
      }
    },
    unfinished: () => total([queue.getWaitingCount(), queue.getActiveCount(), queue.getDelayedCount()]),
    close: () => queue.close(),
  }
}
