import type { FindingCode } from '../../admin/health.ts'
import { formatDuration } from '../../model/duration.ts'
import { printable } from '../../model/logger.ts'
import type { Post } from './webhook.ts'

/** A finding, or the failure to look for any. */
export interface Trouble {
  queue?: string
  code: FindingCode | 'unreachable'
  message: string
}

interface Alert extends Trouble {
  status: 'started' | 'ended'
  at: Date
}

function identity({ code, queue }: Trouble): string {
  return `${code} ${queue}`
}

/** Turns readings of what is wrong into the moments at which each trouble starts and ends. */
export class Troubles {
  readonly #open = new Map<string, Alert>()

  update(found: Trouble[], at = new Date()): Alert[] {
    const alerts: Alert[] = []
    const current = new Map(found.map((trouble) => [identity(trouble), trouble]))
    // A server that cannot be read says nothing of its queues, so their findings stand.
    const isBlind = found.some(({ code }) => code === 'unreachable')
    for (const [name, started] of this.#open) {
      if (isBlind || current.has(name)) continue
      this.#open.delete(name)
      const message = `Resolved after ${formatDuration(at.getTime() - started.at.getTime())}.`
      alerts.push({ ...started, status: 'ended', message, at })
    }
    for (const [name, trouble] of current) {
      if (this.#open.has(name)) continue
      const alert: Alert = { ...trouble, status: 'started', at }
      this.#open.set(name, alert)
      alerts.push(alert)
    }
    return alerts
  }
}

export function describeAlert({ queue, code, message }: Alert): string {
  return `${queue === undefined ? '' : `${queue}: `}${code}. ${message}`
}

/** Slack reads `<…>` as a mention or a link, and a finding may quote a job's error. */
function escapeForSlack(text: string): string {
  return printable(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
}

export function toPost(alert: Alert, source: string): Post & Alert {
  const mark = alert.status === 'started' ? '🔴' : '🟢'
  return { text: escapeForSlack(`${mark} [${source}] ${describeAlert(alert)}`), ...alert }
}
