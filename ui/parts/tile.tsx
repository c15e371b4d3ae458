import type { VNode } from 'preact'

/** One figure, large. */
export function Tile({
  label,
  value,
  note,
  bad,
}: {
  label: string
  value: string
  note: string
  bad?: boolean
}): VNode {
  return (
    <dl class="tile">
      <dt>{label}</dt>
      <dd class={bad ? 'figure bad' : 'figure'}>{value}</dd>
      <dd class="muted">{note}</dd>
    </dl>
  )
}
