import { z } from 'zod'
import type { Payload } from './contender.ts'

export const schema: z.ZodType<Payload, Payload> = z.object({ n: z.int().min(0), to: z.email(), text: z.string() })
