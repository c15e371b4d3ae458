import { Store } from './store.ts'

type Theme = 'light' | 'dark'

const KEY = 'ticketrail-theme'
const systemDark = matchMedia('(prefers-color-scheme: dark)')
const system = (): Theme => (systemDark.matches ? 'dark' : 'light')

export const theme: Store<Theme> = new Store<Theme>('light')

function apply(): void {
  const chosen = (localStorage.getItem(KEY) as Theme | null) ?? system()
  document.documentElement.style.colorScheme = chosen
  theme.set(chosen)
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme(): void {
  const other = theme.value === 'dark' ? 'light' : 'dark'
  if (other === system()) localStorage.removeItem(KEY)
  else localStorage.setItem(KEY, other)
  apply()
}

systemDark.addEventListener('change', apply)
apply()
