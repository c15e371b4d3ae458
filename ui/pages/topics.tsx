import type { VNode } from 'preact'
import type { TopicInfo } from '../../src/admin/sources.ts'
import { formatNumber, plural } from '../../src/model/counts.ts'
import { readOnly } from '../api.ts'
import { relative } from '../format.ts'
import type { Overview } from '../live.ts'
import { Card, Empty, Header, Loaded } from '../parts/page.tsx'
import { QueueTable, useActivity } from '../parts/queue-table.tsx'
import { Replay } from '../parts/replay.tsx'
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
                note={`${plural(published, 'event')} published, ${formatNumber(length)} kept${oldestAt ? `, the oldest from ${relative(oldestAt)}` : ''}`}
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
