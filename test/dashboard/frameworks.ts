import { getRequestListener } from '@hono/node-server'
import express from 'express'
import fastify, { type FastifyRequest } from 'fastify'
import { Hono } from 'hono'
import { dashboard } from '../../src/dashboard/index.ts'
import type { Rail } from '../../src/index.ts'
import { listen } from './board.ts'

/** One of the dashboard's own paths, on purpose: stripping it twice must not go unnoticed. */
export const BASE = '/workers'

const viaHono = (app: Hono) => listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }))

function viaExpress(rail: Rail, basePath?: string) {
  const app = express().use(express.json(), (request: any, _response, next) => {
    request.user = 'operator'
    next()
  })
  return listen(
    app.use(BASE, dashboard(rail, { basePath, authorize: (request: any) => request.user === 'operator' }).node),
  )
}

/** Each mounts a dashboard at `BASE`, lets in only its framework's own kind of request, and gives the origin. */
export const FRAMEWORKS: Record<string, (rail: Rail) => Promise<string>> = {
  Express: (rail) => viaExpress(rail),
  'Express, told its base path': (rail) => viaExpress(rail, BASE),
  async Fastify(rail) {
    const board = dashboard(rail, { basePath: BASE, authorize: (request: FastifyRequest) => request.server === app })
    const app = fastify()
    app.all(BASE, board.node).all(`${BASE}/*`, board.node)
    await app.ready()
    return listen((request, response) => app.routing(request, response))
  },
  Hono(rail) {
    const board = dashboard(rail, {
      basePath: `${BASE}/`,
      authorize: (request: Request) => request.headers.has('host'),
    })
    return viaHono(new Hono().all(`${BASE}/*`, (c) => board.fetch(c.req.raw)))
  },
  'Hono, with mount': (rail) =>
    viaHono(
      new Hono().mount(BASE, dashboard(rail, { authorize: (request: Request) => request.headers.has('host') }).fetch),
    ),
}
