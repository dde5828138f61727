// A workflow of two plain steps over plain objects, with validation off. It is leaner than Mastra's agent.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { Mastra } from "@mastra/core/mastra";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { z } from "zod";
import { model as instantModel, opening } from "../work.mjs";
import { openStore } from "./mastra-store.mjs";

const ANYTHING = { inputSchema: z.any(), outputSchema: z.any() };

export async function open({ folder, receiver, model = instantModel, tool }) {
  async function withReply(messages) {
    const { text = "", tool_calls } = await model(messages);
    return [...messages, { role: "assistant", content: text, tool_calls }];
  }
  const ask = createStep({ id: "ask", ...ANYTHING, execute: ({ inputData }) => withReply([opening(inputData)]) });
  const act = createStep({
    id: "act",
    ...ANYTHING,
    async execute({ inputData: messages, resumeData, suspend }) {
      const [call] = messages.at(-1).tool_calls ?? [];
      if (!call) return messages;
      if (tool !== "allowed" && !resumeData) return suspend(call);
      const result = resumeData?.approved === false ? "Rejected." : await receiver.execute(call.args);
      return withReply([...messages, { role: "tool", tool_call_id: call.id, content: JSON.stringify(result) }]);
    },
  });
  const desk = createWorkflow({ id: "desk", ...ANYTHING, options: { validateInputs: false } })
    .then(ask)
    .dowhile(act, async ({ inputData }) => Boolean(inputData.at(-1).tool_calls))
    .commit();
  const { storage, ...aboutStore } = await openStore(folder);
  const mastra = new Mastra({ workflows: { desk }, storage, logger: false });

  return {
    mastra,
    async start(job) {
      const handle = await desk.createRun();
      return { id: handle.runId, handle, outcome: await handle.start({ inputData: job }) };
    },
    pending({ outcome }) {
      assert.equal(outcome.status, "suspended");
      return outcome.suspendPayload.act;
    },
    approve: async (run) => ({
      ...run,
      outcome: await run.handle.resume({ step: act, resumeData: { approved: true } }),
    }),
    // Its server makes this call when it starts, and then every minute. It passes over a run whose lease is not up.
    async recover(id) {
      for (;;) {
        await mastra.restartAllActiveWorkflowRuns();
        const outcome = await desk.getWorkflowRunById(id);
        if (outcome.status !== "running") return { id, outcome };
        await setTimeout(250);
      }
    },
    answer: ({ outcome }) => (outcome.status === "success" ? outcome.result.at(-1).content : outcome.status),
    asksPerson: ({ outcome }) => outcome.status === "suspended",
    ...aboutStore,
    close: () => mastra.shutdown(),
  };
}
