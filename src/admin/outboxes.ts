// Outboxes, as their relays last saw them. Only a relay can reach the database.

import { plural } from '../model/counts.ts'
import { formatDuration } from '../model/duration.ts'
import { show } from '../model/errors.ts'
import { readOutboxes } from '../store/outboxes.ts'
import type { Store } from '../store/store.ts'

export interface OutboxInfo {
  /** It tells apart outboxes that have one name, on different database servers. */
  id: string
  /** `database.schema.table`. */
  name: string
  /** Committed rows that are not jobs yet. This and the next two are missing until a relay has read the table. */
  pending: number | undefined
  /** Rows that can never become jobs, and were set aside. */
  rejected: number | undefined
  oldestPendingMs: number | undefined
  /** Whether a relay is at work on it. */
  hasRelay: boolean
  /** How long ago a relay read these numbers. */
  readAgoMs: number
  alertAfterMs: number
  /** Why rows are not moving, if a relay knows. */
  problem: string | undefined
}

export async function listOutboxes(store: Store): Promise<OutboxInfo[]> {
  const { now, entries } = await readOutboxes(store)
  const outboxes = entries.map(({ id, entry: { name, reading, readAt, heldUntil, alertAfter, problem } }) => ({
    id,
    name,
    pending: reading?.pending,
    rejected: reading?.rejected,
    oldestPendingMs: reading && (reading.pending > 0 ? reading.oldestPendingMs + now - readAt : 0),
    hasRelay: heldUntil > now,
    readAgoMs: now - readAt,
    alertAfterMs: alertAfter,
    problem,
  }))
  return outboxes.sort((a, b) => a.name.localeCompare(b.name) || a.id.localeCompare(b.id))
}

const inSeconds = (ms: number): string => formatDuration(Math.ceil(ms / 1000) * 1000)

function notDraining(outbox: OutboxInfo): string[] {
  const { id, name, pending = 0, oldestPendingMs = 0, readAgoMs, alertAfterMs, problem } = outbox
  if (readAgoMs > alertAfterMs) {
    const remedy = `Start a process that calls rail.relay. If the outbox is no longer used, call admin.forgetOutbox('${id}').`
    const cause = problem ? `The last one said: ${problem} ` : ''
    return [`No relay has read the outbox ${show(name)} for ${inSeconds(readAgoMs)}. ${cause}${remedy}`]
  }
  if (oldestPendingMs <= alertAfterMs) return []
  const backlog = `${plural(pending, 'row')} pending, the oldest for ${inSeconds(oldestPendingMs)}`
  return [`The outbox ${show(name)} has ${backlog}. ${problem ?? 'Its relay is working through them.'}`]
}

function setAside({ name, rejected = 0 }: OutboxInfo): string[] {
  const remedy = 'outbox.rejected() gives the reasons. Then call outbox.retryRejected or outbox.removeRejected.'
  return rejected > 0 ? [`The outbox ${show(name)} has set aside ${plural(rejected, 'row')}. ${remedy}`] : []
}

const MAX_NAMED = 5

/** The message of the finding `outbox`, if there is one. */
export function outboxProblems(outboxes: OutboxInfo[]): string | undefined {
  const problems = [...outboxes.flatMap(notDraining), ...outboxes.flatMap(setAside)]
  const more = problems.length > MAX_NAMED ? ' admin.outboxes() shows more.' : ''
  return problems.length > 0 ? problems.slice(0, MAX_NAMED).join(' ') + more : undefined
}
