// What is wrong now, and why. It is worked out from the server's readings, so any process can report for all.

import { hasCode } from '../model/errors.ts'
import { listNames } from '../store/catalogue.ts'
import type { Primary } from '../protocol/transport.ts'
import type { Store } from '../store/store.ts'
import { behind } from './health/behind.ts'
import { failing } from './health/failing.ts'
import { rejectedItems, stalledInboxes } from './health/inboxes.ts'
import { blockedSchedule, deadLetters, noWorker, stranded, unaccounted } from './health/jobs.ts'
import { held } from './health/limits.ts'
import { fillsServer } from './health/memory.ts'
import { serverProblems } from './health/server.ts'
import { stuckHandler } from './health/stuck.ts'
import { describeInbox, type InboxInfo } from './inboxes.ts'
import { listOutboxes, type OutboxInfo, outboxProblems } from './outboxes.ts'
import { type QueueStats, readStats } from './stats.ts'

export type FindingCode =
  | 'behind'
  | 'held'
  | 'blocked-schedule'
  | 'no-worker'
  | 'stranded'
  | 'stuck-handler'
  | 'failing'
  | 'dead-letters'
  | 'memory'
  | 'unaccounted'
  | 'inbox'
  | 'outbox'
  | 'server'

/** There is at most one finding for each `queue` and `code`, so the pair names it while its message changes. */
export interface Finding {
  /** Missing for `server`, `inbox` and `outbox`, and for the `dead-letters` of inboxes: their rejected items. */
  queue?: string
  code: FindingCode
  /** The cause and the remedy, on one line. */
  message: string
}

export interface Health {
  /** Whether there are no findings. */
  ok: boolean
  findings: Finding[]
}

/** Gives the finding's message, if there is one. It reads more than the stats only where they give it cause. */
type Check = (stats: QueueStats, store: Store, primaries: Primary[]) => string | undefined | Promise<string | undefined>

const CHECKS: Record<Exclude<FindingCode, 'server' | 'outbox' | 'inbox'>, Check> = {
  stranded,
  'no-worker': noWorker,
  held,
  'blocked-schedule': blockedSchedule,
  behind,
  failing,
  'stuck-handler': stuckHandler,
  'dead-letters': deadLetters,
  memory: fillsServer,
  unaccounted,
}

export const QUEUE_FINDINGS = Object.keys(CHECKS) as (keyof typeof CHECKS)[]

export interface Survey {
  queues: QueueStats[]
  inboxes: InboxInfo[]
  outboxes: OutboxInfo[]
  primaries: Primary[]
  findings: Finding[]
}

async function examine(store: Store, stats: QueueStats, primaries: Primary[]): Promise<Finding[]> {
  const messages = await Promise.all(QUEUE_FINDINGS.map(async (code) => CHECKS[code](stats, store, primaries)))
  return QUEUE_FINDINGS.flatMap((code, at) =>
    messages[at] ? [{ queue: stats.name, code, message: messages[at] }] : [],
  )
}

/** An inbox's list lies outside the prefix. A user who has no right to it must still get the rest of the survey. */
async function readableInboxes(store: Store): Promise<InboxInfo[]> {
  const inboxes = (await listNames(store, 'inboxes')).map((name) =>
    describeInbox(store, name).catch((error: unknown) => {
      if (hasCode(error, 'SERVER_REFUSED')) return []
      throw error
    }),
  )
  return (await Promise.all(inboxes)).flat()
}

export async function survey(store: Store): Promise<Survey> {
  const [primaries, queues, inboxes, outboxes] = await Promise.all([
    store.transport.primaries(),
    listNames(store, 'queues').then((names) => readStats(store, names)),
    readableInboxes(store),
    listOutboxes(store),
  ])
  const findings = (await Promise.all(queues.map((stats) => examine(store, stats, primaries)))).flat()
  const stalled = stalledInboxes(inboxes)
  if (stalled) findings.push({ code: 'inbox', message: stalled })
  const rejected = rejectedItems(inboxes)
  if (rejected) findings.push({ code: 'dead-letters', message: rejected })
  const stuck = outboxProblems(outboxes)
  if (stuck) findings.push({ code: 'outbox', message: stuck })
  const message = store.isThrowaway ? '' : primaries.flatMap(serverProblems).join(' ')
  if (message) findings.unshift({ code: 'server', message })
  return { queues, inboxes, outboxes, primaries, findings }
}

export async function checkHealth(store: Store): Promise<Health> {
  try {
    const { findings } = await survey(store)
    return { ok: findings.length === 0, findings }
  } catch (error) {
    if (!hasCode(error, 'UNSAFE_SERVER')) throw error
    return { ok: false, findings: [{ code: 'server', message: error.message }] }
  }
}
