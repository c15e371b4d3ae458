/** Makes this process's wall clock wrong by `offset` milliseconds. */
export function shiftClock(offset) {
  const now = Date.now.bind(Date)
  Date.now = () => now() + offset
  globalThis.Date = new Proxy(Date, {
    construct: (target, args) => new target(...(args.length > 0 ? args : [Date.now()])),
  })
  Object.defineProperty(performance, 'timeOrigin', { value: performance.timeOrigin + offset })
}
