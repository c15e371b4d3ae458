import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

export interface Sample {
  page: string
  /** The line of the page on which its code starts. */
  line: number
  code: string
  /** It is fenced as `ts run`. */
  runs: boolean
}

const FENCED = /^([ \t]*)(`{3,})(.*)\n([^]*?)^\1\2$/gm

/** Paths from the root of the repository. */
export const PAGES = ['.', 'docs'].flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name)),
)

const read = (page: string) => readFileSync(join(ROOT, page), 'utf8')

export function samplesOf(page: string): Sample[] {
  const text = read(page)
  return [...text.matchAll(FENCED)].flatMap(({ 3: info, 4: code, index }) => {
    const [language, flag] = info.trim().split(/\s+/)
    if (language !== 'ts' && language !== 'typescript') return []
    return [{ page, line: text.slice(0, index).split('\n').length + 1, code, runs: flag === 'run' }]
  })
}

/** The targets of the page's links and images, but for those that lead to another site. */
export function linksOf(page: string): string[] {
  const prose = read(page)
    .replace(FENCED, '')
    .replace(/`[^`\n]*`/g, '')
  const links = prose.matchAll(/\]\(([^)\s]+)|\b(?:src|href)="([^"]+)"|^\[[^\]]+\]: (\S+)/gm)
  return [...links].map((link) => link[1] ?? link[2] ?? link[3]).filter((target) => !/^\w+:/.test(target))
}

/** The anchors that GitHub gives the page's headings. */
export function anchorsOf(page: string): string[] {
  return [
    ...read(page)
      .replace(FENCED, '')
      .matchAll(/^#+ (.+)/gm),
  ].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  )
}
