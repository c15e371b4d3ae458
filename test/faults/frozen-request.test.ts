import { expect, test } from '../support/index.ts'
import { jobs } from './jobs.ts'

test('a request that times out promises an expiry only if the server has confirmed its job', async ({
  startServer,
  openRail,
}) => {
  const server = await startServer()
  const rail = openRail({ url: server.url })
  await rail.enqueue(jobs, 'connects')
  await expect(rail.request(jobs, 'unserved', { waitFor: 500 })).rejects.toThrow(/The job expires/)

  server.freeze()
  await expect(rail.request(jobs, 'in the socket', { waitFor: 100 })).rejects.toThrow(/may still run/)
  server.thaw()
})
