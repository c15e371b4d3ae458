// The parts of a job's page that only a workflow has.

import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { TimelineEntry, TimelinePage, WaitInfo } from '../../src/admin/workflow-views.ts'
import type { JobView, View } from '../../src/dashboard/views.ts'
import { formatNumber, plural } from '../../src/model/counts.ts'
import { formatDuration } from '../../src/model/duration.ts'
import { jobApi, post, type Wire } from '../api.ts'
import { Action } from '../parts/action.tsx'
import { Failure } from '../parts/failure.tsx'
import { Badge } from '../parts/health.tsx'
import { useMore } from '../parts/more.tsx'
import { Card, Loaded, Time } from '../parts/page.tsx'
import { Prompt } from '../parts/question.tsx'
import { unfinishedOf } from '../parts/state.tsx'
import { Steps } from '../parts/table.tsx'
import { done, notDone, type Outcome } from '../parts/toast.tsx'
import { Value } from '../parts/value.tsx'
import { usePoll } from '../poll.ts'
import { Link, queuePath, withQuery } from '../router.tsx'

type Job = Wire<JobView>
type Wait = Wire<View<WaitInfo>>

/** What a job is waiting for, in a sentence for each open wait. */
export function WaitingOn({ job }: { job: Job }): VNode | null {
  const waits = job.waitingOn ?? []
  const [shown, more] = useMore(waits.length, 5, 50)
  if (waits.length === 0) return null
  return (
    <Card title="Waiting for">
      <ul class="entries">
        {waits.slice(0, shown).map((wait) => (
          <li key={wait.name}>
            <div class="entry">
              <b>{wait.name}</b>
              <span>
                <Awaited wait={wait} />
              </span>
              {wait.kind === 'receive' && (
                <div class="buttons">
                  <Send job={job} message={wait.message} label={`Send ${wait.message}`} />
                </div>
              )}
            </div>
          </li>
        ))}
        {more && <li>{more}</li>}
      </ul>
    </Card>
  )
}

function Awaited({ wait: { kind, until, message, queue = '', children } }: { wait: Wait }): VNode {
  if (kind === 'sleep')
    return (
      <>
        It sleeps, and wakes <Time at={until} />.
      </>
    )
  if (kind === 'receive')
    return (
      <>
        The message <code>{message}</code>,{' '}
        {until ? (
          <>
            or its timeout <Time at={until} />
          </>
        ) : (
          'with no timeout'
        )}
        .
      </>
    )
  const which =
    children && children.total > 1
      ? `${formatNumber(unfinishedOf(children))} of ${formatNumber(children.total)} children`
      : 'Its child'
  return (
    <>
      {which} in <Link to={queuePath(queue)}>{queue}</Link>.
    </>
  )
}

export function Send({ job: { queue, id }, message, label }: { job: Job; message?: string; label: string }): VNode {
  const send = async (fields: FormData): Promise<Outcome> => {
    // The data goes as text: parsing it here would round large integers.
    const { sent } = await post<{ sent: boolean }>(jobApi(queue, id, 'send'), Object.fromEntries(fields))
    return sent ? done(`Sent ${fields.get('message') as string}.`) : notDone('Nothing was sent: the job has ended.')
  }
  const checkJson = ({ currentTarget: field }: { currentTarget: HTMLTextAreaElement }): void => {
    try {
      JSON.parse(field.value)
      field.setCustomValidity('')
    } catch (error) {
      field.setCustomValidity((error as Error).message)
    }
  }
  return (
    <Action
      label={label}
      icon="send"
      confirm={
        <Prompt title="Send this job a message?" verb="Send">
          <div class="choices">
            <label class="field">
              Message
              <input name="message" defaultValue={message} required autocomplete="off" />
            </label>
            <label class="field">
              Data, as JSON
              <textarea name="json" rows={5} required spellcheck={false} placeholder="{ }" onInput={checkJson} />
            </label>
            <small>
              The job keeps it until its handler asks for it. Data that fails the message's schema is set aside.
            </small>
          </div>
        </Prompt>
      }
      run={send}
    />
  )
}

export function Unreceived({ messages = [] }: Pick<Job, 'messages'>): VNode | null {
  const [shown, more] = useMore(messages.length, 5, 50)
  if (messages.length === 0) return null
  return (
    <Card title="Messages" note="sent, and not yet received">
      <ol class="entries">
        {messages.slice(0, shown).map(({ name, at, data }) => (
          <li>
            <div class="entry">
              <b>{name}</b>
              <Time at={at} />
            </div>
            <Value value={data} />
          </li>
        ))}
        {more && <li>{more}</li>}
      </ol>
    </Card>
  )
}

export function Timeline({ job: { queue, id, finishedAt } }: { job: Job }): VNode {
  const [cursors, setCursors] = useState<string[]>([])
  const found = usePoll<View<TimelinePage>>(withQuery(jobApi(queue, id, 'timeline'), { cursor: cursors.at(-1) }))
  return (
    <Card title="Timeline" note="later runs skip what has ended">
      <Loaded from={found}>
        {({ entries, cursor }) => (
          <>
            <ol class="entries timeline">
              {entries.map((entry) => (
                <Entry key={entry.name} entry={entry} hasJobEnded={finishedAt !== undefined} />
              ))}
            </ol>
            <Steps cursors={cursors} next={cursor} onStep={setCursors} />
          </>
        )}
      </Loaded>
    </Card>
  )
}

function Entry({ entry, hasJobEnded }: { entry: Wire<View<TimelineEntry>>; hasJobEnded: boolean }): VNode {
  const { kind, name, endedAt } = entry
  const [wait, step] = entry.kind === 'step' ? [undefined, entry] : [entry, undefined]
  const took = wait && endedAt && formatDuration(Math.max(0, Date.parse(endedAt) - Date.parse(wait.since)))
  const value = step ? step.result : wait.data
  return (
    <li class={!endedAt ? 'open' : step?.error ? 'failed' : undefined}>
      <div class="entry">
        <b>{name}</b>
        <Badge tone={endedAt || hasJobEnded ? 'calm' : 'busy'} label={kind} />
        <span class="muted">
          {wait && (took ? endOf(wait, took) : hasJobEnded ? 'still open when the job ended' : <Awaited wait={wait} />)}
        </span>
        <Time at={endedAt ?? wait?.since} />
      </div>
      {step?.error && <Failure error={step.error} />}
      {value !== undefined && <Value value={value} />}
    </li>
  )
}

function endOf({ kind, message, data, children, queue }: Wait, took: string): string {
  if (kind === 'sleep') return `slept for ${took}`
  if (kind === 'receive') return data === undefined ? `no ${message} came in ${took}` : `got ${message} after ${took}`
  return `${children ? plural(children.total, 'job') : 'its children'} in ${queue}, for ${took}`
}
