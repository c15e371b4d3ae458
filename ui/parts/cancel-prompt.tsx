import type { ComponentChildren, VNode } from 'preact'
import type { JobView } from '../../src/dashboard/views.ts'
import { formatNumber } from '../../src/model/counts.ts'
import { jobApi, type Wire } from '../api.ts'
import { useCount } from './counted.tsx'
import { Problem } from './page.tsx'
import { Prompt } from './question.tsx'
import { unfinishedOf } from './state.tsx'

function effectsOf({ state, runs, children, parent }: Wire<JobView>): string {
  const unfinished = children ? unfinishedOf(children) : 0
  return [
    state === 'running'
      ? 'Its signal aborts, and it will not run again.'
      : `It will not run${runs.length > 0 ? ' again' : ''}.`,
    unfinished === 1 && 'Its unfinished child is cancelled too, with any descendants.',
    unfinished > 1 && `Its ${formatNumber(unfinished)} unfinished children are cancelled too, with any descendants.`,
    parent && `Its parent in ${parent.queue} counts it as a failed child.`,
  ]
    .filter(Boolean)
    .join(' ')
}

interface CancelProps {
  queue: string
  id: string
  /** What else to say. */
  children?: ComponentChildren
}

/** It reads the job first, because a row does not say how many children would be cancelled with it. */
export function CancelPrompt({ queue, id, children }: CancelProps): VNode {
  const { data: job, error } = useCount<JobView>(jobApi(queue, id))
  if (job?.finishedAt) return <Prompt title="There is nothing to cancel">The job is {job.state}.</Prompt>
  return (
    <Prompt title="Cancel this job?" verb={Boolean(job ?? error) && 'Cancel the job'} danger>
      {job && effectsOf(job)} {job && children}
      {!job && !error && <span class="spinner" />}
      {error && (
        <>
          It will not run again, and any unfinished children are cancelled too.
          <Problem>{error.message}</Problem>
        </>
      )}
    </Prompt>
  )
}
