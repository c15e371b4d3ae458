// The calls that add jobs, or change one.

import { call, flag, json, layout, number, oneOf, optional, text } from '../layout.ts'
import { orRepairing } from './repairing.ts'

/** Jobs with fixed ids that come from another slot. Each is added once, however many processes send it. */
export interface Relay {
  origin: string
  /** By the server's clock. */
  validUntil: number
}

/** What a batch of jobs needs beyond being stored. */
export interface BatchTerms {
  /** `'stored'` is that of the queue's policy, and a number can only lower that. Without either, the jobs are exempt. */
  maxWaiting: number | 'stored' | undefined
  /** That of the sender's definition, unless it is 1. A sender that has none takes the highest that the queue knows. */
  version: number | 'highest' | undefined
  relay: Relay | undefined
  /** For jobs from a source outside the server, as client/transfer.ts describes. */
  transfer?: { source: string; token: string; nextToken: string; hasPast: boolean | undefined } | undefined
  /** Every job is small, is due now and needs no more than to be stored, provided that its key is free. */
  plain: boolean
  /** For a plain batch: each job's key, all different. */
  keys: string[] | undefined
  /** How many jobs have their data in an argument of its own. */
  large: number
  /** By the caller's own clock, as is a waiter's `since`. */
  sentAt: number
}

export interface Admission {
  /** For each job that was not added because of its key, the id of the job that has it. */
  duplicates?: Record<string, string>
  /** The ids that `maxWaiting` refused. */
  full?: string[]
  maxWaiting?: number
  /** The queue did not exist, or has been deleted since it was declared. */
  isNew?: true
  /** The relay was too late, and nothing was added. */
  stale?: true
  /** The transfer's token was not the queue's, and nothing was added. `ids` are the latest batch's, with commas. */
  behind?: { token: string; ids: string }
}

/** `text` is `<settings as JSON, or nothing><tab><data>`. A plain batch goes to HSET in this very order. */
export const newJob = layout({ id: text, text })

/** Missing if all were added, and there is no more to say. */
const admission = optional(json<Admission>())

/** Rest: each `newJob`; then the large data, last first. A job finds its own by the setting `dataAt`. */
export const enqueue = call({ once: true, args: { terms: optional(json<BatchTerms>()) }, reply: admission })

/** For small jobs with no settings, to which the stored `maxWaiting` applies. Rest: each `newJob`. */
export const enqueueBare = call({ once: true, reply: admission })

export const releaseRelay = call({ args: { origin: text } })

/** One job, by its id or its key. */
export const target = { by: oneOf<'id' | 'key'>(), value: text }

/** The reply is `'notes'` if a job was cancelled and the queue has notes for parents or children. */
export const cancel = call({ once: true, args: target, reply: orRepairing(oneOf<'' | 'cancelled' | 'notes'>()) })

export const reschedule = call({
  once: true,
  args: { ...target, kind: oneOf<'delay' | 'at'>(), ms: number },
  reply: orRepairing(flag),
})

/** Its reply says whether the key had a hold. */
export const releaseKey = call({ once: true, args: { key: text }, reply: flag })
