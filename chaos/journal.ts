// What each worker process did, in a file of its own. Writes are synchronous, so that SIGKILL loses none.

import { openSync, readFileSync, writeSync } from 'node:fs'

/** Milliseconds, by a clock that all of a machine's processes share. */
export function now(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000
}

export interface RunStart {
  queue: string
  n: number
  attempt: number
  key?: string
  group?: string
  enqueuedAt: number
}

type Entry =
  | ({ type: 'start'; run: number } & RunStart)
  | { type: 'returned' | 'threw' | 'accepted'; run: number }
  | { type: 'heard'; notice: number }
  | { type: 'gap' }

export interface Run extends RunStart {
  /** The number of its process. */
  owner: number
  startedAt: number
  endedAt?: number
  hasSucceeded?: boolean
  /** Its worker heard that the server took its outcome. */
  isAccepted?: boolean
}

export interface Journal {
  runs: Run[]
  heard: (number | 'gap')[]
}

export function openJournal(path: string): (entry: Entry) => void {
  const file = openSync(path, 'a')
  return (entry) => void writeSync(file, `${JSON.stringify({ ...entry, at: now() })}\n`)
}

export function readJournal(path: string, owner: number): Journal {
  const journal: Journal = { runs: [], heard: [] }
  for (const line of readFileSync(path, 'utf8').split('\n').slice(0, -1)) {
    const entry = JSON.parse(line) as Entry & { at: number }
    if (entry.type === 'start') journal.runs[entry.run] = { ...entry, owner, startedAt: entry.at }
    else if (entry.type === 'heard') journal.heard.push(entry.notice)
    else if (entry.type === 'gap') journal.heard.push('gap')
    else if (entry.type === 'accepted') journal.runs[entry.run]!.isAccepted = true
    else Object.assign(journal.runs[entry.run]!, { endedAt: entry.at, hasSucceeded: entry.type === 'returned' })
  }
  return journal
}
