import { z } from "zod";
import { type AgentDefinition, agentDefinitionSchema } from "../../catalogue/agent-config.js";
import { policySchema } from "../../core/model/rules.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../lib/json.js";
import { type ErrorInfo, jsonObjectSchema, jsonSchema, secondsSchema } from "../../lib/schemas.js";
import { cellLanguageSchema } from "../code-mode/contract.js";

export const MOST_NODES = 1000;
export const MOST_EDGES = 10_000;
/** Of a loop, of a fan-out's items, and of one node's visits in a run. */
export const MOST_REPEATS = 10_000;

const isText = (value: Json) => typeof value === "string";
const isNumber = (value: Json) => typeof value === "number" || typeof value === "bigint";
const isMessage = (value: Json) =>
  isJsonObject(value) &&
  ["system", "user", "assistant"].includes(value.role as string) &&
  typeof value.content === "string" &&
  Object.keys(value).length === 2;
const listOf = (fits: (item: Json) => boolean) => (value: Json) => Array.isArray(value) && value.every(fits);

/** What each type of state key takes, starts as, and may be reduced by. */
export const STATE_TYPES = {
  str: { fits: isText, empty: "", reducers: ["last", "add"] },
  int: {
    fits: (value) => typeof value === "bigint" || Number.isSafeInteger(value),
    empty: 0,
    reducers: ["last", "add"],
  },
  float: { fits: isNumber, empty: 0, reducers: ["last", "add"] },
  bool: { fits: (value) => typeof value === "boolean", empty: false, reducers: ["last"] },
  json: { fits: () => true, empty: null, reducers: ["last", "merge"] },
  "list[str]": { fits: listOf(isText), empty: [], reducers: ["last", "add"] },
  "list[json]": { fits: Array.isArray, empty: [], reducers: ["last", "add"] },
  "list[message]": { fits: listOf(isMessage), empty: [], reducers: ["add_messages", "add", "last"] },
} satisfies Record<string, { fits(value: Json): boolean; empty: Json; reducers: string[] }>;

export const stateKeySchema = z
  .string()
  .regex(/^[a-zA-Z]\w{0,63}$/, "expected a letter, then up to 63 letters, digits or underscores");

export const stateSlotSchema = z
  .strictObject({
    type: z.enum(Object.keys(STATE_TYPES) as (keyof typeof STATE_TYPES)[]),
    reducer: z.enum(["last", "add", "merge", "add_messages"]).optional(),
    default: jsonSchema.optional(),
    input: z
      .boolean()
      .optional()
      .describe("Whether an actor or a caller may set it. Default: only if no node writes it."),
  })
  .superRefine((slot, context) => {
    const { reducers, fits } = STATE_TYPES[slot.type];
    if (slot.reducer && !reducers.includes(slot.reducer)) {
      const message = `a ${slot.type} takes the reducer ${reducers.map((name) => `"${name}"`).join(" or ")}`;
      context.addIssue({ code: "custom", path: ["reducer"], message });
    }
    if (slot.default !== undefined && !fits(slot.default)) {
      context.addIssue({ code: "custom", path: ["default"], message: mismatch(slot.type, slot.default) });
    }
  });
export type StateSlot = z.output<typeof stateSlotSchema>;

export function mismatch(expected: string, value: Json): string {
  const text = stringifyJson(value);
  const wanted = expected === "list[message]" ? "a list of {role, content}" : expected;
  return `expected ${wanted}, received ${text.length > 80 ? `${text.slice(0, 80)}…` : text}`;
}

const id = z.string().regex(/^[\w-]{1,64}$/, "expected 1 to 64 letters, digits, dashes or underscores");
const text = z.string().min(1);
const repeats = z.int().positive().max(MOST_REPEATS);
const mapping = z.record(z.string(), text).default({});
const output = { output_key: text.optional().describe("The state key that gets the result.") };
const answerers = {
  approvers: policySchema.shape.default_approvers.describe("Who may answer, as in a policy rule."),
  allow_self: z
    .boolean()
    .optional()
    .describe("Whether the run's actor, and whoever started it, may answer. Default: true."),
};
const { model, model_params, fallback_models } = agentDefinitionSchema.shape;
const modelKeys = { model, model_params, fallback_models };
const noConfig = z.strictObject({}).default({});

// Without their defaults, so that a node with `agent_ref` can be told from one that sets them.
const agentKeys = Object.fromEntries(
  Object.entries(agentDefinitionSchema.shape).map(([key, schema]) => [
    key,
    (schema instanceof z.ZodDefault ? schema.unwrap() : schema).optional(),
  ]),
) as unknown as { [Key in keyof AgentDefinition]-?: z.ZodOptional<z.ZodType<AgentDefinition[Key]>> };

