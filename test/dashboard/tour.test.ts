import { execFileSync } from 'node:child_process'
import { mkdtemp, readdir, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { expect, test, until } from '../support/index.ts'

const TOUR = new URL('../../examples/tour.ts', import.meta.url)
const AT_A_TERMINAL = ['--import', 'data:text/javascript,process.stdout.isTTY=true']

function processes() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' }).trim().split('\n')
  const living = rows.map((row) => row.trim().split(/\s+/)).filter(([, , state]) => !state!.startsWith('Z'))
  return living.map(([pid, parent]) => ({ pid: Number(pid), parent: Number(parent) }))
}

function descendants(of: number, all = processes()): number[] {
  return all.filter(({ parent }) => parent === of).flatMap(({ pid }) => [pid, ...descendants(pid, all)])
}

test('without a terminal, the tour tells its story and exits', async ({ startChild }) => {
  const tour = startChild(TOUR)
  expect(await tour.exited, tour.output).toBe(0)
  const sent = [...tour.output.matchAll(/sent +(.+) to .* \(attempt (\d)\)/g)].map(
    ([, subject, n]) => `${subject} ${n}`,
  )
  expect(sent[0]).toBe('Password reset 1')
  expect(sent).toEqual(expect.arrayContaining(['Welcome 2', 'Reminder 1']))
  expect(tour.output).toContain('There is no mailbox')
  expect(tour.output).toContain('7 enqueued: 6 completed, 1 dead, 0 unaccounted for.')
  expect(tour.output).not.toContain('Dashboard')
})

test('at a terminal, it keeps traffic flowing until Ctrl-C, which leaves nothing behind', async ({ startChild }) => {
  const folder = await mkdtemp(join(tmpdir(), 'tour-'))
  onTestFinished(() => rm(folder, { recursive: true }))
  const tour = startChild(TOUR, { execArgv: AT_A_TERMINAL, env: { TMPDIR: folder } })
  const url = new URL((await until(() => /Dashboard: (\S+)/.exec(tour.output), 20_000))[1]!)
  url.pathname = '/api/queues/payments'
  await until(async () => ((await (await fetch(url)).json()) as any).totals.completed >= 2)

  const started = descendants(tour.pid)
  expect(started).not.toEqual([])
  tour.signal('SIGINT')
  expect(await tour.exited, tour.output).toBe(0)
  await until(() => processes().every(({ pid }) => !started.includes(pid)))
  expect((await readdir(folder)).filter((name) => name.startsWith('ticketrail'))).toEqual([])
})
