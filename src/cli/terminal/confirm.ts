import { createInterface } from 'node:readline'
import { RailError } from '../../model/errors.ts'
import { printable } from '../../model/logger.ts'
import { usageError } from '../failure.ts'

/** Resolves if the person at the terminal agrees to `action`, such as 'remove 3 jobs'. */
export async function confirm(action: string): Promise<void> {
  if (!process.stdin.isTTY)
    throw usageError(`This would ${action}, and there is no terminal to ask at. Add --yes to go ahead.`)
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const reply = await new Promise<string | undefined>((resolve) => {
    terminal.once('close', () => resolve(undefined))
    terminal.question(printable(`This will ${action}, for good. Go ahead? [y/N] `), resolve)
  })
  terminal.close()
  if (reply === undefined) process.stderr.write('\n')
  if (!/^y(es)?$/i.test(reply?.trim() ?? '')) throw new RailError('CANCELLED', 'Nothing was changed.')
}
