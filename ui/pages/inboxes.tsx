import type { VNode } from 'preact'
import type { InboxInfo } from '../../src/admin/inboxes.ts'
import type { RejectedView } from '../../src/dashboard/views.ts'
import { post, readOnly } from '../api.ts'
import { size } from '../format.ts'
import { Action } from '../parts/action.tsx'
import { Card, Empty, Header, Loaded, Time } from '../parts/page.tsx'
import { Count, Pager, Table } from '../parts/table.tsx'
import { isAiming, usePoll } from '../poll.ts'
import { Link, withQuery } from '../router.tsx'

const EXAMPLE = `rail.inbox('jobs', { email: emails })
// LPUSH jobs '{"type":"email","to":"ops@example.org"}'`

export function InboxesPage({ query }: { query: URLSearchParams }): VNode {
  const found = usePoll<{ inboxes: InboxInfo[] }>('/inboxes')
  return (
    <>
      <Header title="Inboxes" about="Plain lists that any language can push jobs to." />
      <Loaded from={found}>
        {({ inboxes }) => {
          if (inboxes.length === 0) {
            return (
              <Card>
                <Empty icon="inboxes" title="No inboxes" code={EXAMPLE}>
                  Open one to take jobs from programs that have only a Redis client.
                </Empty>
              </Card>
            )
          }
          const chosen = query.get('inbox') || (inboxes.find(({ rejected }) => rejected > 0) ?? inboxes[0]!).name
          return (
            <>
              <Card>
                <Table
                  rows={inboxes}
                  id={({ name }) => name}
                  columns={[
                    {
                      title: 'List',
                      kind: 'wide',
                      cell: ({ name }) => (
                        <Link class="name" to={withQuery('/inboxes', { inbox: name })} current={name === chosen}>
                          {name}
                        </Link>
                      ),
                    },
                    { title: 'Waiting', kind: 'number', cell: ({ waiting }) => <Count of={waiting} /> },
                    { title: 'Rejected', kind: 'number', cell: ({ rejected }) => <Count of={rejected} bad /> },
                  ]}
                />
              </Card>
              <Rejected inbox={chosen} cursor={query.get('cursor') || undefined} />
            </>
          )
        }}
      </Loaded>
    </>
  )
}

const GONE = 'Nothing changed: the item is no longer there.'

function Rejected({ inbox, cursor }: { inbox: string; cursor?: string }): VNode {
  const found = usePoll<{ items: RejectedView[]; cursor?: string }>(withQuery('/rejected', { inbox, cursor }), {
    hold: isAiming,
  })
  const retry = async (id: string): Promise<string> =>
    (await post<{ retried: boolean }>('/rejected/retry', { inbox, id })).retried
      ? 'The item is back in its list.'
      : GONE
  const remove = async (id: string): Promise<string> =>
    (await post<{ removed: boolean }>('/rejected/remove', { inbox, id })).removed ? 'Removed the item.' : GONE
  return (
    <Card title="Rejected items" note={`from ${inbox}`}>
      <Loaded from={found}>
        {({ items, cursor: next }) => (
          <>
            {items.length === 0 ? (
              <Empty icon="check" title="Nothing rejected">
                An item that is not JSON, has an unknown type or fails its schema is kept here, with the reason.
              </Empty>
            ) : (
              <Table
                rows={items}
                id={({ id }) => id}
                columns={[
                  {
                    title: 'Item',
                    kind: 'wide',
                    cell: ({ reason, item }) => (
                      <div class="rejected">
                        <p class="bad">{reason}</p>
                        <pre>{item}</pre>
                      </div>
                    ),
                  },
                  { title: 'Size', kind: 'number', cell: ({ bytes }) => size(bytes) },
                  { title: 'Rejected', cell: ({ at }) => <Time at={at} /> },
                  !readOnly && {
                    title: 'Actions',
                    kind: 'buttons',
                    cell: ({ id }) => (
                      <>
                        <Action label="Retry" icon="retry" run={() => retry(id)} />
                        <Action
                          label="Remove"
                          icon="remove"
                          danger
                          confirm={{ title: 'Remove this item?', body: 'It is deleted for good.', verb: 'Remove' }}
                          run={() => remove(id)}
                        />
                      </>
                    ),
                  },
                ]}
              />
            )}
            {(cursor || next) && (
              <Pager cursor={cursor} next={next} path={(to) => withQuery('/inboxes', { inbox, cursor: to })} />
            )}
          </>
        )}
      </Loaded>
    </Card>
  )
}
