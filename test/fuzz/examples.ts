// Valid input, to be changed a little at a time. Over HTTP, @@NAME@@ becomes the id of a real thing: see site.ts.

export const SCHEMA = {
  type: "object",
  properties: {
    id: { type: "string", pattern: "^\\w+$", minLength: 1, format: "hostname" },
    amount: { type: "number", exclusiveMinimum: 0, maximum: 100, multipleOf: 1 },
    tags: { type: "array", items: { $ref: "#/$defs/tag" }, uniqueItems: true },
  },
  required: ["id"],
  additionalProperties: false,
  $defs: { tag: { anyOf: [{ enum: ["a", "b"] }, { const: 1 }] } },
};
export const ARGS = { id: "a1", amount: 4, tags: ["a"] };

export const POLICY = {
  write_policy: "confirm_all_writes",
  approval_timeout_seconds: 600,
  default_approvers: ["role:owner", "requester"],
  rules: [
    { tool: "lookup", when: "args.amount <= 20", then: "allow" },
    { id: "big", tool: "ref*", then: "ask", quorum: 1, escalate: { after_seconds: 60, approvers: ["group:finance"] } },
  ],
};

export const AGENT = {
  model: "fake:Hello.",
  instructions: "Help.",
  tools: ["lookup"],
  max_steps: 3,
  model_params: { temperature: 1, provider_options: { openai: { store: false } } },
  budget: { tokens: 1000 },
  policy: POLICY,
};

export const httpTool = (origin) => ({
  method: "POST",
  url: `${origin}/orders/{{ id }}?tag={{ tags }}`,
  query: { amount: "{{ amount }}" },
  headers: { "x-order": "{{ id }}" },
  body: { order: "{{ id }}", note: ["For {{ id }}"] },
  input_schema: SCHEMA,
  target_key_fields: ["id"],
  timeout_seconds: 5,
});

const node = (id, type, config) => ({ id, type, config });
const inLine = (...nodes) => ({
  entry_node: nodes[0].id,
  state: { note: { type: "json", default: { n: 1 } }, items: { type: "list[json]", default: [1] } },
  nodes,
  edges: nodes.slice(1).map(({ id }, at) => ({ source: nodes[at].id, target: id })),
});
const END = node("end", "end", {});
const plus = (workflow, nodes, edges = []) => ({
  ...workflow,
  nodes: [...workflow.nodes, ...nodes],
  edges: [...workflow.edges, ...edges],
});

export const workflows = (origin) => [
  plus(
    inLine(node("say", "llm", { model: "fake:Hi", prompt: "Say {{ note.n }}" }), END),
    [node("hook", "webhook_in", { secret_ref: "secret://HOOK", output_key: "note" })],
    [{ source: "hook", target: "say" }],
  ),
  plus(
    inLine(node("ask", "human_input", { prompt: "Go?", allowed_decisions: ["yes"], timeout_seconds: 9 }), END),
    [node("tick", "schedule", { cron: "0 2 1 1 *", timezone: "Europe/Paris" })],
    [{ source: "tick", target: "ask" }],
  ),
  inLine(
    node("sum", "transform", { expression: "{'n': note.n + 1}", output_key: "note" }),
    node("call", "tool_call", { tool_id: "lookup", input_mapping: { id: "note.n" }, output_key: "note" }),
    node("emit", "emit_event", { channel: "news", payload: { note: "{{ note }}" } }),
    node("post", "webhook_out", { url: `${origin}/{{ input }}`, headers: { a: "b" }, body: { n: "{{ note }}" } }),
    node("nap", "sleep", { seconds: 60 }),
    END,
  ),
  plus(
    inLine(
      node("fan", "parallel_fanout", { over: "items", child_node: "each", max_concurrency: 2, output_key: "items" }),
      node("pick", "router", { expression: "string(size(items))", cases: { 1: "end" }, default: "end" }),
    ),
    [node("each", "agent", { model: "fake:Hi", input: "{{ item }}" }), END],
  ),
];

export const openApi = (origin) => ({
  openapi: "3.0.3",
  servers: [{ url: `${origin}/{base}`, variables: { base: { default: "v1" } } }],
  security: [{ key: [] }],
  paths: {
    "/orders/{id}": {
      parameters: [{ name: "id", in: "path", required: true, schema: { type: "string" } }],
      get: { operationId: "getOrder", parameters: [{ $ref: "#/components/parameters/Page" }] },
      put: { requestBody: { content: { "application/json": { schema: { $ref: "#/components/schemas/Order" } } } } },
    },
  },
  components: {
    parameters: { Page: { name: "page", in: "query", style: "form", schema: { type: "integer", nullable: true } } },
    schemas: {
      Order: {
        required: ["id"],
        properties: { id: { readOnly: true }, parent: { $ref: "#/components/schemas/Order" } },
      },
    },
  },
});

