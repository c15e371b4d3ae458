import type { ComponentChildren, VNode } from 'preact'
import type { Finding, FindingCode } from '../../src/admin/health.ts'
import { formatDuration } from '../../src/model/duration.ts'
import { post, queueApi } from '../api.ts'
import type { Stats } from '../live.ts'
import { Link, queuePath } from '../router.tsx'
import { Action } from './action.tsx'
import { Icon } from './icon.tsx'
import { useMore } from './more.tsx'
import { Prompt } from './question.tsx'
import { done } from './toast.tsx'

export type Tone = 'bad' | 'warn' | 'good' | 'busy' | 'calm'

interface Kind {
  label: string
  tone: Tone
  /** Where to look next: the link's text, and its path for a queue. */
  next?: [string, (queue: string) => string]
}

/** Every finding, the gravest first. */
const KINDS: Record<FindingCode, Kind> = {
  'no-worker': { label: 'No worker', tone: 'bad', next: ['See workers', () => '/workers'] },
  stranded: { label: 'Stranded', tone: 'bad', next: ['See workers', () => '/workers'] },
  failing: { label: 'Failing', tone: 'bad', next: ['See failures', (queue) => queuePath(queue)] },
  held: { label: 'On hold', tone: 'warn', next: ['See holds', () => '/limits'] },
  behind: { label: 'Behind', tone: 'bad', next: ['See backlog', (queue) => queuePath(queue)] },
  inbox: { label: 'Inbox stalled', tone: 'bad', next: ['See inboxes', () => '/inboxes'] },
  memory: { label: 'Filling the server', tone: 'bad', next: ['See memory', () => '/memory'] },
  outbox: { label: 'Outbox', tone: 'bad', next: ['See outboxes', () => '/outboxes'] },
  unaccounted: { label: 'Unaccounted', tone: 'bad' },
  'blocked-schedule': { label: 'Schedule blocked', tone: 'warn', next: ['See schedules', () => '/schedules'] },
  'stuck-handler': { label: 'Stuck handler', tone: 'warn', next: ['See workers', () => '/workers'] },
  'dead-letters': { label: 'Dead letters', tone: 'warn', next: ['See dead jobs', (queue) => queuePath(queue, 'dead')] },
  server: { label: 'Server', tone: 'warn' },
}

/** The dead letters of inboxes. */
const REJECTED: Kind = { label: 'Rejected items', tone: 'warn', next: ['See inboxes', () => '/inboxes'] }

function gravestFirst(findings: Finding[]): Finding[] {
  const codes = Object.keys(KINDS)
  return findings.toSorted((a, b) => codes.indexOf(a.code) - codes.indexOf(b.code))
}

/** A queue's condition in a word or two. */
export function condition(stats: Stats, findings: Finding[]): { label: string; tone: Tone } {
  const own = gravestFirst(findings.filter(({ queue }) => queue === stats.name))
  // One group's hold must not hide that the whole queue is behind.
  const gravest = own.find(({ code }) => KINDS[code].tone === 'bad') ?? own[0]
  if (stats.paused) return { label: 'Paused', tone: 'warn' }
  if (stats.heldUntil) return { label: 'On hold', tone: 'warn' }
  if (stats.limits.some(({ paused }) => paused)) return { label: 'Limit paused', tone: 'warn' }
  if (gravest?.code === 'held') return { label: 'Group on hold', tone: 'warn' }
  if (gravest) return KINDS[gravest.code]
  return stats.workers === 0 ? { label: 'Unattended', tone: 'calm' } : { label: 'Healthy', tone: 'good' }
}

export function Badge({ tone, label }: { tone: Tone; label: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{label}</span>
}

export function Findings({ findings, links }: { findings: Finding[]; links?: boolean }): VNode {
  const [limit, more] = useMore(findings.length, 4, 50)
  return (
    <ul class="card findings" aria-label="Findings">
      {findings.length === 0 && (
        <li class="all-well">
          <span class="mark good">
            <Icon name="check" />
          </span>
          <div>
            <h2>All is well</h2>
            <p class="muted">No queue is behind, failing or waiting for a worker, and every job is accounted for.</p>
          </div>
        </li>
      )}
      {gravestFirst(findings)
        .slice(0, limit)
        .map((finding) => {
          const { queue, code, message } = finding
          const { label, tone, next } = queue === undefined && code === 'dead-letters' ? REJECTED : KINDS[code]
          return (
            <li key={`${queue} ${code}`}>
              <span class={`mark ${tone}`}>
                <Icon name="alert" />
              </span>
              <div>
                <h2>
                  {links && queue && <Link to={queuePath(queue)}>{queue}</Link>}
                  <span class={tone}>{label}</span>
                </h2>
                <p class="muted">{message}</p>
              </div>
              {links && next && (
                <Link class="button" to={next[1](queue ?? '')}>
                  {next[0]}
                  <Icon name="next" />
                </Link>
              )}
              {queue && code === 'unaccounted' && <Reconcile queue={queue} />}
            </li>
          )
        })}
      {more && <li>{more}</li>}
    </ul>
  )
}

function Reconcile({ queue }: { queue: string }): VNode {
  return (
    <Action
      label="Repair the counts"
      confirm={
        <Prompt title={`Repair the counts of ${queue}?`} verb="Repair">
          Unaccounted jobs that are still stored are put back, and will run. Those that were deleted cannot be restored:
          they are accepted as lost, and this warning goes. So find out what deleted them first.
        </Prompt>
      }
      run={() => post(queueApi(queue, 'reconcile')).then(() => done(`The counts of ${queue} add up again.`))}
    />
  )
}

/** The oldest waiting job's age, against how long one may wait. */
export function Age({ stats }: { stats: Stats }): VNode {
  const { oldestWaitingMs, waiting, policy } = stats
  const share = oldestWaitingMs / policy.alertAfter
  const tone = share > 1 ? 'bad' : share > 0.5 ? 'warn' : 'good'
  return (
    <div class="age">
      <span>
        <span class={waiting === 0 ? 'faint' : share > 1 ? 'count bad' : 'count'}>
          {waiting === 0 ? '0s' : formatDuration(oldestWaitingMs)}
        </span>
        <small title="alertAfter"> of {formatDuration(policy.alertAfter)}</small>
      </span>
      <Meter share={share} tone={tone} />
    </div>
  )
}

export function Meter({ share, tone }: { share: number; tone: Tone }): VNode {
  return (
    <span class={`meter ${tone}`} aria-hidden="true">
      <span style={{ width: `${Math.min(1, share) * 100}%` }} />
    </span>
  )
}
