import type { VNode } from 'preact'
import type { RetryResult } from '../../src/admin/bulk.ts'
import { plural } from '../../src/model/counts.ts'
import type { Enqueued } from '../../src/model/sending.ts'
import type { JobState } from '../../src/model/states.ts'
import { jobApi, post, queueApi } from '../api.ts'
import { jobPath, Link, withQuery } from '../router.tsx'
import { Action } from './action.tsx'
import { CancelPrompt } from './cancel-prompt.tsx'
import { CountedPrompt } from './counted.tsx'
import { Prompt } from './question.tsx'
import { done, notDone, type Outcome } from './toast.tsx'

export type Filter = Partial<Record<'search' | 'signature' | 'group', string>>

type Selection = { id: string } | ((Filter | { all: true }) & { asOf: string })

const MOVED_ON = 'Nothing changed: the job has moved on since this page was read.'
const ALL_MOVED_ON = 'Nothing changed: the jobs have moved on since they were counted.'
const UNREAD = 'An event that no worker has read cannot be taken out by itself: use Replay to skip ahead.'

const IF_WORKFLOW = 'If one is a workflow, its unfinished children are cancelled too.'
const CHILDREN_TOO: Partial<Record<JobState, string>> = {
  suspended: 'Their unfinished children are cancelled too, and are not in this count.',
  waiting: IF_WORKFLOW,
  delayed: IF_WORKFLOW,
}

const mayBeUnread = (queue: string, state: JobState): boolean => state === 'waiting' && queue.includes('/')
const movedOn = (selection: Selection): Outcome => notDone('id' in selection ? MOVED_ON : ALL_MOVED_ON)

async function retry(queue: string, selection: Selection): Promise<Outcome> {
  const { retried, keyTaken } = await post<RetryResult>(queueApi(queue, 'retry'), selection)
  const text = `Retried ${plural(retried, 'job')}.`
  if (keyTaken.length > 0)
    return notDone(`${text} ${plural(keyTaken.length, 'job')} stayed dead: another job has the key.`)
  return retried > 0 ? done(text) : movedOn(selection)
}

async function remove(queue: string, selection: Selection, state: JobState): Promise<Outcome> {
  const { removed } = await post<{ removed: number }>(queueApi(queue, 'remove'), { ...selection, state })
  const text = `Removed ${plural(removed, 'job')}.`
  if (mayBeUnread(queue, state) && !('all' in selection)) return notDone(`${text} ${UNREAD}`)
  return removed > 0 ? done(text) : movedOn(selection)
}

interface JobProps {
  job: { queue: string; id: string; state: JobState; finishedAt?: string }
  onRemoved?: () => void
}

/** What can be done with one job in its state. */
export function JobActions({ job: { queue, id, state, finishedAt }, onRemoved }: JobProps): VNode {
  const runNow = async (): Promise<Outcome> =>
    (await post<{ moved: boolean }>(jobApi(queue, id, 'run-now'))).moved
      ? done('The job is due now.')
      : notDone(MOVED_ON)
  const cancel = async (): Promise<Outcome> => {
    if ((await post<{ cancelled: boolean }>(jobApi(queue, id, 'cancel'))).cancelled) return done('Cancelled the job.')
    return notDone(mayBeUnread(queue, state) ? `Nothing changed. ${UNREAD}` : MOVED_ON)
  }
  const runAgain = async (): Promise<Outcome> => {
    const copy = await post<Enqueued>(jobApi(queue, id, 'run-again'))
    const link = <Link to={jobPath(queue, copy.id)}>{copy.id}</Link>
    return copy.duplicate ? notDone(<>Nothing was added: job {link} has the key.</>) : done(<>Enqueued job {link}.</>)
  }
  const removeIt = async (): Promise<Outcome> => {
    const outcome = await remove(queue, { id }, state)
    if (outcome.tone === 'good') onRemoved?.()
    return outcome
  }
  return (
    <>
      {state === 'dead' && <Action label="Retry" icon="retry" run={() => retry(queue, { id })} />}
      {finishedAt !== undefined && state !== 'dead' && !queue.includes('/') && (
        <Action
          label="Run again"
          icon="retry"
          confirm={
            <Prompt title="Run this job again?" verb="Run again">
              A new job with the same data is added to {queue}.
            </Prompt>
          }
          run={runAgain}
        />
      )}
      {state === 'delayed' && <Action label="Run now" icon="play" run={runNow} />}
      {finishedAt === undefined ? (
        <Action
          label="Cancel"
          icon="close"
          danger
          confirm={
            <CancelPrompt queue={queue} id={id}>
              {mayBeUnread(queue, state) && <b>{UNREAD}</b>}
            </CancelPrompt>
          }
          run={cancel}
        />
      ) : (
        <Action
          label="Remove"
          icon="remove"
          danger
          confirm={
            <Prompt title="Remove this job?" verb="Remove" danger>
              Its data, runs and logs are deleted for good.
            </Prompt>
          }
          run={removeIt}
        />
      )}
    </>
  )
}

interface BulkProps {
  queue: string
  state: JobState
  /** An empty one takes every job of the state. */
  filter: Filter
  /** Ends the buttons' labels: "Retry all". */
  label: string
  /** An error of the filter's `signature`, for the dialog to quote. */
  example?: string
}

export function BulkActions({ queue, state, filter, label, example }: BulkProps): VNode {
  const { search, signature, group } = filter
  const narrowing = [
    group && `in the group “${group}”`,
    signature && 'with this error',
    search && `matching “${search}”`,
  ].filter(Boolean)
  const which = (count: number): string =>
    [narrowing.length === 0 && count > 1 && 'all', plural(count, `${state} job`), ...narrowing]
      .filter(Boolean)
      .join(' ')
  const path = withQuery(queueApi(queue, 'count'), { state, ...filter })
  const unread = narrowing.length > 0 && mayBeUnread(queue, state) && UNREAD
  const quote = example && <code class="example">{example}</code>
  const selection = (fields: FormData): Selection => ({
    ...(narrowing.length > 0 ? filter : { all: true }),
    asOf: fields.get('asOf') as string,
  })
  return (
    <>
      {state === 'dead' && (
        <Action
          label={`Retry ${label}`}
          icon="retry"
          confirm={
            <CountedPrompt path={path} title={(count) => `Retry ${which(count)}?`} verb="Retry">
              {quote}
              They go back into {queue}, with all their attempts.
            </CountedPrompt>
          }
          run={(fields) => retry(queue, selection(fields))}
        />
      )}
      {state !== 'running' && (
        <Action
          label={`Remove ${label}`}
          icon="remove"
          danger
          confirm={
            <CountedPrompt
              path={path}
              title={(count) => `Remove ${which(count)}?`}
              verb="Remove"
              danger
              ifNone={unread}
            >
              {quote}
              They are deleted from {queue} for good. {CHILDREN_TOO[state]} {unread && <b>{unread}</b>}
            </CountedPrompt>
          }
          run={(fields) => remove(queue, selection(fields), state)}
        />
      )}
    </>
  )
}
