import { inspect } from 'node:util'
import type { Command } from 'commander'
import type { JobInfo } from '../../admin/views.ts'
import type { WaitInfo } from '../../admin/workflow-views.ts'
import { formatDuration } from '../../model/duration.ts'
import type { Rail } from '../../rail.ts'
import { requireQueue, withRail } from '../connection.ts'
import { examples, type JobFlags, jobRef, jsonFlag, keyFlag, noSuchJob } from '../flags.ts'
import { answer, type Line, tagged } from '../terminal/output.ts'
import { fields, table } from '../terminal/table.ts'
import { errorLine, glimpse, moment } from '../terminal/words.ts'

const VALUE_FIELDS = ['data', 'result', 'progress', 'checkpoint'] as const

export function addShowCommand(program: Command): void {
  program
    .command('show')
    .description('Show one job, with its data, runs, steps, waits and logs.')
    .argument('<queue>')
    .argument('[id]')
    .addOption(keyFlag())
    .addOption(jsonFlag())
    .addHelpText('after', examples('show emails <id>', 'show emails --key welcome:42 --json'))
    .action(withRail(showJob))
}

async function showJob(rail: Rail, queue: string, id: string | undefined, flags: JobFlags): Promise<void> {
  const ref = jobRef(id, flags.key)
  await requireQueue(rail, queue)
  const job = await rail.admin.getJob(queue, ref)
  if (!job) throw noSuchJob(queue, ref)
  answer(flags, withTags(job), () => describe(job))
}

function withTags(job: JobInfo): JobInfo {
  const copy = { ...job, steps: job.steps.map((step) => ({ ...step, result: tagged(step.result) })) }
  copy.waits &&= copy.waits.map((wait) => ('data' in wait ? { ...wait, data: tagged(wait.data) } : wait))
  copy.messages &&= copy.messages.map((message) => ({ ...message, data: tagged(message.data) }))
  for (const field of VALUE_FIELDS) if (field in job) copy[field] = tagged(job[field])
  return copy
}

function describeWait(wait: WaitInfo): string {
  const { kind, until, endedAt, message, queue, children } = wait
  if (children) {
    const counts = Object.entries(children).filter(([state, count]) => count > 0 && state !== 'total')
    return [`${children.total} in ${queue}`, ...counts.map(([state, count]) => `${count} ${state}`)].join(', ')
  }
  if (kind === 'sleep') return `${endedAt ? 'slept' : 'sleeps'} until ${until!.toISOString()}`
  if (!endedAt) return `waits for ${message}${until ? ` until ${until.toISOString()}` : ''}`
  return 'data' in wait ? `received ${message} ${glimpse(wait.data)}` : `timed out waiting for ${message}`
}

function describe(job: JobInfo): Line[] {
  const { waits = [], messages = [] } = job
  // It says how much it leaves out of a long string or list. `--json` leaves out nothing.
  const value = (field: (typeof VALUE_FIELDS)[number]): string[] | undefined =>
    field in job ? inspect(job[field], { depth: 20 }).split('\n') : undefined
  const section = (title: string, items: unknown[], lines: Line[]): Line[] =>
    items.length > 0 ? ['', [{ text: title, style: 'bold' }], ...lines] : []
  return [
    ...fields({
      Id: job.id,
      Queue: job.queue,
      State: job.state,
      'Waiting on': job.waitingOn?.map(({ name }) => name).join(', '),
      Parent: job.parent && `${job.parent.id} of ${job.parent.queue}`,
      Key: job.key,
      Group: job.group,
      Priority: job.priority ? String(job.priority) : undefined,
      Enqueued: moment(job.enqueuedAt),
      Due: job.dueAt > job.enqueuedAt ? moment(job.dueAt) : undefined,
      'Next run': job.nextRunAt && moment(job.nextRunAt),
      Ended: job.finishedAt && moment(job.finishedAt),
      Data: value('data'),
      Progress: value('progress'),
      Checkpoint: value('checkpoint'),
      Result: job.resultError ? `not stored. ${errorLine(job.resultError)}` : value('result'),
      Error: job.error && [
        errorLine(job.error),
        ...(job.error.stack?.split('\n').filter((line) => /^\s+at |^Caused by/.test(line)) ?? []),
      ],
    }),
    ...section(
      'Runs',
      job.runs,
      table(job.runs, [
        { title: 'attempt', cell: (run) => run.attempt },
        { title: 'started', cell: (run) => run.startedAt.toISOString() },
        {
          title: 'took',
          right: true,
          cell: (run) => (run.durationMs === undefined ? '-' : formatDuration(run.durationMs)),
        },
        { title: 'outcome', cell: (run) => run.outcome },
        { title: 'worker', cell: (run) => run.worker },
        { title: 'error', optional: true, elastic: true, cell: (run) => errorLine(run.error), style: () => 'red' },
      ]),
    ),
    ...section(
      'Steps',
      job.steps,
      job.steps.map(
        ({ at, name, result }) => `${at.toISOString()}  ${name}${result === undefined ? '' : `: ${glimpse(result)}`}`,
      ),
    ),
    ...section(
      'Waits',
      waits,
      waits.map((wait) => `${wait.since.toISOString()}  ${wait.name}: ${describeWait(wait)}`),
    ),
    ...section(
      'Messages not yet received',
      messages,
      messages.map(({ at, name, data }) => `${at.toISOString()}  ${name}: ${glimpse(data)}`),
    ),
    ...section(
      'Logs',
      job.logs,
      job.logs.map(({ at, text }) => `${at.toISOString()}  ${text}`),
    ),
  ]
}
