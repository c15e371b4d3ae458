import type { Finding, FindingCode } from '../admin/health.ts'
import type { RejectedItem } from '../admin/inboxes.ts'
import type { DeadGroup, ListOptions } from '../admin/listing.ts'
import type { ScheduleInfo } from '../admin/sources.ts'
import type { Failure } from '../admin/trends.ts'
import type { JobInfo, JobSummary } from '../admin/views.ts'
import { clip } from '../model/errors.ts'
import { parseJson } from '../model/json.ts'
import { REDACTED } from '../model/tag.ts'
import { preview, type Tagged } from '../model/tagged.ts'
import { Redaction, toCensor, type Censor, type Redact } from './redaction.ts'

export type JobRow = Omit<JobSummary, 'data'> & { preview: string }

export type JobView = Omit<JobInfo, 'data' | 'result' | 'progress' | 'steps'> & {
  data: Tagged
  result?: Tagged
  progress?: Tagged
  steps: { name: string; at: Date; result: Tagged }[]
}

export type ScheduleView = Omit<ScheduleInfo, 'data'> & { data: Tagged }

export type RejectedView = Omit<RejectedItem, 'raw'> & { bytes: number }

const PREVIEW = 200
const MAX_ITEM = 10_000

/** For the findings about a queue that quote an error, which cannot be redacted away from its job. */
const WITHOUT_ERRORS: Partial<Record<FindingCode, string>> = {
  failing: 'Many recent attempts failed. Open the delayed and dead jobs to see their errors.',
  'dead-letters': 'Jobs have died. Open them to see their errors, then retry or remove them.',
}

/** What a search may see of a job. Finding what was hidden is half the work, and only texts that may quote it need that. */
function searchable({ id, queue, data, key, group, error }: JobSummary, censor: Censor): string {
  if (key === undefined && group === undefined && !error) return `${id}\n${JSON.stringify(censor(data, queue, 'data'))}`
  const hide = new Redaction(censor, queue)
  const json = JSON.stringify(hide.value(data, 'data'))
  const failure = error && `${error.name}: ${hide.text(error.message)}\n${hide.text(error.code) ?? ''}`
  return [id, json, hide.text(key), hide.text(group), failure].join('\n')
}

/** What the API shows of each thing that can hold users' data. All redaction happens here. */
export class Views {
  readonly #censor: Censor | undefined

  constructor(redact: Redact | undefined) {
    this.#censor = toCensor(redact)
  }

  get redacts(): boolean {
    return this.#censor !== undefined
  }

  /** A job in a list: small whatever its size, so without its stack, and with one line of its data. */
  row(job: JobSummary): JobRow {
    const { data, error, ...rest } = this.#summary(job)
    return { ...rest, error: error && { ...error, stack: undefined }, preview: preview(data, PREVIEW) }
  }

  job(job: JobInfo): JobView {
    const hide = new Redaction(this.#censor, job.queue)
    const result = job.result === undefined ? undefined : hide.value(job.result, 'result')
    const progress = job.progress === undefined ? undefined : hide.value(job.progress, 'progress')
    const steps = job.steps.map((step) => ({ ...step, result: hide.value(step.result, 'step') }))
    return {
      ...this.#summary(job, hide),
      result,
      progress,
      resultError: hide.error(job.resultError),
      steps: steps.map((step) => ({ ...step, name: hide.text(step.name) })),
      runs: job.runs.map((run) => ({ ...run, error: hide.error(run.error) })),
      logs: job.logs.map((line) => ({ ...line, text: hide.text(line.text) })),
    }
  }

  /**
   * The server's own search reads stored text, so under `redact` a hit would confirm a guess at a hidden value. Nor may
   * stored text serve as a first sieve, there or here: the time taken and the cursor would tell what got through it.
   */
  search(search: string): Pick<ListOptions, 'search' | 'where'> {
    const censor = this.#censor
    if (!censor) return { search }
    const plain = search.toLowerCase()
    const escaped = JSON.stringify(plain).slice(1, -1)
    return {
      where: (job) => {
        const text = searchable(job, censor).toLowerCase()
        return text.includes(plain) || text.includes(escaped)
      },
    }
  }

  /** Under `redact`, the error shown is that of `example`, the group's job read in full. */
  deadGroup(group: DeadGroup, example: JobInfo | undefined): DeadGroup {
    const error = this.redacts ? example && this.job(example).error : group.example.error
    return { ...group, example: { ...group.example, error } }
  }

  failure(failure: Failure): Failure {
    return this.redacts ? { ...failure, error: `${failure.error.split(':', 1)[0]}: ${REDACTED}` } : failure
  }

  finding(finding: Finding): Finding {
    const general = this.redacts && finding.queue !== undefined && WITHOUT_ERRORS[finding.code]
    return general ? { ...finding, message: general } : finding
  }

  schedule(schedule: ScheduleInfo): ScheduleView {
    return { ...schedule, data: new Redaction(this.#censor, schedule.queue).value(schedule.data, 'data') }
  }

  rejected(inbox: string, { raw, ...rejected }: RejectedItem): RejectedView {
    const shown = { ...rejected, bytes: raw.length }
    if (!this.redacts) return { ...shown, item: clip(rejected.item, MAX_ITEM) }
    const hide = new Redaction(this.#censor, inbox)
    try {
      const item = preview(hide.value(parseJson(rejected.item), 'data'), MAX_ITEM)
      return { ...shown, item, reason: hide.text(rejected.reason) }
    } catch {
      // Without fields there is no telling which part is secret, and a parser's message quotes its input.
      return { ...shown, item: REDACTED, reason: 'It cannot be read as JSON.' }
    }
  }

  #summary(job: JobSummary, hide = new Redaction(this.#censor, job.queue)): JobSummary & { data: Tagged } {
    const data = hide.value(job.data, 'data')
    return { ...job, data, key: hide.text(job.key), group: hide.text(job.group), error: hide.error(job.error) }
  }
}
