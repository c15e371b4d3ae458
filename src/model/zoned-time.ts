import { date, invalid, type Rule } from './check.ts'

const ZONED = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)$/

/** A time as text. It must name its zone, since the writer's and this machine's may differ. */
export const zonedTime: Rule<Date> = (value, name) => {
  const [text = '', day = ''] = (typeof value === 'string' && ZONED.exec(value)) || []
  // `Date` reads 30 February as a day in March.
  if (!new Date(text).toJSON() || !new Date(day).toJSON()?.startsWith(day))
    throw invalid(name, value, 'a time with its zone, such as 2030-01-31T09:00Z or 2030-01-31T09:00+05:30')
  return new Date(date(new Date(text), name))
}
