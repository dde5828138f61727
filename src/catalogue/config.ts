import { z } from "zod";
import { providerSchema } from "../adapters/models/providers.js";
import type { Installed } from "../adapters/plugins/manifest.js";
import { functionToolSchema, mcpServerSchema, withBoundMethods } from "../adapters/tools/tool-config.js";
import { telemetrySchema } from "../core/model/ambient.js";
import { pricesSchema } from "../core/model/budget.js";
import { limitsSchema } from "../core/model/limits.js";
import { policySchema } from "../core/model/rules.js";
import { isJsonObject } from "../lib/json.js";
import type { Problem } from "../lib/problems.js";
import { httpUrlSchema } from "../lib/schemas.js";
import { agentSchema } from "./agent-config.js";
import type { PlacedProblem } from "./config-file.js";
import type { RunnerLookup } from "./plugins.js";
import { orRunnerAgent } from "./runner-agent.js";

export const nameSchema = z
  .string()
  .regex(/^[\w-]{1,64}$/, "expected a name of 1 to 64 letters, digits, dashes or underscores");

/** The keys that belong to no feature. */
export const baseSchema = z.strictObject({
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
    .describe(
      "MCP servers, by name, or the path of a file such as .mcp.json, or a list of either. Their tools are named server.tool.",
    ),
  agents: z.record(nameSchema, orRunnerAgent(agentSchema)).default({}).describe("Agents, by name."),
  // `checkConfig` reads the folders of plugins, and puts what it finds here.
  plugins: z
    .custom<Installed>()
    .default({ plugins: [], broken: [] })
    .describe("Each is a plugin's folder, or a folder of those."),
  policy: policySchema.default({}).describe("Which calls run, ask or are denied."),
  telemetry: telemetrySchema.prefault({}).describe("Traces and logs."),
  prices: pricesSchema.default({}).describe("Dollars for a million tokens, by provider:model."),
  limits: limitsSchema.prefault({}).describe("Bounds on size, time and load."),
  allowed_hosts: z
    .array(z.string().min(1))
    .default([])
    .describe(
      "Private hosts that stored definitions and webhook_out may reach: names, addresses or CIDR ranges, each with an optional port.",
    ),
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

export type BaseConfig = z.output<typeof baseSchema>;

/** A config whose shape has been checked, with defaults filled in. A feature adds its own keys to this interface. */
export interface Config extends BaseConfig {}

export type ValuesOf<Section extends ConfigSection> = z.output<z.ZodObject<Section["shape"]>>;

/** A config as it was typed. Its shape has not been checked. */
export type Unchecked = Partial<Record<string, unknown>>;

/** A feature's keys of the config. */
export interface ConfigSection {
  shape: z.ZodRawShape;
  /** For a key that maps names to entries: the settings of an entry in which `${NAME}` is replaced. */
  variables?: Record<string, string[]>;
  /** What it declares, for other keys to mention. */
  names?(input: Unchecked): Partial<Names>;
  /** For keys that name files: `values` are checked in place of what was typed. */
  read?(input: Unchecked, names: Names, file?: string): Promise<{ values: Unchecked; problems: PlacedProblem[] }>;
  /** What is wrong beyond shape. */
  problems?(input: Unchecked, names: Names): Problem[];
}

/** What a config declares, including entries whose shape is wrong: a mention of those is no further fault. */
export interface Names {
  providers: string[];
  tools: (string | undefined)[];
  servers: string[];
  /** Those of the servers that are wrappers. */
  wrappers?: string[];
  /** Guarded apps. Rules may name their tools, and nothing else may. */
  apps?: string[];
  agents: string[];
  channels: string[];
  roundtables?: string[];
  runners?: RunnerLookup;
}

export function entriesOf(section: unknown): [string, unknown][] {
  return isJsonObject(section) ? Object.entries(section) : [];
}

export const keysOf = (section: unknown) => entriesOf(section).map(([name]) => name);

/** Leaves out the entries whose shape is wrong, so that what the others mean can still be checked. */
export function wellShaped<Key, Value>(entries: [Key, unknown][], schema: z.ZodType<Value>): [Key, Value][] {
  return entries.flatMap(([key, entry]): [Key, Value][] => {
    const result = schema.safeParse(entry);
    return result.success ? [[key, result.data]] : [];
  });
}
