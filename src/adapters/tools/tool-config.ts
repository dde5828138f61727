import { z } from "zod";
import {
  type HookContext,
  type Reconciled,
  riskLevelSchema,
  sideEffectSchema,
  type ToolContext,
} from "../../core/model/tool.js";
import type { Json } from "../../lib/json.js";
import {
  anySchema,
  functionSchema,
  httpUrlSchema,
  jsonObjectSchema,
  jsonSchema,
  type StandardSchema,
  secondsSchema,
  textMapSchema,
} from "../../lib/schemas.js";
import { type HookConfig, hookShape, templateHookShape, type Untyped } from "./hook-config.js";
import { encodingSchema } from "./http/styles.js";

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
  repeatable: z
    .boolean()
    .optional()
    .describe(
      "True if a model may make the very same write again, in one run or through the gateway, without asking. Default: false.",
    ),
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
  ...templateHookShape,
});
/** In a config's code, a hook may be a function. */
const codeOverrideSchema = toolOverrideSchema.extend(hookShape);
export type ToolOverride = z.output<typeof codeOverrideSchema>;

type ToolFunction<Result> = (args: unknown, context: ToolContext) => Result | Promise<Result>;

export const functionToolSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]{1,128}$/, "expected 1 to 128 letters, digits, dots, dashes or underscores")
    .describe("1 to 128 letters, digits, dots, dashes or underscores. The name ask_user is taken."),
  ...toolDataShape,
  input_schema: anySchema
    .optional()
    .describe("The arguments, as JSON Schema or a Standard Schema such as Zod's. Default: any object."),
  ...hookShape,
  needs_approval: z
    .custom<boolean | ToolFunction<unknown>>(
      (value) => ["boolean", "function"].includes(typeof value),
      "expected true, false or a function",
    )
    .optional()
    .describe("True, or a function of (args, ctx). Makes a call ask, even where policy allows it."),
  is_definite_error: functionSchema<(error: unknown) => boolean>()
    .optional()
    .describe("Takes an error, and returns true, synchronously, if it proves that nothing changed."),
  execute: functionSchema<ToolFunction<unknown>>().describe(
    "Takes (args, ctx), makes the call, and returns its result.",
  ),
});
export type FunctionToolConfig = z.output<typeof functionToolSchema>;

/** Parsing copies a tool, so its methods are first bound to the original, which may be an instance of a class. */
export function withBoundMethods(tool: unknown): unknown {
  if (!z.core.util.isObject(tool)) return tool;
  const members = Object.keys(functionToolSchema.shape)
    .filter((key) => key in tool)
    .map((key) => [key, typeof tool[key] === "function" && key !== "input_schema" ? tool[key].bind(tool) : tool[key]]);
  return { ...tool, ...Object.fromEntries(members) };
}

const STDIO_KEYS = ["args", "env", "cwd"] as const;

const oauthKeysSchema = z
  .strictObject({
    client_id: z
      .string()
      .min(1)
      .optional()
      .describe("A client that you made. Default: one is registered at each sign-in."),
    client_secret: z.string().min(1).optional().describe("That client's secret, or secret://NAME."),
    scopes: z.array(z.string().min(1)).optional().describe("What to ask for. Default: what the server asks for."),
    per_member: z.boolean().optional().describe("Each member signs in for their own runs. Default: false."),
  })
  .refine(({ client_id, client_secret }) => client_id || !client_secret, {
    path: ["client_id"],
    error: "is required with client_secret",
  })
  .refine(({ client_secret }) => !client_secret?.includes("secret://me/"), {
    path: ["client_secret"],
    error: "cannot be a member's own secret",
  });
export type OAuthConfig = z.output<typeof oauthKeysSchema>;
export const oauthSchema = z.union([z.boolean(), oauthKeysSchema]).optional();

/** OAuth says who is calling, so a header must not. */
export function checkOAuthHeaders(
  { oauth, headers = {} }: { oauth?: unknown; headers?: Record<string, string> },
  context: z.RefinementCtx,
): void {
  for (const [name, text] of Object.entries(oauth ? headers : {})) {
    if (name.toLowerCase() !== "authorization" && !text.includes("secret://me/")) continue;
    context.addIssue({
      code: "custom",
      path: ["headers", name],
      message: "oauth takes the place of this header. Remove one of them",
    });
  }
}

