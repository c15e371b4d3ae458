import type { Context } from 'hono'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { isRecord } from '../model/check.ts'
import { RailError, show, type ErrorCode } from '../model/errors.ts'
import { parseJson } from '../model/json.ts'
import type { Logger } from '../model/logger.ts'
import type { Parsed } from './node.ts'

export interface Env {
  Bindings: {
    /** Below the mount point, and still percent-encoded. */
    path: string
    /** The framework's own request. */
    own: unknown
    parsed?: Parsed
  }
  Variables: { readOnly: boolean }
}

/** A request that is turned away before it reaches the queue. */
export class Refused extends Error {
  readonly status: ContentfulStatusCode
  readonly code: string

  constructor(status: ContentfulStatusCode, code: string, message: string) {
    super(message)
    this.status = status
    this.code = code
  }
}

const STATUS: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  INVALID_OPTION: 400,
  INVALID_DATA: 400,
  NOT_FOUND: 404,
  TOO_LARGE: 413,
  QUEUE_FULL: 429,
}

/** Any error as a refusal. An unforeseen one goes to the log, since its text was not written for outsiders. */
export function toRefusal(c: Context<Env>, error: Error, logger: Logger): Refused & { id?: string } {
  if (error instanceof Refused) return error
  if (error instanceof RailError)
    return Object.assign(new Refused(STATUS[error.code] ?? 503, error.code, error.message), { id: error.id })
  logger.error(`The dashboard failed on ${c.req.method} ${c.req.path}: ${error.stack ?? error.message}`)
  return new Refused(500, 'INTERNAL', `The dashboard failed. The cause is in the app's log.`)
}

/** The largest job, with room for its options. */
const MAX_BODY = 9 * 1024 * 1024

/** A request's JSON object. No body counts as `{}`. */
export async function readBody(c: Context<Env>): Promise<Record<string, unknown>> {
  if (Number(c.req.header('content-length')) > MAX_BODY) throw tooLarge()
  const text = c.env.parsed ? restore(c.env.parsed.body) : await read(c.req.raw)
  if (text === '') return {}
  // A page on another site can send a form or plain text without asking, but not this type.
  if (!/^application\/json\s*(;|$)/i.test(c.req.header('content-type') ?? '')) {
    throw new Refused(415, 'NOT_JSON', 'Send the body with the header Content-Type: application/json.')
  }
  const body = parseJson(text)
  if (!isRecord(body)) throw new RailError('INVALID_OPTION', `The body is ${show(body)}, but must be a JSON object.`)
  return body
}

function tooLarge(): RailError {
  return new RailError('TOO_LARGE', 'The body is over the limit of 9 MiB. Send a reference to large data instead.')
}

async function read(request: Request): Promise<string> {
  // Node's adapter gives a whole body without making a stream, which would take longer than the rest of an enqueue.
  if (request.headers.has('content-length')) return decode(new Uint8Array(await request.arrayBuffer()))
  const chunks: Uint8Array[] = []
  let bytes = 0
  // Cancelling would destroy the socket, and the sender would never see why.
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    bytes += chunk.length
    if (bytes > MAX_BODY) throw tooLarge()
    chunks.push(chunk)
  }
  return decode(Buffer.concat(chunks))
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch {
    throw new RailError('INVALID_DATA', 'The body is not UTF-8.')
  }
}

/** The text of a body that the host framework has read. */
function restore(body: unknown): string {
  if (body === undefined) {
    throw new Refused(
      500,
      'BODY_GONE',
      `The app read this request's body, and did not pass it on. In Fastify, call board.node(request, reply), without .raw.`,
    )
  }
  if (typeof body === 'string') return body
  if (body instanceof Uint8Array) return decode(body)
  return JSON.stringify(body, (field, value: unknown) => {
    if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value
    throw new RailError(
      'INVALID_DATA',
      `The number at ${show(field)} is so large that the app's JSON parser may have rounded it. Send it as a string.`,
    )
  })
}
