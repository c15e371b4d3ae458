import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { defineQueue } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'

test('a rail whose embedded server crashes starts another, and keeps its jobs', async ({
  openRail,
  onTestFinished,
}) => {
  const folder = await mkdtemp(join(tmpdir(), 'rail-test-'))
  onTestFinished(() => rm(folder, { recursive: true, force: true }))
  const jobs = defineQueue<string>('jobs')
  const rail = openRail({ embedded: folder, callTimeout: '3s' })
  const ran: string[] = []
  const worker = rail.work(jobs.handle(({ data }) => void ran.push(data)))
  await until(() => worker.healthy)
  await rail.enqueue(jobs, 'before', { delay: '1s' })

  const info = await rail.store.read<string>('', 'info', ['server'])
  process.kill(Number(/process_id:(\d+)/.exec(info)![1]), 'SIGKILL')

  await rail.enqueue(jobs, 'after')
  await until(() => ran.length === 2)
  expect(ran.sort()).toEqual(['after', 'before'])
  // The heartbeat's thread has found the new server too.
  const [{ lastSeenAt }] = await rail.admin.workers()
  await until(async () => (await rail.admin.workers())[0]!.lastSeenAt > lastSeenAt)
})
