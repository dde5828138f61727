import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/programs.ts", "test/support/postgres-server.mjs"],
    // Many tests wait on child processes, so a small machine gains from a second worker.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    // Each run would otherwise compile the same sources again.
    experimental: { fsModuleCache: true },
    // Generous, because tests wait on conditions: the limit only ends one that hangs.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 10 } },
  },
});
