import { z } from "zod";
import { checkOAuthHeaders, httpToolSchema, oauthSchema, toolOverrideSchema } from "../adapters/tools/tool-config.js";
import { httpUrlSchema, textMapSchema } from "../lib/schemas.js";
import { agentDefinitionSchema } from "./agent-config.js";

export const SECRET_NAME = /^\w[\w.-]{0,63}$/;

export const POLICY_ENTITY = { kind: "policy", id: "workspace" } as const;

const fileOnly = z.undefined("only the config file can name a program to run").optional();

const providerSchema = z.strictObject({
  type: z.enum(["openai", "anthropic", "google", "openai-compatible"]),
  base_url: httpUrlSchema.optional(),
  api_key: z.string().optional(),
  headers: textMapSchema.default({}),
});

const mcpServerSchema = z
  .strictObject({
    type: z.enum(["http", "sse"]).optional(),
    url: httpUrlSchema,
    headers: textMapSchema.default({}),
    oauth: oauthSchema,
    trust_annotations: z.boolean().default(false),
    definite_errors: z.boolean().default(false),
    tools: z.record(z.string(), toolOverrideSchema).default({}),
    command: fileOnly,
    args: fileOnly,
    env: fileOnly,
    cwd: fileOnly,
  })
  .superRefine(checkOAuthHeaders);

/** What the API can define, by entity kind. An entity's id is its name, and its body is its config as it was sent. */
export const STORED_SCHEMAS = {
  agent: agentDefinitionSchema,
  tool: httpToolSchema,
  provider: providerSchema,
  mcp_server: mcpServerSchema,
};
export type DefinitionKind = keyof typeof STORED_SCHEMAS;
export type Stored<Kind extends DefinitionKind> = z.output<(typeof STORED_SCHEMAS)[Kind]>;
