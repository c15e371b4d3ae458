// The verbs of a producer.

import { createHash } from 'node:crypto'
import { decode } from '../model/codec.ts'
import { type ErrorInfo, hasCode } from '../model/errors.ts'
import type { Outgoing } from '../model/prepare.ts'
import type { EventSettings, JobSettings, Reply } from '../model/sending.ts'
import type { CallOptions } from './connection.ts'
import * as scripts from './generated/scripts.ts'
import type { Script } from './link.ts'
import { pairs, type Store } from './store.ts'

/** Jobs with fixed ids that come from another slot. */
export interface Relay {
  origin: string
  /** By the server's clock. */
  validUntil: number
}

export interface Admission {
  /** For each job that was not added because of its key, the id of the job that has it. */
  duplicates?: Record<string, string>
  /** The ids that `maxWaiting` refused. */
  full?: string[]
  /** The queue did not exist, or has been deleted since it was declared. */
  isNew?: true
  /** The relay was too late, and nothing was added. */
  stale?: true
}

// As in lua/lib/records.lua.
const INLINE_BYTES = 4096
const ALL_ADDED: Admission = {}
const BACKLOG_WHEN_FULL = 1000

let scriptWhenFull: Script | undefined

function enqueueWhenFull(): Script {
  const source = scripts.enqueue.source.replace('#!lua', '#!lua flags=allow-oom')
  return (scriptWhenFull ??= { source, sha: createHash('sha1').update(source).digest('hex'), writes: true })
}

function isSmall(data: string): boolean {
  return data.length * 3 <= INLINE_BYTES || (data.length <= INLINE_BYTES && Buffer.byteLength(data) <= INLINE_BYTES)
}

const STORED_AS_IS = new Set(['key', 'attempts', 'replyTo', 'trace', 'unparsed'])

/** Whether the settings leave the server nothing to work out, and the job where a plain one stands. */
function isStoredAsIs(settings: JobSettings): boolean {
  for (const name in settings) if (!STORED_AS_IS.has(name)) return false
  return true
}

export async function addJobs(
  store: Store,
  base: string,
  jobs: readonly Outgoing<JobSettings>[],
  limits: { maxWaiting?: number; relay?: Relay },
  options: CallOptions,
): Promise<Admission> {
  const args = ['', '']
  const keys: string[] = []
  const large: string[] = []
  let plain = true
  for (const { id, settings, data } of jobs) {
    plain &&= settings === undefined || isStoredAsIs(settings)
    if (settings?.key !== undefined) keys.push(settings.key)
    if (!isSmall(data)) args.push(id, `${JSON.stringify({ ...settings, dataAt: large.push(data) - 1 })}\t`)
    else args.push(id, settings === undefined ? `\t${data}` : `${JSON.stringify(settings)}\t${data}`)
  }
  for (let at = large.length - 1; at >= 0; at--) args.push(large[at]!)
  plain &&= large.length === 0 && (keys.length === 0 || new Set(keys).size === jobs.length)
  const { maxWaiting, relay } = limits
  const batch = { maxWaiting, relay, plain, keys: plain && keys.length > 0 ? keys : undefined, large: large.length }
  const hasSettings = !plain || batch.keys || maxWaiting !== undefined || relay
  // An outage may hold the batch up, and that time is taken from the patience of its requests.
  const beforeSend = (): unknown => (args[1] = JSON.stringify({ ...batch, sentAt: Math.floor(performance.now()) }))
  try {
    const answer = await store.change(scripts.enqueue, base, args, hasSettings ? { ...options, beforeSend } : options)
    return answer === '' ? ALL_ADDED : (JSON.parse(answer) as Admission)
  } catch (error) {
    if (!relay || !hasCode(error, 'SERVER_FULL')) throw error
    // The source may be what fills the server, and only workers can make room. They are given a little at a time.
    args[1] = JSON.stringify({ ...batch, maxWaiting: Math.min(maxWaiting ?? Infinity, BACKLOG_WHEN_FULL) })
    const admission = JSON.parse((await store.change(enqueueWhenFull(), base, args, options)) || '{}') as Admission
    if (admission.full) throw error
    return admission
  }
}

