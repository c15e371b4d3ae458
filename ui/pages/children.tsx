// A job's children as a tree. Each level is read only when it is opened, and a page at a time, so its size does not matter.

import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { ChildInfo, ChildPage, WaitInfo } from '../../src/admin/workflow-views.ts'
import type { JobView, View } from '../../src/dashboard/views.ts'
import { formatNumber } from '../../src/model/counts.ts'
import { errorText } from '../../src/model/error-text.ts'
import { preview } from '../../src/model/tagged.ts'
import { jobApi, type Wire } from '../api.ts'
import { Icon } from '../parts/icon.tsx'
import { useMore } from '../parts/more.tsx'
import { Card, Loaded } from '../parts/page.tsx'
import { StateBadge, TONES } from '../parts/state.tsx'
import { Steps } from '../parts/table.tsx'
import { isAiming, usePoll } from '../poll.ts'
import { jobPath, Link, queuePath, withQuery } from '../router.tsx'
import { STATES } from './jobs.tsx'

type Job = Wire<JobView>

const PAGE = 20

export function Children({ job }: { job: Job }): VNode | null {
  if (!job.children?.total) return null
  return (
    <Card title="Children" note={`${formatNumber(job.children.total)} in all`}>
      <div class="inset">
        <Waits job={job} />
      </div>
    </Card>
  )
}

function Waits({ job }: { job: Job }): VNode {
  const waits = job.waits?.filter(({ children }) => children) ?? []
  const [shown, more] = useMore(waits.length, PAGE, PAGE)
  if (waits.length === 0) return <small>It has no children.</small>
  return (
    <ul class="tree">
      {waits.slice(0, shown).map((wait) => (
        <Wait key={wait.name} job={job} wait={wait} startsOpen={waits.length === 1} />
      ))}
      {more && <li>{more}</li>}
    </ul>
  )
}

function Wait({ job, wait, startsOpen }: { job: Job; wait: Wire<View<WaitInfo>>; startsOpen: boolean }): VNode {
  const [open, setOpen] = useState(startsOpen)
  const counts = wait.children!
  const states = STATES.filter((state) => counts[state] > 0)
  return (
    <li>
      <div class="branch">
        <button class="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
          <Icon name="next" />
          <b>{wait.name}</b>
        </button>
        <span class="muted">
          {formatNumber(counts.total)} in {wait.queue}
        </span>
        {states.map((state) => (
          <Link
            class={`tally ${TONES[state]}`}
            to={withQuery(queuePath(wait.queue!, state), { search: `parent:${job.id}` })}
          >
            {formatNumber(counts[state])} {state}
          </Link>
        ))}
      </div>
      {open && <ChildList job={job} wait={wait.name} />}
    </li>
  )
}

function ChildList({ job: { queue, id }, wait }: { job: Job; wait: string }): VNode {
  const [cursors, setCursors] = useState<string[]>([])
  const path = withQuery(jobApi(queue, id, 'children'), { wait, limit: PAGE, cursor: cursors.at(-1) })
  const found = usePoll<View<ChildPage>>(path, { hold: isAiming })
  return (
    <Loaded from={found}>
      {({ children, cursor }) => (
        <>
          <ul class="tree">
            {children.map((child) => (
              <Child key={child.index} child={child} />
            ))}
          </ul>
          <Steps cursors={cursors} next={cursor} onStep={setCursors} />
        </>
      )}
    </Loaded>
  )
}

function Child({ child: { queue, id, index, state, result, error } }: { child: Wire<View<ChildInfo>> }): VNode {
  const [open, setOpen] = useState(false)
  return (
    <li>
      <div class="branch">
        <button class="fold" aria-expanded={open} aria-label={`The children of ${id}`} onClick={() => setOpen(!open)}>
          <Icon name="next" />
          <small>{formatNumber(index)}</small>
        </button>
        <Link class="id" to={jobPath(queue, id)}>
          {id}
        </Link>
        <StateBadge state={state} />
        {error ? (
          <small class="clip bad">{errorText(error)}</small>
        ) : (
          result !== undefined && <code class="clip">{preview(result, 100)}</code>
        )}
      </div>
      {open && <Descendants queue={queue} id={id} />}
    </li>
  )
}

function Descendants({ queue, id }: { queue: string; id: string }): VNode {
  const found = usePoll<JobView>(jobApi(queue, id), { hold: (job) => job.finishedAt !== undefined })
  return (
    <div class="tree">
      <Loaded from={found}>{(job) => <Waits job={job} />}</Loaded>
    </div>
  )
}
