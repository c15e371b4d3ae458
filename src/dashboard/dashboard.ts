import type { IncomingMessage } from 'node:http'
import { Hono } from 'hono'
import type { Rail } from '../index.ts'
import { boolean, callable, invalid, options, when } from '../model/check.ts'
import { RailError } from '../model/errors.ts'
import { api } from './api.ts'
import { guard } from './guard.ts'
import { Refused, toRefusal, type Env } from './http.ts'
import { answerNode, type NodeRequest, type NodeResponse } from './node.ts'
import { pages, refusalPage } from './pages.ts'
import { redactRule, type Redact } from './censor.ts'
import { Views } from './views.ts'

/**
 * `true` lets a request in, and `'read-only'` lets it look. A `Response`, such as a redirect to a login page, is sent
 * instead. Anything else is a refusal.
 */
export type Access = boolean | 'read-only' | Response | null | undefined

export interface DashboardOptions<Req = Request | IncomingMessage> {
  /** Decides on every request. It gets the very object that was given to `fetch` or `node`. */
  authorize: (request: Req) => Access | Promise<Access>
  /** Where it is mounted, such as `'/admin/jobs'`. Not needed if the framework strips that from the URL. */
  basePath?: string
  /** Refuse every change. Default `false`. */
  readOnly?: boolean
  /** What must not leave the server: field names, or a function. Default: nothing. */
  redact?: Redact
}

export interface Dashboard {
  /** For Hono, Next.js, Bun and anything else that speaks `Request` and `Response`. */
  fetch: (request: Request) => Promise<Response>
  /** For `node:http`, Express and Fastify. It answers every request, and never rejects. */
  node: (request: NodeRequest, response: NodeResponse) => Promise<void>
}

const checkOptions = options({
  authorize: callable<(request: unknown) => unknown>(),
  basePath: when<string>(
    (value) => typeof value === 'string' && /^(\/[^/?#\s]+)*\/?$/.test(value),
    `a path that starts with a slash, such as '/admin/jobs'`,
  ),
  readOnly: boolean,
  redact: redactRule,
})

/** The dashboard's pages and JSON API, to mount in a web app. */
export function dashboard<Req = Request | IncomingMessage>(rail: Rail, given: DashboardOptions<Req>): Dashboard {
  if (!(rail as Partial<Rail> | undefined)?.admin) throw invalid('dashboard: rail', rail, 'what connect() returned')
  const { authorize, basePath = '', readOnly = false, redact } = checkOptions(given, 'dashboard: options')
  if (!authorize) {
    throw new RailError(
      'INVALID_OPTION',
      'dashboard needs authorize: a function that gets the request, and returns true for someone who may see and change your jobs.',
    )
  }
  const base = basePath.replace(/\/$/, '')
  const views = new Views(redact)

  const app = new Hono<Env>({ getPath: (_request, context) => context!.env!.path })
  app.use(guard(authorize, readOnly))
  app.route('/api', api(rail, views))
  app.get('/metrics', async (c) =>
    c.body(await rail.admin.metrics(), 200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }),
  )
  app.get('/health', async (c) => {
    const { ok, findings } = await rail.admin.health()
    return c.json({ ok, findings: findings.map((finding) => views.finding(finding)) }, ok ? 200 : 503)
  })
  app.route('/', pages)
  app.notFound((c) => {
    const { method, path } = c.req
    const missing = method === 'GET' ? `nothing at ${path}` : `no ${method} ${path}`
    const hint = base ? '' : ' If the dashboard is mounted under a path, give that as basePath.'
    throw new Refused(404, 'NOT_FOUND', `The dashboard has ${missing}.${hint}`)
  })
  app.onError((error, c) => {
    const { status, code, message, id } = toRefusal(c, error, rail.runtime.logger)
    if (status === 401) c.header('www-authenticate', 'Bearer')
    const isPerson = !c.req.path.startsWith('/api/') && c.req.header('accept')?.includes('text/html')
    return isPerson
      ? c.html(refusalPage(c.req.path, status, message), status)
      : c.json({ error: { code, message, id } }, status)
  })

  /** The path below the mount point. A framework may have stripped the base already, and kept the whole aside. */
  function below(url: string, originalUrl = url): string {
    const pathOf = (text: string): string => new URL(text, 'http://host').pathname.replace(/\/+$/, '')
    const whole = pathOf(originalUrl)
    return (base && `${whole}/`.startsWith(`${base}/`) ? whole.slice(base.length) : pathOf(url)) || '/'
  }

  return {
    fetch: async (request) => app.fetch(request, { path: below(request.url), own: request }),
    node: (own, response) =>
      answerNode(own, response, (request, { originalUrl, parsed }) =>
        app.fetch(request, { path: below(request.url, originalUrl), own, parsed }),
      ),
  }
}
