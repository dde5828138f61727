import type { FunctionToolConfig } from "../domain/config.js";
import { messageOf } from "../domain/errors.js";
import { isJsonObject, type Json, toJson, toText } from "../domain/json.js";
import type { Outcome, Tool, ToolContext } from "../domain/tool.js";
import { compileTool } from "./spec.js";

/** A tool whose code is in the config. Throws if its schema is unusable. */
export function functionTool(config: FunctionToolConfig): Tool {
  const { spec, validate, parse } = compileTool(config);
  const { preview, context, reconcile } = config;

  // Each call parses afresh, so that no function can change what was approved.
  const call = async (run: FunctionToolConfig["execute"], args: Json, toolContext: ToolContext) =>
    run(await parse(args), toolContext);

  async function send(args: Json, toolContext: ToolContext): Promise<Outcome> {
    let parsed: unknown;
    try {
      parsed = await parse(args);
    } catch (error) {
      return { kind: "refused", error: { code: "invalid_arguments", message: messageOf(error) } };
    }
    try {
      return { kind: "succeeded", result: await config.execute(parsed, toolContext) };
    } catch (error) {
      const kind = isDefinite(error, config) ? "refused" : "threw";
      return { kind, error: { code: "tool_error", message: messageOf(error) } };
    }
  }

  const tool: Tool = { spec, validate, send };
  if (preview)
    tool.preview = async (args, toolContext) => toText(toJson((await call(preview, args, toolContext)) ?? ""));
  if (context) {
    tool.context = async (args, toolContext) => {
      const data = toJson(await call(context, args, toolContext));
      if (!isJsonObject(data)) throw new Error(`The context function of "${spec.name}" must return an object.`);
      return data;
    };
  }
  if (reconcile) {
    tool.reconcile = async (args, toolContext) => {
      const answer = await call(reconcile, args, toolContext);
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
