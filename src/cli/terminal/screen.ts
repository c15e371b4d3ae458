import { plural } from '../../model/counts.ts'
import { type Line, print, render } from './output.ts'

// The alternate screen, with no cursor and no wrapping.
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l'
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l'

/** Lends `use` a way to show frames: each in place of the last on a terminal, and one after another elsewhere. */
export async function withScreen(use: (draw: (frame: Line[]) => void) => Promise<void>): Promise<void> {
  const { stdout } = process
  if (!stdout.isTTY) return use((frame) => print([...frame, '']))
  stdout.write(ENTER)
  try {
    await use((frame) => {
      const room = stdout.rows || Infinity
      const shown =
        frame.length > room
          ? [...frame.slice(0, room - 1), `… and ${plural(frame.length - room + 1, 'more line')}`]
          : frame
      stdout.write(`\x1b[H${shown.map((line) => `\x1b[2K${render(line)}`).join('\n')}\x1b[J`)
    })
  } finally {
    stdout.write(LEAVE)
  }
}
