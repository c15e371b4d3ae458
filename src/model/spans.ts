// OpenTelemetry spans, by the messaging conventions. The trace travels with the job, as a W3C traceparent.

import {
  type Attributes,
  context,
  createTraceState,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api'
import type { Job, Outcome } from './job.ts'

function attributesOf(operation: 'send' | 'process', destination: string): Attributes {
  return {
    'messaging.system': 'ticketrail',
    'messaging.operation.name': operation,
    'messaging.operation.type': operation,
    'messaging.destination.name': destination,
  }
}

function markFailed(span: Span, error: Error): void {
  span.recordException(error)
  span.setAttribute('error.type', (error as { code?: string }).code ?? error.name)
  span.setStatus({ code: SpanStatusCode.ERROR, message: error.message })
}

/** Runs `send` in a producer's span, and gives it the trace to store. */
export async function traceSend<Sent extends { id: string } | unknown[]>(
  destination: string,
  send: (trace: string | undefined) => Promise<Sent>,
): Promise<Sent> {
  const attributes = attributesOf('send', destination)
  const span = trace.getTracer('ticketrail').startSpan(`send ${destination}`, { kind: SpanKind.PRODUCER, attributes })
  const { traceId, spanId, traceFlags, traceState } = span.spanContext()
  const parent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')} ${traceState?.serialize() ?? ''}`
  try {
    const sent = await send(trace.isSpanContextValid(span.spanContext()) ? parent.trim() : undefined)
    if (Array.isArray(sent)) span.setAttribute('messaging.batch.message_count', sent.length)
    else span.setAttribute('messaging.message.id', sent.id)
    return sent
  } catch (error) {
    markFailed(span, error as Error)
    throw error
  } finally {
    span.end()
  }
}

/** Runs a job in a consumer's span, which is a child of the span that sent it. */
export async function traceRun(job: Job, stored: string | undefined, run: () => Promise<Outcome>): Promise<Outcome> {
  const [, traceId, spanId = '', flags = '', state] = /^00-(\w{32})-(\w{16})-(\w\w) ?(.*)/.exec(stored ?? '') ?? []
  const traceState = state ? createTraceState(state) : undefined
  const sender = traceId && { traceId, spanId, traceFlags: parseInt(flags, 16), traceState, isRemote: true }
  const parent = sender ? trace.setSpanContext(ROOT_CONTEXT, sender) : ROOT_CONTEXT
  const [destination = '', subscription] = job.queue.split('/')
  const attributes = {
    ...attributesOf('process', destination),
    'messaging.destination.subscription.name': subscription,
    'messaging.message.id': job.id,
    'messaging.ticketrail.attempt': job.attempt,
  }
  const options = { kind: SpanKind.CONSUMER, attributes, links: sender ? [{ context: sender }] : [] }
  const span = trace.getTracer('ticketrail').startSpan(`process ${destination}`, options, parent)
  const end = (error?: Error): void => {
    if (!span.isRecording()) return
    if (error) markFailed(span, error)
    span.end()
  }
  // A handler that ignores its abort may never settle.
  job.signal.addEventListener('abort', () => end(job.signal.reason as Error))
  const outcome = await context.with(trace.setSpan(parent, span), run)
  end(outcome.state === 'failed' ? outcome.error : undefined)
  return outcome
}
