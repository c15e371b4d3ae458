import type { ComponentChildren, VNode } from 'preact'
import { useEffect } from 'preact/hooks'
import { dateTime, relative } from '../format.ts'
import type { Polled } from '../poll.ts'
import { Link } from '../router.tsx'
import { Icon, type IconName } from './icon.tsx'

interface HeaderProps {
  title: string
  /** The pages above this one, as text and path. */
  trail?: [string, string][]
  badge?: ComponentChildren
  about?: ComponentChildren
  children?: ComponentChildren
}

export function Header({ title, trail, badge, about, children }: HeaderProps): VNode {
  useEffect(() => {
    document.title = `${title} · Ticketrail`
  }, [title])
  return (
    <header class="header">
      <div>
        {trail && (
          <nav class="trail" aria-label="Breadcrumb">
            {trail.map(([text, to]) => (
              <Link to={to}>{text}</Link>
            ))}
          </nav>
        )}
        <div class="title">
          <h1>{title}</h1>
          {badge}
        </div>
        {about && <p class="muted">{about}</p>}
      </div>
      <div class="buttons">{children}</div>
    </header>
  )
}

interface CardProps {
  title?: string
  note?: ComponentChildren
  tools?: ComponentChildren
  children: ComponentChildren
}

export function Card({ title, note, tools, children }: CardProps): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <div class="card-head">
          <h2>{title}</h2>
          {note && <span class="muted">{note}</span>}
          <div class="buttons">{tools}</div>
        </div>
      )}
      {children}
    </section>
  )
}

interface EmptyProps {
  icon: IconName
  title: string
  code?: string
  children?: ComponentChildren
}

export function Empty({ icon, title, code, children }: EmptyProps): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h3>{title}</h3>
      <p class="muted">{children}</p>
      {code && <pre>{code}</pre>}
    </div>
  )
}

export function NotFound({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <>
      <Header title={title} />
      <Card>
        <Empty icon="search" title="There is nothing here">
          {children} <Link to="/">Go to the overview.</Link>
        </Empty>
      </Card>
    </>
  )
}

export function Loading(): VNode {
  return <div class="loading" role="status" aria-label="Loading" />
}

export function Problem({ children }: { children: ComponentChildren }): VNode {
  return (
    <p class="problem" role="alert">
      {children}
    </p>
  )
}

/** What was read, once it has come; and why it is missing or old, if the last read failed. */
export function Loaded<T>({ from, children }: { from: Polled<T>; children: (data: T) => ComponentChildren }): VNode {
  return (
    <>
      {from.error && <Problem>{from.error.message}</Problem>}
      {from.data === undefined ? !from.error && <Loading /> : children(from.data)}
    </>
  )
}

export function Time({ at }: { at: string | undefined }): VNode {
  if (at === undefined) return <span class="faint">–</span>
  return (
    <time dateTime={at} title={dateTime(at)}>
      {relative(at)}
    </time>
  )
}

/** Named values. One that is `undefined` or `false` is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value !== undefined && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  )
}
