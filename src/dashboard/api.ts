import { Hono, type Context } from 'hono'
import { plainSelectionRules, requireOne, type Selection } from '../admin/bulk.ts'
import { survey } from '../admin/health.ts'
import { stateRule as state } from '../admin/listing.ts'
import { existingName } from '../admin/names.ts'
import type { Rail } from '../index.ts'
import { integer, notBoth, options, text, type Rule } from '../model/check.ts'
import { defineQueue, nameRule } from '../model/definitions.ts'
import { RailError, show } from '../model/errors.ts'
import { parseJson } from '../model/json.ts'
import { zonedTime } from '../model/zoned-time.ts'
import { readBody, Refused, type Env } from './http.ts'
import { fromSegment } from './segment.ts'
import type { Views } from './views.ts'

type Admin = Rail['admin']

/** How long one request may search before it answers with what it has, and a cursor. */
const SEARCH_MS = 400
const SPARKLINE_MINUTES = 30

const string = text(10_000)

/** An integer in a query string. */
function count(max: number): Rule<number> {
  return (value, name) => integer(1, max)(/^\d+$/.test(value as string) ? Number(value) : value, name)
}

const listQuery = options({ state, search: string, signature: string, cursor: string, limit: count(1000) })
const minutesQuery = options({ count: count(1440) })
const rejectedQuery = options({ inbox: string, cursor: string, limit: count(1000) })
const retryBody = options(plainSelectionRules)
const removeBody = options({ ...plainSelectionRules, state })

/** A request's query, without empty parameters and the token. */
function query(c: Context<Env>): Record<string, string> {
  return Object.fromEntries(Object.entries(c.req.query()).filter(([name, value]) => value !== '' && name !== 'token'))
}

function queueOf(c: Context<Env>): string {
  return fromSegment(c.req.param('queue')!)
}

/** Which rejected items a request means. There is no `id` only if it says `all: true`. */
async function readItems(c: Context<Env>): Promise<{ inbox: string; id?: string }> {
  const body = await readBody(c)
  notBoth(body, 'body', 'id', 'all')
  const inbox = string(body.inbox, 'body.inbox')
  const isAll = body.all !== undefined && plainSelectionRules.all(body.all, 'body.all')
  return isAll ? { inbox } : { inbox, id: string(body.id, 'body.id') }
}

/** The JSON API, as docs/http-api.md describes it. */
export function api({ admin, store }: Rail, views: Views): Hono<Env> {
  const app = new Hono<Env>()

  app.get('/overview', async (c) => {
    const { queues, findings } = await survey(store)
    return c.json({ queues, findings: findings.map((finding) => views.finding(finding)) })
  })
  app.get('/activity', async (c) => {
    const read = async (queue: string): Promise<object> => {
      const minutes = await admin.minutes(queue, SPARKLINE_MINUTES)
      return {
        queue,
        completed: minutes.map((minute) => minute.completed),
        failedAttempts: minutes.map((minute) => minute.failedAttempts),
      }
    }
    return c.json({ activity: await Promise.all((await admin.queues()).map(read)) })
  })
  app.get('/workers', async (c) => c.json({ workers: await admin.workers() }))
  app.get('/topics', async (c) => c.json({ topics: await admin.topics() }))
  app.get('/schedules', async (c) =>
    c.json({ schedules: (await admin.schedules()).map((schedule) => views.schedule(schedule)) }),
  )

  app.get('/inboxes', async (c) => c.json({ inboxes: await admin.inboxes() }))
  app.get('/rejected', async (c) => {
    const { inbox, ...paging } = rejectedQuery(query(c), 'query')
    const name = string(inbox, 'query.inbox')
    const { items, cursor } = await admin.rejected(name, paging)
    return c.json({ items: items.map((item) => views.rejected(name, item)), cursor })
  })
  app.post('/rejected/retry', async (c) => {
    const { inbox, id } = await readItems(c)
    return c.json(
      id ? { retried: await admin.retryRejected(inbox, id) } : await admin.retryRejected(inbox, { all: true }),
    )
  })
  app.post('/rejected/remove', async (c) => {
    const { inbox, id } = await readItems(c)
    return c.json(
      id ? { removed: await admin.removeRejected(inbox, id) } : await admin.removeRejected(inbox, { all: true }),
    )
  })

  // A mistyped name must neither read as a healthy, empty queue, nor make one.
  app.use('/queues/:queue/*', async (c, next) => {
    await existingName(store, queueOf(c))
    return next()
  })
  app.route('/queues/:queue', queueApi(admin, views))
  app.route('/queues/:queue', jobApi(admin, views))
  return app
}

