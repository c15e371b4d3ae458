// The calls behind steps, waits, messages and children.

import { asIs, call, flag, json, layout, listOf, number, oneOf, optional, pairs, text } from '../layout.ts'
import { orRepairing } from './repairing.ts'

/** One thing that a run writes to its job's details. */
export interface Detail {
  /**
   * - `entry` is a step, a wait or a caught failure, and `erase` deletes one.
   * - `take` deletes a message that has been received.
   * - `family` begins to count a wait's children.
   */
  kind: 'log' | 'progress' | 'checkpoint' | 'entry' | 'erase' | 'take' | 'family'
  /** As src/protocol/journal.ts names it. Empty for a log line or progress. */
  field: string
  order: number
  text: string
}

/** A detail of one run. */
export interface DetailRow extends Detail {
  /** Of the run's claim. */
  token: string
  id: string
  /** By how much the details have grown since the record last counted them. Without it, the record is left alone. */
  bytes: number | undefined
}

/**
 * Consecutive rows that have one `head`, which is `<token> <kind> <order> <bytes, if any> <field>`. Runs of one handler often
 * share it. `ids` has each row's id, with commas, and each row's text follows as an argument of its own.
 */
export const detailRows = layout({ head: text, ids: text })

/** Rest: each `detailRows`, of any of the epoch's runs. */
export const writeDetails = call({
  once: true,
  args: { epoch: text },
  /** `lost` has `<token> <id>` for each run that no longer owns its job. */
  reply: json<{ now: number; lost?: string[] }>(),
})

/** It is confirmed as any entry is, which covers the writes before it. But it does not count as the job's progress. */
export const NO_CHANGE: Detail = { kind: 'erase', field: '', order: 0, text: '' }

export const journalRead = layout({ now: number, signals: number, fields: pairs })

/** Rest: ids. It may answer only the first of them, if their journals are large. */
export const readJournals = call({ args: { factsOnly: flag }, reply: listOf(journalRead) })

/** `fields` are those of the hash `children:<id>`, with commas. */
export const endingsPage = layout({ id: text, fields: text })

/** Rest: each `endingsPage`. It may answer only the first of them. An answer has a line for each field, empty if it is missing. */
export const readEndings = call({ reply: asIs<string[]>() })

export const sendMessage = call({
  once: true,
  args: { by: oneOf<'id' | 'key'>(), value: text, name: text, key: optional(text), isUnparsed: flag, data: text },
  reply: orRepairing(oneOf<'' | 'sent' | 'full' | 'unread'>()),
})

/** A handler has gone on after its run had suspended. */
export interface Overrun {
  id: string
  /** In milliseconds. Missing if no run may hold on for long enough, and then the job is not woken. */
  patience: number | undefined
  /** A line for the job's log. */
  log: string
}

/** Its reply says whether the job is unfinished. */
export const wake = call({
  once: true,
  args: { id: text, patience: optional(number), log: text },
  reply: orRepairing(flag),
})

/** Some children of one family. */
export interface ChildGroup {
  token: string
  /** The parent's queue. */
  queue: string
  from: number
  to: number
  validUntil: number
  count: number
  /** They are small, due now, and stored as they are sent. */
  plain: boolean
  /** Of the definition by which the parent names their queue. Missing where it is 1. */
  version?: number
  formerIds?: Record<string, string>
}

export const childrenAdded = layout({
  /** For each group, the place in its list from which to go on; or -1 if it came too late. */
  next: asIs<number[]>(),
  isNew: flag,
})

/** Rest: each `newJob`, group after group. The groups come in the order of their tokens. */
export const addChildren = call({ args: { groups: json<ChildGroup[]>() }, reply: childrenAdded })

/** Rest: the ids of the notes that have been delivered. The reply has more ids and notes, unless `isLast`. */
export const takeNotes = call({ args: { relayer: text, isLast: flag }, reply: pairs })

export const notesDelivered = layout({
  /** There was too much to cancel for one script, or a repair must end first, so the same notes must be delivered again. */
  isUnfinished: flag,
  /** The queue has notes of its own now. */
  hasNotes: flag,
})

/** Rest: the notes, each without its first line. */
export const deliverNotes = call({ reply: notesDelivered })

/** A family's unfinished children, by state. The caller adds up the replies, from the cursor `'0'` until that comes back. */
export const countChildren = call({
  args: { token: text, cursor: text },
  reply: json<{ unfinished: number; running: number; delayed: number; suspended: number; cursor: string }>(),
})
