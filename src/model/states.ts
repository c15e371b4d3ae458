/**
 * Every state of a job, and what moves a job out of it.
 *
 * - `delayed`: not yet due, which includes waiting for a retry. Left by falling due.
 * - `waiting`: due. Left when a worker claims it, or finds it expired.
 * - `running`: held by one worker. Left when that worker settles it or hands it back, or is found dead.
 * - `dead`: out of attempts. It stays until someone retries or removes it.
 * - `completed`, `cancelled`, `expired`: history, bounded by the queue's `keep`.
 *
 * `cancel` ends a job in any of the first three.
 */
export const JOB_STATES = ['delayed', 'waiting', 'running', 'completed', 'dead', 'cancelled', 'expired'] as const

export type JobState = (typeof JOB_STATES)[number]
