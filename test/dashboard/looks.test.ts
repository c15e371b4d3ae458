// With SCREENSHOTS=<folder>, this also saves a picture of each page, in both themes at both widths.

import { SECTIONS } from '../../src/dashboard/sections.ts'
import { expect, until } from '../support/index.ts'
import { openBoard } from './board.ts'
import { test } from './browser.ts'
import { stockShop } from './shop.ts'

const folder = process.env.SCREENSHOTS
const THEMES = ['light', 'dark'] as const

/** Runs in the page, and lists what is wrong with its looks. */
const FLAWS = `(() => {
  const flaws = []
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true })
  const luminance = (layers) => {
    for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1) }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
  }
  for (const element of document.querySelectorAll('.badge, .tally, .faint, .muted, .bad:not(.dot), small')) {
    const layers = []
    for (let at = element; at; at = at.parentElement) layers.unshift(getComputedStyle(at).backgroundColor)
    const [back, front] = [luminance(layers), luminance([getComputedStyle(element).color])]
    const contrast = Math.max(back / front, front / back)
    if (contrast < 4.5) flaws.push(element.className + ' has a contrast of ' + contrast)
  }
  for (const button of document.querySelectorAll('td .button')) {
    if (button.getBoundingClientRect().right > button.closest('.table').getBoundingClientRect().right)
      flaws.push(button.textContent + ' is out of view')
  }
  for (const table of document.querySelectorAll('.table')) {
    if (table.scrollWidth > table.clientWidth) flaws.push('a table is cut off: ' + table.querySelector('tr').textContent)
  }
  if (document.documentElement.scrollWidth > innerWidth) flaws.push('the page scrolls sideways')
  for (const link of document.querySelectorAll('a')) if (!link.pathname.startsWith('/ops/')) flaws.push(link.href)
  for (const problem of document.querySelectorAll('[role=alert]')) flaws.push(problem.textContent)
  if (/No such/.test(document.title)) flaws.push(document.title)
  return [...new Set(flaws)]
})()`

test(
  'every page opens under a base path, and is legible in the light at 1280 px and in the dark on a phone',
  { timeout: 180_000 },
  async ({ page, rail, redis, prefix }) => {
    const paths = ['/', ...SECTIONS.map((name) => `/${name}`), ...(await stockShop(rail, redis, prefix))]
    const { base } = await openBoard(rail)
    for (const [at, path] of paths.entries()) {
      await page.goto(base + path)
      await page.getByRole('heading', { level: 1 }).waitFor()
      await until(async () => (await page.getByLabel('Loading').count()) === 0)
      for (const width of [1280, 360]) {
        await page.setViewportSize({ width, height: 800 })
        for (const colorScheme of folder ? THEMES : [THEMES[width > 1000 ? 0 : 1]]) {
          await page.emulateMedia({ colorScheme })
          await until(async () => (await page.evaluate('document.documentElement.style.colorScheme')) === colorScheme)
          // A chart follows a new width a frame later.
          const message = `${path}, ${width} px, ${colorScheme}`
          await expect.poll(() => page.evaluate(FLAWS), { message, timeout: 20_000 }).toEqual([])
          if (folder)
            await page.screenshot({
              path: `${folder}/${width}-${colorScheme}-${String(at).padStart(2, '0')}.png`,
              fullPage: true,
            })
        }
      }
    }
  },
)
