import { describe, vi } from "vitest";
import { hasPostgres } from "../support/postgres.js";

// The scenarios as they are written, with each project's server on a database of its own.
vi.mock("../support/server.js", async (importOriginal) => {
  const original = await importOriginal();
  const { emptyDatabase } = await import("../support/postgres.js");

  function project(config) {
    const plain = original.project(config);
    const env = { ONCEOVER_API_KEY: "test-key-0123456789abcdef", ONCEOVER_SECRET_KEY: "ab".repeat(32) };
    let url = "";
    function track(server, data) {
      const { restart } = server;
      url = server.url;
      return Object.assign(server, { data, restart: async (signal) => track(await restart(signal), data) });
    }
    return {
      ...plain,
      cli: (args) => plain.cli(args, { env: { ...env, ONCEOVER_URL: url } }),
      async serve(args = []) {
        const data = await emptyDatabase();
        return track(await plain.serve([...args, "--data", data], { env }), data);
      },
    };
  }
  return { ...original, project };
});

describe.skipIf(!hasPostgres)("on PostgreSQL", async () => {
  for (const name of "abcde") await import(`../scenarios/${name}.test.ts`);
});
