import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { readOnly } from '../api.ts'
import { Store } from '../store.ts'
import { Icon, type IconName } from './icon.tsx'

interface Confirm {
  title: string
  /** Any form fields in it are passed to the action. */
  body: ComponentChildren
  verb: string
}

interface Asked extends Confirm {
  danger?: boolean
  answer: (fields: FormData | undefined) => void
}

// Both live outside the button that raised them, since its row may be gone by the next reading.
const question = new Store<Asked | undefined>(undefined)
export const toast: Store<{ text: string; failed?: boolean } | undefined> = new Store<typeof toast.value>(undefined)

interface ActionProps {
  label: string
  icon?: IconName
  danger?: boolean
  confirm?: Confirm
  /** Makes the change, and says what came of it. */
  run: (fields: FormData) => Promise<string>
}

/** A button that changes something. A read-only dashboard has none. */
export function Action({ label, icon, danger, confirm, run }: ActionProps): VNode | null {
  const [busy, setBusy] = useState(false)
  if (readOnly) return null

  const press = async (): Promise<void> => {
    if (busy) return
    const fields = confirm
      ? await new Promise<FormData | undefined>((answer) => question.set({ ...confirm, danger, answer }))
      : new FormData()
    if (!fields) return
    setBusy(true)
    try {
      toast.set({ text: await run(fields) })
    } catch (error) {
      toast.set({ text: (error as Error).message, failed: true })
    }
    setBusy(false)
  }
  // Not `disabled`, which would drop the keyboard's focus.
  return (
    <button type="button" class={danger ? 'button danger' : 'button'} aria-busy={busy} onClick={() => void press()}>
      {busy ? <span class="spinner" /> : icon && <Icon name={icon} />}
      {label}
    </button>
  )
}

export function Question(): VNode | null {
  const asked = question.use()
  const dialog = useRef<HTMLDialogElement>(null)
  useLayoutEffect(() => dialog.current?.showModal(), [asked])
  if (!asked) return null

  // The close event comes late, and a quick hand may have raised the next question by then. So each has its own dialog.
  const close = (event: Event): void => {
    const box = event.target as HTMLDialogElement
    asked.answer(box.returnValue === 'yes' ? new FormData(box.querySelector('form')!) : undefined)
    if (question.value === asked) question.set(undefined)
  }
  return (
    <dialog key={asked} ref={dialog} onClose={close} aria-labelledby="question">
      <form method="dialog">
        <h2 id="question">{asked.title}</h2>
        <div class="muted">{asked.body}</div>
        <div class="buttons">
          <button type="button" class="button" onClick={() => dialog.current!.close()}>
            Go back
          </button>
          <button class={asked.danger ? 'button primary danger' : 'button primary'} value="yes">
            {asked.verb}
          </button>
        </div>
      </form>
    </dialog>
  )
}

const TOAST_MS = 6000

export function Toast(): VNode {
  const shown = toast.use()
  useEffect(() => {
    if (!shown || shown.failed) return undefined
    const timer = setTimeout(() => toast.set(undefined), TOAST_MS)
    return () => clearTimeout(timer)
  }, [shown])
  return (
    <div class="toasts" aria-live="polite">
      {shown && (
        <div class={shown.failed ? 'toast bad' : 'toast good'}>
          <Icon name={shown.failed ? 'alert' : 'check'} />
          <p>{shown.text}</p>
          <button class="button bare" aria-label="Dismiss" onClick={() => toast.set(undefined)}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  )
}
