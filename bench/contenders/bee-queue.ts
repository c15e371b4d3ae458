import BeeQueue from 'bee-queue'
import { HOST, type Payload, type Queue, type QueueSpec } from './contender.ts'

export async function openQueue({ name, port }: QueueSpec): Promise<Queue> {
  // Its fastest settings: no events, and no history, which it cannot bound.
  const settings = {
    redis: { host: HOST, port },
    getEvents: false,
    sendEvents: false,
    storeJobs: false,
    removeOnSuccess: true,
  }
  const queue = await new BeeQueue<Payload>(name, { ...settings, isWorker: false }).ready()
  return {
    add: ({ data }) => queue.createJob(data).save(),
    addMany: (jobs) => queue.saveAll(jobs.map(({ data }) => queue.createJob(data))),
    async work(handler, concurrency) {
      const worker = await new BeeQueue<Payload>(name, settings).ready()
      worker.process(concurrency, async (job: BeeQueue.Job<Payload>) => handler(job.data, 0))
      return () => worker.close()
    },
    async unfinished() {
      const { waiting, active, delayed, failed } = await queue.checkHealth()
      return waiting + active + delayed + failed
    },
    close: () => queue.close(),
  }
}
