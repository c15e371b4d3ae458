// Who takes jobs, and what feeds them: workers and schedules.

import type { Command } from 'commander'
import { formatDuration } from '../../model/duration.ts'
import type { Rail } from '../../rail.ts'
import { requireQueue, withRail } from '../connection.ts'
import { examples, type JsonFlag, jsonFlag } from '../flags.ts'
import { answer, tagged } from '../terminal/output.ts'
import { table } from '../terminal/table.ts'
import { relative } from '../terminal/words.ts'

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
