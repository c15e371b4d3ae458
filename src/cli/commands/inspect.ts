import type { Command } from 'commander'
import type { Inspection, StreamInspection } from '../../admin/inspect.ts'
import * as check from '../../model/check.ts'
import { formatNumber } from '../../model/counts.ts'
import { formatDuration } from '../../model/duration.ts'
import { show } from '../../model/errors.ts'
import type { Rail } from '../../rail.ts'
import { withRail } from '../connection.ts'
import { EXIT_NO } from '../failure.ts'
import { examples, type JsonFlag, jsonFlag, numericFlag } from '../flags.ts'
import { answer, type Line } from '../terminal/output.ts'
import { fields, table } from '../terminal/table.ts'

export function addInspectCommand(program: Command): void {
  program
    .command('inspect')
    .description(`Read any stream's consumer groups, or any list, whoever wrote it.`)
    .argument('<key>', 'the whole key: --prefix does not apply')
    .addOption(
      numericFlag(
        '--idle-for <duration>',
        'count a pending entry as idle after this long (default: 1m)',
        check.duration(),
      ),
    )
    .addOption(jsonFlag())
    .addHelpText('after', examples('inspect taskiq', 'inspect orders --idle-for 10s --json'))
    .action(withRail(inspect))
}

async function inspect(rail: Rail, key: string, flags: JsonFlag & { idleFor?: number }): Promise<void> {
  const found = await rail.admin.inspect(key, { idleFor: flags.idleFor })
  answer(flags, found, () => describe(found))
  if (found.type === 'none') process.exitCode = EXIT_NO
}

function describe(found: Inspection): Line[] {
  if (found.type === 'none') return [`There is no key ${show(found.key)}. A list has none while it is empty.`]
  if (found.type === 'stream') return describeStream(found)
  return fields({ List: found.key, Length: formatNumber(found.length), Leftmost: found.head, Rightmost: found.tail })
}

function describeStream({ key, length, idleForMs, groupCount, groups }: StreamInspection): Line[] {
  const bounded = (count: number, isExact: boolean): string => `${isExact ? '' : 'at least '}${formatNumber(count)}`
  const idleTitle = `idle over ${formatDuration(idleForMs)}`
  const consumers = groups.flatMap((group) => group.consumers.map((consumer) => ({ ...consumer, group })))
  const sections = [
    fields({
      Stream: key,
      Length: `${formatNumber(length)}, finished entries included`,
      Groups: `${formatNumber(groupCount)}${groupCount > groups.length ? `, of which ${groups.length} are shown` : ''}`,
    }),
    groups.length > 0 &&
      table(groups, [
        { title: 'group', cell: (group) => group.name, style: () => 'bold' },
        { title: 'lag', right: true, cell: (group) => bounded(group.lag, group.lagIsExact) },
        {
          title: 'oldest undelivered',
          right: true,
          cell: ({ lag, oldestUndeliveredMs: age }) =>
            lag === 0 ? '-' : age === undefined ? 'unknown' : formatDuration(age),
        },
        { title: 'pending', cell: (group) => group.pending },
        {
          title: idleTitle,
          right: true,
          cell: (group) => bounded(group.idle, group.idleIsExact),
          style: (group) => group.idle > 0 && 'red',
        },
        { title: 'consumers', cell: (group) => group.consumerCount },
      ]),
    consumers.length > 0 &&
      table(consumers, [
        { title: 'group', cell: (each) => each.group.name },
        { title: 'consumer', cell: (each) => each.name },
        { title: 'pending', cell: (each) => each.pending },
        {
          title: idleTitle,
          right: true,
          cell: (each) => bounded(each.idle, each.group.idleIsExact),
          style: (each) => each.idle > 0 && 'red',
        },
        {
          title: 'longest idle',
          right: true,
          cell: (each) => (each.pending > 0 ? formatDuration(each.longestIdleMs) : '-'),
        },
        { title: 'last seen', right: true, cell: (each) => `${formatDuration(each.lastSeenMs)} ago` },
      ]),
  ]
  return sections.flatMap((lines) => (lines ? ['', ...lines] : [])).slice(1)
}
