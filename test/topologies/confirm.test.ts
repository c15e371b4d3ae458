import { defineQueue, defineTopic, type Job } from '../../src/index.ts'
import { expect, freePort, test as base, type TestServer, until } from '../support/index.ts'
import type { QueueWorker } from '../../src/worker/worker.ts'
import { range, untilState } from '../support/jobs.ts'
import { inSync, isolate, TestCluster } from './fleet.ts'

const jobs = defineQueue<string>('jobs')
const confirm = { replicas: 1 }

const test = base.extend<{ primary: TestServer; replica: TestServer }>({
  primary: async ({ startServer }, use) => use(await startServer()),
  replica: async ({ startServer, primary }, use) => {
    const replica = await startServer({ replicaof: `127.0.0.1 ${primary.port}` })
    await inSync(replica)
    await use(replica)
  },
})

test.concurrent('a write that no replica has is reported as unknown, with its id', async ({
  primary,
  replica,
  openRail,
  prefix,
}) => {
  const patient = openRail({ url: primary.url, confirm })
  await Promise.all(Array.from({ length: 200 }, (_, at) => patient.enqueue(jobs, String(at))))
  expect(await replica.call('HLEN', `${prefix}:{jobs}:jobs`)).toBe(200)

  const rail = openRail({ url: primary.url, confirm, callTimeout: 2500 })
  await rail.admin.getJob(jobs, { id: 'opens a link' })
  await isolate([replica])
  const [job, event] = await Promise.all(
    [rail.enqueue(jobs, 'alone'), rail.publish(defineTopic('orders'), 1)].map((call) => call.catch((error) => error)),
  )
  const unknown = { code: 'OUTCOME_UNKNOWN', message: expect.stringContaining('only 0 of 1 replicas') }
  expect([job, event]).toMatchObject([unknown, unknown])
  expect(await patient.admin.getJob(jobs, { id: job.id })).toMatchObject({ data: 'alone' })
})

test.concurrent('a resend on a new connection does not confirm what the replica lacks', async ({
  primary,
  replica,
  openRail,
  startProxy,
}) => {
  const proxy = await startProxy(primary.url)
  await isolate([replica])
  const lost = proxy.dropReply('sent twice')
  const rail = openRail({ url: proxy.url, confirm, callTimeout: 2500 })
  await expect(rail.enqueue(jobs, 'sent twice')).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' })
  await lost
  expect((await rail.admin.stats(jobs)).waiting).toBe(1)
})

test('a write that waits while its primary is demoted is made again on the new one', async ({
  primary,
  replica,
  openRail,
  startProxy,
}) => {
  const proxy = await startProxy(primary.url)
  const rail = openRail({ url: proxy.url, confirm })
  await isolate([replica])
  const waiting = rail.enqueue(jobs, 'in between')
  await until(async () => (await rail.admin.stats(jobs)).waiting === 1)
  await replica.call('REPLICAOF', 'NO', 'ONE')
  proxy.pointAt(replica.url)
  await primary.call('REPLICAOF', '127.0.0.1', replica.port)
  const { id } = await waiting
  expect(await openRail({ url: replica.url }).admin.getJob(jobs, { id })).toMatchObject({ state: 'waiting' })
})

test('a write is made again if its primary was replaced and came back while the client was stalled', async ({
  primary,
  replica,
  openRail,
  startProxy,
}) => {
  const proxy = await startProxy(primary.url)
  const observer = openRail({ url: primary.url })
  const rejoin = await isolate([replica])
  const waiting = openRail({ url: proxy.url, confirm, callTimeout: '25s' }).enqueue(jobs, 'in between')
  await until(async () => (await observer.admin.stats(jobs)).waiting === 1)
  await until(async () => (await primary.info('blocked_clients')) === '1')
  proxy.stall()
  // The server would close the connection of a WAIT that is blocked when it is demoted.
  await until(async () => (await primary.info('blocked_clients')) === '0')
  await replica.call('REPLICAOF', 'NO', 'ONE')
  await rejoin()
  await primary.call('REPLICAOF', '127.0.0.1', replica.port)
  await inSync(primary)
  await primary.call('REPLICAOF', 'NO', 'ONE')
  await replica.call('REPLICAOF', '127.0.0.1', primary.port)
  await inSync(replica)
  // The new history gets past the offset of the lost write, so WAIT takes that write for confirmed.
  await primary.call('SET', 'filler', 'x'.repeat(100_000))
  proxy.resume()
  const { id } = await waiting
  expect(await observer.admin.getJob(jobs, { id })).toMatchObject({ state: 'waiting' })
})

