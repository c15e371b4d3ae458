// Inboxes, and the items that they rejected.

import * as check from '../model/check.ts'
import { serverKey } from '../model/sending.ts'
import { countInbox, readRejected } from '../redis/inboxes.ts'
import type { Store } from '../redis/store.ts'

export interface InboxInfo {
  /** The list's key. */
  name: string
  /** Items that are not jobs yet. */
  waiting: number
  rejected: number
}

export interface RejectedItem {
  id: string
  at: Date
  reason: string
  /** The item as text. */
  item: string
  /** The item byte for byte. */
  raw: Buffer
}

export const itemId: check.Rule<string> = check.when(
  (value) => typeof value === 'string' && /^\d{1,15}-\d{1,15}$/.test(value),
  'the id of a rejected item',
)

const pageOptions = check.options({ limit: check.integer(1, 1000), cursor: itemId })

export async function describeInbox(store: Store, name: string): Promise<InboxInfo> {
  return { name, ...(await countInbox(store, name)) }
}

export async function listRejected(
  store: Store,
  list: string,
  options: unknown,
): Promise<{ items: RejectedItem[]; cursor?: string }> {
  const { limit = 50, cursor } = pageOptions(options, 'options')
  const found = await readRejected(store, serverKey(list, `The inbox's name`), limit + 1, cursor)
  const items = found
    .slice(0, limit)
    .map((entry) => ({ ...entry, at: new Date(parseInt(entry.id)), item: entry.raw.toString() }))
  return found.length > limit ? { items, cursor: items.at(-1)!.id } : { items }
}
