import { type Rail } from '../../src/index.ts'
import { expect, until } from '../support/index.ts'

export const MINUTE = 60_000

export const items = (count: number, options: object = {}) =>
  Array.from({ length: count }, (_, data) => ({ data, ...options }))

/** The codes of the findings about queues. The shared server keeps nothing on disk, which is a finding of its own. */
export async function codes(rail: Rail): Promise<string[]> {
  return (await rail.admin.health()).findings.flatMap(({ queue, code }) => (queue ? [code] : [])).sort()
}

export async function messageOf(rail: Rail, code: string): Promise<string | undefined> {
  return (await rail.admin.health()).findings.find((finding) => finding.code === code)?.message
}

export function expectCodes(rail: Rail, ...expected: string[]): Promise<void> {
  return expect.poll(() => codes(rail), { timeout: 10_000, interval: 20 }).toEqual(expected)
}

export async function completed(rail: Rail, queue: { name: string }, count: number): Promise<void> {
  await until(async () => (await rail.admin.stats(queue.name)).totals.completed >= count)
}

/** Moves the rail's clock to one second past the start of a minute, so that a test has the rest of it. */
export async function nextMinute(rail: Rail): Promise<void> {
  const now = (await rail.admin.stats('any')).at.getTime()
  rail.store.clockOffset += MINUTE - (now % MINUTE) + 1000
}