const ACCOUNT = { email: "@@email@@", password: "a password for tests" };
const MESSAGE = { role: "user", content: "Go." };
const START = { metadata: { a: "b" }, actor: { id: "u1", email: "u1@example.com", attributes: { a: 1 } } };
const TABLE = { task_text: "Talk.", seat_agent_ids: ["chat"], mode: "structured", max_rounds: 1 };
const CHOICES = [
  { decision: "approve", comment: "Fine.", grant: { calls: 1, when: "args.amount < 5", scope: "run" } },
  { decision: "edit", args: { amount: 1 } },
  { decision: "respond", value: { a: "b" } },
];
const PART = { type: "tool-refund", state: "approval-responded", approval: { id: "@@approval@@", approved: true } };
const REPLY = { interruptId: "@@approval@@", status: "resolved", payload: { approved: true } };
const AG_UI = { threadId: "@@chat@@", runId: "@@name@@", state: {}, tools: [], context: [], forwardedProps: {} };

const CONFIGS = {
  agents: [AGENT, { model: "fake:{}", output_schema: SCHEMA }, { runner: { id: "plugin:test/probe/bare" } }],
  tools: [httpTool("@@mock@@")],
  providers: [{ type: "openai-compatible", base_url: "@@mock@@/v1", api_key: "secret://HOOK", headers: { a: "b" } }],
  mcpServers: [{ url: "@@mock@@/mcp", headers: { a: "b" }, tools: { find: { side_effect: "read" } } }],
};
const FLOWS = workflows("@@mock@@");

/** Request bodies by `operationId`. The other operations' come from the document alone. */
export const BODIES = {
  ...Object.fromEntries(
    Object.entries(CONFIGS).flatMap(([group, configs]) => [
      [`${group}.create`, configs.map((config) => ({ name: "@@name@@", config }))],
      [`${group}.replace`, configs.map((config) => ({ config }))],
      [`${group}.update`, configs.map((config) => ({ config }))],
    ]),
  ),
  "guard.propose": [
    {
      app: "billing",
      tool: { name: "look", side_effect: "read" },
      args: ARGS,
      key: "@@name@@",
      claim_id: "a-claim-id",
    },
    {
      ...{
        app: "billing",
        args: ARGS,
        session: "desk",
        why: "Asked for.",
        findings: { preview: { value: "A refund." } },
      },
      tool: { name: "refund", input_schema: SCHEMA, target_key_fields: ["id"] },
    },
  ],
  "guard.report": [{ outcome: "succeeded", result: ARGS }],
  "runs.create": [
    { agent: "desk", input: "Go.", ...START, budget: { tokens: 1000 } },
    { agent: "chat", input: { messages: [MESSAGE] }, thread_id: "@@thread@@", if_busy: "supersede", policy: POLICY },
    { tool: "lookup", args: ARGS, store: false, stream: true },
    { tool: "@@tools@@", args: ARGS },
    { workflow_id: "@@workflow@@", input: "Go." },
    { code: "text(1)", language: "javascript" },
  ],
  "runs.resume": CHOICES.map((choice) => ({ decisions: [{ tool_call_id: "call_1", ...choice }] })),
  "approvals.decide": CHOICES,
  "actions.resolve": [{ outcome: "happened", result: { a: 1 }, comment: "Seen." }],
  "auth.register": [ACCOUNT],
  "auth.login": [{ ...ACCOUNT, email: "owner@example.com" }],
  "invites.create": [{ email: "@@email@@", role: "viewer", groups: ["finance"] }],
  "tools.import": [{ document: openApi("@@mock@@"), prefix: "@@name@@", headers: { a: "b" } }],
  "policy.set": [POLICY],
  "policy.test": [{ policy: POLICY, since: "2020-01-01" }],
  "projects.create": [{ name: "Desk" }],
  "projects.run": [{ input: "Go.", stream: false }, { input: { messages: [MESSAGE] } }],
  "workflows.create": FLOWS.map((executable) => ({ name: "Flow", executable })),
  "workflows.update": FLOWS.map((executable) => ({ executable })),
  "workflows.check": FLOWS.map((executable) => ({ executable })),
  "roundtables.create": [TABLE],
  "roundtables.update": [TABLE],
  "agents.debug": [{ text: "[]", conversation_id: "c1", actor: START.actor }],
  "hooks.deliver": [ARGS],
  "chat.complete": [
    { model: "desk", user: "@@name@@", messages: [MESSAGE], stream: true, stream_options: { include_usage: true } },
    { model: "chat", messages: [MESSAGE, { role: "assistant", content: [{ type: "text", text: "Hi" }] }, MESSAGE] },
  ],
  "chat.send": [
    { id: "@@name@@", messages: [{ id: "m1", role: "user", parts: [{ type: "text", text: "Go." }] }] },
    { id: "@@chat@@", messages: [{ id: "@@reply@@", role: "assistant", parts: [PART] }], trigger: "submit-message" },
  ],
  "chat.agUi": [
    { ...AG_UI, threadId: "@@name@@", messages: [{ id: "m1", ...MESSAGE }] },
    { ...AG_UI, messages: [], resume: [REPLY] },
  ],
};