test('an at-most-once job starts only when a replica knows of its claim', async ({ primary, replica, openRail }) => {
  const once = defineQueue<string>('once', { delivery: 'at-most-once' })
  const observer = openRail({ url: primary.url })
  await observer.enqueue(once, 'charge')
  const rejoin = await isolate([replica])
  const runs: string[] = []
  openRail({ url: primary.url, confirm }).work(once.handle((job) => runs.push(job.data)))
  await until(async () => (await observer.admin.stats(once)).running === 1)
  const waitsSoFar = await primary.timesRun('wait')
  await until(async () => (await primary.timesRun('wait')) >= waitsSoFar + 2)
  expect(await observer.admin.stats(once)).toMatchObject({ running: 1 })
  expect(runs).toEqual([])
  await rejoin()
  await until(() => runs.length)
})

const rows = defineQueue<number>('rows')

// The first run's write reaches only the primary, and its worker then dies. A failover could still undo that write.
test.for<[string, (job: Job, act: () => void) => Promise<unknown>]>([
  ['family', (job) => job.children('rows', rows, [{ data: 1 }])],
  ['step', (job, act) => job.step('pick', () => Math.random()).then(act)],
])('no run acts on the %s of a crashed run until a replica has it', async ([, run], { primary, replica, openRail }) => {
  const observer = openRail({ url: primary.url })
  const { id } = await observer.enqueue(jobs, 'parent')
  let acts = 0
  const handler = jobs.handle((job) => run(job, () => acts++))
  observer.work(rows.handle(() => acts++))
  const rejoin = await isolate([replica])
  const crashing = openRail({ url: primary.url, confirm })
  const first = crashing.work(handler, { id: 'only' }) as QueueWorker
  await until(async () => (await observer.admin.getTimeline(jobs, { id })).entries.length > 0)
  first.abandon()
  await crashing.store.transport.close()

  openRail({ url: primary.url, confirm }).work(handler, { id: 'only' })
  await until(async () => (await observer.admin.stats(jobs)).totals.recovered === 1)
  const waitsSoFar = await primary.timesRun('wait')
  await until(async () => acts > 0 || (await primary.timesRun('wait')) >= waitsSoFar + 4)

  expect([acts, (await observer.admin.stats(rows)).totals.enqueued]).toEqual([0, 0])
  await rejoin()
  await untilState(observer, jobs, id, 'completed')
  expect(acts).toBe(1)
})

test('a write is made again if its Cluster primary is demoted while a new process waits for the witnesses', async ({
  startServer,
  openRail,
}) => {
  const cluster = await TestCluster.start(startServer, { withReplicas: true, nodeTimeout: 15_000 })
  const primary = await cluster.ownerOf('{/registry}')
  const replica = cluster.replicas[cluster.primaries.indexOf(primary)]!
  const owners = await Promise.all(range(20).map((number) => cluster.ownerOf(`{jobs-${number}}`)))
  const queue = defineQueue<string>(`jobs-${owners.indexOf(primary)}`)
  const nowhere = { host: '127.0.0.1', port: await freePort() }
  const witnesses = cluster.primaries.filter((node) => node !== primary)
  const natMap = Object.fromEntries(witnesses.map(({ port }) => [`127.0.0.1:${port}`, nowhere]))
  // Neither can follow the other, so the demoted primary keeps its replication id.
  await isolate([replica, primary])
  await until(async () => (await primary.info('connected_slaves')) === '0')
  const asksSoFar = await primary.timesRun('cluster[|]nodes')
  const evalsSoFar = await replica.timesRun('eval')
  const rail = openRail({ cluster: [primary.url], redis: { natMap } })

  const enqueuing = rail.enqueue(queue, 'kept')
  await until(async () => (await primary.timesRun('cluster[|]nodes')) >= asksSoFar + 3)
  await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER')
  await until(async () => (await primary.info('role')) === 'slave')
  await until(async () => (await replica.timesRun('eval')) > evalsSoFar)
  await primary.call('CONFIG', 'SET', 'masteruser', '', 'masterauth', '')

  const { id } = await enqueuing
  expect(await rail.admin.queues()).toEqual([queue.name])
  expect(await rail.admin.getJob(queue, { id })).toMatchObject({ data: 'kept' })
})
