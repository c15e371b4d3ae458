// Who takes jobs, and what feeds them: workers, schedules and inboxes.

import { type Command, Option } from 'commander'
import { formatDuration } from '../../model/duration.ts'
import { RailError, show } from '../../model/errors.ts'
import type { Rail } from '../../rail.ts'
import { requireQueue, withRail } from '../connection.ts'
import { usageError } from '../failure.ts'
import { cursorFlag, examples, type JsonFlag, jsonFlag, limitFlag } from '../flags.ts'
import { answer, note, tagged } from '../terminal/output.ts'
import { table } from '../terminal/table.ts'
import { relative } from '../terminal/words.ts'

interface InboxFlags extends JsonFlag {
  limit: number
  cursor?: string
  retry?: string
  remove?: string
}

export function addSourceCommands(program: Command): void {
  program
    .command('workers')
    .description('List the workers, with their hosts, slots and queues.')
    .addOption(jsonFlag())
    .addHelpText('after', examples('workers'))
    .action(withRail(listWorkers))
  program
    .command('schedules')
    .description('List the schedules, with their next ticks.')
    .argument('[queue]')
    .addOption(jsonFlag())
    .addHelpText('after', examples('schedules', 'schedules reports --json'))
    .action(withRail(listSchedules))
  program
    .command('rejected')
    .description('List the inboxes, or the items that one rejected.')
    .argument('[inbox]', `the list's key`)
    .addOption(limitFlag())
    .addOption(cursorFlag())
    .addOption(new Option('--retry <id>', 'push this item onto the list again').conflicts('remove'))
    .option('--remove <id>', 'delete this item')
    .addOption(jsonFlag())
    .addHelpText('after', examples('rejected', 'rejected jobs', 'rejected jobs --retry 1767225600000-0'))
    .action(withRail(rejected))
}

async function listWorkers(rail: Rail, flags: JsonFlag): Promise<void> {
  const workers = await rail.admin.workers()
  answer(flags, workers, () =>
    workers.length === 0
      ? ['There are no workers. Start one with `ticketrail work <module>`.']
      : table(workers, [
          { title: 'worker', cell: (worker) => worker.id },
          { title: 'host', cell: (worker) => worker.host },
          { title: 'pid', right: true, cell: (worker) => String(worker.pid) },
          { title: 'running', right: true, cell: (worker) => `${worker.running.length}/${worker.concurrency}` },
          { title: 'started', right: true, cell: (worker) => relative(worker.startedAt) },
          {
            title: 'lost',
            optional: true,
            cell: (worker) => (worker.alive ? '' : relative(worker.lastSeenAt)),
            style: () => 'red',
          },
          { title: 'queues', elastic: true, cell: (worker) => worker.queues.join(', ') },
        ]),
  )
}

async function listSchedules(rail: Rail, queue: string | undefined, flags: JsonFlag): Promise<void> {
  await requireQueue(rail, queue)
  const schedules = await rail.admin.schedules(queue)
  answer(
    flags,
    schedules.map((schedule) => ({ ...schedule, data: tagged(schedule.data) })),
    () =>
      schedules.length === 0
        ? ['There are no schedules.']
        : table(schedules, [
            { title: 'queue', cell: (schedule) => schedule.queue },
            { title: 'name', cell: (schedule) => schedule.name },
            {
              title: 'rhythm',
              cell: ({ cron, timeZone, everyMs }) =>
                cron ? `${cron} (${timeZone})` : `every ${formatDuration(everyMs!)}`,
            },
            { title: 'next', right: true, cell: ({ next: [next] }) => (next ? relative(next) : '-') },
            { title: 'last', right: true, cell: ({ lastTickAt }) => (lastTickAt ? relative(lastTickAt) : '-') },
            { title: 'skipped', cell: (schedule) => schedule.skipped },
          ]),
  )
}

async function rejected(rail: Rail, inbox: string | undefined, flags: InboxFlags): Promise<void> {
  const id = flags.retry ?? flags.remove
  const inboxes = await rail.admin.inboxes()
  if (inbox === undefined) {
    if (id !== undefined) throw usageError('Name the inbox that rejected this item.')
    return answer(flags, inboxes, () =>
      inboxes.length === 0
        ? ['There are no inboxes.']
        : table(inboxes, [
            { title: 'inbox', cell: (each) => each.name },
            { title: 'waiting', cell: (each) => each.waiting },
            { title: 'rejected', cell: (each) => each.rejected, style: (each) => each.rejected > 0 && 'red' },
          ]),
    )
  }
  if (!inboxes.some(({ name }) => name === inbox))
    throw new RailError('NOT_FOUND', `There is no inbox named ${show(inbox)}. \`ticketrail rejected\` lists them.`)
  if (id === undefined) return listRejected(rail, inbox, flags)
  const isRetry = flags.retry !== undefined
  if (!(await (isRetry ? rail.admin.retryRejected(inbox, id) : rail.admin.removeRejected(inbox, id))))
    throw new RailError('NOT_FOUND', `${show(inbox)} has no rejected item with the id ${show(id)}.`)
  answer(flags, isRetry ? { retried: 1 } : { removed: 1 }, () => [
    isRetry ? 'Pushed the item onto its list again.' : 'Removed the item.',
  ])
}

async function listRejected(rail: Rail, inbox: string, flags: InboxFlags): Promise<void> {
  const { items, cursor } = await rail.admin.rejected(inbox, { limit: flags.limit, cursor: flags.cursor })
  answer(flags, { items: items.map((item) => ({ ...item, raw: tagged(item.raw) })), cursor }, () =>
    items.length === 0
      ? [`${show(inbox)} has no rejected items.`]
      : table(items, [
          { title: 'id', cell: (item) => item.id },
          { title: 'rejected', right: true, cell: (item) => relative(item.at) },
          { title: 'item', elastic: true, cell: (item) => item.item.slice(0, 200) },
          { title: 'reason', elastic: true, cell: (item) => item.reason, style: () => 'red' },
        ]),
  )
  if (cursor && !flags.json) note(`For the next page, add --cursor ${cursor}`)
}
