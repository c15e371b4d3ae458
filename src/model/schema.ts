import type { StandardSchemaV1 } from '@standard-schema/spec'
import { type Rule, when } from './check.ts'
import { clip, RailError, show } from './errors.ts'

/** Any Standard Schema: Zod, Valibot, ArkType and others. */
export type Schema<Input = unknown, Output = Input> = StandardSchemaV1<Input, Output>

const UNCHECKED: Schema = { '~standard': { version: 1, vendor: 'ticketrail', validate: (value) => ({ value }) } }

/** A schema that gives types, and checks nothing. */
export function typed<T>(): Schema<T> {
  return UNCHECKED as Schema<T>
}

export const schemaRule: Rule<Schema> = when(
  (value) => typeof (value as Partial<Schema> | null)?.['~standard']?.validate === 'function',
  'a Standard Schema, such as one of Zod or Valibot, or typed<T>()',
)

function unwrap(result: StandardSchemaV1.Result<unknown>, what: string, owner: string): unknown {
  if (!result.issues) return result.value
  const problems = result.issues.slice(0, 5).map(({ path = [], message }) => {
    const steps = path.map((step) => (typeof step === 'object' ? step.key : step))
    return `${what}${steps.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('')}: ${message}`
  })
  const message = `${what} does not fit the schema of ${show(owner)}. ${problems.join('; ')}`
  throw new RailError('INVALID_DATA', clip(message, 1000), { cause: result.issues })
}

/** A schema's output that is not known yet. A class of its own, since a promise could be (bad) data. */
export class Pending {
  readonly output: Promise<{ value: unknown }>

  constructor(output: Promise<{ value: unknown }>) {
    this.output = output
  }
}

/** The schema's output, or `Pending` if the schema is asynchronous. `what` and `owner` are for the error. */
export function parseNow(schema: Schema | undefined, value: unknown, what: string, owner: string): unknown {
  if (schema === undefined || schema === UNCHECKED) return value
  const result = schema['~standard'].validate(value)
  if (!(result instanceof Promise)) return unwrap(result, what, owner)
  return new Pending(result.then((settled) => ({ value: unwrap(settled, what, owner) })))
}

export async function parse(
  schema: Schema | undefined,
  value: unknown,
  what: string,
  owner: string,
): Promise<{ value: unknown }> {
  const output = parseNow(schema, value, what, owner)
  return output instanceof Pending ? output.output : { value: output }
}
