import type { VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import { errorKind } from '../../src/admin/health/error-kind.ts'
import type { Failure, Minute, Timings } from '../../src/admin/types.ts'
import { formatDuration, MINUTE, SECOND } from '../../src/model/duration.ts'
import { queueApi, type Wire } from '../api.ts'
import { number, plural } from '../format.ts'
import { readings, type Reading, type Stats } from '../live.ts'
import { Chart } from '../parts/chart.tsx'
import { Card, Facts, Loaded, Time } from '../parts/page.tsx'
import { Percentiles } from '../parts/percentiles.tsx'
import { Table } from '../parts/table.tsx'
import { Tile } from '../parts/tile.tsx'
import { usePoll } from '../poll.ts'
import { Link, queuePath, withQuery } from '../router.tsx'

/** Each range, in minutes of history. */
const RANGES: Record<string, number> = { live: 0, '15m': 15, '1h': 60, '6h': 360, '24h': 1440 }

type Gauge = 'waiting' | 'running' | 'oldestWaitingMs'
type Flow = 'enqueued' | 'completed' | 'failedAttempts'
type Point = { at: number } & Record<Gauge, number> & Record<Flow, number | null>

export function Activity({ stats, range }: { stats: Stats; range: string | null }): VNode {
  const { name, policy, totals } = stats
  const timings = usePoll<Timings>(queueApi(name, 'timings'), { every: 5000 })
  return (
    <>
      <div class="tiles">
        <Tile label="Waiting" value={number(stats.waiting)} note={`and ${number(stats.delayed)} delayed`} />
        <Tile
          label="Oldest waiting"
          value={stats.waiting > 0 ? formatDuration(stats.oldestWaitingMs) : '–'}
          note={`alert after ${formatDuration(policy.alertAfter)}`}
          bad={stats.oldestWaitingMs > policy.alertAfter}
        />
        <Tile
          label="Running"
          value={number(stats.running)}
          note={stats.stranded > 0 ? `and ${number(stats.stranded)} stranded` : `on ${plural(stats.workers, 'worker')}`}
        />
        <Tile label="Completed" value={number(totals.completed)} note={`of ${number(totals.enqueued)} enqueued`} />
        <Tile
          label="Failed attempts"
          value={number(totals.failedAttempts)}
          note={`${plural(totals.died, 'job')} died`}
        />
      </div>
      <Charts stats={stats} asked={range !== null && Object.hasOwn(RANGES, range) ? range : undefined} />
      <Loaded from={timings}>
        {({ wait, run }) => (
          <div class="columns">
            <Percentiles title="Wait time" note="from due to started" histogram={wait} />
            <Percentiles title="Run time" note="each attempt" histogram={run} />
          </div>
        )}
      </Loaded>
      <Failures queue={name} />
      <Policy policy={policy} />
    </>
  )
}

function Charts({ stats, asked }: { stats: Stats; asked?: string }): VNode {
  const { name } = stats
  const count = RANGES[asked ?? '1h'] || 60
  const history = usePoll<{ minutes: Minute[] }>(withQuery(queueApi(name, 'minutes'), { count }), { every: 10_000 })
  // In its first minutes a queue has no history to draw, so it opens on the live readings.
  const isNew = useMemo(
    () =>
      history.data?.minutes.slice(0, -3).every((minute) => minute.enqueued + minute.completed + minute.waiting === 0),
    [history.data === undefined],
  )
  const range = asked ?? (isNew ? 'live' : '1h')
  const live = range === 'live'
  return (
    <>
      <nav class="segments" aria-label="Time range">
        {Object.keys(RANGES).map((one) => (
          <Link to={withQuery(queuePath(name), { range: one })} current={one === range}>
            {one === 'live' ? 'Live' : one}
          </Link>
        ))}
      </nav>
      <Loaded from={history}>
        {({ minutes }) => {
          const points = live ? fromReadings(readings.get(name)!) : fromMinutes(minutes, stats)
          const frame = { times: points.map((point) => point.at), span: live ? MINUTE : (count - 1) * MINUTE }
          const of = (field: Gauge | Flow): (number | null)[] => points.map((point) => point[field])
          return (
            <div class="columns">
              <Card title="Backlog" note={live && 'since this page opened'}>
                <Chart
                  {...frame}
                  lines={[
                    { label: 'Waiting', colour: 'accent', values: of('waiting'), fill: true },
                    { label: 'Running', colour: 'good', values: of('running') },
                    { label: 'Oldest age', colour: 'warn', values: of('oldestWaitingMs'), duration: true },
                  ]}
                />
              </Card>
              <Card title="Throughput" note={live ? 'jobs a second' : 'jobs a minute'}>
                <Chart
                  {...frame}
                  lines={[
                    { label: 'Arrived', colour: 'accent', values: of('enqueued'), fill: true },
                    { label: 'Completed', colour: 'good', values: of('completed') },
                    { label: 'Failed', colour: 'bad', values: of('failedAttempts') },
                  ]}
                />
              </Card>
            </div>
          )
        }}
      </Loaded>
    </>
  )
}

/** Each minute is drawn at its end. The unfinished one has no flows yet: half a minute's would look like a drop. */
function fromMinutes(minutes: Wire<Minute>[], stats: Stats): Point[] {
  const finished = minutes.slice(0, -1).map((minute) => ({ ...minute, at: Date.parse(minute.at) + MINUTE }))
  const at = Math.max(Date.parse(stats.at), Date.parse(minutes.at(-1)!.at) + 1)
  return [...finished, { ...stats, at, enqueued: null, completed: null, failedAttempts: null }]
}

function fromReadings(all: Reading[]): Point[] {
  return all.map((reading) => {
    // The reading after a button press can follow the one before too closely to give a fair rate.
    const before = all.findLast(({ at }) => at <= reading.at - SECOND)
    const rate = (flow: Flow): number | null =>
      before ? (Math.max(0, reading.totals[flow] - before.totals[flow]) * SECOND) / (reading.at - before.at) : null
    return {
      ...reading,
      enqueued: rate('enqueued'),
      completed: rate('completed'),
      failedAttempts: rate('failedAttempts'),
    }
  })
}

const SHOWN_FAILURES = 5

function Failures({ queue }: { queue: string }): VNode | null {
  const { data } = usePoll<{ failures: Failure[] }>(queueApi(queue, 'failures'), { every: 5000 })
  if (!data?.failures.length) return null
  const newestFirst = data.failures.toSorted((a, b) => b.at.localeCompare(a.at))
  const alike = [...Map.groupBy(newestFirst, ({ error }) => errorKind(error)).values()]
  return (
    <Card
      title="Recent failures"
      note={`the commonest among the last ${plural(data.failures.length, 'failed attempt')}`}
    >
      <Table
        rows={alike.sort((a, b) => b.length - a.length).slice(0, SHOWN_FAILURES)}
        id={([latest]) => latest!.error}
        columns={[
          {
            title: 'Error',
            kind: 'wide',
            cell: ([latest]) => (
              <code class="clip" title={latest!.error}>
                {latest!.error}
              </code>
            ),
          },
          { title: 'Times', kind: 'number', cell: (all) => all.length },
          { title: 'Latest', cell: ([latest]) => <Time at={latest!.at} /> },
        ]}
      />
    </Card>
  )
}

function Policy({ policy }: { policy: Stats['policy'] }): VNode {
  const rate = (given?: { limit: number; per: number }): string | undefined =>
    given && `${number(given.limit)} every ${formatDuration(given.per)}`
  return (
    <Card title="Options" note="as last declared">
      <Facts
        facts={{
          Attempts: policy.attempts,
          Timeout: formatDuration(policy.timeout),
          'Alert after': formatDuration(policy.alertAfter),
          Delivery: policy.delivery,
          'Global concurrency': policy.globalConcurrency,
          Rate: rate(policy.rate),
          Groups: policy.groups?.ordered && 'ordered',
          'Concurrency per group': policy.groups?.concurrency,
          'Rate per group': rate(policy.groups?.rate),
          'Boost after': policy.boostAfter && formatDuration(policy.boostAfter),
          'Most waiting': policy.maxWaiting && number(policy.maxWaiting),
          History: `${plural(policy.keep.completed, 'job')}, for ${formatDuration(policy.keep.for)}`,
        }}
      />
    </Card>
  )
}
