import type { WorkerInfo } from '../src/admin/workers.ts'
import { get } from './api.ts'
import type { Stats } from './live.ts'
import { useLoad } from './poll.ts'

/** The ids of a queue's jobs that a dead worker holds. Their state is still `running`, so only the workers tell. */
export function useStranded({ name, stranded }: Stats, isWanted: boolean): Set<string> {
  const asks = isWanted && stranded > 0
  const { data } = useLoad(
    `${name} ${asks}`,
    async (signal) => (asks ? (await get<{ workers: WorkerInfo[] }>('/workers', signal)).workers : []),
    asks ? {} : { every: Infinity },
  )
  const held = data?.filter(({ alive }) => !alive).flatMap(({ running }) => running) ?? []
  return new Set(held.filter(({ queue }) => queue === name).map(({ id }) => id))
}
