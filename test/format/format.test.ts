import { readFileSync } from 'node:fs'
import { Redis } from 'ioredis'
import { expect, test, type TestServer } from '../support/index.ts'
import { BUNDLED, jobs } from './definitions.ts'
import { flow, flows, LATER_PREFIX, newerFlows, parts } from './later-features.ts'
import { expectWhole } from './whole.ts'

/** Gives the time at which the dump was made. */
async function restore({ socket }: TestServer, format: number): Promise<number> {
  const { at, keys } = JSON.parse(readFileSync(new URL(`format-${format}.json`, import.meta.url), 'utf8'))
  const redis = new Redis(socket)
  for (const [key, dump] of Object.entries<string>(keys)) await redis.restore(key, 0, Buffer.from(dump, 'base64'))
  redis.disconnect()
  return at
}

test.for([
  { format: 1, bundled: [] },
  { format: 2, bundled: BUNDLED },
  { format: 3, bundled: BUNDLED },
])(
  'data stored in format $format opens whole, and every job in it runs',
  async ({ format, bundled }, { startServer, openRail }) => {
    const server = await startServer()
    const at = await restore(server, format)
    await expectWhole(openRail({ url: server.socket, prefix: 'rail' }), at, bundled)
  },
)

test('the workflows, versions and overrides of format 3 go on', async ({ startServer, openRail }) => {
  const server = await startServer()
  const at = await restore(server, 3)
  const rail = openRail({ url: server.socket, prefix: LATER_PREFIX })
  rail.store.clockOffset = at - Date.now()
  const { admin } = rail
  expect(await admin.stats(flows)).toMatchObject({ suspended: 1, tooNew: { count: 1 }, unaccounted: 0 })
  expect(await admin.stats(parts)).toMatchObject({ waiting: 1, delayed: 1, stoppedGroups: { paused: 1 } })
  expect(await admin.getJob(parts, { key: 'failing' })).toMatchObject({ error: { cause: { message: 'root' } } })
  expect(await admin.getSchedule(flows, 'paused')).toMatchObject({ paused: true })
  expect(await admin.limits()).toContainEqual(expect.objectContaining({ name: 'crm', concurrency: 5 }))

  rail.work([flow(newerFlows, 'run again'), parts.handle((job) => job.data)])
  await admin.resume(parts, { group: 'tenant' })
  expect(await rail.result(flows as never, { key: 'workflow' })).toEqual([
    'recorded',
    'alone',
    ['done', 'paused'],
    'kept',
  ])
  expect(await rail.result(flows as never, { key: 'too new' })).toBe('too new')
})

test('a queue in a later format is refused', async ({ rail, redis, prefix, skipLedgerCheck }) => {
  skipLedgerCheck()
  await redis.eval(`redis.call('SET', KEYS[1], cmsgpack.pack({ format = 99 }))`, 1, `${prefix}:{jobs}:state`)
  await expect(rail.enqueue(jobs, 'new')).rejects.toThrow(/format 99, which needs a newer Ticketrail/)
  expect(await redis.exists(`${prefix}:{jobs}:jobs`)).toBe(0)
})
