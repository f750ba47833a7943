import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Google's auth library would otherwise probe the metadata address of a GCE host.
    env: { METADATA_SERVER_DETECTION: 'none' },
    testTimeout: 120_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
  },
});
