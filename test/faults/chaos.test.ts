import { expect, onTestFinished, test } from "vitest";
import { hasPostgres } from "../support/postgres.js";
import { startPostgres } from "../support/postgres-server.mjs";
import { chaos } from "./chaos/chaos.mjs";

test.skipIf(!hasPostgres)(
  "three nodes under load keep the promise through a kill, a stop, a cut and a restart",
  async () => {
    const database = await startPostgres({ fsync: "off", shared_buffers: "32MB" });
    onTestFinished(database.remove);
    const report = await chaos({ database, faults: ["kill keyed", "stop", "cut", "restart"], leaseSeconds: 1 });
    expect(report.violations).toEqual([]);
    for (const count of ["runs", "effects", "decisions", "repeats"]) expect(report[count], count).toBeGreaterThan(0);
  },
);
