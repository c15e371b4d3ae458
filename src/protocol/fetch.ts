// A worker's fetch, as the worker sees it and as it travels.

import {
  claimChange,
  completions,
  type Extras,
  type fetched,
  type Notices,
  type Report,
  reportedRun,
  type Siblings,
  type Effects,
} from './calls/fetching.ts'
import { detailRows, type DetailRow } from './calls/workflows.ts'
import { NO_DETAILS, TIME_DIGITS, WITH_CHILDREN, WITH_DETAILS } from './constants.ts'
import { parseRecord, type StoredJob } from './record.ts'

/** The jobs that one fetch brought. */
export class Claim {
  /** Their fence: a report counts only while the job is in the claim that has this token. */
  readonly token: string
  /** The server's time. */
  readonly startedAt: number
  /** That time as the stored claim starts with it. */
  readonly time: string
  /** With commas. */
  readonly ids: string
  readonly #size: number

  constructor(token: string, stored: string, size: number) {
    this.token = token
    this.time = stored.slice(0, TIME_DIGITS)
    this.startedAt = Number(this.time)
    this.ids = stored.slice(TIME_DIGITS)
    this.#size = size
  }

  /** The ids of some of its jobs, which must be in the claim's order if they are all of them. */
  encodeIds(runs: Runs): string {
    return runs.length === this.#size ? this.ids : runs.map(({ stored }) => stored.id).join(',')
  }
}

interface Run {
  readonly stored: StoredJob
  /** A child's has its result. */
  readonly verdict?: { readonly outcome: string; readonly encoded?: string } | undefined
}

type Runs = readonly Run[]

/** The jobs of one claim that complete as a batch. */
export interface Completion {
  claim: Claim
  /** Its jobs that had not been reported, in the claim's order. */
  held: Runs
  completed: Runs
  left: Runs
  /** The size of the details that the completed runs wrote, if any wrote some. */
  detailBytes?: number
}

export interface Reported {
  token: string
  id: string
  report: Report
  text: string
}

export interface FetchRequest {
  epoch: string
  /** See worker/fetch/lanes.ts. */
  lane: string
  token: string
  want: number
  completions: Completion[]
  reports: Reported[]
  details?: DetailRow[]
  extras: Extras | undefined
}

export interface FetchReply {
  claim: Claim
  jobs: StoredJob[]
  /** Whether more jobs could start. */
  more: boolean
  /** Milliseconds from the claim's time until something falls due, or Infinity. */
  wakeIn: number
  notices: Notices | undefined
}

function addChild(families: Siblings[], parent: string, { stored, verdict }: Run): void {
  const ending = `${stored.id}\tcompleted\t${verdict?.encoded ?? ''}`
  const siblings = families.at(-1)
  if (siblings?.parent !== parent) return void families.push({ parent, ids: [stored.id], endings: ending })
  siblings.ids.push(stored.id)
  siblings.endings += `\t${ending}`
}

function encodeCompletions(batch: Completion[], args: string[]): string[] {
  const sum = {
    count: 0,
    bytes: 0,
    detailLevel: NO_DETAILS,
    starts: '',
    ids: '',
    effects: undefined as Effects | undefined,
  }
  let groups: Effects['groups']
  let families: Effects['families']
  const changes = batch.map(({ claim, held, completed, left, detailBytes }) => {
    if (detailBytes !== undefined) {
      sum.detailLevel = Math.max(sum.detailLevel, WITH_DETAILS)
      sum.bytes += detailBytes
    }
    const { time } = claim
    const before = claim.encodeIds(held)
    const comma = sum.count === 0 ? '' : ','
    sum.starts += `${comma}${time}:${completed.length}`
    sum.ids += comma + (left.length === 0 ? before : claim.encodeIds(completed))
    for (const run of left.length === 0 ? held : completed) {
      const { stored } = run
      const { group, parent, noteBytes, families: openFamilies } = stored.metadata
      if (noteBytes !== undefined) {
        sum.detailLevel = Math.max(sum.detailLevel, openFamilies === undefined ? WITH_DETAILS : WITH_CHILDREN)
        sum.bytes += noteBytes
      }
      if (group !== undefined) groups ??= Array<string>(sum.count).fill('')
      groups?.push(group ?? '')
      if (parent !== undefined) addChild((families ??= []), parent, run)
      sum.bytes += stored.bytes
      sum.count++
    }
    return { token: claim.token, before: time + before, after: left.length === 0 ? '' : time + claim.encodeIds(left) }
  })
  if (groups ?? families) sum.effects = { groups, families }
  return claimChange.writeAll(changes, completions.write(args, sum))
}

function haveOneHead(a: DetailRow, b: DetailRow): boolean {
  return a.token === b.token && a.kind === b.kind && a.order === b.order && a.bytes === b.bytes && a.field === b.field
}

/** Each run's first row, then each one's second, and so on. Runs of one handler then have like rows side by side. */
function abreast(rows: readonly DetailRow[]): readonly DetailRow[] {
  if (rows.every((row, at) => at === 0 || row.id !== rows[at - 1]!.id)) return rows
  const ranks: DetailRow[][] = []
  for (let at = 0, rank = 0; at < rows.length; at++) {
    rank = at > 0 && rows[at]!.id === rows[at - 1]!.id ? rank + 1 : 0
    ;(ranks[rank] ??= []).push(rows[at]!)
  }
  return ranks.flat()
}

/** The rows of one run must be given together, in their order. */
export function encodeDetails(given: readonly DetailRow[]): string[] {
  const rows = abreast(given)
  const args: string[] = []
  for (let from = 0, to = 0; from < rows.length; from = to) {
    const first = rows[from]!
    let ids = first.id
    for (to = from + 1; to < rows.length && haveOneHead(first, rows[to]!); to++) ids += `,${rows[to]!.id}`
    const head = `${first.token} ${first.kind} ${first.order} ${first.bytes ?? ''} ${first.field}`
    detailRows.write(args, { head, ids })
    for (let at = from; at < to; at++) args.push(rows[at]!.text)
  }
  return args
}

/** Appends the runs to `args`, which has the details. */
export function encodeRuns({ completions: batch, reports }: FetchRequest, args: string[] = []): string[] {
  return reportedRun.writeAll(reports, batch.length > 0 ? encodeCompletions(batch, args) : args)
}

export function decodeFetch(token: string, reply: ReturnType<typeof fetched.read>): FetchReply {
  const { more, wakeIn, notices, records } = reply
  const claim = new Claim(token, reply.claim, records.length)
  const ids = records.length > 1 ? claim.ids.split(',') : [claim.ids]
  return {
    claim,
    jobs: records.map((record, at) => parseRecord(ids[at]!, record)),
    more,
    wakeIn: wakeIn < 0 ? Infinity : wakeIn / 1000,
    notices,
  }
}
