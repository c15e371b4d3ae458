import { formatNumber } from '../src/model/counts.ts'
import { formatDuration } from '../src/model/duration.ts'
import { now } from './live.ts'

const moment = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' })

export const compact = (value: number): string =>
  formatNumber(value, { notation: 'compact', maximumSignificantDigits: 3 })
export const dateTime = (at: string | number): string => moment.format(new Date(at))
export const capital = (word: string): string => word[0]!.toUpperCase() + word.slice(1)

export function clock(at: string | number): string {
  return new Date(at).toLocaleTimeString(undefined, { hourCycle: 'h23' })
}

export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`
}

/** How long ago, in milliseconds. */
export function since(at: string): number {
  return now() - Date.parse(at)
}

export function relative(at: string): string {
  const seconds = Math.trunc(since(at) / 1000)
  const span = formatDuration(Math.abs(seconds) * 1000)
  return seconds === 0 ? 'now' : seconds > 0 ? `${span} ago` : `in ${span}`
}
