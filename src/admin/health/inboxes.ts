import { plural } from '../../model/counts.ts'
import { show } from '../../model/errors.ts'
import type { InboxInfo } from '../inboxes.ts'

const MAX_NAMED = 5

/**
 * Rejected items are an inbox's dead letters. Its backlog makes no finding: items carry no time and readers do not
 * register, so one reading cannot tell a list that nobody drains from one whose next batch is about to be taken.
 */
export function rejectedItems(inboxes: InboxInfo[]): string | undefined {
  const counts = inboxes
    .filter(({ rejected }) => rejected > 0)
    .map(({ name, rejected }) => `The inbox ${show(name)} has rejected ${plural(rejected, 'item')}.`)
  if (counts.length === 0) return undefined
  const named = counts.length > MAX_NAMED ? [...counts.slice(0, MAX_NAMED), 'So have others.'] : counts
  return (
    `${named.join(' ')} See why (ticketrail rejected <inbox>), then retry or remove them all: add --retry-all or ` +
    '--remove-all, or give { all: true } to admin.retryRejected or admin.removeRejected.'
  )
}
