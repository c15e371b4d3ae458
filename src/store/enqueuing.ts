// Puts a batch of jobs into the form that lua/scripts/enqueue.lua and enqueueBare.lua take.

import { createHash } from 'node:crypto'
import { performance } from 'node:perf_hooks'
import { hasCode } from '../model/errors.ts'
import type { Outgoing } from '../model/prepare.ts'
import type { JobSettings } from '../model/sending.ts'
import { type Admission, type BatchTerms, newJob } from '../protocol/calls/producing.ts'
import { INLINE_BYTES } from '../protocol/constants.ts'
import { enqueuesInBatch } from '../protocol/metadata.ts'
import * as scripts from './generated/scripts.ts'
import type { Store } from './store.ts'

type Terms = Pick<BatchTerms, 'maxWaiting' | 'version' | 'relay' | 'transfer'> & { deadline: number }
type Jobs = readonly Outgoing<JobSettings>[]

const BACKLOG_WHEN_FULL = 1000
/** The terms are written as each copy of a call is sent. */
const TERMS_TO_COME = { terms: undefined }

let scriptWhenFull: typeof scripts.enqueue | undefined

function enqueueWhenFull(): typeof scripts.enqueue {
  const source = scripts.enqueue.source.replace('#!lua', '#!lua flags=allow-oom')
  return (scriptWhenFull ??= { ...scripts.enqueue, source, sha: createHash('sha1').update(source).digest('hex') })
}

export function isSmall(data: string): boolean {
  return data.length * 3 <= INLINE_BYTES || (data.length <= INLINE_BYTES && Buffer.byteLength(data) <= INLINE_BYTES)
}

function send(
  store: Store,
  script: typeof scripts.enqueue,
  base: string,
  jobs: Jobs,
  { maxWaiting, version, relay, transfer, deadline }: Terms,
): Promise<Admission | undefined> {
  const rest: string[] = []
  const keys: string[] = []
  const large: string[] = []
  let isBare = maxWaiting === 'stored' && (version ?? relay ?? transfer) === undefined
  let plain = true
  for (const { id, settings, data } of jobs) {
    if (settings !== undefined) {
      isBare = false
      plain &&= enqueuesInBatch(settings)
      if (settings.key !== undefined) keys.push(settings.key)
    }
    const text = isSmall(data)
      ? `${settings === undefined ? '' : JSON.stringify(settings)}\t${data}`
      : `${JSON.stringify({ ...settings, dataAt: large.push(data) - 1 })}\t`
    newJob.write(rest, { id, text })
  }
  if (isBare && large.length === 0) return store.run(scripts.enqueueBare, base, {}, { rest, deadline, inOrder: true })

  rest.push(...large.toReversed())
  plain &&= large.length === 0 && (keys.length === 0 || new Set(keys).size === jobs.length)
  const terms = {
    maxWaiting,
    version,
    relay,
    transfer,
    plain,
    keys: plain && keys.length > 0 ? keys : undefined,
    large: large.length,
  }
  // An outage may hold the batch up, and that time is taken from the patience of its requests.
  const argsAtSend = (): { terms: BatchTerms } => ({ terms: { ...terms, sentAt: Math.floor(performance.now()) } })
  return store.run(script, base, TERMS_TO_COME, { rest, deadline, inOrder: true, argsAtSend })
}

/** Gives nothing if all were added, and there is no more to say. */
export function addJobs(store: Store, base: string, jobs: Jobs, terms: Terms): Promise<Admission | undefined> {
  return send(store, scripts.enqueue, base, jobs, terms)
}

/** As `addJobs`, but a full server takes some too. */
export async function relayJobs(store: Store, base: string, jobs: Jobs, terms: Terms): Promise<Admission | undefined> {
  try {
    return await addJobs(store, base, jobs, terms)
  } catch (error) {
    if (!hasCode(error, 'SERVER_FULL')) throw error
    // The source may be what fills the server, and only workers can make room. They are given a little at a time.
    const admission = await send(store, enqueueWhenFull(), base, jobs, { ...terms, maxWaiting: BACKLOG_WHEN_FULL })
    if (admission?.full) throw error
    return admission
  }
}
