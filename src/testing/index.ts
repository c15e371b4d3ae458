export { type JobRun, runJob, type RunJobOptions } from './run-job.ts'
export { type AdvanceOptions, type TestRail, testRail, type TestRailOptions } from './test-rail.ts'
export type { Drained, DrainOptions } from './drain.ts'
