// Runs scripts/<name>.ts. Plain JavaScript with no dependencies, because in a fresh clone it installs them first.
import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'

const read = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {})
const { packages } = read('package-lock.json')
const wanted = Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies })
const isInstalled = (path) => read(`${path}/package.json`).version === packages[path].version

if (!wanted.every((name) => isInstalled(`node_modules/${name}`))) {
  console.log('Installing the npm packages: npm ci')
  const { status } = spawnSync('npm', ['ci', '--include=dev', '--no-audit', '--no-fund'], { stdio: 'inherit' })
  if (status !== 0) process.exit(status ?? 1)
}

const { register } = await import('tsx/esm/api')
register()
const [name] = process.argv.splice(2, 1)
await import(`./${name}.ts`)
