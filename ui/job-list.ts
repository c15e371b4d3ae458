import type { JobRow } from '../src/dashboard/views.ts'
import type { JobState } from '../src/model/states.ts'
import { get, queueApi } from './api.ts'
import type { Filter } from './parts/job-actions.tsx'
import type { Row } from './parts/job-table.tsx'
import { isAiming, LIVE_MS, useLoad, type Polled } from './poll.ts'
import { withQuery } from './router.tsx'

interface Found {
  jobs: Row[]
  cursor?: string
  /** While a search goes on: how many jobs it has looked at. */
  looked?: number
}

interface Wanted {
  queue: string
  state: JobState
  filter: Filter
  size: number
  cursor?: string
  /** A new one searches again. */
  round: number
}

/**
 * One page of jobs. The server searches for a moment at a time, so this asks on until the page is full or the list ends.
 * That is too costly to poll.
 */
export function useJobList({ queue, state, filter, size, cursor: from, round }: Wanted): Polled<Found> {
  const path = (cursor: string | undefined, limit: number): string =>
    withQuery(queueApi(queue, 'jobs'), { state, ...filter, cursor, limit })
  const filtered = Object.values(filter).some(Boolean)
  return useLoad<Found>(
    `${round} ${path(from, size)}`,
    async (signal, show) => {
      const jobs: Row[] = []
      for (let cursor = from, looked = 0; ;) {
        const page = await get<{ jobs: JobRow[]; cursor?: string; looked?: number }>(
          path(cursor, size - jobs.length),
          signal,
        )
        jobs.push(...page.jobs)
        cursor = page.cursor
        looked += page.looked ?? 0
        if (!cursor || !filtered || jobs.length >= size) return { jobs, cursor }
        show({ jobs: [...jobs], looked })
      }
    },
    { every: filtered ? Infinity : LIVE_MS, hold: () => !filtered && isAiming() },
  )
}
