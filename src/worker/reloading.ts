// A dev server that reloads a module runs its `rail.work` again, and leaves the earlier worker running the old code.

import { isDeepStrictEqual } from 'node:util'
import type { WorkerSettings } from './options.ts'
import { processWide } from './process-wide.ts'

export interface NamedWorker {
  /** Says which server and prefix its rail connects to. */
  site: string
  settings: WorkerSettings
  stop(): Promise<void>
}

/** The workers of this process that have not begun to stop. */
export function liveWorkers(): Set<NamedWorker> {
  return processWide('workers', () => new Set())
}

/** The workers that have this one's id, and for one of its queues another handler, definition or middleware. */
export function replacedBy({ site, settings: { id, handlers, middleware } }: NamedWorker): NamedWorker[] {
  const isReplaced = ({ settings: old }: NamedWorker): boolean =>
    old.handlers.some(({ source, run }) =>
      handlers.some(
        (fresh) =>
          fresh.source.name === source.name &&
          (fresh.run !== run || fresh.source !== source || !isDeepStrictEqual(middleware, old.middleware)),
      ),
    )
  return [...liveWorkers()].filter((other) => other.settings.id === id && other.site === site && isReplaced(other))
}
