// npm start [-- --server redis8|valkey9|<path>]
import { run } from './setup/commands.ts'
import { ensureServer } from './setup/server.ts'

const args = process.argv.slice(2)
await ensureServer(args)
run('npm', 'run', '--silent', 'build')
// Ctrl-C reaches the tour too, since it shares this process group, and its embedded server ends with it.
run(process.execPath, '--import', 'tsx', 'examples/tour.ts', ...args)
