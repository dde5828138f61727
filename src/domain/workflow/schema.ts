import { z } from "zod";
import { cellLanguageSchema } from "../cell.js";
import { type AgentDefinition, agentDefinitionSchema } from "../config.js";
import { policySchema } from "../policy-schema.js";
import { jsonObjectSchema, jsonSchema, secondsSchema } from "../schemas.js";
import { stateKeySchema, stateSlotSchema } from "./state.js";

export const MOST_NODES = 1000;
export const MOST_EDGES = 10_000;
/** Of a loop, of a fan-out's items, and of one node's visits in a run. */
export const MOST_REPEATS = 10_000;

const id = z.string().regex(/^[\w-]{1,64}$/, "expected 1 to 64 letters, digits, dashes or underscores");
const text = z.string().min(1);
const repeats = z.int().positive().max(MOST_REPEATS);
const mapping = z.record(z.string(), text).default({});
const output = { output_key: text.optional() };
const answerers = { approvers: policySchema.shape.default_approvers, allow_self: z.boolean().optional() };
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
    id,
    type: z.literal(type),
    config,
    position: z.strictObject({ x: z.number(), y: z.number() }).optional(),
    timeout_seconds: secondsSchema.optional(),
    /** The node to go to if this one fails. Without it, the run fails. */
    on_error: text.optional(),
  });
}
const nodeWith = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  node(type, z.strictObject(shape));

export const nodeSchema = z.discriminatedUnion("type", [
  node("start", noConfig),
  node("end", noConfig),
  node("join", noConfig),
  nodeWith("agent", {
    agent_ref: text.optional(),
    flavor: z.literal("agent").optional(),
    system_prompt: z.string().optional(),
    /** The one message that the agent gets, in place of the conversation. */
    input: text.optional(),
    ...agentKeys,
    ...output,
  }),
  nodeWith("llm", { ...modelKeys, prompt: text, output_schema: jsonObjectSchema.optional(), ...output }),
  nodeWith("classifier", {
    ...modelKeys,
    labels: z.array(text).min(1),
    instructions: z.string().optional(),
    input: text.optional(),
    ...output,
  }),
  nodeWith("router", { expression: text, cases: z.record(z.string(), text), default: text.optional() }),
  nodeWith("loop", { condition: text, body: text, max_iter: repeats.default(100) }),
  nodeWith("parallel_fanout", {
    over: text,
    child_node: text,
    item_key: stateKeySchema.default("item"),
    max_concurrency: repeats.default(10),
    on_item_error: z.enum(["fail", "skip"]).default("fail"),
    ...output,
  }),
  nodeWith("subworkflow", { workflow_id: text, input_mapping: mapping, output_mapping: mapping }),
  nodeWith("roundtable", { roundtable_id: text, task: text.optional(), ...output }),
  nodeWith("transform", { expression: text, ...output }),
  nodeWith("tool_call", { tool_id: text, input_mapping: mapping, ...output }),
  nodeWith("code", {
    language: cellLanguageSchema.default("javascript"),
    source: text,
    /** Globs. Default: every tool. */
    tools: z.array(text).optional(),
    /** What the cell's `load` finds. */
    input_mapping: mapping,
    ...output,
  }),
  nodeWith("human_input", {
    prompt: text,
    allowed_decisions: z.array(text).min(1).optional(),
    schema: jsonObjectSchema.optional(),
    timeout_seconds: secondsSchema.optional(),
    timeout_default: jsonSchema.optional(),
    ...answerers,
    ...output,
  }),
  node("handoff", z.strictObject({ reason: text.default("A person's reply is needed."), ...answerers }).prefault({})),
  nodeWith("sleep", { seconds: secondsSchema }),
  nodeWith("webhook_out", {
    url: text,
    method: z
      .string()
      .toUpperCase()
      .pipe(z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]))
      .default("POST"),
    headers: z.record(z.string(), z.string()).default({}),
    body: jsonSchema.optional(),
    ...output,
  }),
  nodeWith("emit_event", { channel: text, payload: jsonSchema.optional() }),
  nodeWith("webhook_in", {
    secret_ref: z.string().regex(/^secret:\/\/[\w.-]+$/, 'expected the name of a secret, such as "secret://HOOK_KEY"'),
    ...output,
  }),
  nodeWith("schedule", {
    cron: text,
    timezone: text.default("UTC"),
    message: text.optional(),
    overlap: z.enum(["skip", "queue"]).default("skip"),
  }),
]);
export type WorkflowNode = z.output<typeof nodeSchema>;
export type NodeOf<Type extends WorkflowNode["type"]> = Extract<WorkflowNode, { type: Type }>;

export const edgeSchema = z.strictObject({ source: text, target: text });
export type Edge = z.output<typeof edgeSchema>;

/** The shape alone. `checkWorkflow` says whether it can run. */
export const workflowSchema = z.strictObject({
  id: id.optional(),
  version: z.int().positive().optional(),
  description: z.string().optional(),
  entry_node: text,
  state: z.record(stateKeySchema, stateSlotSchema).default({}),
  nodes: z.array(nodeSchema).min(1),
  edges: z.array(edgeSchema).default([]),
});
export type Workflow = z.output<typeof workflowSchema>;
export type WorkflowInput = z.input<typeof workflowSchema>;

export function isTrigger(node: WorkflowNode): node is NodeOf<"webhook_in" | "schedule"> {
  return node.type === "webhook_in" || node.type === "schedule";
}

export function outputKeyOf({ config }: WorkflowNode): string | undefined {
  return "output_key" in config ? config.output_key : undefined;
}
