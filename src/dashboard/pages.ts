import { createHash } from 'node:crypto'
import { Hono } from 'hono'
import { icon, script, style } from './generated/assets.ts'
import type { Env } from './http.ts'

const hash = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`

export const CONTENT_SECURITY_POLICY: string = [
  `default-src 'none'`,
  `script-src ${hash(script)}`,
  `style-src ${hash(style)}`,
  `connect-src 'self'`,
  `img-src data:`,
  `base-uri 'none'`,
  `form-action 'none'`,
  `frame-ancestors 'none'`,
  `require-trusted-types-for 'script'`,
].join('; ')

/**
 * Every view is this one document, which names no URL. The script finds the mount point by taking `depth` segments off
 * the browser's own address, so it works whatever frameworks and proxies have stripped on the way.
 */
export const pages: Hono<Env> = new Hono<Env>().on(
  'GET',
  ['/', '/queue/*', '/workers', '/schedules', '/topics', '/inboxes'],
  (c) =>
    c.html(`<!doctype html>
<html lang="en" data-depth="${c.req.path.split('/').filter(Boolean).length}" data-read-only="${c.var.readOnly}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Ticketrail</title>
<link rel="icon" href="${icon}">
<style>${style}</style>
</head>
<body>
<noscript>The dashboard needs JavaScript.</noscript>
<script type="module">${script}</script>
</body>
</html>`),
)
