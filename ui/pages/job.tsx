import type { VNode } from 'preact'
import type { RunInfo } from '../../src/admin/views.ts'
import { formatBytes, plural } from '../../src/model/counts.ts'
import type { Tagged } from '../../src/model/tagged.ts'
import type { JobView } from '../../src/dashboard/views.ts'
import { formatDuration } from '../../src/model/duration.ts'
import { jobApi, type Wire } from '../api.ts'
import { capital, clock, dateTime, since } from '../format.ts'
import type { Stats } from '../live.ts'
import { Failure } from '../parts/failure.tsx'
import { JobActions } from '../parts/job-actions.tsx'
import { Card, Facts, Header, Loaded, NotFound, Time } from '../parts/page.tsx'
import { StateBadge } from '../parts/state.tsx'
import { Copy, Value } from '../parts/value.tsx'
import { usePoll } from '../poll.ts'
import { go, jobPath, Link, queuePath, withQuery } from '../router.tsx'
import { useStranded } from '../stranded.ts'
import { Children } from './children.tsx'
import { Send, Timeline, Unreceived, WaitingOn } from './workflow.tsx'

const LARGE = 256 * 1024

export function JobPage({ stats, id }: { stats: Stats; id: string }): VNode {
  // A job that has ended changes only if someone retries it, which is not worth fetching a large one again for.
  const found = usePoll<JobView>(jobApi(stats.name, id), {
    hold: (job) => job.finishedAt !== undefined && (job.state !== 'dead' || job.bytes > LARGE),
  })
  const isStranded = useStranded(stats, found.data?.state === 'running').has(id)
  if (found.error?.status === 404) return <NotFound title="No such job">{found.error.message}</NotFound>
  return <Loaded from={found}>{(job) => <Job job={job} isStranded={isStranded} />}</Loaded>
}

function Job({ job, isStranded }: { job: Wire<JobView>; isStranded: boolean }): VNode {
  const { queue, state, runs, steps, logs } = job
  const list = queuePath(queue, state)
  const moment = (at: string | undefined): VNode | false =>
    at !== undefined && (
      <>
        <Time at={at} />
        <small>{dateTime(at)}</small>
      </>
    )
  return (
    <>
      <Header
        title={job.id}
        trail={[
          ['Queues', '/'],
          [queue, queuePath(queue)],
          [capital(state), list],
        ]}
        badge={<StateBadge state={isStranded ? 'stranded' : state} />}
        about={isStranded && 'Its worker has died. It stays here until another worker of this queue recovers it.'}
      >
        {job.finishedAt === undefined && job.waits && <Send job={job} label="Send a message" />}
        <JobActions job={job} onRemoved={() => go(list)} />
      </Header>
      <WaitingOn job={job} />
      <div class="job">
        <div class="stack">
          <ValueCard title="Data" note={formatBytes(job.bytes)} value={job.data} />
          {job.result !== undefined && <ValueCard title="Result" value={job.result} />}
          {job.resultError && (
            <Card title="Result" note="it could not be stored">
              <div class="inset">
                <Failure error={job.resultError} />
              </div>
            </Card>
          )}
          {job.error && !runs.some((run) => run.error?.message === job.error!.message) && (
            <Card title="Error">
              <div class="inset">
                <Failure error={job.error} open />
              </div>
            </Card>
          )}
          {(steps.length > 0 || job.waits) && <Timeline job={job} />}
          <Children job={job} />
          <Card title="Runs" note={runs.length > 1 && 'the latest first'}>
            {runs.length === 0 && <p class="inset muted">No worker has started this job.</p>}
            <ol class="entries">
              {runs
                .map((run, index) => (
                  <Run key={index} run={run} latest={index === runs.length - 1} isStranded={isStranded} />
                ))
                .reverse()}
            </ol>
          </Card>
          {logs.length > 0 && (
            <Card title="Logs" note={plural(logs.length, 'line')}>
              <ol class="logs" tabIndex={0}>
                {logs.map(({ at, text }) => (
                  <li>
                    <time dateTime={at} title={dateTime(at)}>
                      {clock(at)}
                    </time>
                    <span>{text}</span>
                  </li>
                ))}
              </ol>
            </Card>
          )}
        </div>
        <div class="stack">
          <Card title="Details">
            <Facts
              facts={{
                Parent: job.parent && (
                  <Link class="id" to={jobPath(job.parent.queue, job.parent.id)}>
                    {job.parent.id}
                  </Link>
                ),
                Key: job.key,
                Schedule: job.schedule !== undefined && (
                  <Link to={withQuery('/schedules', { queue, search: job.schedule })}>{job.schedule}</Link>
                ),
                Group: job.group,
                Version: job.version > 1 && job.version,
                Priority: job.priority,
                'Failed attempts': job.failedAttempts,
                Enqueued: moment(job.enqueuedAt),
                'First due': job.dueAt !== job.enqueuedAt && job.dueAt !== job.nextRunAt && moment(job.dueAt),
                'Next run': moment(job.nextRunAt),
                [state === 'dead' ? 'Died' : 'Finished']: moment(job.finishedAt),
              }}
            />
          </Card>
          {job.progress !== undefined && <ValueCard title="Progress" value={job.progress} />}
          {job.checkpoint !== undefined && <ValueCard title="Checkpoint" value={job.checkpoint} />}
          <Unreceived messages={job.messages} />
        </div>
      </div>
    </>
  )
}

function ValueCard({ title, note, value }: { title: string; note?: string; value: Tagged }): VNode {
  return (
    <Card title={title} note={note} tools={<Copy value={value} />}>
      <div class="inset">
        <Value value={value} />
      </div>
    </Card>
  )
}

function Run({ run, latest, isStranded }: { run: Wire<RunInfo>; latest: boolean; isStranded: boolean }): VNode {
  const { attempt, worker, startedAt, error } = run
  const outcome = isStranded && run.outcome === 'running' ? 'stranded' : run.outcome
  const durationMs = outcome === 'running' ? Math.max(0, since(startedAt)) : run.durationMs
  return (
    <li>
      <div class="entry">
        <b>Attempt {attempt}</b>
        <StateBadge state={outcome} />
        <span class="muted">
          {durationMs !== undefined && `${formatDuration(durationMs)} `}on <code>{worker}</code>
        </span>
        <Time at={startedAt} />
      </div>
      {error && <Failure error={error} open={latest} />}
    </li>
  )
}
