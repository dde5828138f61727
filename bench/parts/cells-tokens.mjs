import assert from "node:assert/strict";
import { createOnceover } from "../../dist/bundle/index.js";
import example, { credits } from "../../examples/late-orders/onceover.config.mjs";

const tokensIn = (value) => Math.ceil(JSON.stringify(value).length / 4);

/** A model that wastes no call, and makes at most `width` in a turn. */
const direct = (width) => (messages) => {
  const results = (tool) => messages.filter(({ name }) => name === tool).map(({ content }) => content);
  const [list] = results("list_orders");
  if (!list) return { tool_calls: [{ name: "list_orders", args: {} }] };
  const orders = results("get_order").map((order) => JSON.parse(order));
  const late = orders.filter(({ days_late }) => days_late > 7);
  const reads = JSON.parse(list).map((order_id) => ({ name: "get_order", args: { order_id } }));
  const writes = late.map(({ id, total }) => ({
    name: "credit",
    args: { order_id: id, amount: Math.floor(total / 10) },
  }));
  const due = orders.length < reads.length ? reads.slice(orders.length) : writes.slice(results("credit").length);
  return due.length > 0 ? { tool_calls: due.slice(0, width) } : { text: `Credited ${late.length} of 50 orders.` };
};

const MODES = [
  { name: "Direct, one call a turn", script: direct(1) },
  { name: "Direct, all that it can in each turn", script: direct(50) },
  { name: "Code", script: example.providers.demo.script, agent: example.agents.support },
];

export async function tokensByMode() {
  const rows = [];
  for (const { name, script, agent = { model: "demo:model", tools: ["*"], max_steps: 100 } } of MODES) {
    let calls = 0;
    function counted(messages, { tools }) {
      calls += 1;
      const reply = script(messages);
      const offered = tools.map(({ name, description, input_schema }) => ({ name, description, input_schema }));
      return { ...reply, usage: { input_tokens: tokensIn([messages, offered]), output_tokens: tokensIn(reply) } };
    }
    const onceover = await createOnceover({
      data: ":memory:",
      providers: { demo: { type: "scripted", script: counted } },
      tools: example.tools,
      agents: { agent },
      policy: { write_policy: "allow_all" },
    });
    const input = "Credit a tenth of each order that is over a week late.";
    const { answer, usage } = await onceover.runs.create({ agent: "agent", input, wait: 120 }).finally(onceover.close);
    assert.deepEqual([answer, credits.splice(0).length], ["Credited 10 of 50 orders.", 10]);
    rows.push({ name, counts: [calls, usage.input_tokens, usage.output_tokens] });
  }
  return rows;
}
