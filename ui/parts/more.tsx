import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { formatNumber } from '../../src/model/counts.ts'

/** How much of something long to show, and the button that shows `step` more while any is left. */
export function useMore(total: number, first: number, step: number): [limit: number, button: VNode | false] {
  const [limit, setLimit] = useState(first)
  return [
    Math.min(limit, total),
    limit < total && (
      <button class="more" onClick={() => setLimit(limit + step)}>
        Show more ({formatNumber(total - limit)} left)
      </button>
    ),
  ]
}
