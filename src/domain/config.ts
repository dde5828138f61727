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

const functionSchema = <Fn>() =>
  z.custom<Fn>((value) => typeof value === "function", "expected a function").meta({ title: "function" });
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
  description: z.string().optional().describe("What the model reads about the tool."),
  side_effect: sideEffectSchema
    .optional()
    .describe("A read changes nothing, so it is allowed by default and may run twice. Default: write."),
  risk_level: riskLevelSchema
    .optional()
    .describe("From R0, harmless, to R3, irreversible. Policy can ask by it. Default: R2, or R0 for a read."),
  target_key_namespace: z
    .string()
    .min(1)
    .optional()
    .describe("Tools with the same namespace share targets. Default: the tool's name."),
  target_key_fields: z
    .array(z.string().min(1))
    .optional()
    .describe("The arguments that name what a write changes. Writes to one target never overlap."),
  timeout_seconds: secondsSchema
    .optional()
    .describe("How long each of the tool's functions or requests may take. Default: 300."),
  idempotent_for_seconds: secondsSchema
    .optional()
    .describe("How long the receiver drops repeats of an idempotency key, counted from the first send."),
  settles_within_seconds: z
    .number()
    .nonnegative()
    .max(86_400)
    .optional()
    .describe("After this long, a request that was sent is either visible to reconcile or lost for good."),
};
export const toolOverrideSchema = z.strictObject({
  ...toolDataShape,
  input_schema: jsonObjectSchema.optional().describe("The arguments, as JSON Schema."),
});
export type ToolOverride = z.output<typeof toolOverrideSchema>;

type ToolFunction<Result> = (args: unknown, context: ToolContext) => Result | Promise<Result>;

const functionToolSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]{1,128}$/, "expected 1 to 128 letters, digits, dots, dashes or underscores")
    .describe("1 to 128 letters, digits, dots, dashes or underscores. The name ask_user is taken."),
  ...toolDataShape,
  input_schema: anySchema
    .optional()
    .describe("The arguments, as JSON Schema or a Standard Schema such as Zod's. Default: any object."),
  preview: functionSchema<ToolFunction<unknown>>()
    .optional()
    .describe("Takes (args, ctx), and returns text that tells an approver what would change."),
  context: functionSchema<ToolFunction<unknown>>()
    .optional()
    .describe("Takes (args, ctx), and returns business data that rules can read."),
  needs_approval: z
    .custom<boolean | ToolFunction<unknown>>(
      (value) => ["boolean", "function"].includes(typeof value),
      "expected true, false or a function",
    )
    .optional()
    .describe("True, or a function of (args, ctx). Makes a call ask, even where policy allows it."),
  reconcile: functionSchema<ToolFunction<Reconciled>>()
    .optional()
    .describe("Takes (args, ctx), and asks the receiver whether an interrupted call happened."),
  is_definite_error: functionSchema<(error: unknown) => boolean>()
    .optional()
    .describe("Takes an error, and returns true, synchronously, if it proves that nothing changed."),
  execute: functionSchema<ToolFunction<unknown>>().describe(
    "Takes (args, ctx), makes the call, and returns its result.",
  ),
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
    command: z
      .string()
      .min(1)
      .optional()
      .describe("A program to speak to over stdio. No shell is used, so give its arguments in args."),
    args: z.array(z.string()).optional().describe("The program's arguments."),
    env: textMapSchema
      .optional()
      .describe(
        "Its environment. It inherits only HOME, LOGNAME, PATH, SHELL, TERM and USER, or their Windows equivalents.",
      ),
    cwd: z.string().optional().describe("The folder that it runs in. Default: the config's folder."),
    url: httpUrlSchema.optional().describe("A streamable HTTP endpoint, in place of a command."),
    headers: textMapSchema.optional().describe("Sent with each request to the endpoint."),
    trust_annotations: z
      .boolean()
      .default(false)
      .describe(
        "Believe the server: readOnlyHint makes a tool a read, and destructiveHint makes a write R3. Otherwise every tool is a write of risk R2.",
      ),
    definite_errors: z
      .boolean()
      .default(false)
      .describe("Set it if an error result from this server always means that nothing changed."),
    tools: z
      .record(z.string(), toolOverrideSchema)
      .default({})
      .describe("Overrides, by the server's own name for each tool. They win over annotations."),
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
  api_key: z
    .string()
    .optional()
    .describe(
      "Without it, a vendor's usual variable is read, but never for a provider with both another name and a base_url.",
    ),
  headers: textMapSchema.optional().describe("Sent with each request."),
};

const providerSchema = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.enum(["openai", "anthropic", "google"]),
    base_url: httpUrlSchema.optional().describe("In place of the vendor's address."),
    ...connectionShape,
  }),
  z.strictObject({
    type: z.literal("openai-compatible"),
    base_url: httpUrlSchema.describe("The address of a Chat Completions server."),
    ...connectionShape,
  }),
  z.strictObject({
    type: z.literal("scripted"),
    script: functionSchema<Script>().describe("Takes the messages, and returns the model's reply."),
  }),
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