function node<Type extends string, Config extends z.ZodType>(type: Type, config: Config) {
  return z.strictObject({
    id: id.describe("Its name in edges and routes."),
    type: z.literal(type),
    config,
    position: z.strictObject({ x: z.number(), y: z.number() }).optional().describe("Where the console draws it."),
    timeout_seconds: secondsSchema.optional().describe("How long it may take, waiting included."),
    on_error: text.optional().describe("The node to go to if this one fails. Without it, the run fails."),
  });
}
const nodeWith = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  node(type, z.strictObject(shape));

export const nodeSchema = z.discriminatedUnion("type", [
  node("start", noConfig).describe("Does nothing, and marks where to begin."),
  node("end", noConfig).describe("Ends its branch. The run is done when every branch has ended."),
  node("join", noConfig).describe("Waits until no branch can still reach it, and then runs once."),
  nodeWith("agent", {
    agent_ref: text.optional().describe("An agent that is defined elsewhere, in place of a model and its keys."),
    flavor: z.literal("agent").optional().describe("The kind of loop. There is only one."),
    system_prompt: z.string().optional().describe("The instructions for this node."),
    input: text.optional().describe("The one message that the agent gets, in place of the conversation."),
    ...agentKeys,
    ...output,
  }).describe("Runs an agent, which sees the conversation. Its answer is a reply."),
  nodeWith("llm", {
    ...modelKeys,
    prompt: text.describe("What the model is asked."),
    output_schema: jsonObjectSchema
      .optional()
      .describe("The JSON Schema of the answer. A model that misses it is asked twice more."),
    ...output,
  }).describe("Sends one prompt, without the conversation. With no output_key, the text is a reply."),
  nodeWith("classifier", {
    ...modelKeys,
    labels: z.array(text).min(1).describe("What it picks from."),
    instructions: z.string().optional().describe("How to choose."),
    input: text.optional().describe("The text to label. Default: the latest user message."),
    ...output,
  }).describe("Picks one label for a text."),
  nodeWith("router", {
    expression: text.describe("Its value picks the case."),
    cases: z.record(z.string(), text).describe("A node for each value."),
    default: text.optional().describe("Where to go if no case matches. Without it, the router fails."),
  }).describe("Goes one of several ways."),
  nodeWith("loop", {
    condition: text.describe("Tested before each round."),
    body: text.describe("The first node of each round."),
    max_iter: repeats.default(100).describe("Going past this many rounds fails the loop."),
  }).describe("Goes to its body while a condition is true, and then along its edges."),
  nodeWith("parallel_fanout", {
    over: text.describe("The list."),
    child_node: text.describe("The node that runs for each item."),
    item_key: stateKeySchema.default("item").describe("The name under which that node reads its item."),
    max_concurrency: repeats.default(10).describe("How many items are worked on at once."),
    on_item_error: z
      .enum(["fail", "skip"])
      .default("fail")
      .describe("Whether an item that fails also fails the node, or is left out."),
    ...output,
  }).describe("Runs one node for each item of a list."),
  nodeWith("subworkflow", {
    workflow_id: text.describe("The workflow to run."),
    input_mapping: mapping.describe("A value for each of its state keys."),
    output_mapping: mapping.describe("A value for each of our state keys, read from its state and its answer."),
  }).describe("Runs another workflow, which sees the conversation unless it is given messages. Its answer is a reply."),
  nodeWith("roundtable", {
    roundtable_id: text.describe("The roundtable to run."),
    task: text.optional().describe("What it is given, in place of the conversation."),
    ...output,
  }).describe("Runs a roundtable. Its report is a reply."),
  nodeWith("transform", { expression: text.describe("The value."), ...output }).describe("Computes a value."),
  nodeWith("tool_call", {
    tool_id: text.describe("The tool's name."),
    input_mapping: mapping.describe("A value for each argument."),
    ...output,
  }).describe("Makes one call through the gate. A denial or a rejection fails the node."),
  nodeWith("code", {
    language: cellLanguageSchema.default("javascript").describe("JavaScript includes TypeScript."),
    source: text.describe("The program."),
    tools: z.array(text).optional().describe("The tools that it may call. Default: every tool."),
    input_mapping: mapping.describe("Values that the cell reads with load(name)."),
    ...output,
  }).describe("Runs a cell. The result is what it returned, or else what it printed."),
  nodeWith("human_input", {
    prompt: text.describe("The question."),
    allowed_decisions: z.array(text).min(1).optional().describe("The answers to choose from."),
    schema: jsonObjectSchema.optional().describe("The JSON Schema of the answer, in place of a list of choices."),
    timeout_seconds: secondsSchema.optional().describe("How long the question stays open."),
    timeout_default: jsonSchema.optional().describe("The answer if the time runs out."),
    ...answerers,
    ...output,
  }).describe("Asks a person a question. With no output_key, the answer is a user message."),
  node(
    "handoff",
    z
      .strictObject({
        reason: text.default("A person's reply is needed.").describe("What that person is told."),
        ...answerers,
      })
      .prefault({}),
  ).describe("Hands the conversation to a person, whose answer is the reply."),
  nodeWith("sleep", { seconds: secondsSchema.describe("How long.") }).describe("Parks the run for a while."),
  nodeWith("webhook_out", {
    url: text.describe("Values in it are escaped. A private host must be in allowed_hosts."),
    method: z
      .string()
      .toUpperCase()
      .pipe(z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]))
      .default("POST")
      .describe("GET, POST, PUT, PATCH or DELETE."),
    headers: z
      .record(z.string(), z.string())
      .default({})
      .describe("One may contain secret://NAME, if it has no placeholder and the URL's origin is fixed."),
    body: jsonSchema.optional().describe("Sent as JSON."),
    ...output,
  }).describe("Sends an HTTP request through the gate, as a write that rules name webhook_out."),
  nodeWith("emit_event", {
    channel: text.describe("The name under which readers get it."),
    payload: jsonSchema.optional().describe("The event's data."),
  }).describe("Puts a custom event on the run's stream."),
  nodeWith("webhook_in", {
    secret_ref: z
      .string()
      .regex(/^secret:\/\/[\w.-]+$/, 'expected the name of a secret, such as "secret://HOOK_KEY"')
      .describe("The signing secret, as secret://NAME."),
    scheme: z
      .enum(["standard", "github", "stripe", "slack"])
      .default("standard")
      .describe("How the sender signs. Svix and Standard Webhooks are standard."),
    ...output,
  }).describe("Starts a run for each signed delivery. With no output_key, the body is the user's message."),
  nodeWith("schedule", {
    cron: text.describe("When, as a cron expression."),
    timezone: text.default("UTC").describe("Such as Europe/Paris."),
    message: text.optional().describe("The user's message that each run starts with."),
    overlap: z
      .enum(["skip", "queue"])
      .default("skip")
      .describe("If the last run has not ended, the tick is recorded as skipped, or queued behind it."),
  }).describe("Starts runs on a schedule."),
]);
export type WorkflowNode = z.output<typeof nodeSchema>;
export type NodeOf<Type extends WorkflowNode["type"]> = Extract<WorkflowNode, { type: Type }>;

