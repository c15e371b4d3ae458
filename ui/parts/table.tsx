import type { ComponentChildren, VNode } from 'preact'
import { formatNumber } from '../../src/model/counts.ts'
import { jobPath, Link } from '../router.tsx'

export interface Column<Row> {
  title: string
  cell: (row: Row) => ComponentChildren
  /** `main` names the row, and `wide` takes the spare width. On a phone, those and `buttons` get a line each. */
  kind?: 'main' | 'wide' | 'number' | 'buttons'
}

export const JOB_COLUMN: Column<{ queue: string; id: string }> = {
  title: 'Job',
  kind: 'main',
  cell: ({ queue, id }) => (
    <Link class="id" to={jobPath(queue, id)}>
      {id}
    </Link>
  ),
}

interface TableProps<Row> {
  rows: Row[]
  id: (row: Row) => string
  columns: (Column<Row> | false)[]
  /** For many columns: they are narrower, and names wrap. */
  dense?: boolean
}

export function Table<Row>({ rows, id, columns, dense }: TableProps<Row>): VNode {
  const shown = columns.filter((column) => column !== false)
  return (
    <div class={dense ? 'table dense' : 'table'}>
      <table>
        <thead>
          <tr>
            {shown.map(({ title, kind }) => (
              <th scope="col" data-kind={kind}>
                <span class={kind === 'buttons' ? 'unseen' : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={id(row)}>
              {shown.map(({ title, kind, cell }) => (
                <td data-kind={kind} data-title={title}>
                  {kind === 'buttons' ? <div class="buttons">{cell(row)}</div> : cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

/** A count that stands back when it is zero. */
export function Count({ of, to, bad }: { of: number; to?: string; bad?: boolean }): VNode {
  if (of === 0) return <span class="faint">0</span>
  const style = bad ? 'count bad' : 'count'
  return to ? (
    <Link to={to} class={style}>
      {formatNumber(of)}
    </Link>
  ) : (
    <span class={style}>{formatNumber(of)}</span>
  )
}

/** Cursors only lead forwards, so the way back is remembered: from each page's path to that of the one before. */
const previous = new Map<string, string>()

interface PagerProps {
  cursor?: string
  next?: string
  path: (cursor?: string) => string
  children?: ComponentChildren
}

export function Pager({ cursor, next, path, children }: PagerProps): VNode {
  if (next) previous.set(path(next), path(cursor))
  const back = previous.get(path(cursor))
  return (
    <nav class="pager" aria-label="Pages">
      <span class="muted" role="status">
        {children}
      </span>
      <div class="buttons">
        {cursor && back !== path() && (
          <Link class="button" to={path()}>
            First
          </Link>
        )}
        {cursor && back && (
          <Link class="button" to={back}>
            Previous
          </Link>
        )}
        {next && (
          <Link class="button" to={path(next)}>
            Next
          </Link>
        )}
      </div>
    </nav>
  )
}

interface StepsProps {
  /** The cursor of each page after the first that has been stepped to. */
  cursors: string[]
  next?: string
  onStep: (cursors: string[]) => void
}

/** A pager for a list within a page, whose place is not in the address. */
export function Steps({ cursors, next, onStep }: StepsProps): VNode | null {
  if (cursors.length === 0 && !next) return null
  return (
    <div class="pager">
      <span class="muted">Page {formatNumber(cursors.length + 1)}</span>
      <div class="buttons">
        {cursors.length > 0 && (
          <button class="button" onClick={() => onStep(cursors.slice(0, -1))}>
            Previous
          </button>
        )}
        {next && (
          <button class="button" onClick={() => onStep([...cursors, next])}>
            Next
          </button>
        )}
      </div>
    </div>
  )
}
