// Prometheus text. Every number comes from the server, so any one process reports for all workers.

import { SECOND } from '../model/duration.ts'
import { PLACED_STATES } from '../protocol/places.ts'
import type { Store } from '../store/store.ts'
import { QUEUE_FINDINGS, type Survey, survey } from './health.ts'
import { type Family, family, type Sample, toPrometheusText } from './prometheus.ts'
import type { QueueStats, Totals } from './stats.ts'
import { type Histogram, loadTimings, type Timings } from './trends.ts'

const STATES = [...PLACED_STATES, 'running', 'stranded'] as const

// oxfmt-ignore
const GAUGES: [name: string, help: string, read: (stats: QueueStats) => number][] = [
  ['oldest_waiting_seconds', 'How long the oldest waiting job has been due.', (stats) => stats.oldestWaitingMs / SECOND],
  ['oldest_running_seconds', 'How long the oldest running job has run.', (stats) => stats.oldestRunningMs / SECOND],
  ['overdue_tick_seconds', 'How long the most overdue schedule tick has waited.', (stats) => stats.overdueTickMs / SECOND],
  ['alert_after_seconds', 'How long a due job may wait before the queue is behind.', (stats) => stats.policy.alertAfter / SECOND],
  ['workers', 'Live workers that serve the queue.', (stats) => stats.workers],
  ['paused', '1 if the queue is paused.', (stats) => Number(stats.paused)],
  ['unaccounted_jobs', 'Jobs that the counters and the stored data disagree about.', (stats) => stats.unaccounted],
]

const COUNTERS: [name: string, help: string, total: keyof Totals][] = [
  ['enqueued_total', 'Jobs that were enqueued.', 'enqueued'],
  ['completed_total', 'Jobs that completed.', 'completed'],
  ['failed_attempts_total', 'Runs that failed.', 'failedAttempts'],
  ['recovered_total', 'Runs that were taken back from a dead worker.', 'recovered'],
  ['died_total', 'Jobs that became dead letters.', 'died'],
  ['cancelled_total', 'Jobs that were cancelled.', 'cancelled'],
  ['expired_total', 'Jobs that expired before they started.', 'expired'],
  ['removed_total', 'Unfinished and dead jobs that an operator removed.', 'removed'],
]

function queueFamilies(queues: QueueStats[]): Family[] {
  const each = (read: (stats: QueueStats) => number): Sample[] =>
    queues.map((stats) => ({ labels: { queue: stats.name }, value: read(stats) }))
  const jobs = queues.flatMap((stats) =>
    STATES.map((state) => ({ labels: { queue: stats.name, state }, value: stats[state] })),
  )
  return [
    family('gauge', 'jobs', 'Unfinished and dead jobs, by state.', jobs),
    ...GAUGES.map(([name, help, read]) => family('gauge', name, help, each(read))),
    ...COUNTERS.map(([name, help, total]) =>
      family(
        'counter',
        name,
        help,
        each(({ totals }) => totals[total]),
      ),
    ),
  ]
}

function histogramSamples(name: string, queue: string, { buckets, sumMs, count }: Histogram): Sample[] {
  return [
    ...buckets.map(({ upToMs, count: value }) => ({
      metricName: `${name}_bucket`,
      labels: { queue, le: upToMs === Infinity ? '+Inf' : upToMs / SECOND },
      value,
    })),
    { metricName: `${name}_sum`, labels: { queue }, value: sumMs / SECOND },
    { metricName: `${name}_count`, labels: { queue }, value: count },
  ]
}

function timingFamily(kind: keyof Timings, help: string, queues: QueueStats[], timings: Timings[]): Family {
  const empty = family('histogram', `${kind}_seconds`, help, [])
  return { ...empty, values: queues.flatMap(({ name }, at) => histogramSamples(empty.name, name, timings[at]![kind])) }
}

/** A finding that is absent is a 0, so that a query can tell "all is well" from "nothing was scraped". */
function findingFamily({ queues, findings }: Survey): Family {
  const present = new Set(findings.map(({ code, queue = '' }) => `${code} ${queue}`))
  return family('gauge', 'finding', '1 while health() has this finding.', [
    ...['server', 'inbox', 'outbox', 'dead-letters'].map((code) => ({
      labels: { code },
      value: Number(present.has(`${code} `)),
    })),
    ...queues.flatMap(({ name: queue }) =>
      QUEUE_FINDINGS.map((code) => ({ labels: { queue, code }, value: Number(present.has(`${code} ${queue}`)) })),
    ),
  ])
}

function inboxFamily({ inboxes }: Survey): Family {
  const values = inboxes.flatMap((inbox) =>
    (['waiting', 'rejected'] as const).map((state) => ({ labels: { inbox: inbox.name, state }, value: inbox[state] })),
  )
  return family('gauge', 'inbox_items', 'Items of an inbox that are not jobs yet, or were rejected.', values)
}

function outboxFamilies({ outboxes }: Survey): Family[] {
  const rows = outboxes.flatMap(({ name: outbox, id, ...counts }) =>
    (['pending', 'rejected'] as const).flatMap((state) => {
      const value = counts[state]
      return value === undefined ? [] : { labels: { outbox, id, state }, value }
    }),
  )
  const ages = outboxes.flatMap(({ name: outbox, id, oldestPendingMs }) =>
    oldestPendingMs === undefined ? [] : { labels: { outbox, id }, value: oldestPendingMs / SECOND },
  )
  return [
    family('gauge', 'outbox_rows', 'Rows of an outbox that are not jobs yet, or were set aside.', rows),
    family('gauge', 'outbox_oldest_pending_seconds', 'How long the oldest row of an outbox has waited.', ages),
  ]
}

function serverFamilies({ primaries }: Survey): Family[] {
  const each = (field: 'usedBytes' | 'maxBytes'): Sample[] =>
    primaries.map((primary) => ({ labels: { server: primary.address }, value: primary[field] }))
  return [
    family('gauge', 'server_memory_used_bytes', 'Memory that counts towards maxmemory.', each('usedBytes')),
    family('gauge', 'server_memory_max_bytes', 'The maxmemory of the server; 0 if it has none.', each('maxBytes')),
  ]
}

export async function renderMetrics(store: Store): Promise<string> {
  const found = await survey(store)
  const timings = await Promise.all(found.queues.map(({ name }) => loadTimings(store, name)))
  return toPrometheusText([
    ...queueFamilies(found.queues),
    timingFamily('wait', 'From when a job was due until it started.', found.queues, timings),
    timingFamily('run', 'How long a run took.', found.queues, timings),
    inboxFamily(found),
    ...outboxFamilies(found),
    findingFamily(found),
    ...serverFamilies(found),
  ])
}
