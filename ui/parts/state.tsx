import type { VNode } from 'preact'
import type { RunInfo } from '../../src/admin/views.ts'
import type { ChildCounts } from '../../src/admin/workflow-views.ts'
import type { JobState } from '../../src/model/states.ts'
import { capital } from '../format.ts'
import { Badge, type Tone } from './health.tsx'

export const TONES: Record<JobState | RunInfo['outcome'] | 'pending' | 'stranded', Tone> = {
  delayed: 'warn',
  pending: 'calm',
  waiting: 'calm',
  running: 'busy',
  suspended: 'busy',
  completed: 'good',
  dead: 'bad',
  cancelled: 'calm',
  expired: 'calm',
  failed: 'bad',
  stranded: 'bad',
  crashed: 'bad',
  postponed: 'warn',
  interrupted: 'warn',
}

export function StateBadge({ state }: { state: keyof typeof TONES }): VNode {
  return <Badge tone={TONES[state]} label={capital(state)} />
}

export function unfinishedOf({ total, completed, dead, cancelled, expired }: ChildCounts): number {
  return total - completed - dead - cancelled - expired
}
