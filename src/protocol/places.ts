// Where a job can be. This table drives finding, counting, listing and removing jobs, and the ledger.

import { JOB_STATES, type JobState } from '../model/states.ts'

/** A sorted set of job ids, scored by a time in microseconds. */
interface Place {
  /** Its name among the queue's keys. */
  key: string
  /** It is many sets, and the module of that name in lua/lib/jobs says which has a job. */
  splitBy?: 'priorities' | 'versions'
  /** The score is a due time. Once that has passed the job counts as waiting, even before a worker has moved it. */
  isTimed?: true
}

/** A state's jobs are in sorted sets, given in the order that they are listed; or in workers' claims; or in history. */
const PLACES_OF = {
  waiting: [
    { key: 'suspects' },
    { key: 'newer', splitBy: 'versions' },
    { key: 'waiting', splitBy: 'priorities' },
    { key: 'grouped' },
  ],
  delayed: [
    { key: 'delayed', isTimed: true },
    { key: 'followers', isTimed: true },
  ],
  running: 'claims',
  suspended: [{ key: 'suspended', isTimed: true }],
  dead: [{ key: 'dead' }],
  completed: 'history',
  cancelled: 'history',
  expired: 'history',
} satisfies Record<JobState, Place[] | 'claims' | 'history'>

/** A state whose jobs are in sorted sets. */
export type PlacedState = {
  [State in JobState]: (typeof PLACES_OF)[State] extends string ? never : State
}[JobState]

export function isPlaced(state: JobState): state is PlacedState {
  return Array.isArray(PLACES_OF[state])
}

export const PLACED_STATES: PlacedState[] = JOB_STATES.filter(isPlaced)

type UnfinishedState = Exclude<PlacedState, 'dead'> | 'running'

export function isUnfinished(state: JobState): state is UnfinishedState {
  return state !== 'dead' && PLACES_OF[state] !== 'history'
}

export const UNFINISHED_STATES: UnfinishedState[] = JOB_STATES.filter(isUnfinished)

export const PLACES: (Place & { state: string })[] = Object.entries(PLACES_OF).flatMap(([state, places]) =>
  typeof places === 'string' ? [] : places.map((place) => ({ ...place, state })),
)