const OUTPUT_SCHEMA = "The schema of its answer, which is parsed into the run's output.";

const agentSchema = z.strictObject({
  model: modelNameSchema.describe("Written as provider:model."),
  description: z
    .string()
    .optional()
    .describe("What the agent is for. Other agents see it, and its own model does not."),
  instructions: z.string().optional().describe("The system prompt."),
  tools: z.array(z.string().min(1)).default([]).describe("The names of its tools. A * stands for any characters."),
  excluded_tools: z.array(z.string().min(1)).default([]).describe("Names to take out of its tools."),
  max_steps: z.int().positive().optional().describe("The most model calls in one run. Default: limits.max_steps."),
  model_params: modelParamsSchema
    .default({})
    .describe("Passed to the model. One that it does not support is left out, with a warning in the log."),
  fallback_models: z.array(modelNameSchema).default([]).describe("Tried in order when the model fails."),
  output_schema: anySchema.optional().describe(OUTPUT_SCHEMA),
  policy: policySchema.optional().describe("Tightens the workspace's policy for this agent."),
  agents: z.array(z.string().min(1)).optional().describe("The agents that it may hand a task to."),
  context_tokens: z
    .int()
    .min(1000)
    .optional()
    .describe("The size of the model's context. Older messages are summarised at 80% of it. Default: by provider."),
  ask_user: z.boolean().default(false).describe("Lets the model ask a person a question."),
  budget: budgetSchema.optional().describe("What one run may spend before it asks to go on."),
  tool_mode: z
    .enum(["direct", "code"])
    .optional()
    .describe("In code mode, the model writes programs that call its tools. Default: direct."),
  code_language: cellLanguageSchema.optional().describe("The language of those programs. Default: javascript."),
});

/** An agent as plain data: its `output_schema` is JSON Schema, whatever the config gave. */
export const agentDefinitionSchema = agentSchema.extend({
  output_schema: jsonObjectSchema.optional().describe(OUTPUT_SCHEMA),
});
export type AgentDefinition = z.output<typeof agentDefinitionSchema>;

const nameSchema = z
  .string()
  .regex(/^[\w-]{1,64}$/, "expected a name of 1 to 64 letters, digits, dashes or underscores");

const daysSchema = z.number().min(1, "expected at least 1 day, for which repeats are looked for").max(36_500);

export const configSchema = z.strictObject({
  providers: z
    .record(nameSchema, providerSchema)
    .default({})
    .describe("Model providers, by name. The names openai, anthropic, google and fake need no entry."),
  tools: z
    .array(z.preprocess(withBoundMethods, functionToolSchema))
    .default([])
    .describe("Tools written as functions."),
  mcp_servers: z
    .record(nameSchema, mcpServerSchema)
    .default({})
    .describe("MCP servers, by name. Their tools are named server.tool."),
  agents: z.record(nameSchema, orRunnerAgent(agentSchema)).default({}).describe("Agents, by name."),
  // `checkConfig` reads the folders of plugins and the files of workflows, and puts what it finds here.
  plugins: z
    .custom<Installed>()
    .default({ plugins: [], broken: [] })
    .describe("Each is a plugin's folder, or a folder of those."),
  workflows: z
    .record(nameSchema, z.custom<Workflow>())
    .default({})
    .describe("A list, or a map by id. Each is a workflow, or the path of its file."),
  roundtables: z.record(nameSchema, roundtableSchema).default({}).describe("Roundtables, by id."),
  policy: policySchema.default({}).describe("Which calls run, ask or are denied."),
  gateway: gatewaySchema.prefault({}).describe("What MCP clients may call."),
  telemetry: telemetrySchema.prefault({}).describe("Traces and logs."),
  channels: z.record(nameSchema, channelSchema).default({}).describe("Where notifications go, by name."),
  prices: pricesSchema.default({}).describe("Dollars for a million tokens, by provider:model."),
  limits: limitsSchema.prefault({}).describe("Bounds on size, time and load."),
  allowed_hosts: z
    .array(z.string().min(1))
    .default([])
    .describe(
      "Private hosts that stored definitions and webhook_out may reach: names, addresses or CIDR ranges, each with an optional port.",
    ),
  retention_days: daysSchema
    .optional()
    .describe("How long an idle thread or an ended run keeps its journal and messages. Default: for ever."),
  audit_retention_days: daysSchema
    .optional()
    .describe("How long the record of runs, writes and decisions is kept. Default: for ever."),
  public_url: httpUrlSchema
    .regex(/^\w+:\/\/[^/?#@]+\/?$/, 'expected only an origin, such as "https://example.com". A path goes in base_path')
    .optional()
    .describe("The origin at which people reach the server, for links. Default: the address that it listens on."),
  base_path: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, 'expected a path such as "/api/onceover"')
    .default("")
    .describe("A prefix for the HTTP API and the console, such as /api/onceover."),
});

/** A config whose shape has been checked, with defaults filled in. */
export type Config = z.output<typeof configSchema>;
export type ConfigInput = z.input<typeof configSchema>;
