// An operator's verbs on a plain-list inbox.

import { storedRejection } from '../protocol/calls/topics.ts'
import * as scripts from './generated/scripts.ts'
import type { Store } from './store.ts'

export function countInbox(
  store: Store,
  list: string,
): Promise<{ waiting: number; rejected: number; readers: number; type: string }> {
  return store.run(scripts.inboxInfo, store.keys.inbox(list), { list })
}

export function readRejectedCount(store: Store, list: string, asOf?: number): Promise<{ count: number; asOf: number }> {
  return store.run(scripts.countRejected, store.keys.inbox(list), { asOf })
}

/** Newest first, from before the id `before`. */
export async function readRejected(
  store: Store,
  list: string,
  count: number,
  before?: string,
): Promise<{ id: string; reason: string; raw: Buffer }[]> {
  const key = `${store.keys.inbox(list)}rejected`
  const args = [key, before ? `(${before}` : '+', '-', 'COUNT', String(count)]
  const entries = await store.read<[Buffer, Buffer[]][]>(key, 'xrevrange', args, { asBytes: true })
  return entries.map(([id, fields]) => {
    const { reason, item } = storedRejection.read(fields)
    return { id: id.toString(), reason: reason.toString(), raw: item }
  })
}

/** One bounded pass over the rejected items from the id `first` to `last`. Gives how many it took. */
export function takeRejected(
  store: Store,
  list: string,
  [first, last]: [first: string, last: string],
  pushesAgain: boolean,
): Promise<number> {
  const args = { first, last, list: pushesAgain ? list : undefined }
  return store.run(scripts.requeueRejected, store.keys.inbox(list), args)
}
