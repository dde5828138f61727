// Frozen, like the rest of this folder: the config that the fixtures were written under, and are finished under.
import { fileURLToPath } from "node:url";

export const WRITTEN_AT = "2026-01-05T09:00:00Z";
export const SECRET_KEY = "f1".repeat(32);
export const API_KEY = "format-1-owner-key";
export const SECRET = "format-1-bank-token";
export const MEMBER = { email: "finance@example.com", password: "format one password" };
export const REGULAR = { id: "regular-customer" };

const pay = (ref, amount) => ({ name: "pay", args: { ref, amount } });
const resultsIn = (messages) => messages.filter(({ role }) => role === "tool").map(({ content }) => content);

/** Makes these calls one at a time, and then tells what it heard. */
const calling =
  (...calls) =>
  (messages) => {
    const heard = resultsIn(messages);
    return heard.length < calls.length ? { tool_calls: [calls[heard.length]] } : { text: heard.join(" / ") };
  };

const MODELS = {
  greeter: () => ({ text: "Hello." }),
  desk(messages) {
    if (messages.at(-1).content === "I am customer 7.") return { text: "Noted." };
    const reply = calling(pay("agent small", 1), { name: "helper", args: { task: "Pay it." } })(messages);
    const earlier = messages.filter(({ role }) => role !== "system").slice(0, 2);
    return reply.text ? { text: [...earlier.map(({ content }) => content), reply.text].join(" / ") } : reply;
  },
  helper: calling(pay("sub-agent small", 1), pay("sub-agent large", 100)),
  first: calling(pay("seat small", 1)),
  second: calling(pay("seat large", 100)),
  chair: () => ({ text: "The report." }),
};

const paying = (id, ref, amount, more) => ({
  id,
  type: "tool_call",
  config: { tool_id: "pay", input_mapping: { ref, amount }, ...more },
});

const edges = (...paths) => paths.flatMap((path) => path.slice(1).map((target, at) => ({ source: path[at], target })));

/** It pauses in three places at once: within a fan-out, on a question, and on a timer. */
const PAYROLL = {
  id: "payroll",
  entry_node: "start",
  state: { items: { type: "list[json]" }, paid: { type: "list[str]" }, said: { type: "str" } },
  nodes: [
    { id: "start", type: "start" },
    { id: "each", type: "parallel_fanout", config: { over: "items", child_node: "pay_item", output_key: "paid" } },
    paying("pay_item", "item.ref", "item.amount"),
    { id: "ask", type: "human_input", config: { prompt: "A bonus?", allowed_decisions: ["yes"], output_key: "said" } },
    paying("pay_bonus", "'workflow told ' + said", "1"),
    { id: "nap", type: "sleep", config: { seconds: 86_400 } },
    paying("pay_late", "'workflow woke'", "1"),
    { id: "join", type: "join" },
    { id: "end", type: "end" },
  ],
  edges: edges(
    ["start", "each", "join", "end"],
    ["start", "ask", "pay_bonus", "join"],
    ["start", "nap", "pay_late", "join"],
  ),
};

/** Stored through the API. */
export const NIGHTLY = {
  entry_node: "tick",
  nodes: [
    { id: "tick", type: "schedule", config: { cron: "0 2 * * *", timezone: "UTC" } },
    paying("pay", "'schedule'", "1"),
    { id: "end", type: "end" },
  ],
  edges: edges(["tick", "pay", "end"]),
};

/** A payment over 10 asks first. `paid` and `asked` count what reaches the tool and the models. */
export function shop() {
  const [paid, asked] = [[], []];
  function script(messages, { model }) {
    asked.push(model);
    return MODELS[model](messages);
  }
  function execute({ ref }) {
    paid.push(ref);
    if (ref === "unanswered") throw new Error("The bank did not answer.");
    return `paid ${ref}`;
  }
  const agent = (name, more) => [name, { model: `shop:${name}`, tools: ["pay"], ...more }];
  const runner = "plugin:shop/clerk/loop";
  const config = {
    providers: { shop: { type: "scripted", script } },
    tools: [
      { name: "pay", execute },
      { name: "transfer", target_key_fields: ["account"], execute },
    ],
    plugins: [fileURLToPath(new URL("plugin", import.meta.url))],
    agents: Object.fromEntries([
      agent("desk", { agents: ["helper"] }),
      ...["helper", "first", "second", "chair"].map((name) => agent(name)),
      ["clerk", { runner: { id: runner }, runner_config: { [runner]: {} }, allowed_tools: ["pay"] }],
    ]),
    workflows: [PAYROLL],
    roundtables: { board: { manager_agent_id: "chair", seat_agent_ids: ["first", "second"], max_rounds: 1 } },
    policy: {
      write_policy: "allow_all",
      max_grant_seconds: 86_400,
      rules: [{ id: "large", tool: "pay", when: "args.amount > 10", then: "ask" }],
    },
  };
  return { config, paid, asked };
}
