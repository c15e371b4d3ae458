import { useEffect, useState } from 'preact/hooks'
import { get, writes, type ApiError, type Wire } from './api.ts'

export const LIVE_MS = 2000

export interface Polled<T> {
  /** The latest answer, which stays when a later read fails. */
  data?: T
  error?: ApiError
}

/** Reads once. It may `show` what it has before it has finished. */
type Load<T> = (signal: AbortSignal, show: (partial: T) => void) => Promise<T>

interface Pace<T> {
  /** Milliseconds between reads. `Infinity` reads again only after a write or an error. */
  every?: number
  /** While true, what is shown stays as it is. */
  hold?: (data: T) => boolean
}

/** Keeps reading while the tab is visible. A new `key` starts afresh. */
export function useLoad<T>(key: string, load: Load<T>, { every = LIVE_MS, hold }: Pace<T> = {}): Polled<T> {
  const [state, setState] = useState<Polled<T> & { key: string }>({ key })
  const written = writes.use()

  useEffect(() => {
    const stop = new AbortController()
    let timer: number | undefined
    let latest: T | undefined
    const update = (next: Polled<T>): void => {
      if (stop.signal.aborted) return
      setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...next }))
    }
    const read = async (): Promise<void> => {
      const started = performance.now()
      let wait = every
      if (latest === undefined || !(document.hidden || hold?.(latest))) {
        try {
          latest = await load(stop.signal, (data) => update({ data }))
          update({ data: latest })
          // A costly read is made less often, so that an open tab never keeps a server busy.
          wait = Math.max(every, Math.min(4 * (performance.now() - started), 10_000))
        } catch (error) {
          update({ error: error as ApiError })
          wait = LIVE_MS
        }
      }
      if (!stop.signal.aborted && wait < Infinity) timer = window.setTimeout(() => void read(), wait)
    }
    void read()
    return () => {
      stop.abort()
      clearTimeout(timer)
    }
  }, [key, written])

  return state.key === key ? state : {}
}

export function usePoll<T>(path: string, pace?: Pace<Wire<T>>): Polled<Wire<T>> {
  return useLoad(path, (signal) => get<T>(path, signal), pace)
}

/** Rows must not move under someone who is about to press one of their buttons. */
export function isAiming(): boolean {
  // On a touch screen, `:hover` stays wherever the last tap was.
  const pointing = matchMedia('(hover: hover)').matches && document.querySelector('tbody:hover') !== null
  return pointing || document.querySelector('tbody :focus-visible') !== null
}
