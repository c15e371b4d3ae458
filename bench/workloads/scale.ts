import { longestPings, operations } from '../measures/operations.ts'
import { backlogs } from '../measures/resources.ts'
import { manySchedules } from '../measures/schedules.ts'
import { searches } from '../measures/search.ts'
import { importTime, statusTime } from '../measures/start-up.ts'
import { childrenTree } from '../measures/tree.ts'
import { against, againstItself, cost, under, type Group } from './workload.ts'

/** How much more still counts as no growth. */
const FLAT = 1.25

export const scale: Group = {
  name: 'scale',
  title: 'Large backlogs',
  workloads: [
    {
      name: 'backlog-100k',
      rounds: 1,
      sides: against(['bullmq'], backlogs(1, 100_000)),
      figures: [
        cost('Backlog of 100,000: time a job', 'µs', 1),
        cost("Backlog of 100,000: worker's peak memory", 'MB', 1),
      ],
    },
    {
      name: 'backlog-1m',
      rounds: 1,
      sides: againstItself(backlogs(1, 1_000_000), 'at 100,000', backlogs(10, 100_000)),
      figures: [
        cost('Backlog of 1,000,000: time a job', 'µs', FLAT),
        cost("Backlog of 1,000,000: worker's peak memory", 'MB', FLAT),
      ],
    },
    {
      name: 'operations',
      rounds: 1,
      sides: againstItself(operations(1_000_000), 'at 1,000', operations(1000)),
      figures: ['enqueue', 'claim', 'cancel', 'stats'].map((call) => cost(`Backlog of 1,000,000: ${call}`, 'µs', 2)),
    },
    {
      name: 'bulk',
      rounds: 1,
      sides: against([], longestPings(200_000)),
      figures: ['fall due', 'are listed', 'are searched', 'are retried', 'are removed'].map((happen) => ({
        ...under(`Longest PING while 200,000 jobs ${happen}`, 50),
        worst: true,
      })),
    },
    ...(['waiting', 'dead'] as const).map((state) => ({
      name: state === 'waiting' ? 'search' : 'search-dead',
      rounds: 1,
      sides: against([], searches(1_000_000, state)),
      figures: [
        ...[
          'search by a field',
          'search for a text',
          'count',
          'search under redact for a word that all hide',
          'count by a field that all have',
          'count under redact by a word that all have',
        ].map((what) => under(`1,000,000 ${state} jobs: ${what}`, 10_000)),
        { ...under(`Longest PING while 1,000,000 ${state} jobs are searched`, 50), worst: true },
      ],
    })),
    {
      name: 'tree',
      rounds: 1,
      sides: against([], childrenTree(100_000)),
      figures: [
        under("100,000 delayed children: read their parent's page", 200),
        under("100,000 completed children: read their parent's page", 200),
        { ...under('Longest PING while that page is read', 50), worst: true },
      ],
    },
    {
      name: 'schedules',
      rounds: 1,
      sides: against([], manySchedules(100_000)),
      figures: [
        under('100,000 schedules: list a page', 50),
        { ...under('Longest PING while 100,000 schedules fire', 50), worst: true },
        { title: '100,000 schedules: fire and run', unit: 'jobs/s' },
      ],
    },
  ],
}

export const startUp: Group = {
  name: 'start-up',
  title: 'Start-up',
  workloads: [
    {
      name: 'import',
      rounds: 1,
      sides: against(['bullmq'], importTime),
      figures: [{ title: 'Import the package', unit: 'ms', target: { bound: 'under', value: 1, ratio: true } }],
    },
    {
      name: 'status',
      rounds: 1,
      sides: against([], statusTime(500)),
      figures: [under('ticketrail status, one queue', 300), under('ticketrail status, added by 500 queues', 1000)],
    },
  ],
}
