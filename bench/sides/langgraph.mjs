// Two nodes and plain objects: no chat model class, message class, tool wrapper or validation.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Annotation, Command, END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { model } from "../work.mjs";
import { durabilityOf } from "./durability.mjs";

// Each step is saved before the next starts, as in Onceover.
const DURABILITY = "sync";

const State = Annotation.Root({
  messages: Annotation({ reducer: (earlier, added) => earlier.concat(added), default: () => [] }),
});

async function saverFor(folder, url) {
  if (!url) {
    mkdirSync(folder, { recursive: true });
    return SqliteSaver.fromConnString(join(folder, "checkpoints.db"));
  }
  const saver = (await import("@langchain/langgraph-checkpoint-postgres")).PostgresSaver.fromConnString(url);
  await saver.setup();
  return saver;
}

export async function open({ folder, url, receiver }) {
  const checkpointer = await saverFor(folder, url);
  const graph = new StateGraph(State)
    .addNode("model", ({ messages }) => {
      const { text = "", tool_calls } = model(messages);
      return { messages: [{ role: "assistant", content: text, tool_calls }] };
    })
    .addNode("tool", ({ messages }) => {
      const [call] = messages.at(-1).tool_calls;
      // A resumed node starts again from its top, so the effect must follow the interrupt.
      const result = interrupt(call) === "approve" ? receiver.execute(call.args) : "Rejected.";
      return { messages: [{ role: "tool", tool_call_id: call.id, content: JSON.stringify(result) }] };
    })
    .addEdge(START, "model")
    .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls ? "tool" : END), ["tool", END])
    .addEdge("tool", "model")
    .compile({ checkpointer });

  async function invoke(thread_id, input) {
    return { thread_id, state: await graph.invoke(input, { configurable: { thread_id }, durability: DURABILITY }) };
  }
  return {
    start: (job) => invoke(job.customer, { messages: [{ role: "user", content: JSON.stringify(job) }] }),
    pending({ state }) {
      assert.equal(state.__interrupt__?.length, 1);
      return state.__interrupt__[0].value;
    },
    approve: ({ thread_id }) => invoke(thread_id, new Command({ resume: "approve" })),
    answer: ({ state }) => state.messages.at(-1).content,
    durability: () => `${durabilityOf(checkpointer.db, "main")}, durability "${DURABILITY}"`,
    close: () => (url ? checkpointer.end() : checkpointer.db.close()),
  };
}
