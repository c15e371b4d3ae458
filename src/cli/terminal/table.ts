import stringWidth from 'string-width'
import { formatNumber } from '../../model/counts.ts'
import { printable } from '../../model/logger.ts'
import type { Line, Style, Styled } from './output.ts'

interface Column<Row> {
  title: string
  cell: (row: Row) => string | number | undefined
  style?: (row: Row) => Style | false
  /** Numbers are on the right in any case. */
  right?: boolean
  /** Left out when no row has anything in it. */
  optional?: boolean
  /** Free text, which is cut to fit the terminal. Names and ids never are, since people copy them. */
  elastic?: boolean
}

const GAP = '  '
const ELASTIC = { min: 16, max: 120 }

/** `text` is printable, and comes back at most `width` columns wide. */
function cut(text: string, width: number): string {
  if (text.length <= 4 * width && stringWidth(text) <= width) return text
  const characters = Array.from(text.slice(0, 2 * width)).slice(0, width - 1)
  while (stringWidth(characters.join('')) >= width) characters.pop()
  return `${characters.join('')}…`
}

export function table<Row>(rows: Row[], columns: Column<Row>[]): Line[] {
  const laid = columns
    .map((column) => ({ ...column, values: rows.map((row) => column.cell(row) ?? '') }))
    .filter(({ optional, values }) => !optional || values.some(Boolean))
    .map(({ values, ...column }) => {
      const texts = [
        column.title.toUpperCase(),
        ...values.map((value) => (typeof value === 'number' ? formatNumber(value) : printable(value))),
      ]
      const widest = texts.reduce((most, text) => Math.max(most, stringWidth(text)), 0)
      const right = column.right ?? values.some((value) => typeof value === 'number')
      return { ...column, texts, right, width: column.elastic ? Math.min(widest, ELASTIC.max) : widest }
    })

  const elastic = laid.filter((column) => column.elastic)
  const total = laid.reduce((sum, { width }) => sum + width + GAP.length, -GAP.length)
  for (let excess = total - (process.stdout.columns || Infinity); excess > 0; excess--) {
    const widest = elastic.sort((a, b) => b.width - a.width)[0]
    if (!widest || widest.width <= ELASTIC.min) break
    widest.width--
  }

  return Array.from({ length: rows.length + 1 }, (_, at) => {
    const cells = laid.slice(0, laid.findLastIndex(({ texts }) => texts[at] !== '') + 1)
    return cells.map(({ texts, width, right, style }, index): Styled => {
      const text = cut(texts[at]!, width)
      const padding = ' '.repeat(width - stringWidth(text))
      const padded = right ? padding + text : index === cells.length - 1 ? text : text + padding
      return { text: (index > 0 ? GAP : '') + padded, style: at === 0 ? 'dim' : style?.(rows[at - 1]!) || undefined }
    })
  })
}

/** Labels with their values, some of several lines. One without a value is left out. */
export function fields(values: Record<string, string | string[] | undefined>): Line[] {
  const width = Math.max(...Object.keys(values).map((label) => label.length))
  return Object.entries(values).flatMap(([label, value = []]) =>
    [value]
      .flat()
      .map((text, at): Line => [{ text: (at === 0 ? label : '').padEnd(width) + GAP, style: 'dim' }, { text }]),
  )
}
