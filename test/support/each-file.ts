// Vitest runs this before each test file.
import { afterAll, vi } from "vitest";
import { cleanUps } from "./after-file.js";

// Tests stay on loopback, and reading these certificates can take a child Node longer than the rest of its start.
delete process.env.NODE_EXTRA_CA_CERTS;

afterAll(async () => {
  vi.useRealTimers();
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});
