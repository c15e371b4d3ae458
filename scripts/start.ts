// npm start [-- --server redis8|valkey9|<path>]
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { run } from './setup/commands.ts'
import { ensureServer } from './setup/server.ts'

const args = process.argv.slice(2)
await ensureServer(args)
run('npm', 'run', '--silent', 'build')

// Ctrl-C ends the tour, and with it the embedded server. This process outlasts them, to delete what they wrote.
const scratch = mkdtempSync(join(tmpdir(), 'tour-'))
process.env.TMPDIR = scratch
process.on('SIGINT', () => {})
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))
run(process.execPath, '--import', 'tsx', 'examples/tour.ts', ...args)
