import { type Rule, when } from './check.ts'

/** Anything with pino's or `console`'s methods. */
export interface Logger {
  warn(message: string): void
  error(message: string): void
}

/** Text with its control characters spelled out, so that it cannot drive a terminal or forge a line of a log. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

export const loggerRule: Rule<Logger> = when((value) => {
  const logger = value as Partial<Logger> | null
  return typeof logger?.warn === 'function' && typeof logger.error === 'function'
}, 'an object with warn and error methods, such as console or a pino logger')

/** The logger that the library writes to. Whatever the user's does, it cannot stop a worker. */
export function guardLogger(logger: Logger = console): Logger {
  const write = (level: keyof Logger) => (message: string) => {
    // If it throws or rejects, there is nowhere left to report that.
    new Promise((resolve) => resolve(logger[level](`ticketrail: ${printable(message)}`))).catch(() => {})
  }
  return { warn: write('warn'), error: write('error') }
}
