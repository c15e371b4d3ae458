// The values that TypeScript and Lua share. Lua has each as `CONST.<name>`. A value that one side alone uses stays there.

import { MINUTE, SECOND } from '../model/duration.ts'

export { CLOCK_STEP_MS } from '../model/duration.ts'
export { MAX_CHILDREN, MAX_JOURNAL_BYTES, MAX_MESSAGES, MAX_RESULTS_BYTES } from '../model/workflow.ts'
export { COUNTER_NAMES, COUNTERS_PACKING } from './counters.ts'
export { CHILD_SUFFIX_LENGTH } from './journal.ts'
export { COPIED_TO_RUN_AGAIN, ENQUEUE_INSTRUCTIONS, RESET_BY_RETRY } from './metadata.ts'
export { PLACES } from './places.ts'

/** A record starts with its enqueue time in microseconds, of this many digits. */
export const STAMP_DIGITS = 16
/** A stored claim starts with its time in milliseconds, of this many digits. */
export const TIME_DIGITS = 13
/** An error's text is stored under a digest of this many hexadecimal digits. */
export const DIGEST_DIGITS = 16
/** Data that is larger stands apart from its record, so that a claim never carries it through Lua. */
export const INLINE_BYTES = 4096
/** A job that has been in this many crashes is a suspect. */
export const SUSPECT_CRASHES = 2
/** A crash in a suspect's trial adds to its blame, and a trial without one takes less away. */
export const BLAME_FOR_CRASH = 2
export const BLAME_FOR_PASS = 1
/** From this much blame on, a suspect's trials have the process to themselves. */
export const ALONE_AT_BLAME = 2
/** It takes two more crashes from there, so they cannot be a neighbour's. */
export const DEAD_AT_BLAME = 6
/** How long an aborted handler that goes on running keeps its job's key, and counts toward its limits. */
export const LINGER_MS: number = 30 * SECOND
/** A receipt outlasts its call's deadline by this much, since a copy of the call may still be on its way. */
export const RECEIPT_MS: number = 10 * MINUTE
/** For this long, a process that has taken a queue's notes has them to itself. */
export const RELAY_LEASE_MS: number = 2 * SECOND
/** A suspended job with no time to wake is scored this much after its suspension: later than any date that it may have. */
export const NEVER = 8e15
/** What the jobs of a history entry have beside their records, and so what must be deleted with them. */
export const NO_DETAILS = 0
export const WITH_DETAILS = 1
export const WITH_CHILDREN = 2
/** A job keeps this many of its latest log lines. */
export const KEPT_LOGS = 200
/** Stands for a job's id in a watch on all of a queue's jobs. */
export const EVERY_JOB = '*'
