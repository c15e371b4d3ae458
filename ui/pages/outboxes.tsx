import type { VNode } from 'preact'
import type { OutboxInfo } from '../../src/admin/outboxes.ts'
import { formatDuration } from '../../src/model/duration.ts'
import { post, readOnly } from '../api.ts'
import { Action } from '../parts/action.tsx'
import { Badge, type Tone } from '../parts/health.tsx'
import { Card, Empty, Header, Loaded } from '../parts/page.tsx'
import { Prompt } from '../parts/question.tsx'
import { Count, Table } from '../parts/table.tsx'
import { done, notDone, type Outcome } from '../parts/toast.tsx'
import { usePoll } from '../poll.ts'

const EXAMPLE = `const outbox = postgresOutbox(pool)
rail.relay(outbox)`

/** Only a relay can reach the database, so without one the numbers are not known. */
function isKnown(
  outbox: OutboxInfo,
): outbox is OutboxInfo & Record<'pending' | 'rejected' | 'oldestPendingMs', number> {
  return outbox.hasRelay && outbox.readAgoMs <= outbox.alertAfterMs && outbox.pending !== undefined
}

function condition(outbox: OutboxInfo): { tone: Tone; label: string } {
  if (!outbox.hasRelay) return { tone: 'bad', label: 'No relay' }
  if (outbox.problem || !isKnown(outbox)) return { tone: 'bad', label: 'Held up' }
  return outbox.oldestPendingMs > outbox.alertAfterMs
    ? { tone: 'bad', label: 'Behind' }
    : { tone: 'good', label: 'Relaying' }
}

async function forget({ id, name }: OutboxInfo): Promise<Outcome> {
  const { forgotten } = await post<{ forgotten: boolean }>('/outboxes/forget', { id })
  return forgotten ? done(`Forgot ${name}.`) : notDone('Nothing changed.')
}

export function OutboxesPage(): VNode {
  const found = usePoll<{ outboxes: OutboxInfo[] }>('/outboxes')
  const unknown = (
    <span class="faint" title="No relay has read it lately">
      ?
    </span>
  )
  return (
    <>
      <Header title="Outboxes" about="Database tables whose committed rows a relay turns into jobs." />
      <Card>
        <Loaded from={found}>
          {({ outboxes }) =>
            outboxes.length === 0 ? (
              <Empty icon="outboxes" title="No outboxes" code={EXAMPLE}>
                Use one to enqueue a job in the same transaction as your own data. It shows here once a relay has
                started.
              </Empty>
            ) : (
              <Table<OutboxInfo>
                rows={outboxes as OutboxInfo[]}
                id={({ id }) => id}
                columns={[
                  {
                    title: 'Table',
                    kind: 'wide',
                    cell: ({ name, problem }) => (
                      <>
                        <span class="name" title={name}>
                          {name}
                        </span>
                        {problem && <small class="reason bad">{problem}</small>}
                      </>
                    ),
                  },
                  { title: 'Status', cell: (outbox) => <Badge {...condition(outbox)} /> },
                  {
                    title: 'Pending',
                    kind: 'number',
                    cell: (outbox) => (isKnown(outbox) ? <Count of={outbox.pending} /> : unknown),
                  },
                  {
                    title: 'Oldest',
                    kind: 'number',
                    cell: (outbox) =>
                      !isKnown(outbox) ? (
                        unknown
                      ) : outbox.pending > 0 ? (
                        formatDuration(outbox.oldestPendingMs)
                      ) : (
                        <span class="faint">–</span>
                      ),
                  },
                  {
                    title: 'Set aside',
                    kind: 'number',
                    cell: (outbox) =>
                      isKnown(outbox) || outbox.rejected ? <Count of={outbox.rejected ?? 0} bad /> : unknown,
                  },
                  {
                    title: 'Last read',
                    cell: ({ readAgoMs }) => (
                      <span class="muted">{formatDuration(Math.ceil(readAgoMs / 1000) * 1000)} ago</span>
                    ),
                  },
                  !readOnly &&
                    outboxes.some(({ hasRelay }) => !hasRelay) && {
                      title: 'Actions',
                      kind: 'buttons',
                      cell: (outbox) =>
                        !outbox.hasRelay && (
                          <Action
                            label="Forget"
                            confirm={
                              <Prompt title={`Forget ${outbox.name}?`} verb="Forget">
                                Health stops watching it until a relay starts again. Its table and rows stay as they
                                are.
                              </Prompt>
                            }
                            run={() => forget(outbox)}
                          />
                        ),
                    },
                ]}
              />
            )
          }
        </Loaded>
      </Card>
    </>
  )
}