function queueApi(admin: Admin, views: Views): Hono<Env> {
  const app = new Hono<Env>()

  app.get('/', async (c) => c.json(await admin.stats(queueOf(c))))
  app.get('/timings', async (c) => c.json(await admin.timings(queueOf(c))))
  app.get('/minutes', async (c) =>
    c.json({ minutes: await admin.minutes(queueOf(c), minutesQuery(query(c), 'query').count) }),
  )
  app.get('/failures', async (c) =>
    c.json({ failures: (await admin.failures(queueOf(c))).map((failure) => views.failure(failure)) }),
  )

  for (const action of ['pause', 'resume', 'reconcile'] as const) {
    app.post(`/${action}`, async (c) => {
      await admin[action](queueOf(c))
      return c.json({})
    })
  }
  app.post('/seek', async (c) => {
    const { from } = await readBody(c)
    await admin.seek(queueOf(c), from === 'start' || from === 'now' ? from : zonedTime(from, 'body.from'))
    return c.json({})
  })
  app.post('/run-schedule', async (c) =>
    c.json(await admin.runSchedule(queueOf(c), string((await readBody(c)).name, 'body.name')), 201),
  )
  return app
}

function jobApi(admin: Admin, views: Views): Hono<Env> {
  const app = new Hono<Env>()

  function select(given: ReturnType<typeof retryBody>): Selection {
    // Checked here too, since under `redact` a search turns into another selection.
    requireOne(given)
    const { search, ...rest } = given
    if (search === undefined) return rest as Selection
    // A `where` only narrows a selection, so without a signature it narrows all.
    return { ...(views.redacts && !rest.signature && { all: true }), ...rest, ...views.search(search) } as Selection
  }

  app.get('/jobs', async (c) => {
    const { search, ...rest } = listQuery(query(c), 'query')
    const { jobs, cursor } = await admin.listJobs(queueOf(c), {
      ...rest,
      ...(search && views.search(search)),
      state: state(rest.state, 'query.state'),
      within: SEARCH_MS,
    })
    return c.json({ jobs: jobs.map((job) => views.row(job)), cursor })
  })
  app.get('/jobs/:id', async (c) => {
    const id = c.req.param('id')
    const job = await admin.getJob(queueOf(c), { id })
    if (job) return c.json(views.job(job))
    throw new Refused(
      404,
      'NOT_FOUND',
      `There is no job ${show(id)}. It may have been removed, or have left the history.`,
    )
  })
  app.get('/dead-groups', async (c) => {
    const groups = []
    for (const group of await admin.deadGroups(queueOf(c))) {
      const example = views.redacts ? await admin.getJob(queueOf(c), { id: group.example.id }) : undefined
      groups.push(views.deadGroup(group, example))
    }
    return c.json({ groups })
  })

  app.post('/jobs', async (c) => {
    const body = await readBody(c)
    notBoth(body, 'body', 'data', 'json')
    const { data, json, at, replyTo, ...rest } = body
    if (data === undefined && typeof json !== 'string') {
      throw new RailError('INVALID_OPTION', `The body has no "data". Send {"data": …}, with any options beside it.`)
    }
    const value = typeof json === 'string' ? parseJson(json) : data
    const added = await admin.enqueue(queueOf(c), value, {
      ...rest,
      at: at === undefined ? undefined : zonedTime(at, 'body.at'),
      replyTo: replyTo === undefined ? undefined : defineQueue(nameRule(replyTo, 'body.replyTo')),
    })
    return c.json(added, added.duplicate ? 200 : 201)
  })
  app.post('/jobs/:id/cancel', async (c) =>
    c.json({ cancelled: await admin.cancel(queueOf(c), { id: c.req.param('id') }) }),
  )
  app.post('/jobs/:id/run-now', async (c) =>
    c.json({ moved: await admin.runNow(queueOf(c), { id: c.req.param('id') }) }),
  )
  app.post('/retry', async (c) => c.json(await admin.retry(queueOf(c), select(retryBody(await readBody(c), 'body')))))
  app.post('/remove', async (c) => {
    const { state, ...given } = removeBody(await readBody(c), 'body')
    return c.json(await admin.remove(queueOf(c), { ...select(given), state }))
  })
  return app
}
