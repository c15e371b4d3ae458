import type { Link } from './link.ts'

// WAIT blocks its connection, so each is short, and all the writes that are waiting share one.
const WAIT_MS = '100'
const waits = new WeakMap<Link, Promise<number>>()

function nextWait(link: Link, replicas: number): Promise<number> {
  const wait = (link.send('wait', [String(replicas), WAIT_MS]) as Promise<number>).finally(() => waits.delete(link))
  waits.set(link, wait)
  return wait
}

/** How many replicas have every write that this link has had answered, after a short wait for `replicas` of them. */
export async function countReplicas(link: Link, replicas: number): Promise<number> {
  // A WAIT that is in flight now was sent after each write whose reply has just come: replies keep their order.
  return waits.get(link) ?? nextWait(link, replicas)
}
