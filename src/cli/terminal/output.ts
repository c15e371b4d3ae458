// Everything that the commands print goes through here, so that no user's text can drive the terminal.
// Data goes to standard output, and remarks to standard error.

import { styleText } from 'node:util'
import { printable } from '../../model/logger.ts'
import { tag } from '../../model/tag.ts'

export type Style = 'bold' | 'dim' | 'red' | 'yellow' | 'green'

export interface Styled {
  text: string
  style?: Style | undefined
}

/** Text, or pieces of text that have styles. */
export type Line = string | Styled[]

export function render(line: Line): string {
  if (typeof line === 'string') return printable(line)
  const hasColors = process.stdout.isTTY && process.stdout.hasColors()
  return line
    .map(({ text, style }) => (style && hasColors ? styleText(style, printable(text)) : printable(text)))
    .join('')
}

export function print(lines: Line[]): void {
  process.stdout.write(lines.map((line) => `${render(line)}\n`).join(''))
}

export function note(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(''))
}

/** A line of a long-running command's log. */
export function stamped(text: string): string {
  return `${new Date().toISOString()} ${text}`
}

/** With `--json` the value, and otherwise the lines. What `printable` spells out in JSON is still the same JSON. */
export function answer({ json }: { json?: boolean }, value: unknown, lines: () => Line[]): void {
  print(json ? JSON.stringify(value, null, 2).split('\n') : lines())
}

/** A job's data inside the value of an `answer`. Tagging megabytes is slow, so it waits until JSON is printed. */
export function tagged(data: unknown): { toJSON(): unknown } {
  return { toJSON: () => tag(data) }
}
