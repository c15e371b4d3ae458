import { execFileSync } from 'node:child_process'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { defineQueue, type Rail } from '../../src/index.ts'
import { expect, test, until } from '../support/index.ts'

const jobs = defineQueue<string>('jobs')
const serverPid = async (rail: Rail) =>
  Number(/process_id:(\d+)/.exec(await rail.store.read<string>('', 'info', ['server']))![1])

test('a rail whose server crashes starts another, and keeps its jobs', async ({ openRail, folder }) => {
  const rail = openRail({ embedded: folder, callTimeout: '4s' })
  const ran: string[] = []
  const worker = rail.work(jobs.handle(({ data }) => void ran.push(data)))
  await until(() => worker.healthy)
  await rail.enqueue(jobs, 'before', { delay: '1s' })
  process.kill(await serverPid(rail), 'SIGKILL')

  await rail.enqueue(jobs, 'after')
  await until(() => ran.length === 2)
  expect(ran.sort()).toEqual(['after', 'before'])
  // The heartbeat's thread has found the new server too.
  const [{ lastSeenAt }] = await rail.admin.workers()
  await until(async () => (await rail.admin.workers())[0]!.lastSeenAt > lastSeenAt)
})

test('a server that is killed together with its shell is started again', async ({ openRail, folder, logs }) => {
  const rail = openRail({ embedded: folder, callTimeout: '4s' })
  await rail.enqueue(jobs, 'before')
  const group = Number(execFileSync('ps', ['-o', 'pgid=', '-p', String(await serverPid(rail))]).toString())
  process.kill(-group, 'SIGKILL')

  const outcome = await rail.enqueue(jobs, 'after').then(() => 'stored', String)
  expect(outcome, logs.join('\n')).toBe('stored')
})

test('a restart that fails once is tried again', async ({ openRail, folder, logs }) => {
  const rail = openRail({ embedded: folder, callTimeout: '4s' })
  await rail.enqueue(jobs, 'before')
  const kindFile = join(folder, 'server-kind')
  const kind = await readFile(kindFile)
  await writeFile(kindFile, 'another kind')
  process.kill(await serverPid(rail), 'SIGKILL')
  await until(() => logs.some((line) => line.includes('another kind')))
  await writeFile(kindFile, kind)

  const outcome = await rail.enqueue(jobs, 'after').then(() => 'stored', String)
  expect(outcome, logs.join('\n')).toBe('stored')
})
