// Mastra's agent, with `requireApproval` on its tool, and with its memory for a thread.
import assert from "node:assert/strict";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { createTool } from "@mastra/core/tools";
import { Memory } from "@mastra/memory";
import { ORDER_SCHEMA } from "../work.mjs";
import { languageModel } from "./language-model.mjs";
import { openStore } from "./mastra-store.mjs";

export async function open({ folder, receiver, turns }) {
  const order = createTool({
    id: "order",
    description: "Order.",
    inputSchema: ORDER_SCHEMA,
    requireApproval: true,
    execute: async (args) => receiver.execute(args),
  });
  // Its default shows the model only the latest messages.
  const memory = turns && new Memory({ options: { lastMessages: 2 * turns } });
  const desk = new Agent({
    id: "desk",
    name: "desk",
    instructions: "",
    model: languageModel,
    tools: { order },
    memory,
  });
  const { storage, ...aboutStore } = await openStore(folder);
  const mastra = new Mastra({ agents: { desk }, storage, logger: false });
  return {
    start: (job) => desk.generate(JSON.stringify(job)),
    turn: (job) => desk.generate(JSON.stringify(job), { memory: { thread: "thread", resource: "customer" } }),
    pending({ finishReason, suspendPayload }) {
      assert.equal(finishReason, "suspended");
      return suspendPayload;
    },
    approve: ({ runId }, { toolCallId }) => desk.approveToolCallGenerate({ runId, toolCallId }),
    answer: ({ text }) => text,
    ...aboutStore,
    close: () => mastra.shutdown(),
  };
}
