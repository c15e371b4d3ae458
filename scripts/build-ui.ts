import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { licencesOf } from './licences.ts'

const root = new URL('../', import.meta.url)

/** Bundles ui/ into a module of strings. Unlike files on disk, these survive whatever bundles the user's app. */
export async function buildUi(): Promise<void> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: fileURLToPath(root),
    entryPoints: ['ui/main.tsx'],
    outdir: 'ui',
    write: false,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox128', 'safari17.5'],
    metafile: true,
  })
  const output = (extension: string): string => outputFiles.find((file) => file.path.endsWith(extension))!.text
  const assets = {
    script: licencesOf(metafile) + output('.js'),
    style: output('.css'),
    icon: `data:image/svg+xml;base64,${await readFile(new URL('ui/icon.svg', root), 'base64')}`,
  }
  const folder = new URL('src/dashboard/generated/', root)
  await mkdir(folder, { recursive: true })
  const lines = Object.entries(assets).map(([name, text]) => `export const ${name}: string = ${JSON.stringify(text)}\n`)
  await writeFile(new URL('assets.ts', folder), lines.join(''))
}
