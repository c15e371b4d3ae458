import { integer, options, type Rule } from '../../model/check.ts'
import type { StartingPoint } from '../../model/definitions.ts'
import { zonedTime } from '../../model/zoned-time.ts'
import { readBody } from '../http.ts'
import { query, queueOf, type Routes } from './route.ts'

const point: Rule<StartingPoint> = (value, name) =>
  value === 'start' || value === 'now' ? value : zonedTime(value, name)

const eventsQuery = options({ from: point })
const replayBody = options({ limit: integer(0) })
const skipBody = options({ asOf: zonedTime })

export const subscriptionRoutes: Routes = (app, { admin }) => {
  app.get('/queues/:queue/events', async (c) =>
    c.json(await admin.countEvents(queueOf(c), eventsQuery(query(c), 'query').from)),
  )
  app.post('/queues/:queue/replay', async (c) => {
    const { from, ...rest } = await readBody(c)
    return c.json(await admin.replay(queueOf(c), point(from, 'body.from'), replayBody(rest, 'body')))
  })
  app.post('/queues/:queue/skip', async (c) =>
    c.json(await admin.skip(queueOf(c), skipBody(await readBody(c), 'body'))),
  )
  app.post('/queues/:queue/seek', async (c) => {
    await admin.seek(queueOf(c), point((await readBody(c)).from, 'body.from'))
    return c.json({})
  })
}
