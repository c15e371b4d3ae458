import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import type { Counted } from '../../src/admin/bulk.ts'
import { MINUTE } from '../../src/model/duration.ts'
import { get, type Wire } from '../api.ts'
import type { Polled } from '../poll.ts'
import { Problem } from './page.tsx'
import { Prompt } from './question.tsx'

/** A count reads every job that it might cover. */
const COUNT_TIMEOUT_MS = 10 * MINUTE

/** Reads `path` once and never again, so that what a dialog says stays what it will do. */
export function useCount<T>(path: string | undefined): Polled<Wire<T>> {
  const [state, setState] = useState<Polled<Wire<T>> & { path?: string }>({})
  useEffect(() => {
    if (path === undefined) return undefined
    const stop = new AbortController()
    const show = (found: Polled<Wire<T>>): void => {
      if (!stop.signal.aborted) setState({ path, ...found })
    }
    get<T>(path, stop.signal, COUNT_TIMEOUT_MS).then(
      (data) => show({ data }),
      (error: Polled<T>['error']) => show({ error }),
    )
    return () => stop.abort()
  }, [path])
  return state.path === path ? state : {}
}

interface CountedProps {
  /** What answers `{ count, asOf }`. */
  path: string
  title: (count: number) => string
  verb: string
  danger?: boolean
  /** Why the count may be 0. */
  ifNone?: string | false
  children: ComponentChildren
}

/** A question that can be confirmed once its true count is known. The action gets that count's time as the field `asOf`. */
export function CountedPrompt({ path, title, verb, danger, ifNone, children }: CountedProps): VNode {
  const { data, error } = useCount<Counted>(path)
  if (error) {
    return (
      <Prompt title="They could not be counted">
        <Problem>{error.message}</Problem>
      </Prompt>
    )
  }
  if (!data) {
    return (
      <Prompt title="Counting…">
        <span class="spinner" />
      </Prompt>
    )
  }
  if (data.count === 0)
    return <Prompt title={`There is nothing to ${verb.toLowerCase()}`}>{ifNone || 'They have all moved on.'}</Prompt>
  return (
    <Prompt title={title(data.count)} verb={verb} danger={danger}>
      {children} Any that arrive from now on are left alone.
      <input type="hidden" name="asOf" value={data.asOf} />
    </Prompt>
  )
}
