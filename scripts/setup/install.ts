import { existsSync } from 'node:fs'
import { delimiter, resolve } from 'node:path'
import { attempt, fail, isOnPath, output } from './commands.ts'

/** A program, and its package in each package manager that has it. */
export interface Need {
  /** For people: 'a Redis or Valkey server'. */
  what: string
  isMet(): boolean | Promise<boolean>
  apt?: { name: string; oldest?: string }
  brew?: string[]
  /** Installed into `.servers/<folder>`, whose `bin` then leads PATH. */
  conda?: { spec: string; folder: string }
}

interface Route {
  source: string
  /** What someone would type to do it by hand. */
  byHand: string
  /** Whether this machine has the package manager. */
  present: boolean
  install(): boolean
}

export function condaBin(folder: string): string {
  return resolve('.servers', folder, 'bin')
}

function viaApt({ name, oldest = '0' }: NonNullable<Need['apt']>): Route {
  return {
    source: `apt (${name}; no service will be started)`,
    byHand: `sudo apt-get install ${name}`,
    present: isOnPath('apt-get'),
    install() {
      // A package that is there already is someone's own: its version and its service are not ours to change.
      if (output('dpkg-query', '--show', '--showformat=${db:Status-Status}', name) === 'installed') return false
      const script = [resolve('scripts/setup/apt-install.sh'), name, oldest]
      if (process.getuid?.() === 0) return attempt('/bin/sh', ...script)
      return attempt('sudo', ...(process.stdin.isTTY ? [] : ['--non-interactive']), '/bin/sh', ...script)
    },
  }
}

function viaBrew(formula: string[]): Route {
  return {
    source: `Homebrew (${formula.at(-1)})`,
    byHand: `brew install ${formula.join(' ')}`,
    present: isOnPath('brew'),
    install: () => attempt('brew', 'install', ...formula),
  }
}

function viaConda({ spec, folder }: NonNullable<Need['conda']>): Route {
  const client = ['micromamba', 'mamba', 'conda'].find(isOnPath)
  const args = ['create', '-y', '-q', '-p', resolve('.servers', folder), '--override-channels', '-c', 'conda-forge']
  return {
    source: `conda-forge (${spec}, into .servers/${folder})`,
    byHand: `${client ?? 'micromamba'} ${args.join(' ')} '${spec}'`,
    present: client !== undefined,
    install: () => attempt(client!, ...args, spec),
  }
}

async function isMet(need: Need): Promise<boolean> {
  if (await need.isMet()) return true
  if (!need.conda || !existsSync(condaBin(need.conda.folder))) return false
  process.env.PATH = condaBin(need.conda.folder) + delimiter + process.env.PATH
  return need.isMet()
}

/** Installs what is missing, saying so first. If nothing here can, prints the command to run and exits. */
export async function ensure(need: Need): Promise<void> {
  if (await isMet(need)) return
  const { apt, brew, conda } = need
  const routes = [apt && viaApt(apt), brew && viaBrew(brew), conda && viaConda(conda)].filter((route) => !!route)
  const present = routes.filter((route) => route.present)
  for (const route of present) {
    console.log(`Missing ${need.what}. Installing it from ${route.source}.`)
    if (route.install() && (await isMet(need))) return
  }
  const usual = routes.find(({ byHand }) => process.platform === 'darwin' && byHand.startsWith('brew')) ?? routes[0]!
  fail(`Could not install ${need.what}. Run this, then try again:\n\n  ${(present[0] ?? usual).byHand}\n`)
}
