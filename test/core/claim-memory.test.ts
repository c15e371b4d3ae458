import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { defineQueue, typed } from '../../src/index.ts'
import { expect, gate, test, until } from '../support/index.ts'

setFlagsFromString('--expose-gc')
const collect: () => void = runInNewContext('gc')
const usedMegabytes = () => (collect(), process.memoryUsage().heapUsed / 1e6)

test('a long job does not keep the data and results of the jobs that were claimed with it', async ({
  rail,
  openRail,
}) => {
  const jobs = defineQueue('jobs', { schema: typed<string>() })
  const producer = openRail()
  await producer.enqueue(jobs, 'long')
  for (let count = 0; count < 40; count++) await producer.enqueue(jobs, 'x'.repeat(500_000))
  await producer.close()
  const before = usedMegabytes()

  const held = gate()
  const handler = jobs.handle(({ data }) => (data === 'long' ? held.wait() : data.toUpperCase()))
  let completed = 0
  rail.work(handler, { concurrency: 100 }).on('completed', () => completed++)
  await until(() => completed === 40)

  // The data alone is 20 MB.
  expect(usedMegabytes() - before).toBeLessThan(10)
  held.open()
})
