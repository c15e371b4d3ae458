import type { VNode } from 'preact'
import type { InboxInfo } from '../../src/admin/inboxes.ts'
import type { RejectedView } from '../../src/dashboard/views.ts'
import { plural } from '../../src/model/counts.ts'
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
              <Rejected
                inbox={chosen}
                count={inboxes.find(({ name }) => name === chosen)?.rejected ?? 0}
                cursor={query.get('cursor') || undefined}
              />
            </>
          )
        }}
      </Loaded>
    </>
  )
}

const GONE = 'Nothing changed: the item is no longer there.'

function AllActions({ inbox, count }: { inbox: string; count: number }): VNode {
  const which = `${count > 1 ? 'all ' : ''}${plural(count, 'rejected item')}`
  const retry = async (): Promise<string> => {
    const { retried } = await post<{ retried: number }>('/rejected/retry', { inbox, all: true })
    return `Pushed ${plural(retried, 'item')} onto the list again.`
  }
  const remove = async (): Promise<string> => {
    const { removed } = await post<{ removed: number }>('/rejected/remove', { inbox, all: true })
    return `Removed ${plural(removed, 'item')}.`
  }
  const again = `They go back into ${inbox}. One that is still wrong is rejected again.`
  return (
    <>
      <Action
        label="Retry all"
        icon="retry"
        confirm={{ title: `Retry ${which}?`, body: again, verb: 'Retry' }}
        run={retry}
      />
      <Action
        label="Remove all"
        icon="remove"
        danger
        confirm={{ title: `Remove ${which}?`, body: `They are deleted from ${inbox} for good.`, verb: 'Remove' }}
        run={remove}
      />
    </>
  )
}

function Rejected({ inbox, count, cursor }: { inbox: string; count: number; cursor?: string }): VNode {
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
    <Card title="Rejected items" note={`from ${inbox}`} tools={count > 0 && <AllActions inbox={inbox} count={count} />}>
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