export interface Publication {
  ms: number
  first: number
  isNew: boolean
  duplicates?: Record<number, string>
}

export async function addEvents(
  store: Store,
  base: string,
  events: readonly Outgoing<EventSettings>[],
  keep: { events: number; for: number },
  options: CallOptions,
): Promise<Publication> {
  const args = ['', `${keep.events} ${keep.for}`]
  for (const { settings, data } of events) args.push(settings === undefined ? '' : JSON.stringify(settings), data)
  return JSON.parse(await store.change(scripts.publish, base, args, options)) as Publication
}

export async function releaseRelay(store: Store, base: string, origin: string): Promise<void> {
  await store.run(scripts.releaseRelay, base, [origin])
}

export async function cancelJob(store: Store, queue: string, job: [string, string]): Promise<boolean> {
  return (await store.change(scripts.cancel, store.keys.queue(queue), ['', ...job])) !== ''
}

export async function rescheduleJob(
  store: Store,
  queue: string,
  job: [string, string],
  [kind, ms]: [string, number],
): Promise<boolean> {
  return (await store.change(scripts.reschedule, store.keys.queue(queue), ['', ...job, kind, String(ms)])) !== ''
}

const ENDINGS: Record<string, ErrorInfo | undefined> = {
  cancelled: { name: 'RailError', code: 'CANCELLED', message: 'The job was cancelled.' },
  removed: { name: 'RailError', code: 'CANCELLED', message: 'The job was removed.' },
  expired: { name: 'RailError', code: 'TIMEOUT', message: 'The job expired before it could run.' },
  dead: { name: 'RailError', code: 'JOB_FAILED', message: 'The job that holds this key is dead.' },
  forgotten: {
    name: 'RailError',
    code: 'NOT_FOUND',
    message: 'The job that holds this key has ended, and its result was not kept.',
  },
}

/** Reads a reply as lua/lib/replies.lua writes it. */
export function parseReply(text: string): Reply {
  const [id = '', outcome = '', content = ''] = text.split('\t')
  if (outcome === 'completed') return { id, ok: true, result: content === '' ? undefined : decode(content) }
  return { id, ok: false, error: content === '' ? ENDINGS[outcome]! : (JSON.parse(content) as ErrorInfo) }
}

/** The stored replies to these requests, where there are any yet. */
export async function readReplies(store: Store, base: string, addresses: string[]): Promise<(string | null)[]> {
  const answers = await store.read<(string | null)[]>(base, 'hmget', [`${base}answers`, ...addresses])
  // A large reply that many requests share is stored once, and each of them has a tab and its name.
  const names = [...new Set(answers.flatMap((answer) => (answer?.startsWith('\t') ? [answer.slice(1)] : [])))]
  const shared = names.length > 0 ? await readReplies(store, base, names) : []
  return answers.map((answer) => (answer?.startsWith('\t') ? shared[names.indexOf(answer.slice(1))]! : answer))
}

export interface Outbox {
  now: number
  messages: { id: string; queue: string; reply: string }[]
}

/** Deletes the `replyTo` messages that have been relayed, and returns some of the rest. */
export async function turnOutbox(store: Store, base: string, relayed: string[]): Promise<Outbox> {
  const [now, found] = await store.run<[number, string[]]>(scripts.outbox, base, relayed)
  const messages = pairs(found).map(([id, message]) => {
    // A queue's name may hold tabs, and the three parts of a reply cannot.
    const parts = message.split('\t')
    return { id, queue: parts.slice(0, -3).join('\t'), reply: parts.slice(-3).join('\t') }
  })
  return { now, messages }
}

export async function channelName(store: Store, name: string): Promise<string> {
  const { target } = await store.connection.links()
  return store.keys.channel(name, (target.kind === 'single' ? target.address.db : undefined) ?? target.client.db ?? 0)
}

export async function broadcast(store: Store, name: string, message: string): Promise<void> {
  const channel = await channelName(store, name)
  await store.connection.call(store.keys.registry, (link) => link.send('publish', [channel, message]), { writes: true })
}
