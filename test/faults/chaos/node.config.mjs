// The config of each node. Its tools call the receiver, and its model follows the plan that is the run's input.
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";

const { RECEIVER_URL, LEASE_SECONDS } = process.env;

const sending = new Set();
process.on("message", (ref) => process.send({ ref, isSending: sending.has(ref) }));
process.on("disconnect", () => process.exit());

// Not `fetch`, whose first call would cost each short-lived node more than all its writes.
async function post(path, body) {
  const sent = request(RECEIVER_URL + path, { method: "POST", agent: false }).end(JSON.stringify(body));
  return json((await once(sent, "response"))[0]);
}

const PATHS = {
  plain: {},
  keyed: { idempotent_for_seconds: 86_400 },
  checked: { settles_within_seconds: 1, reconcile: (args) => post("/check", args) },
};

const tools = Object.entries(PATHS).map(([name, path]) => ({
  ...path,
  name,
  target_key_namespace: "account",
  target_key_fields: ["account"],
  execute(args, { idempotency_key: key }) {
    sending.add(args.ref);
    return post("/write", { ...args, tool: name, key, pid: process.pid }).finally(() => sending.delete(args.ref));
  },
}));

const script = ([{ content }, ...rest]) => (rest.length > 0 ? { text: "Done." } : { tool_calls: JSON.parse(content) });

const input_mapping = { ref: "item.args.ref", amount: "item.args.amount", account: "item.args.account" };

export default {
  tools,
  providers: { plan: { type: "scripted", script } },
  agents: { desk: { model: "plan:model", tools: Object.keys(PATHS) } },
  workflows: [
    {
      id: "fan",
      entry_node: "nap",
      state: { calls: { type: "list[json]" } },
      nodes: [
        { id: "nap", type: "sleep", config: { seconds: 0.2 } },
        { id: "each", type: "parallel_fanout", config: { over: "calls", child_node: "pay", on_item_error: "skip" } },
        { id: "pay", type: "tool_call", config: { tool_id: "plain", input_mapping } },
        { id: "end", type: "end" },
      ],
      edges: [
        { source: "nap", target: "each" },
        { source: "each", target: "end" },
      ],
    },
  ],
  policy: { write_policy: "allow_all", rules: [{ when: "args.amount > 100", then: "ask" }] },
  ...(LEASE_SECONDS && { limits: { lease_seconds: Number(LEASE_SECONDS) } }),
};
