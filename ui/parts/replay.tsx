import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { EventCounts } from '../../src/admin/replay.ts'
import { plural } from '../../src/model/counts.ts'
import { post, queueApi } from '../api.ts'
import { zoned } from '../format.ts'
import { withQuery } from '../router.tsx'
import { Action } from './action.tsx'
import { useCount } from './counted.tsx'
import { Problem } from './page.tsx'
import { Prompt } from './question.tsx'
import { done, notDone, type Outcome } from './toast.tsx'

/** The button that moves a subscription's place in its topic. */
export function Replay({ subscription }: { subscription: string }): VNode {
  const move = async (fields: FormData): Promise<Outcome> => {
    const [from, asOf] = [fields.get('from'), fields.get('asOf')]
    if (from === 'now') {
      const { skipped } = await post<{ skipped: number }>(queueApi(subscription, 'skip'), { asOf })
      return skipped > 0
        ? done(`${subscription} skipped ${plural(skipped, 'event')}.`)
        : notDone('Nothing changed: the events have been read since they were counted.')
    }
    const limit = Number(fields.get('limit'))
    const { replayed } = await post<{ replayed: number }>(queueApi(subscription, 'replay'), { from, limit })
    return replayed > 0
      ? done(`${subscription} is replaying ${plural(replayed, 'event')}.`)
      : notDone('Nothing changed: the topic keeps no handled event from that time on.')
  }
  return <Action label="Replay" icon="retry" confirm={<From subscription={subscription} />} run={move} />
}

const CHOICES = {
  time: 'A time: handle every event since then again',
  start: 'The start: handle every kept event again',
  now: 'Now: skip the unread events, which are never handled',
}

function effectOf({ read, unread }: Omit<EventCounts, 'asOf'>, skips: boolean): string {
  if (skips) {
    return unread > 0
      ? `This skips ${plural(unread, 'unread event')}. Later ones are kept.`
      : 'There is no unread event to skip.'
  }
  const again =
    read > 0
      ? `This replays ${plural(read, 'event')}.`
      : 'No event from that time on has been handled, so there is nothing to replay.'
  return unread > 0 ? `${again} It keeps the ${plural(unread, 'unread event')}.` : again
}

function From({ subscription }: { subscription: string }): VNode {
  const [chosen, choose] = useState('time')
  const [localTime, setLocalTime] = useState('')
  const time = new Date(localTime).toJSON() ?? undefined
  const from = chosen === 'time' ? time : chosen
  const { data, error } = useCount<EventCounts>(from && withQuery(queueApi(subscription, 'events'), { from }))
  const skips = chosen === 'now'
  const hasEffect = data !== undefined && (skips ? data.unread : data.read) > 0
  return (
    <Prompt title={`Where should ${subscription} read from?`} verb={hasEffect && 'Read from there'} danger={skips}>
      <div class="choices">
        {Object.entries(CHOICES).map(([value, text]) => (
          <>
            <label>
              <input type="radio" name="choice" checked={value === chosen} onChange={() => choose(value)} />
              {text}
            </label>
            {value === 'time' && (
              <div class="field">
                <input
                  type="datetime-local"
                  aria-label="Local time"
                  aria-describedby="zone"
                  disabled={chosen !== 'time'}
                  onInput={(event) => setLocalTime(event.currentTarget.value)}
                />
                <small id="zone">
                  In your zone, {new Intl.DateTimeFormat().resolvedOptions().timeZone}
                  {time && `: ${zoned(time)}`}
                </small>
              </div>
            )}
          </>
        ))}
        <p role="status">
          <b>{data ? effectOf(data, skips) : from && !error && 'Counting…'}</b>
        </p>
        {error && <Problem>{error.message}</Problem>}
      </div>
      <input type="hidden" name="from" value={from} />
      <input type="hidden" name="asOf" value={data?.asOf} />
      <input type="hidden" name="limit" value={data?.read} />
    </Prompt>
  )
}
