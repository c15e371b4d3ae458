import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { JobRow } from '../../src/dashboard/views.ts'
import { formatNumber, plural } from '../../src/model/counts.ts'
import type { JobState } from '../../src/model/states.ts'
import { get, jobApi, queueApi, readOnly, type Wire } from '../api.ts'
import type { Stats } from '../live.ts'
import { Icon } from '../parts/icon.tsx'
import { BulkActions, JobActions } from '../parts/job-actions.tsx'
import { Card, Empty, Loaded, Time } from '../parts/page.tsx'
import { Search } from '../parts/search.tsx'
import { Count, JOB_COLUMN, Pager, Table, type Column } from '../parts/table.tsx'
import { isAiming, LIVE_MS, useLoad, type Polled } from '../poll.ts'
import { go, jobPath, Link, queuePath, withQuery } from '../router.tsx'
import { DeadGroups } from './dead-groups.tsx'

const PAGE = 50
const ID = /^[\w.-]{8,64}$/

type Row = Wire<JobRow>

interface Found {
  jobs: Row[]
  cursor?: string
  searching?: boolean
}

interface Filter {
  search?: string
  signature?: string
}

const WHEN_EMPTY: Record<JobState, string> = {
  waiting: 'Jobs that are due show here until a worker starts them.',
  running: 'Jobs show here while a worker runs them. If some are waiting, check that a worker is up.',
  delayed: 'Jobs enqueued with a delay show here, and so do those that wait for a retry.',
  dead: 'A job that runs out of attempts stays here until you retry or remove it.',
  completed: `Finished jobs show here for as long as the queue's keep option says.`,
  cancelled: 'Cancel a waiting, delayed or running job from its row or its page.',
  expired: 'A job that did not start within its expiresIn shows here.',
}

/** How many jobs a state's list holds. The three kinds of history are only counted together. */
export function countOf(stats: Stats, state: JobState): number | undefined {
  if (state === 'running') return stats.running + stats.stranded
  return state === 'waiting' || state === 'delayed' || state === 'dead' ? stats[state] : undefined
}

/**
 * One page. The server searches for a moment at a time, so this asks on until the page is full or the list ends. That is
 * too costly to poll, so a search is made again only for a new `round`.
 */
function usePage(
  queue: string,
  state: JobState,
  filter: Filter,
  from: string | undefined,
  round: number,
): Polled<Found> {
  const path = (cursor: string | undefined, limit: number): string =>
    withQuery(queueApi(queue, 'jobs'), { state, ...filter, cursor, limit })
  const filtered = Boolean(filter.search || filter.signature)
  return useLoad<Found>(
    `${round} ${path(from, PAGE)}`,
    async (signal, show) => {
      const jobs: Row[] = []
      for (let cursor = from; ;) {
        const page = await get<{ jobs: JobRow[]; cursor?: string }>(path(cursor, PAGE - jobs.length), signal)
        jobs.push(...page.jobs)
        cursor = page.cursor
        if (!cursor || !filtered || jobs.length >= PAGE) return { jobs, cursor }
        show({ jobs: [...jobs], searching: true })
      }
    },
    { every: filtered ? Infinity : LIVE_MS, hold: () => !filtered && isAiming() },
  )
}

