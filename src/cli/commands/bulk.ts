import type { Command } from 'commander'
import type { RetryResult, Selection } from '../../admin/types.ts'
import { show } from '../../model/errors.ts'
import type { JobState } from '../../model/states.ts'
import type { Rail } from '../../rail.ts'
import { requireQueue, withRail } from '../connection.ts'
import { EXIT_NO, reportFailure, usageError } from '../failure.ts'
import { examples, type JsonFlag, jsonFlag, noSuchJob, searchFlag, signatureFlag, stateFlag } from '../flags.ts'
import { confirm } from '../terminal/confirm.ts'
import { answer, note } from '../terminal/output.ts'
import { withProgress } from '../terminal/progress.ts'
import { plural } from '../terminal/words.ts'

interface Flags extends JsonFlag {
  search?: string
  signature?: string
  all?: boolean
  state?: JobState
  yes?: boolean
}

const IDS_SHOWN = 10

export function addBulkCommands(program: Command): void {
  const selecting = (name: string): Command =>
    program
      .command(name)
      .argument('<queue>')
      .argument('[ids...]')
      .addOption(searchFlag())
      .addOption(signatureFlag())
      .option('--all', 'every such job')
      .addOption(jsonFlag())
  selecting('retry')
    .description('Give dead jobs fresh attempts.')
    .addHelpText('after', examples('retry emails <id>', 'retry emails --search ECONNRESET', 'retry emails --all'))
    .action(withRail(retry))
  selecting('remove')
    .description('Delete jobs, by default among the dead.')
    .addOption(stateFlag('the state to remove from'))
    .option('-y, --yes', 'do not ask first')
    .addHelpText(
      'after',
      examples('remove emails <id>', 'remove emails --all', 'remove emails --state waiting --search example.org --yes'),
    )
    .action(withRail(remove))
}

function select(ids: string[], { search, signature, all }: Flags): Selection[] {
  const isFiltered = (search ?? signature) !== undefined
  if ([ids.length > 0, isFiltered, all].filter(Boolean).length !== 1)
    throw usageError('Say which jobs, in one way: their ids, --search or --signature, or --all.')
  if (ids.length > 0) return [...new Set(ids)].map((id) => ({ id }))
  return [all ? { all } : ({ search, signature } as Selection)]
}

async function retry(rail: Rail, queue: string, ids: string[], flags: Flags): Promise<void> {
  const total: RetryResult = { retried: 0, keyTaken: [] }
  for (const selection of select(ids, flags)) {
    const { retried, keyTaken } = await withProgress('Retrying', (onProgress) =>
      rail.admin.retry(queue, selection, { onProgress }),
    )
    total.retried += retried
    total.keyTaken = total.keyTaken.concat(keyTaken)
    if ('id' in selection && retried + keyTaken.length === 0)
      process.exitCode = reportFailure(noSuchJob(queue, selection, 'dead job'))
  }
  answer(flags, total, () => [`Retried ${plural(total.retried, 'job')}.`])
  const { keyTaken } = total
  if (keyTaken.length === 0) return
  const shown = keyTaken.slice(0, IDS_SHOWN).join(', ') + (keyTaken.length > IDS_SHOWN ? ', …' : '')
  note(`${plural(keyTaken.length, 'job')} stayed dead, because another job now has the same key: ${shown}`)
  process.exitCode = EXIT_NO
}

async function remove(rail: Rail, queue: string, ids: string[], flags: Flags): Promise<void> {
  const { state, search, signature } = flags
  // A state by itself selects all of its jobs.
  const isWholeState = state !== undefined && ids.length === 0 && (search ?? signature) === undefined
  const selections = select(ids, { ...flags, all: flags.all || isWholeState })
  if (state === 'running') throw usageError('Running jobs cannot be removed. Cancel them first.')
  await requireQueue(rail, queue)
  const isWanted = ids.length > 0 || flags.yes || (await confirmRemoval(rail, queue, flags))
  let total = 0
  for (const selection of isWanted ? selections : []) {
    const { removed } = await withProgress('Removing', (onProgress) =>
      rail.admin.remove(queue, { ...selection, state }, { onProgress }),
    )
    total += removed
    if ('id' in selection && removed === 0)
      process.exitCode = reportFailure(noSuchJob(queue, selection, state && `${state} job`))
  }
  answer(flags, { removed: total }, () => [`Removed ${plural(total, 'job')}.`])
}

/** False if there is nothing to remove. Jobs that no counter covers are counted as far as one page goes. */
async function confirmRemoval(
  rail: Rail,
  queue: string,
  { state = 'dead', search, signature }: Flags,
): Promise<boolean> {
  const isFiltered = (search ?? signature) !== undefined
  let count: number
  let isMore = false
  if (!isFiltered && (state === 'dead' || state === 'waiting' || state === 'delayed')) {
    count = (await rail.admin.stats(queue))[state]
  } else {
    const { jobs, cursor } = await rail.admin.listJobs(queue, { state, search, signature, limit: 1000 })
    count = jobs.length
    isMore = cursor !== undefined
  }
  if (count === 0) return false
  await confirm(
    `remove ${isMore ? 'at least ' : ''}${plural(count, `${isFiltered ? 'matching ' : ''}${state} job`)} from ${show(queue)}`,
  )
  return true
}
