// What follows from a run's outcome, by its queue's policy. Nothing here knows of Redis.

import { clearTimeout, setTimeout } from 'node:timers'
import * as check from '../../model/check.ts'
import { encode } from '../../model/codec.ts'
import { formatDuration, SECOND } from '../../model/duration.ts'
import { isPermanent, RailError, show, toError } from '../../model/errors.ts'
import type { Outcome } from '../../model/job.ts'
import { type BackoffFunction, DEFAULT_BACKOFF, type Policy, retryDelay } from '../../model/policy.ts'
import type { Wake } from '../../model/workflow.ts'
import { RefusedResult } from './execute.ts'
import type { Run } from './run.ts'

/** `delay` is what the queue's backoff function gave. */
type Failure = Outcome & { readonly state: 'failed'; readonly delay?: number }

/** An outcome, or the end of a run that its worker broke off. */
export type Ending = Outcome | Failure | { readonly state: 'interrupted' }

export type Verdict =
  | { outcome: 'completed'; result: unknown; encoded?: string; resultError?: Error }
  /** Without a `delay`, the job is dead. */
  | { outcome: 'failed'; error: Error; delay?: number }
  | { outcome: 'postponed'; delay: number; hold?: 'group' | 'queue' }
  | { outcome: 'suspended'; wake: Wake }
  /** With an `error`, the job is dead. */
  | { outcome: 'interrupted'; error?: Error }

const BACKOFF_PATIENCE = 10 * SECOND

export function timeoutOf(run: Run): number {
  return run.stored.metadata.timeout ?? run.handler.source.policy.timeout
}

export function timeoutError(run: Run): RailError {
  const remedy = `Raise the ${run.stored.metadata.timeout ? 'job' : 'queue'}'s timeout, or split the work`
  const problem = `The job timed out after ${formatDuration(timeoutOf(run))}`
  const wait = run.workflow?.waitsBesideStep.at(-1)
  if (wait === undefined) return new RailError('TIMEOUT', `${problem}. ${remedy}.`)
  const cause = `since a step in flight kept it from suspending for the wait ${show(wait)}`
  const misuse = 'If that wait is inside a step, move it out'
  return new RailError('TIMEOUT', `${problem}, ${cause}. ${misuse}. If not, the step is too slow. ${remedy}.`)
}

export function keepsResult({ handler: { source } }: Run): boolean {
  return source.kind === 'queue' && source.result !== undefined
}

export function isResultWanted(run: Run): boolean {
  const { waiters, replyTo, parent, key } = run.stored.metadata
  // A request may have joined a job with a key since it was claimed.
  return keepsResult(run) || waiters !== undefined || (replyTo ?? parent) !== undefined || key !== undefined
}

function judgeResult(run: Run, result: unknown): Verdict {
  if (result instanceof RefusedResult) return { outcome: 'completed', result: undefined, resultError: result.error }
  // A queue that keeps results stores `undefined` too, which tells it from a result that was not kept.
  if (!(result === undefined ? keepsResult(run) : isResultWanted(run))) return { outcome: 'completed', result }
  try {
    return { outcome: 'completed', result, encoded: encode(result, 'result') }
  } catch (error) {
    return { outcome: 'completed', result, resultError: toError(error) }
  }
}

export function attemptsOf(run: Run): number {
  const { policy } = run.handler.source
  return policy.delivery === 'at-most-once' ? 1 : (run.stored.metadata.attempts ?? policy.attempts)
}

/** Failures that a job shared with the others of a batch do not count toward its attempts. */
function ownAttempt(run: Run): number {
  return run.job.attempt - (run.stored.metadata.split?.failures ?? 0)
}

function mayRetry(run: Run, error: Error): boolean {
  return run.sharedFailure !== undefined || (ownAttempt(run) < attemptsOf(run) && !isPermanent(error))
}

function backoffOf(run: Run): Policy['backoff'] {
  return run.stored.metadata.backoff ?? run.handler.source.policy.backoff
}

async function callBackoff(backoff: BackoffFunction, run: Run, error: Error): Promise<number> {
  let timer: NodeJS.Timeout | undefined
  const tooLate = new Promise<never>((_, reject) => {
    const fail = (): void => reject(new Error(`It gave no answer within ${formatDuration(BACKOFF_PATIENCE)}.`))
    timer = setTimeout(fail, BACKOFF_PATIENCE).unref()
  })
  try {
    return check.duration()(
      await Promise.race([backoff(run.job.attempt, error, run.job), tooLate]),
      'The result of backoff',
    )
  } finally {
    clearTimeout(timer)
  }
}

/** Where a backoff function decides the delay, gives the ending with its answer. The promise never rejects. */
export function askBackoff(run: Run, ending: Ending, onMisuse: (error: Error) => void): Promise<Ending> | undefined {
  if (ending.state !== 'failed') return undefined
  const backoff = backoffOf(run)
  if (typeof backoff !== 'function' || !mayRetry(run, ending.error)) return undefined
  return callBackoff(backoff, run, ending.error).then(
    (delay) => ({ ...ending, delay }),
    (cause: unknown) => {
      const message = `The backoff function failed, so the default is used. ${toError(cause).message}`
      onMisuse(new RailError('INVALID_OPTION', message, { cause }))
      return ending
    },
  )
}

function judgeFailure(run: Run, { error, delay }: Failure): Verdict {
  if (!mayRetry(run, error)) return { outcome: 'failed', error }
  const backoff = backoffOf(run)
  const { attempt = ownAttempt(run), jitter } = run.sharedFailure ?? {}
  delay ??= retryDelay(typeof backoff === 'function' ? DEFAULT_BACKOFF : backoff, attempt, jitter)
  return { outcome: 'failed', error, delay }
}

export function judge(run: Run, ending: Ending): Verdict {
  switch (ending.state) {
    case 'completed':
      return judgeResult(run, ending.result)
    case 'failed':
      return judgeFailure(run, ending)
    case 'postponed':
      return { outcome: 'postponed', delay: ending.delay, hold: ending.hold }
    case 'suspended':
      return { outcome: 'suspended', wake: ending.wake }
    case 'interrupted':
      if (run.handler.source.policy.delivery === 'at-least-once') return { outcome: 'interrupted' }
      return {
        outcome: 'interrupted',
        error: new RailError('INTERRUPTED', 'The run was interrupted, and this queue delivers at most once.'),
      }
  }
}
