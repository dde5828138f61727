import type { Outcome, Tool, ToolContext, ToolSpec } from "../../core/model/tool.js";
import { messageOf } from "../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson, toJson, toText } from "../../lib/json.js";
import { type CompiledSchema, compileSchema } from "../../lib/json-schema/schema.js";
import type { StandardSchema } from "../../lib/schemas.js";
import type { FunctionToolConfig, ToolOverride } from "./tool-config.js";

const DEFAULT_TIMEOUT_SECONDS = 300;

export type ToolData = Omit<ToolOverride, "input_schema"> & {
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
  const { preview, context, needs_approval, reconcile } = config;

  // Each call parses afresh, so that no function can change what was approved.
  async function call(run: FunctionToolConfig["execute"], ...[args, toolContext, parsedDigest]: Call) {
    try {
      return await run(await parse(args, parsedDigest), toolContext);
    } catch (error) {
      throw new Error(messageWithCauses(error));
    }
  }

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
  if (preview) tool.preview = async (...given) => toText(toJson((await call(preview, ...given)) ?? ""));
  if (context) {
    tool.context = async (...given) => {
      const data = toJson(await call(context, ...given));
      if (!isJsonObject(data)) throw new Error(`The context function of "${spec.name}" must return an object.`);
      return data;
    };
  }
  if (needs_approval) {
    tool.needsApproval = async (...given) =>
      needs_approval === true || (await call(needs_approval, ...given)) !== false;
  }
  if (reconcile) {
    tool.reconcile = async (...given) => {
      const answer = await call(reconcile, ...given);
      if (isJsonObject(answer) && answer.happened === true) return { happened: true, result: answer.result };
      if (isJsonObject(answer) && answer.happened === false) return { happened: false };
      throw new Error(
        `The reconcile function of "${spec.name}" must return { happened: true } or { happened: false }.`,
      );
    };
  }
  return tool;
}

function isDefinite(error: unknown, { is_definite_error }: FunctionToolConfig): boolean {
  try {
    // By name, because a config may load another copy of this package.
    if (isJsonObject(error) && error.name === "ToolError") return true;
    const verdict: unknown = is_definite_error?.(error);
    // A promise is truthy whatever it holds, and its rejection must not end the process.
    if (verdict instanceof Promise) verdict.catch(() => {});
    return verdict === true;
  } catch {
    return false;
  }
}

const MOST_CAUSES = 4;
const LONGEST_CAUSE = 500;

/** "fetch failed" says nothing; its cause does. */
function messageWithCauses(error: unknown): string {
  let message = messageOf(error);
  let cause = causeOf(error);
  for (let depth = 0; cause && depth < MOST_CAUSES; depth++, cause = causeOf(cause)) {
    const text = messageOf(cause);
    // Left out and not cut, since half of a secret would not be recognised and hidden.
    if (text.length <= LONGEST_CAUSE && !message.includes(text)) message = `${message.replace(/\.$/, "")}: ${text}`;
  }
  return message;
}

function causeOf(error: unknown): unknown {
  if (error instanceof AggregateError) return error.cause ?? error.errors[0];
  return (error as Error | null | undefined)?.cause;
}
