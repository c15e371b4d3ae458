import { RailError } from '../model/errors.ts'

/** What to do after the server has refused a command, by the code that its reply starts with. None of these ran. */
const REMEDIES: Record<string, 'reload' | 'reroute' | 'leave' | 'wait' | undefined> = {
  NOSCRIPT: 'reload',
  MOVED: 'reroute',
  CLUSTERDOWN: 'reroute',
  READONLY: 'leave',
  UNBLOCKED: 'leave',
  MASTERDOWN: 'leave',
  ASK: 'wait',
  TRYAGAIN: 'wait',
  LOADING: 'wait',
  BUSY: 'wait',
  NOREPLICAS: 'wait',
  MISCONF: 'wait',
}

function codeOf(refusal: Error): string {
  return refusal.message.split(' ', 1)[0]!
}

export function remedyFor(refusal: Error, isCluster: boolean): (typeof REMEDIES)[string] {
  if (refusal.message.startsWith('ERR max number of clients')) return 'wait'
  if (refusal.message.startsWith('ERR WAIT cannot be used with replica')) return 'leave'
  const remedy = REMEDIES[codeOf(refusal)]
  return remedy === 'reroute' && !isCluster ? undefined : remedy
}

/** The error for a refusal that trying again will not mend. */
export function explainRefusal(cause: Error): RailError {
  // The client attaches the command that failed, which may hold a password or a payload.
  Reflect.deleteProperty(cause, 'command')
  // A server that does not know a command quotes its arguments, even those of AUTH.
  const quotation = /, with args beginning with:.*/
  cause.stack = cause.stack?.replace(quotation, '')
  cause.message = cause.message.replace(quotation, '')
  const code = codeOf(cause)
  if (code === 'OOM') {
    const remedy = 'Workers go on, and make room as they finish jobs. Add workers, remove dead jobs, or raise maxmemory'
    return new RailError('SERVER_FULL', `The server is at its maxmemory, and stored nothing. ${remedy}.`, { cause })
  }
  const remedy =
    code === 'WRONGPASS' || code === 'NOAUTH'
      ? ' Check the user and password in the URL, or in the redis option.'
      : code === 'MOVED' || code === 'CLUSTERDOWN' || code === 'CROSSSLOT'
        ? ' This is a Cluster: use connect({ cluster: nodes }).'
        : code === 'NOPERM' || cause.message.includes('ACL')
          ? ' Give this user the rights that docs/guarantees.md lists.'
          : ''
  return new RailError('SERVER_REFUSED', `The server refused: ${cause.message}${remedy}`, { cause })
}
