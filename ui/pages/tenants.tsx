import type { VNode } from 'preact'
import type { GroupInfo, GroupPage } from '../../src/admin/groups.ts'
import { plural } from '../../src/model/counts.ts'
import { REDACTED } from '../../src/model/tag.ts'
import { queueApi, readOnly, type Wire } from '../api.ts'
import type { Stats } from '../live.ts'
import { Age, Badge } from '../parts/health.tsx'
import { allowanceText, OverrideActions, PauseOrResume } from '../parts/limits.tsx'
import { Card, Empty, Loaded, Time } from '../parts/page.tsx'
import { Search } from '../parts/search.tsx'
import { Count, Pager, Table } from '../parts/table.tsx'
import { isAiming, usePoll } from '../poll.ts'
import { go, jobPath, Link, queuePath, withQuery } from '../router.tsx'

const BLOCKS: Record<NonNullable<GroupInfo['blockedBy']>, string> = {
  pause: 'Paused',
  hold: 'On hold',
  rate: 'At its rate',
  concurrency: 'At its concurrency',
  order: 'Behind a job',
  'shared-limit': 'At a shared limit',
}

/** A queue's groups, with the longest backlog first. */
export function Tenants({ stats, query }: { stats: Stats; query: URLSearchParams }): VNode {
  const queue = stats.name
  const [group, cursor] = ['group', 'cursor'].map((name) => query.get(name) || undefined)
  const found = usePoll<GroupPage>(withQuery(queueApi(queue, 'groups'), { group, cursor }), { hold: isAiming })
  const path = (change: object): string => withQuery(queuePath(queue, 'groups'), { group, ...change })
  // A name that redaction has changed is no group's.
  const isNamed = (name: string): boolean => !name.includes(REDACTED)
  const jobs = (name: string, state: string): string | undefined =>
    isNamed(name) ? withQuery(queuePath(queue, state), { group: name }) : undefined
  const inForce = ({ override }: Wire<GroupInfo>): object => ({
    concurrency: (override?.concurrency ?? stats.policy.groups?.concurrency) || undefined,
    rate: (override?.rate ?? stats.policy.groups?.rate) || undefined,
  })
  return (
    <Card>
      <div class="toolbar">
        <Search
          label="Look up a group by its whole name"
          value={group ?? ''}
          onSearch={(text) => go(path({ group: text }))}
        />
        <small class="held">Held still while you point at it</small>
      </div>
      <Loaded from={found}>
        {({ groups, total, cursor: next }) => (
          <>
            {groups.length === 0 ? (
              <Empty icon="queue" title={group ? 'No such group' : cursor ? 'No more groups' : 'No groups'}>
                A group, such as a tenant, shows here while it has jobs waiting or running, an override or a pause.
              </Empty>
            ) : (
              <Table
                rows={groups.map((each, at) => ({
                  ...each,
                  key: isNamed(each.name) ? each.name : `${each.name} ${at}`,
                }))}
                id={({ key }) => key}
                columns={[
                  {
                    title: 'Group',
                    kind: 'wide',
                    cell: ({ name, override }) => (
                      <>
                        <span class="name" title={name}>
                          {name}
                        </span>
                        {override && <small class="clip">overridden: {allowanceText(override)}</small>}
                      </>
                    ),
                  },
                  { title: 'Group blocked', cell: (each) => <Block queue={queue} group={each} /> },
                  {
                    title: 'Waiting',
                    kind: 'number',
                    cell: ({ name, waiting }) => <Count of={waiting} to={jobs(name, 'waiting')} />,
                  },
                  {
                    title: 'Running',
                    kind: 'number',
                    cell: ({ name, running }) => <Count of={running} to={jobs(name, 'running')} />,
                  },
                  {
                    title: 'Oldest waiting',
                    cell: ({ waiting, oldestWaitingMs }) => <Age stats={{ ...stats, waiting, oldestWaitingMs }} />,
                  },
                  !readOnly && {
                    title: 'Actions',
                    kind: 'buttons',
                    cell: (each) => {
                      const target = { path: queueApi(queue), name: queue, group: each.name }
                      return (
                        isNamed(each.name) && (
                          <>
                            <OverrideActions
                              target={target}
                              inForce={inForce(each)}
                              isOverridden={each.override !== undefined}
                            />
                            <PauseOrResume target={target} paused={each.paused} held={each.heldUntil !== undefined} />
                          </>
                        )
                      )
                    },
                  },
                ]}
              />
            )}
            {(groups.length > 0 || cursor) && (
              <Pager cursor={cursor} next={next} path={(to) => path({ cursor: to })}>
                {plural(total, 'group')}, the longest backlog first
              </Pager>
            )}
          </>
        )}
      </Loaded>
    </Card>
  )
}

function Block({
  queue,
  group: { paused, heldUntil, blockedBy, waitsFor },
}: {
  queue: string
  group: Wire<GroupInfo>
}): VNode {
  const block = paused ? 'pause' : heldUntil ? 'hold' : blockedBy
  if (!block)
    return (
      <span class="faint" title="A limit on the whole queue may still hold it back">
        No
      </span>
    )
  return (
    <>
      <Badge tone={block === 'pause' || block === 'hold' ? 'warn' : 'calm'} label={BLOCKS[block]} />
      {heldUntil && (
        <small class="clip">
          ends <Time at={heldUntil} />
        </small>
      )}
      {waitsFor && (
        <Link class="id" to={jobPath(queue, waitsFor)}>
          {waitsFor}
        </Link>
      )}
    </>
  )
}
