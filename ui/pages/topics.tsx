import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { TopicInfo } from '../../src/admin/types.ts'
import { post, queueApi, readOnly } from '../api.ts'
import { number, plural, relative } from '../format.ts'
import type { Overview } from '../live.ts'
import { Action } from '../parts/action.tsx'
import { Card, Empty, Header, Loaded } from '../parts/page.tsx'
import { QueueTable, useActivity } from '../parts/queue-table.tsx'
import { usePoll } from '../poll.ts'

const EXAMPLE = `const orders = defineTopic('orders')
await rail.publish(orders, { id: 1 })`

export function TopicsPage({ overview: { queues, findings } }: { overview: Overview }): VNode {
  const found = usePoll<{ topics: TopicInfo[] }>('/topics')
  const activity = useActivity()
  return (
    <>
      <Header title="Topics" about="Every subscription gets every event, at its own pace." />
      <Loaded from={found}>
        {({ topics }) =>
          topics.length === 0 ? (
            <Card>
              <Empty icon="topics" title="No topics" code={EXAMPLE}>
                Publish to a topic when several parts of your app must each handle the same event.
              </Empty>
            </Card>
          ) : (
            topics.map(({ name, length, published, oldestAt, subscriptions }) => (
              <Card
                key={name}
                title={name}
                note={`${plural(published, 'event')} published, ${number(length)} kept${oldestAt ? `, the oldest from ${relative(oldestAt)}` : ''}`}
              >
                {subscriptions.length === 0 ? (
                  <p class="inset muted">
                    Nothing reads this topic. Start a worker for one of its subscriptions, or call{' '}
                    <code>rail.subscribe</code>.
                  </p>
                ) : (
                  <QueueTable
                    queues={queues.filter((stats) => subscriptions.includes(stats.name))}
                    findings={findings}
                    activity={activity}
                    buttons={readOnly ? undefined : (stats) => <Replay subscription={stats.name} />}
                  />
                )}
              </Card>
            ))
          )
        }
      </Loaded>
    </>
  )
}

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
