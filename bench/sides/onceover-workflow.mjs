import assert from "node:assert/strict";
import { createOnceover } from "../../dist/bundle/index.js";
import { step, upTo } from "../workflow-work.mjs";
import { liveConnection } from "./onceover.mjs";
import { durabilityOf } from "./sqlite.mjs";

/** A transform is the like of a plain function node. A tool call is also validated, judged and kept as an action. */
const STEP_CONFIGS = {
  transform: (name) => ({ expression: `${name} + 1` }),
  tool_call: (name) => ({ tool_id: "step", input_mapping: { value: name } }),
};
const END = { id: "end", type: "end" };

export async function open({ folder, chainLength, type }) {
  const stepNode = (id, name, output_key) => ({ id, type, config: { output_key, ...STEP_CONFIGS[type](name) } });
  const steps = [...upTo(chainLength).map((index) => stepNode(`n${index}`, "n", "n")), END];
  const fan = { id: "fan", type: "parallel_fanout", config: { over: "items", child_node: "each", output_key: "out" } };
  const onceover = await createOnceover({
    data: folder,
    tools: [{ name: "step", side_effect: "read", execute: ({ value }) => step(value) }],
    workflows: {
      chain: {
        entry_node: "n0",
        state: { n: { type: "int" } },
        nodes: steps,
        edges: steps.slice(1).map(({ id }, index) => ({ source: steps[index].id, target: id })),
      },
      fan: {
        entry_node: "fan",
        state: { items: { type: "list[json]" }, out: { type: "list[json]" } },
        nodes: [fan, stepNode("each", "item"), END],
        edges: [{ source: "fan", target: "end" }],
      },
    },
  });

  async function outputOf(workflow_id, input) {
    const run = await onceover.runs.wait((await onceover.runs.create({ workflow_id, input })).id);
    assert.equal(run.status, "done", run.error?.message);
    return run.output;
  }
  return {
    chain: async () => (await outputOf("chain", { n: 0 })).n,
    fanOut: async (items) => (await outputOf("fan", { items })).out,
    durability: async () => durabilityOf(await liveConnection(), "data"),
    close: () => onceover.close(),
  };
}
