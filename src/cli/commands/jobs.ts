import type { Command } from 'commander'
import type { JobSummary } from '../../admin/views.ts'
import { formatNumber } from '../../model/counts.ts'
import { show } from '../../model/errors.ts'
import type { JobState } from '../../model/states.ts'
import { UNFINISHED_STATES } from '../../protocol/places.ts'
import type { Rail } from '../../rail.ts'
import { requireQueue, withRail } from '../connection.ts'
import {
  cursorFlag,
  examples,
  type JsonFlag,
  jsonFlag,
  limitFlag,
  searchFlag,
  groupFlag,
  signatureFlag,
  stateFlag,
} from '../flags.ts'
import { answer, type Line, note, tagged } from '../terminal/output.ts'
import { table } from '../terminal/table.ts'
import { errorLine, glimpse, relative } from '../terminal/words.ts'

interface Flags extends JsonFlag {
  state?: JobState
  search?: string
  signature?: string
  group?: string
  limit: number
  cursor?: string
}

export function addJobsCommands(program: Command): void {
  program
    .command('jobs')
    .description(`List a queue's jobs of one state, by default the waiting; or search them all.`)
    .argument('<queue>')
    .addOption(stateFlag('which jobs'))
    .addOption(searchFlag())
    .addOption(signatureFlag())
    .addOption(groupFlag('only the jobs of this group'))
    .addOption(limitFlag())
    .addOption(cursorFlag())
    .addOption(jsonFlag())
    .addHelpText('after', examples('jobs emails', 'jobs emails --state dead --search timeout'))
    .action(withRail(listJobs))
  program
    .command('errors')
    .description(`Count a queue's dead jobs by kind of error.`)
    .argument('<queue>')
    .addOption(jsonFlag())
    .addHelpText('after', examples('errors emails', 'retry emails --signature 3f9a0c41be77'))
    .action(withRail(listErrors))
}

async function listJobs(rail: Rail, queue: string, flags: Flags): Promise<void> {
  const implied = flags.signature !== undefined ? 'dead' : flags.search === undefined ? 'waiting' : undefined
  const { json, state = implied, ...filter } = flags
  await requireQueue(rail, queue)
  const { jobs, cursor } = await rail.admin.listJobs(queue, { state, ...filter })
  answer(flags, { jobs: jobs.map((job) => ({ ...job, data: tagged(job.data) })), cursor }, () =>
    jobs.length > 0
      ? jobTable(jobs, state)
      : [
          `${show(queue)} has no ${state ? `${state} ` : ''}jobs${(filter.search ?? filter.signature ?? filter.group) ? ' that match' : ''}.`,
        ],
  )
  if (json) return
  if (cursor) note(`For the next page, add --cursor ${cursor}`)
  if (jobs.length === 0 && state && !flags.state) await pointToOtherStates(rail, queue)
}

async function pointToOtherStates(rail: Rail, queue: string): Promise<void> {
  const stats = await rail.admin.stats(queue)
  const others = [...UNFINISHED_STATES, 'dead' as const].filter((state) => state !== 'waiting' && stats[state] > 0)
  note(...others.map((state) => `It has ${formatNumber(stats[state])} ${state}: add --state ${state}`))
}

function jobTable(jobs: JobSummary[], state: JobState | undefined): Line[] {
  return table(jobs, [
    { title: 'id', cell: (job) => job.id },
    { title: 'state', optional: true, cell: (job) => (state ? undefined : job.state) },
    {
      title: !state ? 'when' : jobs[0]!.finishedAt ? 'ended' : state === 'delayed' ? 'next run' : 'due',
      right: true,
      cell: (job) => relative(job.finishedAt ?? job.nextRunAt ?? job.dueAt),
    },
    { title: 'priority', optional: true, cell: (job) => job.priority },
    { title: 'failed', optional: true, cell: (job) => job.failedAttempts },
    { title: 'key', optional: true, elastic: true, cell: (job) => job.key },
    { title: 'group', optional: true, elastic: true, cell: (job) => job.group },
    { title: 'data', elastic: true, cell: (job) => glimpse(job.data) },
    { title: 'error', optional: true, elastic: true, cell: (job) => errorLine(job.error), style: () => 'red' },
  ])
}

async function listErrors(rail: Rail, queue: string, flags: JsonFlag): Promise<void> {
  await requireQueue(rail, queue)
  const groups = await rail.admin.deadGroups(queue)
  answer(flags, groups, () =>
    groups.length === 0
      ? [`${show(queue)} has no dead jobs.`]
      : table(groups, [
          { title: 'signature', cell: (group) => group.signature },
          { title: 'jobs', cell: (group) => group.count },
          { title: 'example', cell: (group) => group.example.id },
          { title: 'error', elastic: true, cell: (group) => errorLine(group.example.error), style: () => 'red' },
        ]),
  )
}
