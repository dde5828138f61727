import type { Outcome, Tool, ToolContext, ToolSpec } from "../../core/model/tool.js";
import { isDefinite, messageOf, messageWithCauses } from "../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../lib/json.js";
import { type CompiledSchema, compileSchema } from "../../lib/json-schema/schema.js";
import type { StandardSchema } from "../../lib/schemas.js";
import type { HookConfig } from "./hook-config.js";
import { withHooks } from "./hooks.js";
import type { FunctionToolConfig, ToolOverride } from "./tool-config.js";

const DEFAULT_TIMEOUT_SECONDS = 300;

export type ToolData = Omit<ToolOverride, "input_schema" | keyof HookConfig> & {
  name: string;
  input_schema?: JsonObject | StandardSchema;
};

/** What tools of every source share: the defaults and the check of arguments. Throws if the schema is unusable. */
export function compileTool(data: ToolData): Pick<Tool, "spec" | "validate"> & Pick<CompiledSchema, "parse"> {
  const schema = data.input_schema ?? { type: "object", properties: {} };
  const { json_schema, validateArguments, parse } = compileSchema(schema);
  if (![json_schema.type ?? "object"].flat().includes("object")) {
    throw new Error(`A tool takes an object, so its schema's type cannot be ${stringifyJson(json_schema.type)}.`);
  }
  const side_effect = data.side_effect ?? "write";
  const spec: ToolSpec = {
    name: data.name,
    description: data.description ?? "",
    input_schema: { ...json_schema, type: "object" },
    side_effect,
    risk_level: data.risk_level ?? (side_effect === "read" ? "R0" : "R2"),
    target_key_namespace: data.target_key_namespace ?? data.name,
    target_key_fields: data.target_key_fields ?? [],
    repeatable: data.repeatable ?? false,
    timeout_seconds: data.timeout_seconds ?? DEFAULT_TIMEOUT_SECONDS,
    idempotent_for_seconds: data.idempotent_for_seconds ?? null,
    settles_within_seconds: data.settles_within_seconds ?? null,
  };
  return {
    spec,
    parse,
    async validate(args) {
      if (!isJsonObject(args)) return { ok: false, problem: "expected the arguments as a JSON object" };
      const validation = await validateArguments(args);
      // A schema may transform the object into something else, which only `execute` should see.
      return validation.ok && !isJsonObject(validation.args) ? { ...validation, args } : validation;
    },
  };
}

type Call = [args: Json, toolContext: ToolContext, parsedDigest?: string | null, action?: unknown];

/** A tool whose code is in the config. Throws if its schema is unusable. */
export function functionTool(config: FunctionToolConfig): Tool {
  const { spec, validate, parse } = compileTool(config);
  const { needs_approval } = config;

  async function send(...[args, toolContext, parsedDigest]: Call): Promise<Outcome> {
    let parsed: unknown;
    try {
      parsed = await parse(args, parsedDigest);
    } catch (error) {
      return { kind: "refused", error: { code: "invalid_arguments", message: messageOf(error) } };
    }
    try {
      return { kind: "succeeded", result: await config.execute(parsed, toolContext) };
    } catch (error) {
      const kind = isDefinite(error, config) ? "refused" : "threw";
      return { kind, error: { code: "tool_error", message: messageWithCauses(error) } };
    }
  }

  const tool: Tool = { spec, validate, send };
  if (needs_approval) {
    tool.needsApproval = async (args, context, parsedDigest) =>
      needs_approval === true || (await needs_approval(await parse(args, parsedDigest), context)) !== false;
  }
  return withHooks(tool, config, { parse });
}
