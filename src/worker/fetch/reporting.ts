// Puts ended runs into the form that a fetch takes.

import { clip, describeError, isPermanent } from '../../model/errors.ts'
import { signatureOf } from '../../model/signature.ts'
import type { Report } from '../../protocol/calls/fetching.ts'
import type { DetailRow } from '../../protocol/calls/workflows.ts'
import type { Completion, Reported } from '../../protocol/fetch.ts'
import { completesInBatch } from '../../protocol/metadata.ts'
import type { ClaimedRun, ClaimRuns } from '../run/claim.ts'
import { judge, keepsResult, type Verdict } from '../run/verdict.ts'

// What one script takes.
const MAX_RUNS = 500
const MAX_CHARACTERS = 2 * 1024 * 1024
/** A child with a longer result is reported by itself. */
const MAX_RESULT_IN_BATCH = 1024
const MAX_SUMMARY = 500
const UNSTARTED: Report = { outcome: 'interrupted', isUnstarted: true }

/** Whether the server can complete the job without reading its record. */
function isPlain(run: ClaimedRun): boolean {
  if (run.ending!.state !== 'completed' || run.details?.hasFamily || keepsResult(run)) return false
  const { metadata } = run.stored
  if (!completesInBatch(metadata)) return false
  if (metadata.parent === undefined) return true
  const verdict = (run.verdict ??= judge(run, run.ending!))
  return (
    verdict.outcome === 'completed' && !verdict.resultError && (verdict.encoded?.length ?? 0) <= MAX_RESULT_IN_BATCH
  )
}

function mayBeShared({ stored: { metadata }, handler }: ClaimedRun, verdict: Verdict): true | undefined {
  if (verdict.outcome !== 'failed' || verdict.delay !== undefined || isPermanent(verdict.error)) return undefined
  const isKeyedRequest = metadata.key !== undefined && metadata.ownExpiry !== undefined
  return (isKeyedRequest && handler.source.policy.delivery === 'at-least-once') || undefined
}

function describe(run: ClaimedRun, verdict: Verdict, worker: string): Pick<Reported, 'report' | 'text'> {
  if (verdict.outcome === 'completed') {
    const resultError = verdict.resultError && { ...describeError(verdict.resultError), stack: undefined }
    return {
      report: { outcome: 'completed', keepResult: keepsResult(run) || undefined, resultError, bytes: undefined },
      text: verdict.encoded ?? '',
    }
  }
  const { outcome } = verdict
  const wake = 'wake' in verdict ? verdict.wake : undefined
  const error = 'error' in verdict && verdict.error ? describeError(verdict.error) : undefined
  const delay = 'delay' in verdict ? verdict.delay : undefined
  const isFinal = error && delay === undefined
  // The run keeps the whole error. This copy is for the list of failures, and for whoever waits.
  const summary = error && {
    name: error.name,
    message: isFinal ? error.message : clip(error.message, MAX_SUMMARY),
    code: error.code,
    ...(isFinal && { cause: error.cause, errors: error.errors }),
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
    report: {
      outcome,
      delay,
      hold: 'hold' in verdict ? verdict.hold : undefined,
      error: summary,
      split: outcome === 'failed' ? run.sharedFailure?.split : undefined,
      isFinal,
      wake,
      mayBeShared: mayBeShared(run, verdict),
      // A schedule's job may be made dead later, when it gives way to a tick.
      signature: error && (isFinal || run.stored.metadata.schedule) ? signatureOf(error) : undefined,
      bytes: undefined,
    },
    text: JSON.stringify(record),
  }
}

interface Settlement {
  runs: ClaimedRun[]
  completions: Completion[]
  reports: Reported[]
  details: DetailRow[] | undefined
}

/** The other reports of the same call are applied after the completions, so their jobs are still among those `left`. */
function toCompletion(completed: ClaimedRun[]): Completion {
  const { claim, siblings } = completed[0]!
  const isWhole = completed.length === siblings.runs.length
  const held = isWhole ? siblings.runs : siblings.runs.filter((run) => !run.isReported)
  let detailBytes: number | undefined
  for (const run of completed) {
    run.isReported = true
    if (run.details) detailBytes = (detailBytes ?? 0) + run.details.bytes
  }
  return { claim, held, completed, detailBytes, left: isWhole ? [] : held.filter((run) => !run.isReported) }
}

/** Reports as many of the `ended` runs, from the first, as fit in one fetch. */
export function gather(ended: readonly ClaimedRun[], worker: string): Settlement {
  const plain = new Map<ClaimRuns, ClaimedRun[]>()
  const reports: Reported[] = []
  let batch: ClaimedRun[] = []
  let taken = 0
  let details: DetailRow[] | undefined
  for (let characters = 0; taken < ended.length && taken < MAX_RUNS && characters < MAX_CHARACTERS; taken++) {
    const run = ended[taken]!
    const { claim, siblings, stored } = run
    let described: Report | undefined
    if (isPlain(run)) {
      if (siblings !== batch[0]?.siblings) plain.set(siblings, (batch = plain.get(siblings) ?? []))
      batch.push(run)
    } else if (run.startedAt === 0) {
      reports.push({ token: claim.token, id: stored.id, report: UNSTARTED, text: '' })
    } else {
      run.verdict ??= judge(run, run.ending!)
      const { report, text } = describe(run, run.verdict, worker)
      // A large result goes alone, since a host may refuse a request that is larger than the largest result.
      if (characters > 0 && characters + text.length > MAX_CHARACTERS) break
      reports.push({ token: claim.token, id: stored.id, report, text })
      characters += text.length
      described = report
    }
    if (run.details?.hasUnsent) characters += run.details.takeForReport((details ??= []))
    if (described && run.details?.uncounted) described.bytes = run.details.uncounted
  }
  const completions: Completion[] = []
  for (const completed of plain.values()) completions.push(toCompletion(completed))
  const runs = ended.slice(0, taken)
  if (reports.length > 0) for (const run of runs) run.isReported = true
  return { runs, completions, reports, details }
}
