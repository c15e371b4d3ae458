import type { VNode } from 'preact'
import type { RetryResult } from '../../src/admin/bulk.ts'
import { plural } from '../../src/model/counts.ts'
import type { JobState } from '../../src/model/states.ts'
import { jobApi, post, queueApi } from '../api.ts'
import { Action } from './action.tsx'

type Selection = { id: string } | { search?: string; signature?: string } | { all: true }

const MOVED_ON = 'Nothing changed: the job has moved on since this page was read.'
const UNREAD = 'An event that no worker has read cannot be taken out by itself: use Replay to skip ahead.'

const mayBeUnread = (queue: string, state: JobState): boolean => state === 'waiting' && queue.includes('/')

async function retry(queue: string, selection: Selection): Promise<string> {
  const { retried, keyTaken } = await post<RetryResult>(queueApi(queue, 'retry'), selection)
  const kept = keyTaken.length > 0 ? ` ${plural(keyTaken.length, 'job')} stayed dead: another job has the key.` : ''
  return `Retried ${plural(retried, 'job')}.${kept}`
}

async function remove(queue: string, selection: Selection, state: JobState): Promise<string> {
  const { removed } = await post<{ removed: number }>(queueApi(queue, 'remove'), { ...selection, state })
  const left = mayBeUnread(queue, state) && !('all' in selection) ? ` ${UNREAD}` : ''
  return `Removed ${plural(removed, 'job')}.${left}`
}

interface JobProps {
  job: { queue: string; id: string; state: JobState }
  onRemoved?: () => void
}

/** What can be done with one job in its state. */
export function JobActions({ job: { queue, id, state }, onRemoved }: JobProps): VNode {
  const runNow = async (): Promise<string> => {
    if (!(await post<{ moved: boolean }>(jobApi(queue, id, 'run-now'))).moved) throw new Error(MOVED_ON)
    return 'The job is due now.'
  }
  const cancel = async (): Promise<string> => {
    if ((await post<{ cancelled: boolean }>(jobApi(queue, id, 'cancel'))).cancelled) return 'Cancelled the job.'
    throw new Error(mayBeUnread(queue, state) ? `Nothing changed. ${UNREAD}` : MOVED_ON)
  }
  const removeIt = async (): Promise<string> => {
    const outcome = await remove(queue, { id }, state)
    onRemoved?.()
    return outcome
  }
  const effect = state === 'running' ? 'Its signal aborts, and it will not run again.' : 'It will not run.'
  return (
    <>
      {state === 'dead' && <Action label="Retry" icon="retry" run={() => retry(queue, { id })} />}
      {state === 'delayed' && <Action label="Run now" icon="play" run={runNow} />}
      {state === 'delayed' || state === 'waiting' || state === 'running' ? (
        <Action
          label="Cancel"
          icon="close"
          danger
          confirm={{ title: 'Cancel this job?', body: effect, verb: 'Cancel the job' }}
          run={cancel}
        />
      ) : (
        <Action
          label="Remove"
          icon="remove"
          danger
          confirm={{ title: 'Remove this job?', body: 'Its data, runs and logs are deleted for good.', verb: 'Remove' }}
          run={removeIt}
        />
      )}
    </>
  )
}

interface BulkProps {
  queue: string
  state: JobState
  selection: Selection
  /** Ends the buttons' labels: "Retry all". */
  label: string
  /** The jobs in words: "all 12 dead jobs". */
  which: string
}

export function BulkActions({ queue, state, selection, label, which }: BulkProps): VNode {
  const again = `They go back into ${queue}, with all their attempts.`
  return (
    <>
      {state === 'dead' && (
        <Action
          label={`Retry ${label}`}
          icon="retry"
          confirm={{ title: `Retry ${which}?`, body: again, verb: 'Retry' }}
          run={() => retry(queue, selection)}
        />
      )}
      {state !== 'running' && (
        <Action
          label={`Remove ${label}`}
          icon="remove"
          danger
          confirm={{ title: `Remove ${which}?`, body: `They are deleted from ${queue} for good.`, verb: 'Remove' }}
          run={() => remove(queue, selection, state)}
        />
      )}
    </>
  )
}
