import assert from "node:assert/strict";
import { DatabaseSync } from "@photostructure/sqlite";
import { liveInstancesOf } from "./live-instances.mjs";
import { configFor } from "./onceover-config.mjs";
import { bytesOf, durabilityOf } from "./sqlite.mjs";

/** The library does not hand out its connection. */
export async function liveConnection() {
  const connections = (await liveInstancesOf(DatabaseSync)).filter(({ isOpen }) => isOpen);
  assert.equal(connections.length, 1, "expected one open SQLite connection");
  return connections[0];
}

/** It runs the bundle that ships, unless a profile needs the files apart. */
export async function open({ folder, url, isUnbundled, ...options }) {
  const { createOnceover } = await import(isUnbundled ? "../../dist/index.js" : "../../dist/bundle/index.js");
  const onceover = await createOnceover({ data: url ?? folder, ...configFor(options) });

  async function start(job, thread_id) {
    const run = await onceover.runs.create({ agent: "desk", input: JSON.stringify(job), thread_id });
    return onceover.runs.wait(run.id);
  }
  return {
    start,
    turn: (job, earlier) => start(job, earlier?.thread_id),
    async pending(run) {
      const { approvals } = await onceover.approvals.list({ run_id: run.id, status: "pending" });
      assert.equal(approvals.length, 1, run.error?.message);
      if (options.tool === "previewed") assert.ok(approvals[0].preview, "the approval has no preview");
      return approvals[0];
    },
    async approve(run, approval) {
      await onceover.approvals.decide(approval.id, { decision: "approve" });
      return onceover.runs.wait(run.id);
    },
    // Opening the data has set the run going again.
    recover: (id) => onceover.runs.wait(id),
    answer: (run) => (run.status === "done" ? run.answer : `${run.status}: ${run.error?.message}`),
    asksPerson: (run) => run.waiting_on.some(({ kind }) => kind === "resolution"),
    waitingCount: async () => (await onceover.stats()).runs.waiting,
    durability: async () => durabilityOf(await liveConnection(), "data"),
    storedBytes: async () => bytesOf(await liveConnection(), "data"),
    close: () => onceover.close(),
  };
}
