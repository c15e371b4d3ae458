import type { Contender } from '../contenders/contender.ts'
import { byCallers } from '../harness/produce.ts'
import { production, serverCpu, serverMemory } from '../measures/resources.ts'
import { throughput } from '../measures/throughput.ts'
import { coldPickUp, lateness, pickUp } from '../measures/timeliness.ts'
import { against, cost, never, rate, type Group } from './workload.ts'

const PEERS: Contender[] = ['bullmq', 'bee-queue']

export const core: Group = {
  name: 'core',
  title: 'Plain jobs',
  workloads: [
    {
      name: 'process-100',
      rounds: 9,
      sides: against(PEERS, throughput(['process'])),
      figures: [rate('Process, concurrency 100', 14, 20)],
    },
    {
      name: 'process-10',
      rounds: 9,
      sides: against(PEERS, throughput(['process'], { concurrency: 10 })),
      figures: [rate('Process, concurrency 10', 4)],
    },
    {
      name: 'process-1',
      rounds: 9,
      sides: against([...PEERS, 'bare-list'], throughput(['process'], { concurrency: 1 })),
      figures: [rate('Process, concurrency 1', 2)],
    },
    {
      name: 'enqueue-many',
      rounds: 9,
      sides: against(PEERS, throughput(['enqueue'])),
      figures: [rate('Enqueue, 1,000 at a time', 10)],
    },
    {
      name: 'enqueue-100',
      rounds: 9,
      sides: against(PEERS, throughput(['enqueue'], { produce: byCallers(100) })),
      figures: [rate('Enqueue, 100 callers at once', 7)],
    },
    {
      name: 'enqueue-1',
      rounds: 9,
      sides: against([...PEERS, 'bare-list'], throughput(['enqueue'], { produce: byCallers(1) })),
      figures: [rate('Enqueue, one at a time', 1.4)],
    },
  ],
}

export const likeProduction: Group = {
  name: 'like-production',
  title: 'Shaped like production',
  workloads: [
    {
      name: 'production',
      conditions: { distant: true, replica: true },
      sides: against(['bullmq'], production),
      figures: [
        { title: '20 queues, with logs, progress and failures', unit: 'jobs/s' },
        { title: "The same: the primary's CPU a job", unit: 'µs' },
        { title: "The same: the workers' CPU a job", unit: 'µs' },
      ],
    },
  ],
}

export const costs: Group = {
  name: 'costs',
  title: 'Server cost and timeliness',
  workloads: [
    {
      name: 'server-cpu',
      rounds: 9,
      sides: against(['bullmq'], serverCpu),
      figures: [cost('Server CPU a job: 4 workers × 50, handlers of 5-25 ms', 'µs', 0.3)],
    },
    {
      name: 'server-memory',
      rounds: 1,
      sides: against(PEERS, serverMemory(100_000)),
      figures: [cost('Server memory a waiting job', 'B', 1 / 2)],
    },
    {
      name: 'pick-up',
      rounds: 9,
      sides: against(['bullmq'], pickUp),
      figures: [
        cost("Enqueue to handler start on an idle queue, p99 of a new worker's first 1,000", 'ms', 1),
        cost('Enqueue to handler start on an idle queue, p99 of the next 3,000', 'ms', 1),
        { title: 'Enqueue to handler start on an idle queue, median', unit: 'ms' },
      ],
    },
    {
      name: 'pick-up-cold',
      rounds: 9,
      sides: against(['bullmq'], coldPickUp),
      figures: [cost("Enqueue to handler start on an idle queue, p99 of a new process's first 1,000", 'ms', 1)],
    },
    {
      name: 'lateness',
      rounds: 1,
      sides: against(['bullmq', 'polled-set', 'expired-keys'], lateness(500, 10_000, 2000)),
      figures: [
        cost('Lateness of 500 delayed jobs over 10 s on an idle server, p99', 'ms', 1 / 10),
        never('Delayed jobs that started early'),
        never('Delayed jobs not started 2 s after the last was due'),
      ],
    },
    {
      name: 'lateness-busy',
      conditions: { busy: true },
      sides: against(['bullmq'], lateness(500, 10_000, 2000)),
      figures: [cost('Lateness of 500 delayed jobs over 10 s on a busy server, p99', 'ms', 1)],
    },
  ],
}
