import type { VNode } from 'preact'
import type { JobRow } from '../../src/dashboard/views.ts'
import { errorText } from '../../src/model/error-text.ts'
import type { JobState } from '../../src/model/states.ts'
import { readOnly, type Wire } from '../api.ts'
import { capital } from '../format.ts'
import type { Stats } from '../live.ts'
import { useStranded } from '../stranded.ts'
import { JobActions } from './job-actions.tsx'
import { Time } from './page.tsx'
import { StateBadge } from './state.tsx'
import { Count, JOB_COLUMN, Table, type Column } from './table.tsx'

export type Row = Wire<JobRow>

export function JobTable({ stats, state, jobs }: { stats: Stats; state: JobState; jobs: Row[] }): VNode {
  const stranded = useStranded(stats, state === 'running')
  return <Table rows={jobs} id={(job) => job.id} columns={jobColumns(state, jobs, stranded)} />
}

/** The columns for some jobs of one state. One that would be empty is left out. */
function jobColumns(state: JobState, jobs: Row[], stranded: Set<string>): (Column<Row> | false)[] {
  const labels = (['key', 'group'] as const).filter((field) => jobs.some((job) => job[field] !== undefined))
  const unfinished = jobs[0]?.finishedAt === undefined
  return [
    JOB_COLUMN,
    stranded.size > 0 && {
      title: 'Status',
      cell: ({ id }) => <StateBadge state={stranded.has(id) ? 'stranded' : state} />,
    },
    {
      title: 'Data',
      kind: 'wide',
      cell: ({ preview, error }) => (
        <>
          <code class="clip">{preview}</code>
          {error && (
            <small class="clip bad" title={errorText(error)}>
              {errorText(error)}
            </small>
          )}
        </>
      ),
    },
    labels.length > 0 && {
      title: capital(labels.join(' and ')),
      cell: (job) =>
        labels.map((field) => (
          <span class="clip short" title={job[field]}>
            {job[field] ?? <span class="faint">–</span>}
          </span>
        )),
    },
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
      ? {
          title: state === 'delayed' || state === 'suspended' ? 'Next run' : 'Due',
          cell: (job) => <Time at={state === 'suspended' ? job.nextRunAt : (job.nextRunAt ?? job.dueAt)} />,
        }
      : { title: state === 'dead' ? 'Died' : 'Finished', cell: (job) => <Time at={job.finishedAt} /> },
    !readOnly &&
      (unfinished || state === 'dead') && {
        title: 'Actions',
        kind: 'buttons',
        cell: (job) => <JobActions job={job} />,
      },
  ]
}
