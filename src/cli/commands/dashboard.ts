import { resolve } from 'node:path'
import { type Command, Option } from 'commander'
import type { ServeOptions } from '../../dashboard/serve.ts'
import * as check from '../../model/check.ts'
import { guardLogger } from '../../model/logger.ts'
import type { Rail } from '../../rail.ts'
import { type ConnectionFlags, usingRail, withRail } from '../connection.ts'
import { examples, flag, type JsonFlag, jsonFlag, numericFlag } from '../flags.ts'
import { StopRequest } from '../stopping.ts'
import { type Line, print } from '../terminal/output.ts'
import { fields } from '../terminal/table.ts'
import { loadWorkerModule } from '../worker-module.ts'
import { concurrencyFlag, graceFlag, work, type WorkFlags } from './work.ts'

type ServeFlags = ServeOptions & JsonFlag

interface DevFlags extends ServeFlags, WorkFlags, ConnectionFlags {
  data: string
  serverPort?: number
}

export function addDashboardCommands(program: Command): void {
  const servingCommand = (name: string): Command =>
    program
      .command(name)
      .addOption(
        numericFlag('-p, --port <port>', `the dashboard's port (default: any free one)`, check.integer(0, 65_535)),
      )
      .option('--host <host>', 'where the dashboard listens (default: 127.0.0.1)')
      .addOption(
        new Option('--token <token>', 'what every request must show (default: a random one)').env('TICKETRAIL_TOKEN'),
      )
      .addOption(jsonFlag())
  servingCommand('dev')
    .description(`Run a local server, the dashboard and a module's worker.`)
    .argument('[module]', 'a file with `export default { handlers, options? }`')
    .option('--data <folder>', 'where the server keeps its data', '.ticketrail')
    .addOption(
      numericFlag(
        '--server-port <port>',
        'open the server on this port of 127.0.0.1, for a URL that stays the same',
        check.integer(1, 65_535),
      ),
    )
    .addOption(concurrencyFlag())
    .addOption(graceFlag())
    .addHelpText('after', examples('dev', 'dev src/worker.ts --port 3001 --server-port 6380'))
    .action((file: string | undefined, _: unknown, command: Command) => dev(file, command.optsWithGlobals<DevFlags>()))
  servingCommand('dashboard')
    .description('Serve the dashboard, /metrics and /health.')
    .option('--read-only', 'refuse every change')
    .addOption(
      flag('--redact <fields>', 'hide these fields of job data, as password,card', (text) =>
        (text as string).split(',').map((field) => field.trim()),
      ),
    )
    .addHelpText('after', examples('dashboard', 'dashboard --port 3001 --read-only --redact password,card'))
    .action(withRail(dashboard))
}

/** Lends `use` the URL of a dashboard. */
async function serving(rail: Rail, flags: ServeFlags, use: (url: string) => Promise<unknown>): Promise<void> {
  const { port, host, token, readOnly, redact } = flags
  const { serveDashboard } = await import('../../dashboard/serve.ts')
  const server = await serveDashboard(rail, { port, host, token, readOnly, redact })
  try {
    await use(server.url)
  } finally {
    await server.close()
  }
}

function dashboard(rail: Rail, flags: ServeFlags): Promise<void> {
  const stop = new StopRequest()
  return serving(rail, flags, (url) => {
    print(flags.json ? [JSON.stringify({ dashboard: url })] : fields({ Dashboard: url }))
    return stop.asked
  })
}

/** REDIS_URL may well name a server that matters, so only a flag turns `dev` away from its own. */
async function dev(file: string | undefined, flags: DevFlags): Promise<void> {
  const { startEmbedded } = await import('../../redis/embedded.ts')
  const hasServer = (flags.url ?? flags.cluster ?? flags.sentinel) !== undefined
  const server = hasServer
    ? undefined
    : await startEmbedded(flags.data, { port: flags.serverPort, logger: guardLogger() })
  try {
    const url = server?.url ?? flags.url
    // So that a `connect()` in the module reaches the same server.
    if (url) process.env.REDIS_URL = url
    const module = file === undefined ? undefined : await loadWorkerModule(file)
    const stop = new StopRequest()
    // The client's options, which may come from the environment, hold another server's credentials.
    await usingRail(server ? { ...flags, url, redis: undefined } : flags, (rail) =>
      serving(rail, flags, (board) => {
        print(flags.json ? [JSON.stringify({ dashboard: board, url: server?.url })] : banner(board, server?.url, flags))
        return module ? work(rail, module, { ...flags, verbose: !flags.json }, stop) : stop.asked
      }),
    )
  } finally {
    await server?.stop()
  }
}

function banner(board: string, url: string | undefined, { data }: DevFlags): Line[] {
  if (url === undefined) return fields({ Dashboard: board })
  return [
    ...fields({ Dashboard: board, Data: resolve(data) }),
    '',
    'For your app, and for other ticketrail commands:',
    `  export REDIS_URL=${url}`,
    '',
  ]
}