export function Jobs({ stats, state, query }: { stats: Stats; state: JobState; query: URLSearchParams }): VNode {
  const queue = stats.name
  const [search, signature, cursor] = ['search', 'signature', 'cursor'].map((name) => query.get(name) || undefined)
  const filter = { search, signature }
  const filtered = Boolean(search || signature)
  const [round, setRound] = useState(0)
  const page = usePage(queue, state, filter, cursor, round)
  const path = (change: Filter & { cursor?: string }): string =>
    withQuery(queuePath(queue, state), { ...filter, ...change })
  const count = countOf(stats, state)
  const all = count === undefined ? `all ${state} jobs` : `${count > 1 ? 'all ' : ''}${plural(count, `${state} job`)}`
  const matching = `every ${state} job that ${[search && `matches “${search}”`, signature && 'has this error'].filter(Boolean).join(' and ')}`

  return (
    <>
      {state === 'dead' && stats.dead > 0 && <DeadGroups queue={queue} chosen={signature} />}
      <Card>
        <div class="toolbar">
          <Search
            label="Search by id, key, group, data or error"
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
          {!filtered && <small class="held">Held still while you point at it</small>}
          {Boolean(page.data?.jobs.length) && (
            <div class="buttons">
              <BulkActions
                queue={queue}
                state={state}
                selection={filtered ? filter : { all: true }}
                label={filtered ? 'matching' : 'all'}
                which={filtered ? matching : all}
              />
            </div>
          )}
        </div>
        {search && ID.test(search) && <ById queue={queue} id={search} />}
        <Loaded from={page}>
          {({ jobs, cursor: next, searching }) => (
            <>
              {jobs.length > 0 && <Table rows={jobs} id={(job) => job.id} columns={columns(state, jobs)} />}
              {jobs.length === 0 && !searching && (
                <Empty
                  icon={filtered ? 'search' : 'queue'}
                  title={`No ${cursor ? 'more ' : ''}${state} jobs${filtered ? ' match' : ''}`}
                >
                  {search ? <OtherStates queue={queue} state={state} search={search} /> : WHEN_EMPTY[state]}
                </Empty>
              )}
              {(jobs.length > 0 || searching || cursor) && (
                <Pager cursor={cursor} next={next} path={(to) => path({ cursor: to })}>
                  {searching && <span class="spinner" />}
                  {searching && 'Searching… '}
                  {filtered
                    ? `${formatNumber(jobs.length)} found${searching ? ' so far' : next || cursor ? ' on this page' : ''}`
                    : plural(jobs.length, 'job')}
                  {!filtered && count !== undefined && count > jobs.length && ` of ${formatNumber(count)}`}
                </Pager>
              )}
            </>
          )}
        </Loaded>
      </Card>
    </>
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

function OtherStates({ queue, state, search }: { queue: string; state: JobState; search: string }): VNode {
  return (
    <span class="others">
      Look for “{search}” in
      {Object.keys(WHEN_EMPTY)
        .filter((other) => other !== state)
        .map((other) => (
          <Link to={withQuery(queuePath(queue, other), { search })}>{other}</Link>
        ))}
    </span>
  )
}

function columns(state: JobState, jobs: Row[]): (Column<Row> | false)[] {
  const text = (title: string, field: 'key' | 'group'): Column<Row> | false =>
    jobs.some((job) => job[field] !== undefined) && {
      title,
      cell: (job) => (
        <span class="clip short" title={job[field]}>
          {job[field]}
        </span>
      ),
    }
  const unfinished = state === 'waiting' || state === 'running' || state === 'delayed'
  return [
    JOB_COLUMN,
    {
      title: 'Data',
      kind: 'wide',
      cell: ({ preview, error }) => (
        <>
          <code class="clip">{preview}</code>
          {error && (
            <small class="clip bad">
              {error.name}: {error.message}
            </small>
          )}
        </>
      ),
    },
    text('Key', 'key'),
    text('Group', 'group'),
    jobs.some((job) => job.priority !== 0) && {
      title: 'Priority',
      kind: 'number',
      cell: (job) => <Count of={job.priority} />,
    },
    jobs.some((job) => job.failedAttempts > 0) && {
      title: 'Failed',
      kind: 'number',
      cell: (job) => <Count of={job.failedAttempts} />,
    },
    unfinished
      ? { title: state === 'delayed' ? 'Next run' : 'Due', cell: (job) => <Time at={job.nextRunAt ?? job.dueAt} /> }
      : { title: state === 'dead' ? 'Died' : 'Finished', cell: (job) => <Time at={job.finishedAt} /> },
    !readOnly &&
      (unfinished || state === 'dead') && {
        title: 'Actions',
        kind: 'buttons',
        cell: (job) => <JobActions job={job} />,
      },
  ]
}
