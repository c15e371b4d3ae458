/** Milliseconds on a monotonic clock that all processes of this machine share. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6
}

/** A wall-clock time on that clock. */
export function instantOf(date: Date): number {
  // Date.now() has whole milliseconds, so the clocks are compared at the moment when it changes.
  const before = Date.now()
  let wall = before
  while (wall === before) wall = Date.now()
  return now() + date.getTime() - wall
}

export async function timed(action: () => Promise<unknown>): Promise<number> {
  const start = now()
  await action()
  return now() - start
}
