import type { VNode } from 'preact'
import { preview } from '../../src/model/tagged.ts'
import type { ScheduleView } from '../../src/dashboard/views.ts'
import { formatDuration } from '../../src/model/duration.ts'
import { post, queueApi, readOnly, type Wire } from '../api.ts'
import { dateTime, since } from '../format.ts'
import { Action } from '../parts/action.tsx'
import { Badge } from '../parts/health.tsx'
import { Card, Empty, Header, Loaded, Time } from '../parts/page.tsx'
import { Count, Table, type Column } from '../parts/table.tsx'
import { usePoll } from '../poll.ts'
import { Link, queuePath } from '../router.tsx'

const EXAMPLE = `await rail.schedule(reports, 'nightly', { cron: '0 3 * * *', data: {} })`

/** Longer than a reading can be old. */
const OVERDUE_MS = 15_000

const COLUMNS: (Column<Wire<ScheduleView>> | false)[] = [
  {
    title: 'Schedule',
    kind: 'main',
    cell: ({ name, queue }) => (
      <>
        <span class="name">{name}</span>
        <small class="clip">
          in <Link to={queuePath(queue)}>{queue}</Link>
        </small>
      </>
    ),
  },
  {
    title: 'Rhythm',
    cell: ({ cron, everyMs, timeZone }) =>
      everyMs === undefined ? (
        <>
          <code>{cron}</code>
          <small class="clip">{timeZone}</small>
        </>
      ) : (
        `every ${formatDuration(everyMs)}`
      ),
  },
  {
    title: 'Data',
    kind: 'wide',
    cell: ({ data, missed, overlap }) => (
      <>
        <code class="clip">{preview(data, 200)}</code>
        <small class="clip">
          missed: {missed}, overlap: {overlap}
        </small>
      </>
    ),
  },
  {
    title: 'Next ticks',
    cell: ({ next: [first, ...later] }) => (
      <>
        <Time at={first} /> {first && since(first) > OVERDUE_MS && <Badge tone="bad" label="Overdue" />}
        {later.slice(0, 2).map((at) => (
          <small class="clip">{dateTime(at)}</small>
        ))}
      </>
    ),
  },
  { title: 'Last tick', cell: ({ lastTickAt }) => <Time at={lastTickAt} /> },
  { title: 'Skipped', kind: 'number', cell: ({ skipped }) => <Count of={skipped} /> },
  !readOnly && {
    title: 'Actions',
    kind: 'buttons',
    cell: ({ queue, name }) => (
      <Action
        label="Run now"
        icon="play"
        confirm={{
          title: `Run ${name} now?`,
          body: `One job is added to ${queue}. The next tick stays as it is.`,
          verb: 'Run now',
        }}
        run={async () => `Enqueued job ${(await post<{ id: string }>(queueApi(queue, 'run-schedule'), { name })).id}.`}
      />
    ),
  },
]

export function SchedulesPage(): VNode {
  const found = usePoll<{ schedules: ScheduleView[] }>('/schedules')
  return (
    <>
      <Header title="Schedules" about="Jobs that recur, by cron pattern or interval." />
      <Card>
        <Loaded from={found}>
          {({ schedules }) =>
            schedules.length === 0 ? (
              <Empty icon="schedules" title="No schedules" code={EXAMPLE}>
                Declare one when your app starts. Declaring it again changes nothing.
              </Empty>
            ) : (
              <Table rows={schedules} id={({ queue, name }) => `${queue} ${name}`} columns={COLUMNS} />
            )
          }
        </Loaded>
      </Card>
    </>
  )
}
