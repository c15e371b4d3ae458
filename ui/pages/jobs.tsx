import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { formatNumber, plural } from '../../src/model/counts.ts'
import type { JobState } from '../../src/model/states.ts'
import { isPlaced } from '../../src/protocol/places.ts'
import { get, jobApi } from '../api.ts'
import { capital } from '../format.ts'
import { useJobList } from '../job-list.ts'
import type { Stats } from '../live.ts'
import { Icon } from '../parts/icon.tsx'
import { BulkActions, type Filter } from '../parts/job-actions.tsx'
import { JobTable } from '../parts/job-table.tsx'
import { Card, Empty, Loaded, Problem } from '../parts/page.tsx'
import { Search } from '../parts/search.tsx'
import { Pager } from '../parts/table.tsx'
import { useLoad } from '../poll.ts'
import { go, jobPath, Link, queuePath, withQuery } from '../router.tsx'
import { DeadGroups } from './dead-groups.tsx'

const PAGE = 50
/** The matches that are shown of each other state. */
const GLIMPSE = 5
const ID = /^[\w.-]{8,64}$/

/** Every state, in the order of the tabs. */
const WHEN_EMPTY: Record<JobState, string> = {
  waiting: 'Jobs that are due show here until a worker starts them.',
  running: 'Jobs show here while a worker runs them. If some are waiting, check that a worker is up.',
  delayed: 'Jobs enqueued with a delay show here, and so do those that wait for a retry.',
  suspended: 'Jobs that sleep, or wait for a message or for their children, show here.',
  dead: 'A job that runs out of attempts stays here until you retry or remove it.',
  completed: `Finished jobs show here for as long as the queue's keep option says.`,
  cancelled: 'Cancel a waiting, delayed or running job from its row or its page.',
  expired: 'A job that did not start within its expiresIn shows here.',
}

/** How many jobs a state's list holds. The three kinds of history are only counted together. */
export function countOf(stats: Stats, state: JobState): number | undefined {
  if (state === 'running') return stats.running + stats.stranded
  return isPlaced(state) ? stats[state] : undefined
}

export const STATES = Object.keys(WHEN_EMPTY) as JobState[]

export function Jobs({ stats, state, query }: { stats: Stats; state: JobState; query: URLSearchParams }): VNode {
  const queue = stats.name
  const [search, signature, group, cursor] = ['search', 'signature', 'group', 'cursor'].map(
    (name) => query.get(name) || undefined,
  )
  const filter = { search, signature, group }
  const filtered = Boolean(search || signature || group)
  const [round, setRound] = useState(0)
  const page = useJobList({ queue, state, filter, size: PAGE, cursor, round })
  const path = (change: Filter & { cursor?: string }): string =>
    withQuery(queuePath(queue, state), { ...filter, ...change })
  const count = countOf(stats, state)

  return (
    <>
      {state === 'dead' && stats.dead > 0 && <DeadGroups queue={queue} chosen={signature} />}
      <Card>
        <div class="toolbar">
          <Search
            label="Search every state by text, id or field:value"
            value={search ?? ''}
            onSearch={(text) => {
              setRound(round + 1)
              go(path({ search: text }))
            }}
          />
          {signature && (
            <Link class="button chosen" to={path({ signature: undefined })} aria-label="Show jobs with any error">
              One error only
              <Icon name="close" />
            </Link>
          )}
          {group && (
            <Link class="button chosen" to={path({ group: undefined })} aria-label="Show jobs of any group">
              <span class="clip short">{group}</span>
              <Icon name="close" />
            </Link>
          )}
          {!filtered && <small class="held">Held still while you point at it</small>}
          {Boolean(page.data?.jobs.length) && (
            <div class="buttons">
              <BulkActions queue={queue} state={state} filter={filter} label={filtered ? 'matching' : 'all'} />
            </div>
          )}
        </div>
        {search && ID.test(search) && <ById queue={queue} id={search} />}
        <Loaded from={page}>
          {({ jobs, cursor: next, looked }) => (
            <>
              {jobs.length > 0 && <JobTable stats={stats} state={state} jobs={jobs} />}
              {jobs.length === 0 && looked === undefined && (
                <Empty
                  icon={filtered ? 'search' : 'queue'}
                  title={`No ${cursor ? 'more ' : ''}${state} jobs${filtered ? ' match' : ''}`}
                >
                  {search ? 'Any matches in other states are below.' : !filtered && !cursor && WHEN_EMPTY[state]}
                </Empty>
              )}
              {(jobs.length > 0 || looked !== undefined || cursor) && (
                <Pager cursor={cursor} next={next} path={(to) => path({ cursor: to })}>
                  {looked !== undefined ? (
                    <Searching found={jobs.length} looked={looked} of={cursor ? undefined : count} />
                  ) : filtered ? (
                    `${formatNumber(jobs.length)} found${next || cursor ? ' on this page' : ''}`
                  ) : (
                    plural(jobs.length, 'job') +
                    (count !== undefined && count > jobs.length ? ` of ${formatNumber(count)}` : '')
                  )}
                </Pager>
              )}
            </>
          )}
        </Loaded>
      </Card>
      {search &&
        STATES.filter((other) => other !== state).map((other) => (
          <Elsewhere key={other} stats={stats} state={other} filter={{ search, group }} round={round} />
        ))}
    </>
  )
}

function Searching({ found, looked, of }: { found: number; looked: number; of?: number }): VNode {
  const share = of !== undefined && of >= looked ? ` of ${formatNumber(of)}` : ''
  return (
    <>
      <span class="spinner" />
      Searching… {formatNumber(found)} found so far, in {formatNumber(looked)}
      {share} jobs
    </>
  )
}

/** The first matches in a state other than the tab's. */
function Elsewhere({
  stats,
  state,
  filter,
  round,
}: {
  stats: Stats
  state: JobState
  filter: Filter
  round: number
}): VNode | null {
  const queue = stats.name
  const { data, error } = useJobList({ queue, state, filter, size: GLIMPSE + 1, round })
  const { jobs = [], looked } = data ?? {}
  if (!error && jobs.length === 0 && looked === undefined) return null
  const shown = jobs.slice(0, GLIMPSE)
  return (
    <Card
      title={`${capital(state)} jobs that match`}
      note={jobs.length > GLIMPSE && `the first ${GLIMPSE}`}
      tools={
        <Link class="button" to={withQuery(queuePath(queue, state), filter)}>
          See all
          <Icon name="next" />
        </Link>
      }
    >
      {error && <Problem>{error.message}</Problem>}
      {shown.length > 0 && <JobTable stats={stats} state={state} jobs={shown} />}
      {looked !== undefined && !error && (
        <Pager path={() => ''}>
          <Searching found={shown.length} looked={looked} of={countOf(stats, state)} />
        </Pager>
      )}
    </Card>
  )
}

/** A whole id needs no search, and its job may well be in another state. */
function ById({ queue, id }: { queue: string; id: string }): VNode | null {
  const path = jobApi(queue, id)
  const { data: job } = useLoad(path, (signal) => get<{ state: JobState }>(path, signal).catch(() => null), {
    every: Infinity,
  })
  return job ? (
    <p class="by-id">
      The job with this id is {job.state}. <Link to={jobPath(queue, id)}>Open it</Link>
    </p>
  ) : null
}