export const mcpServerSchema = z
  .strictObject({
    type: z
      .enum(["stdio", "http", "sse"])
      .optional()
      .describe("With sse, the older HTTP+SSE transport is tried first. Default: what the server turns out to speak."),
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
    url: httpUrlSchema.optional().describe("An HTTP endpoint, in place of a command."),
    headers: textMapSchema.optional().describe("Sent with each request to the endpoint."),
    oauth: oauthSchema.describe("Sign in with OAuth: true, or {client_id, client_secret, scopes, per_member}."),
    trust_annotations: z
      .boolean()
      .default(false)
      .describe(
        "Believe the server: readOnlyHint makes a tool a read, and a write is R3 unless its destructiveHint is false. Otherwise every tool is a write of risk R2.",
      ),
    definite_errors: z
      .boolean()
      .default(false)
      .describe(
        'Set it if an error result, "invalid params" or an HTTP 4xx from this server always means that nothing changed.',
      ),
    tools: z
      .record(z.string(), codeOverrideSchema)
      .default({})
      .describe("Overrides, by the server's own name for each tool. They win over annotations."),
  })
  .superRefine(checkOAuthHeaders)
  .superRefine((server, context) => {
    if ((server.command === undefined) === (server.url === undefined)) {
      context.addIssue({ code: "custom", message: 'expected either "command" (stdio) or "url" (streamable HTTP)' });
      return;
    }
    if (server.type && (server.type === "stdio") !== (server.url === undefined)) {
      const needed = server.url ? "command" : "url";
      context.addIssue({ code: "custom", path: ["type"], message: `a server of this type needs "${needed}"` });
    }
    const [misplaced, owner] = server.url ? [STDIO_KEYS, "command"] : [["headers", "oauth"] as const, "url"];
    for (const key of misplaced.filter((name) => server[name] !== undefined)) {
      context.addIssue({ code: "custom", path: [key], message: `only a server with "${owner}" takes ${key}` });
    }
  });
export type McpServerConfig = z.output<typeof mcpServerSchema>;

/** The one tool that is built in. Only a workflow's node of that name can call it. */
export const WEBHOOK_OUT = "webhook_out";

const httpMethodSchema = z
  .string()
  .toUpperCase()
  .pipe(z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "QUERY"]));

export const httpToolSchema = toolOverrideSchema.extend({
  method: httpMethodSchema.describe("GET, HEAD or QUERY, which are reads by default, or POST, PUT, PATCH or DELETE."),
  url: z
    .string()
    .describe("The scheme, host and port are written out. The path and the query's values take placeholders."),
  query: textMapSchema.default({}).describe("A template for each parameter."),
  headers: textMapSchema.default({}).describe("A template for each header."),
  body: jsonSchema
    .optional()
    .describe(
      "JSON whose strings are templates. Without it, a POST, PUT or PATCH sends the arguments that no template uses.",
    ),
  body_type: z.enum(["json", "form", "multipart", "text"]).default("json").describe("How the body is encoded."),
  encoding: encodingSchema
    .optional()
    .describe("How lists and objects are written: a style for each name under path, query, headers or body."),
});
export type HttpToolConfig = z.output<typeof httpToolSchema>;

export const takesBody = (method: string) => method !== "GET" && method !== "HEAD";
export const isSafeMethod = (method: string) => !takesBody(method) || method === "QUERY";

type ArgsOf<Schema> = Schema extends StandardSchema<infer Output> ? Output : Untyped;
type TypedFunction<Schema, Result, Context = HookContext> = (
  args: ArgsOf<Schema>,
  context: Context,
) => Result | Promise<Result>;
type Template<Key extends keyof HookConfig> = Exclude<z.input<(typeof templateHookShape)[Key]>, undefined>;
type NamedCall = { tool: string; args?: object } | null;

interface TypedKeys<Schema> {
  /** JSON Schema, or a Standard Schema such as Zod's, whose output type becomes the type of `args`. */
  input_schema?: Schema;
  /** Changes nothing. If it throws `ToolError`, the call fails before anyone is asked. */
  check?: TypedFunction<Schema, unknown> | Template<"check">;
  /** A read that shows the target as it is now. Its result is `ctx.before`, and a change in it asks again. */
  before?:
    | TypedFunction<Schema, NamedCall>
    | { tool: string; args?: Record<string, Json> | TypedFunction<Schema, object> };
  /** Tells an approver what would change: text, or `{ title, fields, diffs, links, files }`. */
  preview?: TypedFunction<Schema, unknown> | Template<"preview">;
  /** Business data, which rules read as `context`. */
  context?: TypedFunction<Schema, object> | Template<"context">;
  /** Gives the call that reverses this one, or null. */
  undo?:
    | ((args: ArgsOf<Schema>, result: Untyped, context: HookContext) => NamedCall | Promise<NamedCall>)
    | Template<"undo">;
  /** Makes the call ask, even where policy would allow it. */
  needs_approval?: boolean | TypedFunction<Schema, boolean>;
  /** Asks the receiver whether an interrupted call happened. A throw means "cannot tell". */
  reconcile?: TypedFunction<Schema, Reconciled> | Template<"reconcile">;
  /** True for an error which proves that the call changed nothing. */
  is_definite_error?: (error: Untyped) => boolean;
  execute: TypedFunction<Schema, unknown, ToolContext>;
}

export interface ToolDefinition<Schema extends object = Untyped>
  extends Omit<FunctionToolConfig, keyof TypedKeys<Schema>>,
    TypedKeys<Schema> {}

/** Only adds types: `args` takes the output type of a Standard Schema. */
export function defineTool<Schema extends object = object>(tool: ToolDefinition<Schema>): ToolDefinition<Schema> {
  return tool;
}
