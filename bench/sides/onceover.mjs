import assert from "node:assert/strict";
import { DatabaseSync } from "@photostructure/sqlite";
import { createOnceover } from "../../dist/index.js";
import { model } from "../work.mjs";
import { durabilityOf } from "./durability.mjs";
import { liveInstancesOf } from "./live-instances.mjs";

const TOOL_KINDS = {
  write: {},
  read: { side_effect: "read" },
  previewed: { target_key_fields: ["order_id"], preview: ({ order_id, amount }) => `Refund ${amount} of ${order_id}` },
};

export async function open({ folder, url, receiver, tool = "write", maxSteps }) {
  const onceover = await createOnceover({
    data: url ?? folder,
    providers: { instant: { type: "scripted", script: model } },
    tools: [
      {
        name: "order",
        input_schema: {
          type: "object",
          properties: { order_id: { type: "string" }, amount: { type: "number" } },
          required: ["order_id", "amount"],
        },
        execute: receiver.execute,
        ...TOOL_KINDS[tool],
      },
    ],
    agents: { desk: { model: "instant:model", tools: ["order"], ...(maxSteps && { max_steps: maxSteps }) } },
    ...(maxSteps && { limits: { max_steps: maxSteps } }),
  });

  return {
    async start(job) {
      const run = await onceover.runs.create({ agent: "desk", input: JSON.stringify(job) });
      return onceover.runs.wait(run.id);
    },
    async pending(run) {
      const { approvals } = await onceover.approvals.list({ run_id: run.id, status: "pending" });
      assert.equal(approvals.length, 1, run.error?.message);
      if (tool === "previewed") assert.ok(approvals[0].preview, "the approval has no preview");
      return approvals[0];
    },
    async approve(run, approval) {
      await onceover.approvals.decide(approval.id, { decision: "approve" });
      return onceover.runs.wait(run.id);
    },
    answer: (run) => (run.status === "done" ? run.answer : `${run.status}: ${run.error?.message}`),
    waitingCount: async () => (await onceover.stats()).runs.waiting,
    async durability() {
      // The library does not hand out its connection.
      const connections = (await liveInstancesOf(DatabaseSync)).filter(({ isOpen }) => isOpen);
      assert.equal(connections.length, 1, "expected one open SQLite connection");
      return durabilityOf(connections[0], "data");
    },
    close: () => onceover.close(),
  };
}