export const edgeSchema = z.strictObject({ source: text, target: text });
export type Edge = z.output<typeof edgeSchema>;

/** The shape alone. `checkWorkflow` says whether it can run. */
export const workflowSchema = z.strictObject({
  id: id.optional().describe("Its name in runs and in other workflows. Default: the file's name."),
  version: z.int().positive().optional().describe("A label of your own."),
  description: z.string().optional().describe("What it is for."),
  entry_node: text.describe("The node that a run starts at."),
  state: z
    .record(stateKeySchema, stateSlotSchema)
    .default({})
    .describe(
      "The keys that nodes read and write. An actor or a caller may set only those that no node writes, unless a key's input says otherwise.",
    ),
  nodes: z.array(nodeSchema).min(1).describe("Up to 1,000."),
  edges: z.array(edgeSchema).default([]).describe("Several edges from one node run in parallel."),
});
export type Workflow = z.output<typeof workflowSchema>;
export type WorkflowInput = z.input<typeof workflowSchema>;

export function isTrigger(node: WorkflowNode): node is NodeOf<"webhook_in" | "schedule"> {
  return node.type === "webhook_in" || node.type === "schedule";
}

export function outputKeyOf({ config }: WorkflowNode): string | undefined {
  return "output_key" in config ? config.output_key : undefined;
}

export type Skipped = ErrorInfo & { index: number };

export type NodeEnd = {
  node: string;
  /** What it gave the state's reducers. Its messages are events of their own. */
  updates: JsonObject;
  /** Where a router or a loop went. */
  route?: string;
  /** How many items a fan-out had. */
  item_count?: number;
  /** The items that a fan-out left out. */
  skipped?: Skipped[];
  error?: ErrorInfo;
};
