import type { IncomingMessage, ServerResponse } from 'node:http'
import { getRequestListener } from '@hono/node-server'

/** Node's or Express's request, or Fastify's, which wraps Node's. */
export type NodeRequest = IncomingMessage | { raw: IncomingMessage }

/** Node's or Express's response, or Fastify's reply. */
export type NodeResponse = ServerResponse | { raw: ServerResponse; hijack(): unknown }

/** A body that the host framework has already read, as its parser left it. */
export interface Parsed {
  body: unknown
}

/** What a framework did to a request before the dashboard got it. */
interface Earlier {
  originalUrl?: string
  parsed?: Parsed
}

/** Answers a Node request with a handler that speaks `Request` and `Response`. */
export function answerNode(
  request: NodeRequest,
  response: NodeResponse,
  handle: (request: Request, earlier: Earlier) => Response | Promise<Response>,
): Promise<void> {
  const incoming = 'raw' in request ? request.raw : request
  if ('hijack' in response) response.hijack()
  const { originalUrl, body } = request as { originalUrl?: string; body?: unknown }
  // Only the stream tells whether a parser ran: some set `body` to `{}` on requests that they leave alone.
  const parsed = incoming.readableDidRead ? { body } : undefined
  // The globals are the host app's, so the adapter must not swap in its own.
  const listener = getRequestListener((converted) => handle(converted, { originalUrl, parsed }), {
    overrideGlobalObjects: false,
  })
  return listener(incoming, 'hijack' in response ? response.raw : response)
}
