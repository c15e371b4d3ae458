import { defineConfig } from 'vitest/config'
import base from '../../vitest.config.ts'

export default defineConfig({
  test: {
    ...base.test,
    include: ['test/timings/*.slow.ts'],
    reporters: 'verbose',
    maxConcurrency: 20,
    testTimeout: 120_000,
  },
})
