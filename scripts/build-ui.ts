import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { build } from 'esbuild'
import { licencesOf } from './licences.ts'

/** Bundles ui/ into a module of strings. Unlike files on disk, these survive whatever bundles the user's app. */
export async function buildUi(): Promise<void> {
  const { outputFiles, metafile } = await build({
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
    icon: `data:image/svg+xml;base64,${await readFile('ui/icon.svg', 'base64')}`,
  }
  await mkdir('src/dashboard/generated', { recursive: true })
  const lines = Object.entries(assets).map(([name, text]) => `export const ${name}: string = ${JSON.stringify(text)}\n`)
  await writeFile('src/dashboard/generated/assets.ts', lines.join(''))
}
