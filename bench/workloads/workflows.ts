import { chores, families, sleepers, threeDays } from '../measures/workflows.ts'
import { against, type Figure, type Group, rate, under } from './workload.ts'

function children(title: string): Figure {
  return { ...rate(title, 5), unit: 'children/s' }
}

export const workflows: Group = {
  name: 'workflows',
  title: 'Steps, progress, logs and children',
  workloads: [
    {
      name: 'steps',
      rounds: 9,
      sides: against(['bullmq'], chores('steps')),
      figures: [rate('Three steps, against three updateData calls', 4)],
    },
    {
      name: 'steps-dbos',
      sides: against(['dbos'], chores('steps')),
      figures: [rate('Three steps, against DBOS on Postgres with synchronous_commit=off', 50)],
    },
    {
      name: 'progress',
      sides: against(['bullmq'], chores('progress')),
      figures: [rate('Three awaited progress reports', 4)],
    },
    {
      name: 'log',
      rounds: 9,
      sides: against(['bullmq'], chores('log')),
      figures: [rate('One awaited log line', 4)],
    },
    {
      name: 'small-families',
      rounds: 9,
      sides: against(['bullmq'], families(2000, 10)),
      figures: [children('2,000 parents of 10 children')],
    },
    {
      name: 'large-family',
      sides: against(['bullmq'], families(1, 10_000)),
      figures: [children('One parent of 10,000 children')],
    },
    {
      name: 'three-days',
      sides: against([], threeDays),
      figures: [under('The test kit runs a three-day workflow with children and a message', 1000)],
    },
    {
      name: 'sleepers',
      rounds: 1,
      sides: against([], sleepers(1_000_000)),
      figures: [
        {
          title: 'A million sleeping workflows: memory for each',
          unit: 'bytes',
          target: { bound: 'under', value: 1000 },
        },
        { title: 'A million sleeping workflows: server CPU', unit: 'ms/s' },
      ],
    },
  ],
}
