import type { ComponentChildren, VNode } from 'preact'
import type { Finding } from '../../src/admin/health.ts'
import { formatNumber } from '../../src/model/counts.ts'
import type { Stats } from '../live.ts'
import { usePoll } from '../poll.ts'
import { Link, queuePath } from '../router.tsx'
import { Age, Badge, condition } from './health.tsx'
import { Count, Table, type Column } from './table.tsx'

interface Activity {
  queue: string
  completed: number[]
  failedAttempts: number[]
}

interface Activities {
  /** Missing until it has been read, and while it cannot be. */
  byQueue?: Map<string, Activity>
  error?: Error
}

/** Each queue's latest minutes. */
export function useActivity(): Activities {
  const { data, error } = usePoll<{ activity: Activity[] }>('/activity', { every: 5000 })
  return error || !data ? { error } : { byQueue: new Map(data.activity.map((one) => [one.queue, one])) }
}

interface QueueTableProps {
  queues: Stats[]
  findings: Finding[]
  activity: Activities
  buttons?: (stats: Stats) => ComponentChildren
}

export function QueueTable({ queues, findings, activity, buttons }: QueueTableProps): VNode {
  const count = (title: string, state: 'waiting' | 'running' | 'delayed' | 'suspended' | 'dead'): Column<Stats> => ({
    title,
    kind: 'number',
    cell: (stats) => (
      <>
        <Count of={stats[state]} to={queuePath(stats.name, state)} bad={state === 'dead'} />
        {state === 'running' && stats.stranded > 0 && (
          <Link class="aside bad" to={queuePath(stats.name, state)}>
            {formatNumber(stats.stranded)} stranded
          </Link>
        )}
      </>
    ),
  })
  return (
    <Table
      dense
      rows={queues}
      id={(stats) => stats.name}
      columns={[
        {
          title: 'Queue',
          kind: 'main',
          cell: ({ name }) => (
            <Link class="name" to={queuePath(name)}>
              {name}
            </Link>
          ),
        },
        { title: 'Status', cell: (stats) => <Badge {...condition(stats, findings)} /> },
        count('Waiting', 'waiting'),
        count('Running', 'running'),
        count('Delayed', 'delayed'),
        queues.some(({ suspended }) => suspended > 0) && count('Suspended', 'suspended'),
        count('Dead', 'dead'),
        { title: 'Workers', kind: 'number', cell: (stats) => <Count of={stats.workers} /> },
        { title: 'Oldest waiting', cell: (stats) => <Age stats={stats} /> },
        { title: 'Last 30 minutes', cell: ({ name }) => <Sparkline activity={activity.byQueue?.get(name)} /> },
        buttons !== undefined && { title: 'Actions', kind: 'buttons', cell: buttons },
      ]}
    />
  )
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0)

const HEIGHT = 26
const STEP = 4

/** A bar for each minute: completions, with failed attempts on top. */
function Sparkline({ activity }: { activity?: Activity }): VNode {
  if (!activity) return <span class="sparkline faint">–</span>
  const { completed, failedAttempts } = activity
  const totals = completed.map((done, minute) => done + failedAttempts[minute]!)
  const scale = HEIGHT / Math.max(1, ...totals)
  const bars = (values: number[], least: number): string =>
    values.map((value, minute) => `M${minute * STEP + 1.5} ${HEIGHT}v-${Math.max(least, value * scale)}`).join('')
  const label = `${formatNumber(sum(completed))} completed, ${formatNumber(sum(failedAttempts))} failed attempts`
  return (
    <svg class="sparkline" viewBox={`0 0 ${30 * STEP} ${HEIGHT}`} preserveAspectRatio="none" role="img">
      <title>{label}</title>
      <path
        class="floor"
        d={bars(
          totals.map(() => 0),
          1.5,
        )}
      />
      <path
        class="failed"
        d={bars(
          totals.map((total, minute) => (failedAttempts[minute] ? total : 0)),
          0,
        )}
      />
      <path class="completed" d={bars(completed, 0)} />
    </svg>
  )
}
