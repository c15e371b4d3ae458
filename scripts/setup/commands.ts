import { spawnSync } from 'node:child_process'
import { constants } from 'node:os'

/** Runs a command on this terminal. If it fails, this process exits with its status. */
export function run(command: string, ...args: string[]): void {
  const { status, signal, error } = spawnSync(command, args, { stdio: 'inherit' })
  if (error) fail(`Could not run ${command}: ${error.message}`)
  if (status !== 0) process.exit(status ?? 128 + constants.signals[signal!])
}

/** Runs a command on this terminal, and tells whether it succeeded. */
export function attempt(command: string, ...args: string[]): boolean {
  return spawnSync(command, args, { stdio: 'inherit' }).status === 0
}

/** What a command prints, or `undefined` if it fails or does not exist. */
export function output(command: string, ...args: string[]): string | undefined {
  const { status, stdout } = spawnSync(command, args, { encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } })
  return status === 0 ? stdout : undefined
}

export function isOnPath(program: string): boolean {
  return output('/bin/sh', '-c', 'command -v "$1"', 'sh', program) !== undefined
}

export function fail(message: string): never {
  console.error(message)
  process.exit(1)
}
