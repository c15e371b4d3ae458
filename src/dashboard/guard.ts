import type { Context, MiddlewareHandler } from 'hono'
import { Refused, type Env } from './http.ts'
import { CONTENT_SECURITY_POLICY } from './pages.ts'

const HEADERS = {
  'content-security-policy': CONTENT_SECURITY_POLICY,
  'cache-control': 'no-store',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
}

/** Everything that a request must pass before any route sees it. */
export function guard(authorize: (request: unknown) => unknown, readOnly: boolean): MiddlewareHandler<Env> {
  return async (c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.header(name, value)
    const access = await authorize(c.env.own)
    if (access instanceof Response) return access
    if (access !== true && access !== 'read-only') {
      throw new Refused(403, 'FORBIDDEN', 'You are not allowed to use this dashboard. Sign in, then try again.')
    }
    c.set('readOnly', readOnly || access === 'read-only')
    if (c.req.method !== 'GET' && c.req.method !== 'HEAD') {
      if (c.var.readOnly) throw new Refused(403, 'READ_ONLY', 'This dashboard is read-only.')
      if (isCrossOrigin(c)) throw new Refused(403, 'CROSS_ORIGIN', 'A page on another origin may not change jobs.')
    }
    return next()
  }
}

/**
 * Browsers send `Sec-Fetch-Site` over HTTPS and to loopback, and it stays right behind a proxy that rewrites `Host`.
 * Elsewhere they send `Origin`. A request with neither is from a program, which has no user's cookies to borrow.
 */
function isCrossOrigin(c: Context<Env>): boolean {
  const site = c.req.header('sec-fetch-site')
  if (site !== undefined) return site !== 'same-origin'
  const origin = c.req.header('origin')
  return origin !== undefined && URL.parse(origin)?.host !== (c.req.header('host') ?? new URL(c.req.url).host)
}
