import { defineConfig } from 'vitest/config'
import base from '../../vitest.config.ts'

export default defineConfig({
  test: { ...base.test, include: ['test/package/*.slow.ts'], testTimeout: 60_000, hookTimeout: 600_000 },
})
