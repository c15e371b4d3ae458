import type { VNode } from 'preact'
import type { GroupLimitInfo, LimitInfo } from '../../src/admin/limits.ts'
import { formatNumber, plural } from '../../src/model/counts.ts'
import { REDACTED } from '../../src/model/tag.ts'
import { queueApi, readOnly, type Wire } from '../api.ts'
import type { Overview, Stats } from '../live.ts'
import { Badge } from '../parts/health.tsx'
import { allowanceText, OverrideActions, PauseOrResume, Use, type Target } from '../parts/limits.tsx'
import { useMore } from '../parts/more.tsx'
import { Card, Empty, Facts, Header, Loaded, Time } from '../parts/page.tsx'
import { Search } from '../parts/search.tsx'
import { Table } from '../parts/table.tsx'
import { isAiming, usePoll } from '../poll.ts'
import { go, Link, queuePath, segment, withQuery } from '../router.tsx'

const EXAMPLE = `const crm = defineLimit('crm', { concurrency: 20 })
const contacts = defineQueue('contacts', { limits: [crm] })`

export function LimitsPage({ overview, query }: { overview: Overview; query: URLSearchParams }): VNode {
  const group = query.get('group') || undefined
  const found = usePoll<{ limits: LimitInfo[] }>(withQuery('/limits', { group }), { hold: isAiming })
  const stopped = overview.queues.filter(
    ({ paused, heldUntil, stoppedGroups }) => paused || heldUntil || stoppedGroups.paused + stoppedGroups.held > 0,
  )
  return (
    <>
      <Header title="Limits" about="Limits that queues share, overrides, pauses and holds.">
        <Search
          label="Look up one group"
          value={group ?? ''}
          onSearch={(text) => go(withQuery('/limits', { group: text }))}
        />
      </Header>
      {stopped.length > 0 && <Stopped queues={stopped} />}
      <Loaded from={found}>
        {({ limits }) =>
          limits.length === 0 ? (
            <Card>
              <Empty icon="limits" title="No shared limits or overrides" code={EXAMPLE}>
                A queue's own limits are on its page, where you can override them.
              </Empty>
            </Card>
          ) : (
            limits.map((limit) => <Limit key={`${limit.kind} ${limit.name}`} limit={limit} />)
          )
        }
      </Loaded>
    </>
  )
}

function Stopped({ queues }: { queues: Stats[] }): VNode {
  return (
    <Card title="Paused or on hold">
      <Table
        rows={queues}
        id={({ name }) => name}
        columns={[
          {
            title: 'Queue',
            kind: 'main',
            cell: ({ name }) => (
              <Link class="name" to={queuePath(name)}>
                {name}
              </Link>
            ),
          },
          {
            title: 'What is stopped',
            kind: 'wide',
            cell: ({ name, paused, heldUntil, stoppedGroups: groups }) => (
              <>
                {paused && <span class="clip">The queue is paused.</span>}
                {heldUntil && (
                  <span class="clip">
                    A handler's hold on the queue ends <Time at={heldUntil} />.
                  </span>
                )}
                {groups.paused + groups.held > 0 && (
                  <Link class="clip" to={queuePath(name, 'groups')}>
                    {[
                      groups.paused > 0 && `${plural(groups.paused, 'group')} paused`,
                      groups.held > 0 && `${plural(groups.held, 'group')} on hold`,
                    ]
                      .filter(Boolean)
                      .join(', ')}
                  </Link>
                )}
              </>
            ),
          },
          !readOnly && {
            title: 'Actions',
            kind: 'buttons',
            cell: ({ name, paused, heldUntil }) =>
              (paused || heldUntil) && (
                <PauseOrResume target={{ path: queueApi(name), name }} paused={paused} held={heldUntil !== undefined} />
              ),
          },
        ]}
      />
    </Card>
  )
}

export function Standing({
  paused,
  isReached,
  override,
}: Pick<Wire<LimitInfo>, 'paused' | 'isReached' | 'override'>): VNode {
  return (
    <span class="badges">
      {paused ? <Badge tone="warn" label="Paused" /> : isReached && <Badge tone="warn" label="Reached" />}
      {!paused && !isReached && !override && <Badge tone="calm" label="Has room" />}
      {override && <Badge tone="busy" label="Overridden" />}
    </span>
  )
}

function Limit({ limit }: { limit: Wire<LimitInfo> }): VNode {
  const { kind, name, queues, rate, defined, override, groupLimits, overriddenGroups } = limit
  const target = { path: kind === 'queue' ? queueApi(name) : `/limits/${segment(name)}`, name }
  const definedGroups = allowanceText(defined.groups)
  return (
    <Card
      title={name}
      note={
        <>
          {kind === 'queue' ? 'one queue' : 'shared'}{' '}
          {(limit.concurrency || rate || limit.paused || override) && <Standing {...limit} />}
        </>
      }
      tools={
        <>
          <OverrideActions target={target} inForce={limit} isOverridden={override !== undefined} />
          <PauseOrResume target={target} paused={limit.paused} />
        </>
      }
    >
      <Facts
        facts={{
          Running: <Use used={limit.running} of={limit.concurrency} />,
          Starts: <Use used={limit.started} of={rate?.limit} per={rate?.per} />,
          'Each group': allowanceText(limit.groups),
          'As defined':
            override &&
            `${allowanceText(defined) ?? 'no limit'}${definedGroups ? `; each group ${definedGroups}` : ''}`,
          Queues: (
            <div class="chips">
              {queues.map((queue) => (
                <Link to={queuePath(queue)}>{queue}</Link>
              ))}
              {queues.length === 0 && <small>none now</small>}
            </div>
          ),
        }}
      />
      {groupLimits.length > 0 && <Groups target={target} groups={groupLimits} total={overriddenGroups} />}
    </Card>
  )
}

function Groups({ target, groups, total }: { target: Target; groups: Wire<GroupLimitInfo>[]; total: number }): VNode {
  const [shown, more] = useMore(groups.length, 10, 100)
  return (
    <>
      <Table
        rows={groups.slice(0, shown)}
        id={(own) => (own.group.includes(REDACTED) ? String(groups.indexOf(own)) : own.group)}
        columns={[
          { title: 'Group', kind: 'wide', cell: ({ group }) => <span class="name">{group}</span> },
          { title: 'Now', cell: (group) => <Standing {...group} /> },
          { title: 'Running', cell: ({ running, concurrency }) => <Use used={running} of={concurrency} /> },
          { title: 'Starts', cell: ({ started, rate }) => <Use used={started} of={rate?.limit} per={rate?.per} /> },
          !readOnly && {
            title: 'Actions',
            kind: 'buttons',
            cell: (own) =>
              !own.group.includes(REDACTED) && (
                <>
                  <OverrideActions
                    target={{ ...target, group: own.group }}
                    inForce={own}
                    isOverridden={own.override !== undefined}
                  />
                  <PauseOrResume target={{ ...target, group: own.group }} paused={own.paused} />
                </>
              ),
          },
        ]}
      />
      {(more || total > groups.length) && (
        <div class="pager muted">
          {more || `${formatNumber(total)} groups have an override or are paused. Look one up by its name.`}
        </div>
      )}
    </>
  )
}
