import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { post, queueApi } from '../api.ts'
import { Action } from './action.tsx'

/** The button that moves a subscription's place in its topic. */
export function Replay({ subscription }: { subscription: string }): VNode {
  const seek = async (fields: FormData): Promise<string> => {
    const from = fields.get('from') === 'time' ? new Date(fields.get('time') as string) : fields.get('from')
    await post(queueApi(subscription, 'seek'), { from })
    return from === 'now' ? `${subscription} skipped its unread events.` : `${subscription} is replaying.`
  }
  return (
    <Action
      label="Replay"
      icon="retry"
      confirm={{ title: `Where should ${subscription} read from?`, body: <From />, verb: 'Read from there' }}
      run={seek}
    />
  )
}

const CHOICES = {
  time: 'A time: handle every event since then again',
  start: 'The start: handle every kept event again',
  now: 'Now: skip the unread events, which are never handled',
}

function From(): VNode {
  const [chosen, choose] = useState('time')
  return (
    <div class="choices">
      {Object.entries(CHOICES).map(([value, text]) => (
        <>
          <label>
            <input type="radio" name="from" value={value} checked={value === chosen} onChange={() => choose(value)} />
            {text}
          </label>
          {value === 'time' && (
            <input type="datetime-local" name="time" aria-label="Local time" required disabled={chosen !== 'time'} />
          )}
        </>
      ))}
    </div>
  )
}
