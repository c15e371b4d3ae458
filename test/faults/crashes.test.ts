// Which jobs die of crashes. A worker that is started again under the same id takes its jobs back at once.
import { defineQueue } from '../../src/index.ts'
import { describe, expect, gate, test as base, until } from '../support/index.ts'
import { completed, untilState } from '../support/jobs.ts'
import { jobs, outcomes, planned } from './jobs.ts'

const POD = { options: { id: 'pod' } }

const test = base.extend<{ supervise: (setup?: object) => any }>({
  /** Starts a worker process again whenever `until` finds it dead. */
  supervise: ({ startChild, url, prefix }, use) =>
    use((setup) => {
      const input = { connection: { url, prefix }, queues: { jobs: {} }, ...POD, ...setup }
      const lives = []
      const current = () => {
        if (!lives.at(-1)?.alive)
          lives.push(startChild(new URL('../support/worker-process.js', import.meta.url), { input }))
        return lives.at(-1)
      }
      return { current, until: (condition) => until(() => condition(current()), 80_000) }
    }),
})

describe.concurrent('crashes', () => {
  test('poison jobs that keep arriving die, on any queue, and the long jobs beside them do not', async ({
    rail,
    supervise,
  }) => {
    const other = defineQueue('other')
    const pod = supervise({ queues: { jobs: {}, other: {} } })
    await rail.enqueueMany(jobs, planned(3, { sleep: 1500 }))
    for (const queue of [jobs, other]) {
      await pod.until(async () => (await rail.admin.stats(jobs)).waiting === 0)
      const { id } = await rail.enqueue(queue, { crash: true })
      await pod.until(async () => (await rail.admin.getJob(queue, { id })).state === 'dead')
    }
    await pod.until(async () => (await rail.admin.stats(jobs)).totals.completed === 3)
  })

  test.for([
    ['only after a while', {}],
    ['while it has a child', { child: true }],
  ] as const)('a job that kills its worker %s dies too', async ([, plan], { rail, supervise }) => {
    const { id } = await rail.enqueue(jobs, { ...plan, sleep: 200, crash: true })
    await supervise().until(async () => (await rail.admin.stats(jobs)).dead)
    expect((await rail.admin.getJob(jobs, { id })).error.message).toContain('keeps killing its worker')
  })

  test('after two restarts, all of the jobs run at once again, and new ones beside them', async ({
    rail,
    supervise,
  }) => {
    const pod = supervise()
    await rail.enqueueMany(jobs, planned(9, { hold: true }))
    for (let restarts = 0; restarts < 2; restarts++) {
      await pod.current().waitFor('started', 9, 20_000)
      await pod.current().kill()
    }
    await pod.current().waitFor('started', 9, 20_000)
    await rail.enqueue(jobs, {})
    await completed(rail, jobs, 1)
  })

  test('a kill during a graceful stop counts against no job', async ({ rail, redis, prefix, startWorker }) => {
    const { id } = await rail.enqueue(jobs, { hold: true })
    const worker = await startWorker(POD)
    await worker.waitFor('started')
    worker.signal('SIGTERM')
    const [held] = await redis.keys(`${prefix}:{jobs}:held:*`)
    await until(() => redis.hexists(held, 'stopped'))
    await worker.kill()
    rail.work(
      jobs.handle(() => {}),
      POD.options,
    )
    await completed(rail, jobs, 1)
    expect(await outcomes(rail, id)).toEqual(['interrupted', 'completed'])
  })
})

/** Makes a stored job look as if it had been in crashes. */
async function accuse(redis, prefix, id, metadata) {
  const key = `${prefix}:{jobs}:jobs`
  const record = await redis.hget(key, id)
  await redis.hset(key, id, record.replace('{', `${JSON.stringify(metadata).slice(0, -1)},`))
}

test('a job that is to blame waits for every rail of the process to be idle, and nothing starts meanwhile', async ({
  rail,
  openRail,
  redis,
  prefix,
}) => {
  const other = defineQueue('other')
  const [long, ran] = [gate(), []]
  await rail.enqueue(other, 'long')
  openRail().work(other.handle(({ data }) => (data === 'long' ? long.wait() : void ran.push(data))))
  await until(() => long.arrivals)
  const { id } = await rail.enqueue(jobs, 'suspect', { attempts: 5 })
  await accuse(redis, prefix, id, { crashes: 3, blame: 2 })
  const handler = jobs.handle(({ data }) => void ran.push(data))

  // Claimed as an ordinary job, it is handed back to the suspects, and claimed again from there.
  const stopping = rail.work(handler)
  await untilState(rail, jobs, id, 'running')
  await stopping.stop()
  expect(await redis.zrange(`${prefix}:{jobs}:suspects`, 0, -1)).toEqual([id])

  rail.work(handler)
  await untilState(rail, jobs, id, 'running')
  await rail.ping()
  await rail.enqueue(other, 'late')
  await rail.admin.stats(other)
  expect(ran).toEqual([])
  long.open()
  await until(() => ran.length === 2)
  expect(ran).toEqual(['suspect', 'late'])
})
