// Puts ended runs into the form that an exchange takes.

import { clip, describeError } from '../model/errors.ts'
import { NO_TRAITS } from '../model/traits.ts'
import type { Completions, Report, Reported } from '../redis/exchange.ts'
import type { Claim, ClaimedRun } from './claim.ts'
import { judge, keepsResult, type Verdict } from './verdict.ts'

// What one script takes.
const MAX_RUNS = 500
const MAX_CHARACTERS = 2 * 1024 * 1024
const MAX_SUMMARY = 500
const COMPLETED: Report = { outcome: 'completed' }
const HANDED_BACK: Report = { outcome: 'interrupted' }

/** Whether the server can complete the job without reading its record. */
function isPlain(run: ClaimedRun): boolean {
  if (run.ending!.state !== 'completed' || run.notesWritten !== undefined || keepsResult(run)) return false
  const { traits } = run.stored
  if (traits === NO_TRAITS) return true
  return (
    (traits.noteBytes ?? traits.key ?? traits.group ?? traits.waiters ?? traits.replyTo ?? traits.schedule) ===
    undefined
  )
}

function describe(run: ClaimedRun, verdict: Verdict, worker: string): Pick<Reported, 'report' | 'text'> {
  if (verdict.outcome === 'completed') {
    const resultError = verdict.resultError && { ...describeError(verdict.resultError), stack: undefined }
    const keepResult = keepsResult(run)
    return {
      report: keepResult || resultError ? { outcome: 'completed', keepResult, resultError } : COMPLETED,
      text: verdict.encoded ?? '',
    }
  }
  const { outcome } = verdict
  const error = 'error' in verdict && verdict.error ? describeError(verdict.error) : undefined
  const delay = 'delay' in verdict ? verdict.delay : undefined
  const isFinal = error && delay === undefined
  // The run keeps the whole error. This copy is for the list of failures, and for whoever waits.
  const summary = error && {
    name: error.name,
    message: isFinal ? error.message : clip(error.message, MAX_SUMMARY),
    code: error.code,
  }
  const record = {
    attempt: run.job.attempt,
    worker,
    startedAt: run.claim.startedAt,
    durationMs: Math.round(run.durationMs),
    outcome,
    error,
  }
  return {
    report: { outcome, delay, hold: 'hold' in verdict ? verdict.hold : undefined, error: summary, isFinal },
    text: JSON.stringify(record),
  }
}

export interface Settlement {
  runs: ClaimedRun[]
  completions: Completions[]
  reports: Reported[]
}

/** Takes as many of the `ended` runs as fit in one exchange. */
export function gather(ended: ClaimedRun[], worker: string, onMisuse: (error: Error) => void): Settlement {
  const batches = new Map<Claim, { runs: ClaimedRun[]; bytes: number }>()
  const reports: Reported[] = []
  let latest: Claim | undefined
  let batch = { runs: [] as ClaimedRun[], bytes: 0 }
  let taken = 0
  for (let characters = 0; taken < ended.length && taken < MAX_RUNS && characters < MAX_CHARACTERS; taken++) {
    const run = ended[taken]!
    const { claim, stored } = run
    if (isPlain(run)) {
      if (claim !== latest) batches.set((latest = claim), (batch = batches.get(claim) ?? { runs: [], bytes: 0 }))
      batch.runs.push(run)
      batch.bytes += stored.bytes
    } else if (run.startedAt === 0) {
      reports.push({ token: claim.token, id: stored.id, report: HANDED_BACK, text: '' })
    } else {
      run.verdict = judge(run, run.ending!, onMisuse)
      const { report, text } = describe(run, run.verdict, worker)
      reports.push({ token: claim.token, id: stored.id, report, text })
      characters += text.length
    }
  }
  const completions: Completions[] = []
  for (const [claim, { runs, bytes }] of batches) {
    const ids = runs.length === claim.runs.length ? claim.ids : runs.map((run) => run.stored.id).join(',')
    completions.push({ token: claim.token, ids, count: runs.length, bytes })
  }
  return { runs: ended.splice(0, taken), completions, reports }
}

/** For jobs that the server has in a claim of this worker, which knows nothing of them. */
export function handBack(token: string, id: string, atMostOnce: boolean): Reported {
  if (!atMostOnce) return { token, id, report: HANDED_BACK, text: '' }
  const error = {
    name: 'RailError',
    code: 'INTERRUPTED',
    message: 'The server lost the outcome of the run, and this queue delivers at most once.',
  }
  return {
    token,
    id,
    report: { outcome: 'interrupted', error, isFinal: true },
    text: JSON.stringify({ attempt: 1, worker: '', startedAt: 0, outcome: 'interrupted', error }),
  }
}
