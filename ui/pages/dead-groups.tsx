import type { VNode } from 'preact'
import type { DeadGroup } from '../../src/admin/dead-groups.ts'
import { errorText } from '../../src/model/error-text.ts'
import { queueApi, readOnly } from '../api.ts'
import { BulkActions } from '../parts/job-actions.tsx'
import { useMore } from '../parts/more.tsx'
import { Card, Loaded } from '../parts/page.tsx'
import { Count, Table } from '../parts/table.tsx'
import { isAiming, usePoll } from '../poll.ts'
import { Link, queuePath, withQuery } from '../router.tsx'

export function DeadGroups({ queue, chosen }: { queue: string; chosen?: string }): VNode {
  const found = usePoll<{ groups: DeadGroup[] }>(queueApi(queue, 'dead-groups'), { hold: isAiming })
  const [limit, more] = useMore(found.data?.groups.length ?? 0, 5, 50)
  return (
    <Card title="Dead letters by error" note="the commonest kinds, whatever their ids and names">
      <Loaded from={found}>
        {({ groups }) => (
          <>
            <Table
              rows={groups.filter(({ signature }, index) => index < limit || signature === chosen)}
              id={(group) => group.signature}
              columns={[
                { title: 'Jobs', kind: 'number', cell: (group) => <Count of={group.count} bad /> },
                {
                  title: 'Error',
                  kind: 'wide',
                  cell: ({ signature, example: { error } }) => (
                    <Link
                      class="group"
                      to={withQuery(queuePath(queue, 'dead'), { signature })}
                      current={signature === chosen}
                      title={error && errorText(error)}
                    >
                      <b>{error?.name ?? 'Unknown error'}</b> {error && errorText(error).slice(error.name.length + 2)}
                    </Link>
                  ),
                },
                !readOnly && {
                  title: 'Actions',
                  kind: 'buttons',
                  cell: ({ signature, example: { error } }) => (
                    <BulkActions
                      queue={queue}
                      state="dead"
                      filter={{ signature }}
                      label="group"
                      example={error && errorText(error)}
                    />
                  ),
                },
              ]}
            />
            {more && <div class="pager">{more}</div>}
          </>
        )}
      </Loaded>
    </Card>
  )
}
