import type { VNode } from 'preact'
import { queueApi, readOnly } from '../api.ts'
import { capital, compact } from '../format.ts'
import type { Overview } from '../live.ts'
import { Badge, condition, Findings } from '../parts/health.tsx'
import { Icon } from '../parts/icon.tsx'
import { PauseOrResume } from '../parts/limits.tsx'
import { Header, NotFound, Time } from '../parts/page.tsx'
import { Replay } from '../parts/replay.tsx'
import { Link, queuePath, withQuery } from '../router.tsx'
import { Activity } from './activity.tsx'
import { EnqueuePage } from './enqueue.tsx'
import { JobPage } from './job.tsx'
import { countOf, Jobs, STATES } from './jobs.tsx'
import { Tenants } from './tenants.tsx'

interface QueueProps {
  overview: Overview
  name: string
  tab?: string
  id?: string
  query: URLSearchParams
}

export function QueuePage({ overview, name, tab, id, query }: QueueProps): VNode {
  const stats = overview.queues.find((queue) => queue.name === name)
  if (!stats) return <NotFound title="No such queue">No worker or producer has used a queue named “{name}”.</NotFound>
  if (tab === 'job' && id) return <JobPage key={id} stats={stats} id={id} />
  if (tab === 'enqueue') return <EnqueuePage queue={name} />
  const state = STATES.find((one) => one === tab)
  if (tab && !state && tab !== 'groups') return <NotFound title="No such page" />

  const findings = overview.findings.filter(({ queue }) => queue === name)
  const isSubscription = name.includes('/')
  return (
    <>
      <Header
        title={name}
        trail={[isSubscription ? ['Topics', '/topics'] : ['Queues', '/']]}
        badge={<Badge {...condition(stats, findings)} />}
        about={
          stats.heldUntil && (
            <>
              A handler has put it on hold. That ends <Time at={stats.heldUntil} />.
            </>
          )
        }
      >
        <PauseOrResume
          target={{ path: queueApi(name), name }}
          paused={stats.paused}
          held={stats.heldUntil !== undefined}
        />
        {isSubscription && <Replay subscription={name} />}
        {!isSubscription && !readOnly && (
          <Link class="button primary" to={queuePath(name, 'enqueue')}>
            <Icon name="plus" />
            Enqueue
          </Link>
        )}
      </Header>
      {findings.length > 0 && <Findings findings={findings} />}
      <nav class="tabs" aria-label="Views of this queue">
        <Link to={queuePath(name)} current={!tab}>
          Activity
        </Link>
        {STATES.map((one) => {
          const count = countOf(stats, one)
          return (
            <Link
              to={withQuery(queuePath(name, one), {
                search: query.get('search') ?? '',
                group: query.get('group') ?? '',
              })}
              current={one === state}
            >
              {capital(one)}
              {count !== undefined && (
                <small class={one === 'dead' && count > 0 ? 'tally bad' : 'tally'}>{compact(count)}</small>
              )}
            </Link>
          )
        })}
        <Link to={queuePath(name, 'groups')} current={tab === 'groups'}>
          Tenants
        </Link>
      </nav>
      {state ? (
        <Jobs key={state} stats={stats} state={state} query={query} />
      ) : tab ? (
        <Tenants stats={stats} query={query} />
      ) : (
        <Activity stats={stats} range={query.get('range')} />
      )}
    </>
  )
}
