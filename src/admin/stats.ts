import { type Counts, readClaims, readCounts } from '../redis/operating.ts'
import { readRoster } from '../redis/registry.ts'
import type { Store } from '../redis/store.ts'
import type { QueueStats, WorkerInfo } from './types.ts'

async function livingEpochs(store: Store): Promise<string[]> {
  return (await readRoster(store)).filter(({ alive }) => alive).map(({ epoch }) => epoch)
}

function toStats(name: string, { epochs, at, ...counts }: Counts, living: Set<string>): QueueStats {
  const stats = { name, ...counts, running: 0, stranded: 0, workers: 0, oldestRunningMs: 0, at: new Date(at) }
  for (const [epoch, { running, since = at }] of Object.entries(epochs)) {
    if (living.has(epoch)) {
      stats.workers++
      stats.running += running
      stats.oldestRunningMs = Math.max(stats.oldestRunningMs, at - since)
    } else stats.stranded += running
  }
  return stats
}

export async function readStats(store: Store, names: string[]): Promise<QueueStats[]> {
  const [before, ...counts] = await Promise.all([livingEpochs(store), ...names.map((name) => readCounts(store, name))])
  const living = new Set(before)
  // A worker that started between the two readings is in a second one.
  const hasStranger = counts.some(({ epochs }) => Object.keys(epochs).some((epoch) => !living.has(epoch)))
  if (hasStranger) for (const epoch of await livingEpochs(store)) living.add(epoch)
  return counts.map((each, at) => toStats(names[at]!, each, living))
}

export async function listWorkers(store: Store): Promise<WorkerInfo[]> {
  const roster = await readRoster(store)
  const running = new Map(roster.map(({ epoch }) => [epoch, [] as WorkerInfo['running']]))
  const queues = new Set(roster.flatMap((worker) => worker.queues))
  await Promise.all(
    Array.from(queues, async (queue) => {
      for (const { epoch, startedAt, ids } of await readClaims(store, queue)) {
        running.get(epoch)?.push(...ids.map((id) => ({ queue, id, startedAt: new Date(startedAt) })))
      }
    }),
  )
  return roster
    .sort((a, b) => a.startedAt - b.startedAt)
    .map(({ epoch, startedAt, lastSeenAt, ...worker }) => ({
      ...worker,
      startedAt: new Date(startedAt),
      lastSeenAt: new Date(lastSeenAt),
      running: running.get(epoch)!,
    }))
}
