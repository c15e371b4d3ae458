import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from '../harness/paths.ts'
import { GROUPS, WORKLOADS } from '../workloads/index.ts'
import type { Workload } from '../workloads/workload.ts'
import { renderChart } from './chart.ts'
import type { Results } from './results.ts'
import { cellsOf, formatRatio, HEADINGS, isRate, rowsOf, type Row } from './rows.ts'

const PAGE = join(ROOT, 'docs/performance.md')
const CHART = join(ROOT, 'docs/performance.svg')
const GENERATED = /(?<=<!-- figures:start[^>]*-->\n)[^]*(?=<!-- figures:end -->)/

/** A lead over BullMQ below this is called small. */
const SMALL_LEAD = 2

function table(rows: Row[]): string {
  const cells = rows.map(cellsOf)
  const line = (texts: string[]): string =>
    `| ${texts.filter((_, column) => cells.some((row) => row[column])).join(' | ')} |`
  return [HEADINGS, HEADINGS.map(() => '---'), ...cells].map(line).join('\n')
}

function list(heading: string, items: string[]): string[] {
  return items.length > 0 ? [`### ${heading}`, items.map((item) => `- ${item}`).join('\n')] : []
}

function smallLeads(rows: Row[]): string[] {
  return rows.flatMap(({ figure, peer, ratio }) => {
    if (peer?.label !== 'BullMQ' || ratio === undefined) return []
    const lead = isRate(figure) ? ratio : 1 / ratio
    if (lead >= SMALL_LEAD) return []
    return [`${figure.title}: ${formatRatio(ratio)} BullMQ's${lead < 1 ? ', so BullMQ is ahead' : ''}.`]
  })
}

/** Renders the saved results into the page's generated section and its chart. */
export function writePage(results: Results): void {
  const saved = WORKLOADS.flatMap(({ name }) => results[name] ?? [])
  const settings = [...new Set(saved.map(({ setting }) => setting))]
  if (settings.length === 0) throw new Error('There are no saved results. Run some workloads first.')
  if (settings.length > 1) {
    throw new Error(`The saved results come from different set-ups. Run them again on one:\n${settings.join('\n')}`)
  }
  const rowsIn = (workloads: Workload[]): Row[] =>
    workloads.flatMap((workload) => {
      const result = results[workload.name]
      return result ? rowsOf(workload, result.samples) : []
    })
  const rows = rowsIn(WORKLOADS)
  const dates = [...new Set(saved.map(({ date }) => date))].sort()
  const missed = rows.filter(({ met }) => met === false).map(({ figure }) => figure.title)
  const unmeasured = WORKLOADS.filter(({ name }) => !results[name]).map(({ name }) => `\`${name}\``)

  const blocks = [
    `Measured with \`npm run bench\` on ${dates.join(', ')}. ${settings[0]}`,
    "![Ticketrail's rate as a multiple of BullMQ's, for each workload](performance.svg)",
    ...GROUPS.flatMap(({ title, workloads }) => {
      const own = rowsIn(workloads)
      return own.length > 0 ? [`### ${title}`, table(own)] : []
    }),
    ...list('Where the lead is small, or BullMQ is ahead', smallLeads(rows)),
    ...list('Targets missed', missed),
    ...list('Not measured', unmeasured),
  ]
  const page = readFileSync(PAGE, 'utf8')
  if (!GENERATED.test(page)) throw new Error(`${PAGE} has lost its figures:start and figures:end comments.`)
  const section = `\n${blocks.join('\n\n')}\n\n`
  writeFileSync(
    PAGE,
    page.replace(GENERATED, () => section),
  )
  writeFileSync(CHART, renderChart(rows))
}
