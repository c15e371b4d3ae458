/**
 * The numbers that every queue's `state` has. Nearly every script reads and writes them all, so they go by position, both
 * when stored and in Lua, where the build turns `counters.<name>` into an index. A change here is a new queue format.
 */
export const COUNTER_NAMES: readonly string[] = [
  'stamp',
  'enqueued',
  'running',
  'completed',
  'kept',
  'keptBytes',
  'trimmed',
  'trimAt',
  'trimAtBytes',
  'minute',
  'timedMinute',
  'readAt',
  'aside',
  'peak',
  'peakRunning',
  'peakAge',
]

/** For Lua's `struct`: each is a little-endian double. */
export const COUNTERS_PACKING: string = '<' + 'd'.repeat(COUNTER_NAMES.length)
