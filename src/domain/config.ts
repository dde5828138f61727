import { z } from "zod";
import { budgetSchema, pricesSchema } from "./budget.js";
import { cellLanguageSchema } from "./cell.js";
import { channelSchema } from "./channel.js";
import { gatewaySchema } from "./gateway.js";
import type { JsonObject } from "./json.js";
import { limitsSchema } from "./limits.js";
import type { Script } from "./model.js";
import { telemetrySchema } from "./observer.js";
import type { Installed } from "./plugin.js";
import { policySchema } from "./policy-schema.js";
import { roundtableSchema } from "./roundtable.js";
import { orRunnerAgent } from "./runner-agent.js";
import { jsonObjectSchema, secondsSchema } from "./schemas.js";
import { type Reconciled, riskLevelSchema, sideEffectSchema, type ToolContext } from "./tool.js";
import type { Workflow } from "./workflow/schema.js";

const functionSchema = <Fn>() => z.custom<Fn>((value) => typeof value === "function", "expected a function");
const textMapSchema = z.record(z.string(), z.string());
const httpUrlSchema = z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" });

/** The part of the Standard Schema interface (standardschema.dev) that types need. Zod, Valibot and ArkType have it. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly vendor: string;
    readonly types?: { readonly output: Output } | undefined;
  };
}

// Some libraries' schemas are functions.
const anySchema = z.custom<JsonObject | StandardSchema>(
  (value) => (typeof value === "function" ? "~standard" in value : z.core.util.isObject(value)),
  "expected a JSON Schema object, or a Standard Schema such as Zod's",
);

const toolDataShape = {
  description: z.string().optional(),
  side_effect: sideEffectSchema.optional(),
  risk_level: riskLevelSchema.optional(),
  target_key_namespace: z.string().min(1).optional(),
  target_key_fields: z.array(z.string().min(1)).optional(),
  timeout_seconds: secondsSchema.optional(),
  idempotent_for_seconds: secondsSchema.optional(),
  settles_within_seconds: z.number().nonnegative().max(86_400).optional(),
};
export const toolOverrideSchema = z.strictObject({ ...toolDataShape, input_schema: jsonObjectSchema.optional() });
export type ToolOverride = z.output<typeof toolOverrideSchema>;

type ToolFunction<Result> = (args: unknown, context: ToolContext) => Result | Promise<Result>;

const functionToolSchema = z.strictObject({
  name: z.string().regex(/^[\w.-]{1,128}$/, "expected 1 to 128 letters, digits, dots, dashes or underscores"),
  ...toolDataShape,
  input_schema: anySchema.optional(),
  preview: functionSchema<ToolFunction<unknown>>().optional(),
  context: functionSchema<ToolFunction<unknown>>().optional(),
  needs_approval: z
    .custom<boolean | ToolFunction<unknown>>(
      (value) => ["boolean", "function"].includes(typeof value),
      "expected true, false or a function",
    )
    .optional(),
  reconcile: functionSchema<ToolFunction<Reconciled>>().optional(),
  is_definite_error: functionSchema<(error: unknown) => boolean>().optional(),
  execute: functionSchema<ToolFunction<unknown>>(),
});
export type FunctionToolConfig = z.output<typeof functionToolSchema>;

/** Parsing copies a tool, so its methods are first bound to the original, which may be an instance of a class. */
function withBoundMethods(tool: unknown): unknown {
  if (!z.core.util.isObject(tool)) return tool;
  const members = Object.keys(functionToolSchema.shape)
    .filter((key) => key in tool)
    .map((key) => [key, typeof tool[key] === "function" && key !== "input_schema" ? tool[key].bind(tool) : tool[key]]);
  return { ...tool, ...Object.fromEntries(members) };
}

const STDIO_KEYS = ["args", "env", "cwd"] as const;

const mcpServerSchema = z
  .strictObject({
    command: z.string().min(1).optional(),
    args: z.array(z.string()).optional(),
    env: textMapSchema.optional(),
    /** Default: the config file's folder. */
    cwd: z.string().optional(),
    url: httpUrlSchema.optional(),
    headers: textMapSchema.optional(),
    trust_annotations: z.boolean().default(false),
    definite_errors: z.boolean().default(false),
    tools: z.record(z.string(), toolOverrideSchema).default({}),
  })
  .superRefine((server, context) => {
    if ((server.command === undefined) === (server.url === undefined)) {
      context.addIssue({ code: "custom", message: 'expected either "command" (stdio) or "url" (streamable HTTP)' });
      return;
    }
    const [misplaced, owner] = server.url ? [STDIO_KEYS, "command"] : [["headers"] as const, "url"];
    for (const key of misplaced.filter((name) => server[name] !== undefined)) {
      context.addIssue({ code: "custom", path: [key], message: `only a server with "${owner}" takes ${key}` });
    }
  });
