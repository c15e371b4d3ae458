// The way in to tracing. A program that has no OpenTelemetry SDK never loads its API.

import type * as Spans from './spans.ts'

const API = Symbol.for('opentelemetry.js.api.1')

/** Whether an SDK has registered itself. Until one has, a job carries no trace and makes no span. */
export function isTracing(): boolean {
  return (globalThis as { [API]?: { trace?: unknown } })[API]?.trace !== undefined
}

let spans: typeof Spans | undefined
let loading: Promise<typeof Spans> | undefined

function load(): Promise<typeof Spans> {
  return (loading ??= import('./spans.ts').then((module) => (spans = module)))
}

export const traceSend: typeof Spans.traceSend = async (destination, send) =>
  (spans ?? (await load())).traceSend(destination, send)

export const traceRun: typeof Spans.traceRun = async (job, stored, run) =>
  (spans ?? (await load())).traceRun(job, stored, run)
