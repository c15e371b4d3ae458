import { CommanderError } from 'commander'
import { hasCode, RailError, toError } from '../model/errors.ts'
import { printable } from '../model/logger.ts'
import { note } from './terminal/output.ts'

/** The command worked, and its answer is no: there are findings, or there is no such job. */
export const EXIT_NO = 1
/** The command could not do its work. */
export const EXIT_FAILED = 2

/** The library's remedies name its options. Here they are flags. */
const FLAG_FOR = {
  'raise callTimeout': 'raise --timeout',
  'connect({ cluster: nodes })': '--cluster',
  'the redis option': '--redis',
  'deadGroups()': '`ticketrail errors`',
}
/** Flags that go to the library unchecked, under their own names. */
const PASSED_ON = /^(?:options|selection)\.(?=(?:cluster|cursor|prefix|signature|state)\b)/

/** An error's message for this program's user. A URL typed in the wrong place may be quoted in it, with its password. */
export function explain(error: unknown): string {
  const message = toError(error)
    .message.replace(/(\b(?:redis|valkey)s?:\/\/)(?!user:password@)\S*@/g, '$1***@')
    .replace(PASSED_ON, '--')
  return Object.entries(FLAG_FOR).reduce((text, [option, flag]) => text.replace(option, flag), message)
}

/** Tells the user what went wrong, and gives the exit code. */
export function reportFailure(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_FAILED
  note(`ticketrail: ${explain(error)}`)
  if (hasCode(error, 'OUTCOME_UNKNOWN') && error.id) note(`If the job was stored, its id is ${error.id}.`)
  // Neither ours nor the system's: a bug, whose stack is worth reporting.
  if (error instanceof Error && !(error instanceof RailError) && !('syscall' in error))
    note(...(error.stack ?? '').split('\n').filter((line) => line.startsWith('    at ')))
  return hasCode(error, 'NOT_FOUND', 'CANCELLED') ? EXIT_NO : EXIT_FAILED
}

/** The parser quotes a mistyped option whole, and its value may be a password or a webhook's address. */
export function reportUsage(message: string, write: (text: string) => void): void {
  const masked = message.replace(/^error:/, 'ticketrail:').replace(/('-[^=']*=|:\/\/)[^]*'/, `$1…'`)
  write(masked.split('\n').map(printable).join('\n'))
}

export function usageError(message: string): RailError {
  return new RailError('INVALID_OPTION', message)
}