export type McpServerConfig = z.output<typeof mcpServerSchema>;

const connectionShape = {
  api_key: z.string().optional(),
  headers: textMapSchema.optional(),
};

const providerSchema = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.enum(["openai", "anthropic", "google"]),
    base_url: httpUrlSchema.optional(),
    ...connectionShape,
  }),
  z.strictObject({ type: z.literal("openai-compatible"), base_url: httpUrlSchema, ...connectionShape }),
  z.strictObject({ type: z.literal("scripted"), script: functionSchema<Script>() }),
]);
export type ProviderConfig = z.output<typeof providerSchema>;

const modelNameSchema = z
  .string()
  .regex(/^[^:\s]+:/, 'expected provider:model, such as "openai:gpt-5" or "fake:Hello"');

const modelParamsSchema = z.strictObject({
  temperature: z.number().optional(),
  top_p: z.number().optional(),
  top_k: z.int().optional(),
  max_output_tokens: z.int().positive().optional(),
  stop_sequences: z.array(z.string()).optional(),
  seed: z.int().optional(),
  presence_penalty: z.number().optional(),
  frequency_penalty: z.number().optional(),
  provider_options: z.record(z.string(), jsonObjectSchema).optional(),
});

const agentSchema = z.strictObject({
  model: modelNameSchema,
  description: z.string().optional(),
  instructions: z.string().optional(),
  tools: z.array(z.string().min(1)).default([]),
  excluded_tools: z.array(z.string().min(1)).default([]),
  max_steps: z.int().positive().optional(),
  model_params: modelParamsSchema.default({}),
  fallback_models: z.array(modelNameSchema).default([]),
  output_schema: anySchema.optional(),
  policy: policySchema.optional(),
  agents: z.array(z.string().min(1)).optional(),
  context_tokens: z.int().min(1000).optional(),
  ask_user: z.boolean().default(false),
  budget: budgetSchema.optional(),
  tool_mode: z.enum(["direct", "code"]).optional(),
  /** Default: JavaScript. */
  code_language: cellLanguageSchema.optional(),
});

/** An agent as plain data: its `output_schema` is JSON Schema, whatever the config gave. */
export const agentDefinitionSchema = agentSchema.extend({ output_schema: jsonObjectSchema.optional() });
export type AgentDefinition = z.output<typeof agentDefinitionSchema>;

const nameSchema = z
  .string()
  .regex(/^[\w-]{1,64}$/, "expected a name of 1 to 64 letters, digits, dashes or underscores");

const daysSchema = z.number().min(1, "expected at least 1 day, for which repeats are looked for").max(36_500);

export const configSchema = z.strictObject({
  providers: z.record(nameSchema, providerSchema).default({}),
  tools: z.array(z.preprocess(withBoundMethods, functionToolSchema)).default([]),
  mcp_servers: z.record(nameSchema, mcpServerSchema).default({}),
  agents: z.record(nameSchema, orRunnerAgent(agentSchema)).default({}),
  /** `checkConfig` reads the folders that are given. */
  plugins: z.custom<Installed>().default({ plugins: [], broken: [] }),
  /** By id. `checkConfig` reads the files, and checks each with `checkWorkflow`. */
  workflows: z.record(nameSchema, z.custom<Workflow>()).default({}),
  roundtables: z.record(nameSchema, roundtableSchema).default({}),
  policy: policySchema.default({}),
  gateway: gatewaySchema.prefault({}),
  telemetry: telemetrySchema.prefault({}),
  channels: z.record(nameSchema, channelSchema).default({}),
  prices: pricesSchema.default({}),
  limits: limitsSchema.prefault({}),
  /** Private hosts that URLs set through the API may reach: names, addresses or CIDR ranges, each with an optional port. */
  allowed_hosts: z.array(z.string().min(1)).default([]),
  /** How long an idle thread or an ended run keeps its journal and messages. Default: for ever. */
  retention_days: daysSchema.optional(),
  /** How long the record of runs, writes and decisions is kept. Default: for ever. */
  audit_retention_days: daysSchema.optional(),
  /** Where people reach this server. Links are this, then `base_path`, then the page. */
  public_url: httpUrlSchema
    .regex(/^\w+:\/\/[^/?#@]+\/?$/, 'expected only an origin, such as "https://example.com". A path goes in base_path')
    .optional(),
  /** The prefix under which the HTTP API is mounted, such as `/api/onceover`. */
  base_path: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, 'expected a path such as "/api/onceover"')
    .default(""),
});

/** A config whose shape has been checked, with defaults filled in. */
export type Config = z.output<typeof configSchema>;
export type ConfigInput = z.input<typeof configSchema>;
