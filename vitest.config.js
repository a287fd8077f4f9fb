import { defineConfig } from 'vitest/config';
import { manifest } from './scripts/project.js';

export default defineConfig({
  define: { SHEAF_VERSION: JSON.stringify(manifest.version) },
  test: {
    include: ['test/**/*.test.js'],
    globalSetup: ['test/support/global-setup.js'],
    // Tests run real processes, on machines that may be busy. No test depends on how long something takes.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    maxWorkers: '100%',
  },
});
