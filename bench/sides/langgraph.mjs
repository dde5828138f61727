// Two nodes and plain objects: no chat model class, message class, tool wrapper or validation.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Annotation, Command, DeltaChannel, END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { model as instantModel, opening } from "../work.mjs";
import { bytesOf, durabilityOf } from "./sqlite.mjs";

// Each step is saved before the next starts, as in Onceover.
const DURABILITY = "sync";

/** The usual channel saves the whole list at each step. The delta channel, a beta, saves what was added. */
const messagesChannel = (savesDeltas) =>
  savesDeltas
    ? new DeltaChannel((earlier, writes) => earlier.concat(...writes))
    : Annotation({ reducer: (earlier, added) => earlier.concat(added), default: () => [] });

async function saverFor(folder, url) {
  if (!url) {
    mkdirSync(folder, { recursive: true });
    const saver = SqliteSaver.fromConnString(join(folder, "checkpoints.db"));
    saver.setup();
    return saver;
  }
  const saver = (await import("@langchain/langgraph-checkpoint-postgres")).PostgresSaver.fromConnString(url);
  await saver.setup();
  return saver;
}

export async function open({ folder, url, receiver, model = instantModel, tool, runTool, maxSteps = 10, savesDeltas }) {
  const checkpointer = await saverFor(folder, url);
  const graph = new StateGraph(Annotation.Root({ messages: messagesChannel(savesDeltas) }))
    .addNode("model", async ({ messages }) => {
      const { text = "", tool_calls } = await model(messages);
      return { messages: [{ role: "assistant", content: text, tool_calls }] };
    })
    .addNode("tool", async ({ messages }, config) => {
      const [call] = messages.at(-1).tool_calls;
      if (runTool) return { messages: [{ role: "tool", tool_call_id: call.id, content: await runTool(call, config) }] };
      // A resumed node starts again from its top, so the effect must follow the interrupt.
      const isApproved = tool === "allowed" || interrupt(call) === "approve";
      const result = isApproved ? await receiver.execute(call.args) : "Rejected.";
      return { messages: [{ role: "tool", tool_call_id: call.id, content: JSON.stringify(result) }] };
    })
    .addEdge(START, "model")
    .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls ? "tool" : END), ["tool", END])
    .addEdge("tool", "model")
    .compile({ checkpointer });

  const settings = (thread_id) => ({
    configurable: { thread_id },
    durability: DURABILITY,
    recursionLimit: 2 * maxSteps,
  });
  const invoke = async (id, input) => ({ id, state: await graph.invoke(input, settings(id)) });
  const start = (job, id = randomUUID()) => invoke(id, { messages: [opening(job)] });
  return {
    start,
    turn: (job, earlier) => start(job, earlier?.id),
    stream: (job) => graph.stream({ messages: [opening(job)] }, settings(randomUUID())),
    pending({ state }) {
      assert.equal(state.__interrupt__?.length, 1);
      return state.__interrupt__[0].value;
    },
    approve: ({ id }) => invoke(id, new Command({ resume: "approve" })),
    recover: (id) => invoke(id, null),
    answer: ({ state }) => state.messages.at(-1).content,
    asksPerson: ({ state }) => Boolean(state.__interrupt__),
    durability: () => `${durabilityOf(checkpointer.db, "main")}, durability "${DURABILITY}"`,
    storedBytes: () => bytesOf(checkpointer.db, "main"),
    close: () => (url ? checkpointer.end() : checkpointer.db.close()),
  };
}
