// Vitest runs this before each test file.
import { join } from "node:path";
import { afterAll, vi } from "vitest";
import { cleanUps } from "./after-file.js";

// Tests stay on loopback, and reading these certificates can take a child Node longer than the rest of its start.
delete process.env.NODE_EXTRA_CA_CERTS;
// Hundreds of child processes load the same build. From Node 22 on, they share what they compile.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, "../../node_modules/.cache/node");

afterAll(async () => {
  vi.useRealTimers();
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});
