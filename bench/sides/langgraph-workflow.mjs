// Plain functions as nodes: no tool wrapper and no validation.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Annotation, END, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { step, upTo } from "../workflow-work.mjs";
import { durabilityOf } from "./sqlite.mjs";

// Its default: a step is saved while the next one runs. Onceover does the same for steps that only read.
const DURABILITY = "async";

// Each item of a fan-out listens to one signal, and Node would warn of it.
setMaxListeners(0);

export function open({ folder, chainLength }) {
  mkdirSync(folder, { recursive: true });
  const checkpointer = SqliteSaver.fromConnString(join(folder, "checkpoints.db"));

  const chain = new StateGraph(Annotation.Root({ n: Annotation() }));
  const names = upTo(chainLength).map((index) => `n${index}`);
  for (const name of names) chain.addNode(name, ({ n }) => ({ n: step(n) }));
  for (const [index, name] of [...names, END].entries()) chain.addEdge(names[index - 1] ?? START, name);

  const out = Annotation({ reducer: (earlier, added) => earlier.concat(added), default: () => [] });
  const fan = new StateGraph(Annotation.Root({ items: Annotation(), out }))
    .addNode("each", ({ item }) => ({ out: [step(item)] }))
    .addConditionalEdges(START, ({ items }) => items.map((item) => new Send("each", { item })), ["each"])
    .addEdge("each", END);

  const [chainGraph, fanGraph] = [chain, fan].map((graph) => graph.compile({ checkpointer }));
  const invoke = (graph, input) =>
    graph.invoke(input, {
      configurable: { thread_id: randomUUID() },
      durability: DURABILITY,
      recursionLimit: chainLength + 1,
    });
  return {
    chain: async () => (await invoke(chainGraph, { n: 0 })).n,
    fanOut: async (items) => (await invoke(fanGraph, { items })).out,
    durability: () => `${durabilityOf(checkpointer.db, "main")}, durability "${DURABILITY}"`,
    close: () => checkpointer.db.close(),
  };
}
