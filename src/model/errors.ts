import { inspect } from 'node:util'

export type ErrorCode =
  /** An option or argument is wrong. Nothing was written. */
  | 'INVALID_OPTION'
  /** The data fails its schema or cannot be stored. Nothing was written. */
  | 'INVALID_DATA'
  | 'TOO_LARGE'
  | 'QUEUE_FULL'
  | 'SERVER_FULL'
  /** The server could evict jobs, or is too old. */
  | 'UNSAFE_SERVER'
  /** The server answered with a refusal that trying again will not mend: a wrong password, a missing right. */
  | 'SERVER_REFUSED'
  /** The call never reached the server, and never will. */
  | 'NOT_SENT'
  /** The call may have taken effect. */
  | 'OUTCOME_UNKNOWN'
  | 'NOT_FOUND'
  | 'TIMEOUT'
  | 'JOB_FAILED'
  /** Why a run's signal aborted: someone cancelled the job. */
  | 'CANCELLED'
  /** Why a run's signal aborted: its worker is stopping, or no longer owns the job. */
  | 'INTERRUPTED'
  | 'CLOSED'

/** What became of one item of an `enqueueMany` or `publishMany` that failed part-way. */
export type ItemOutcome =
  | { status: 'enqueued'; id: string; duplicate: boolean }
  | { status: 'unknown'; id: string }
  | { status: 'not-enqueued' }

export interface ErrorDetails {
  cause?: unknown
  id?: string
  outcomes?: ItemOutcome[]
}

/** The one error that Ticketrail throws: a `code` for programs, and a sentence for people. */
export class RailError extends Error {
  override readonly name: string = 'RailError'
  readonly code: ErrorCode
  /** The job concerned, where there is one. */
  declare readonly id?: string
  /** Each item's outcome, in order, when a call for many items fails. */
  declare readonly outcomes?: ItemOutcome[]

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause })
    this.code = code
    Object.assign(this, details)
  }
}

export function closedError(): RailError {
  return new RailError('CLOSED', 'This rail is closed. Call connect() again for a new one.')
}

// A registered symbol, so that the error is recognised when a handler comes from another copy of the package.
const PERMANENT = Symbol.for('ticketrail.permanent')

/** Throw this from a handler when trying again cannot help: the job is dead at once. */
export class PermanentError extends Error {
  override readonly name: string = 'PermanentError'

  static {
    Object.defineProperty(this.prototype, PERMANENT, { value: true })
  }
}

/** Makes an error of Ticketrail's own end its job as a `PermanentError` would. */
export function permanent<E extends Error>(error: E): E {
  return Object.defineProperty(error, PERMANENT, { value: true })
}

export function isPermanent(error: unknown): boolean {
  return typeof error === 'object' && error !== null && PERMANENT in error
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is RailError {
  return error instanceof RailError && codes.includes(error.code)
}

/** An error as it is stored with a job. */
export interface ErrorInfo {
  name: string
  message: string
  code?: string
  stack?: string
}

const MAX_MESSAGE = 2000
const MAX_STACK = 6000

export function clip(text: string, length: number): string {
  return (text.length > length ? `${text.slice(0, length - 1)}…` : text).toWellFormed()
}

// A long password may have been cut off before its `@`.
const PASSWORD =
  /(?<=:\/\/[^\s:/]*:)(?:\S*(?=@)|[^\s/']{10,})|(?<=password=)[^&']+|(?<=password: (['"`])).*?(?<!\\)(?=\1)/gi

/** A value as a message shows it: quoted, on one line, short, and without the password of a misplaced URL or option. */
export function show(value: unknown): string {
  const text = inspect(value, { depth: 1, breakLength: Infinity, maxStringLength: 100, maxArrayLength: 5 })
  return clip(text.slice(0, 1000).replace(PASSWORD, '***'), 160)
}

function asError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown
  const message = typeof thrown === 'string' && thrown ? thrown : `The handler threw ${show(thrown)}, not an Error`
  const error = new Error(message, { cause: thrown })
  // A stack from here would point at this file, and mislead.
  error.stack = undefined
  const like = thrown as Partial<ErrorInfo> | null | undefined
  if (typeof like?.message !== 'string') return error
  return Object.assign(error, { message: like.message, name: like.name ?? 'Error', code: like.code, stack: like.stack })
}

/** Anything that a handler threw, as an `Error` that is safe to read. */
export function toError(thrown: unknown): Error {
  try {
    const error = asError(thrown)
    // A getter or a proxy that throws must do so here, and not later in the worker's loop.
    describeError(error)
    isPermanent(error)
    return error
  } catch {
    return asError('The handler threw a value that cannot be read')
  }
}

/** Node gives a connection that failed on every address as an `AggregateError` with no message. */
function messageOf(error: Error): unknown {
  if (error.message !== '' || !(error instanceof AggregateError) || !Array.isArray(error.errors)) return error.message
  return error.errors.map((each) => toError(each).message).join('; ')
}

export function describeError(error: Error): ErrorInfo {
  const text = (value: unknown): string => (typeof value === 'string' ? value : show(value))
  const info: ErrorInfo = { name: clip(text(error.name), 100), message: clip(text(messageOf(error)), MAX_MESSAGE) }
  const { code } = error as { code?: unknown }
  if (typeof code === 'string' || typeof code === 'number') info.code = clip(String(code), 100)
  if (typeof error.stack === 'string') {
    const cause = error.cause instanceof Error ? `\nCaused by: ${text(error.cause.stack ?? error.cause.message)}` : ''
    info.stack = clip(error.stack + cause, MAX_STACK)
  }
  return info
}
