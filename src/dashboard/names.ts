// The names of groups and schedules come without a job, and may quote a hidden value, such as a tenant's email address.

import { randomUUID } from 'node:crypto'
import { listJobs } from '../admin/listing.ts'
import { invalid } from '../model/check.ts'
import { MINUTE } from '../model/duration.ts'
import { JOB_STATES } from '../model/states.ts'
import { REDACTED } from '../model/tag.ts'
import type { Services } from './routes/route.ts'

const REMEMBERED = 10_000
const REMEMBER_MS = MINUTE
/** The time that is spent looking for a group's job in one state. */
const LOOK_MS = 20

function remember<Value>(map: Map<string, Value>, key: string, value: Value): Value {
  map.set(key, value)
  if (map.size > REMEMBERED) map.delete(map.keys().next().value!)
  return value
}

/** Shows a group's name as one of its jobs would show it. */
export class GroupNames {
  readonly #services: Services
  readonly #known = new Map<string, { shown: Promise<string | undefined>; at: number }>()

  constructor(services: Services) {
    this.#services = services
  }

  /** Gives nothing if none of these queues has a job of the group, and so nothing that could be hiding its name. */
  async shown(queues: string[], group: string): Promise<string | undefined> {
    for (const queue of queues) {
      const key = JSON.stringify([queue, group])
      let known = this.#known.get(key)
      if (!known || Date.now() - known.at > REMEMBER_MS) {
        known = remember(this.#known, key, { shown: this.#askJob(queue, group), at: Date.now() })
        // Neither a failure nor the lack of a job may outlast this request: the group's first job may be on its way.
        const forget = (): unknown => this.#known.delete(key)
        known.shown.then((name) => name ?? forget(), forget)
      }
      const shown = await known.shown
      if (shown !== undefined) return shown
    }
    return undefined
  }

  async #askJob(queue: string, group: string): Promise<string | undefined> {
    const { admin, store, views } = this.#services
    let mayHaveJob = false
    for (const state of JOB_STATES) {
      const { jobs, cursor } = await listJobs(store, queue, { state, group, limit: 1, within: LOOK_MS })
      const job = jobs[0] && (await admin.getJob(queue, { id: jobs[0].id }))
      if (job) return views.job(job).group
      mayHaveJob ||= cursor !== undefined
    }
    // A job that there was no time to find may be hiding the name.
    return mayHaveJob ? REDACTED : undefined
  }
}

const STAND_IN = 'hidden.'

/** A cursor holds the last name of its page. Where that must not leave the server, a random stand-in does. */
export class HiddenCursors {
  readonly #cursors = new Map<string, string>()
  readonly #standIns = new Map<string, string>()

  hide(cursor: string | undefined): string | undefined {
    if (cursor === undefined) return undefined
    const standIn = this.#standIns.get(cursor) ?? remember(this.#standIns, cursor, STAND_IN + randomUUID())
    remember(this.#cursors, standIn, cursor)
    return standIn
  }

  open(cursor: string | undefined): string | undefined {
    if (!cursor?.startsWith(STAND_IN)) return cursor
    if (this.#cursors.has(cursor)) return this.#cursors.get(cursor)
    throw invalid('query.cursor', cursor, 'a cursor that this process gave. Go back to the first page')
  }
}
