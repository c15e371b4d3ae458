// npm run chaos [-- --server redis8|valkey9|<path>] [--seed <number>] [--jobs <count>]
import { run } from './setup/commands.ts'
import { ensureServer } from './setup/server.ts'

const args = process.argv.slice(2)
await ensureServer(args)
run('npm', 'run', '--silent', 'build')
run(process.execPath, '--import', 'tsx', 'chaos/main.ts', ...args)
run('npm', 'run', '--silent', 'chaos:timings')
