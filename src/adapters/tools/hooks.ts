// Gives a tool of any source its hooks: the functions that tell of a call without making it. What they return is
// checked here, so the gate can rely on its shape.

import { fieldsIn, type Preview, previewSchema } from "../../core/model/evidence.js";
import type { Hook, HookContext, Tool, ToolCall } from "../../core/model/tool.js";
import { isToolError, messageOf } from "../../lib/errors.js";
import { copyJson, isJsonObject, type Json, toJson, toText } from "../../lib/json.js";
import type { CallTemplate, HookConfig, HookFunction } from "./hook-config.js";
import { checkBy, contextBy, fillCall, isNotFound, previewBy, reconcileBy } from "./hook-templates.js";

interface Options {
  /** Makes the value that a function gets as `args`. Each gets its own, so that none can change what was approved. */
  parse?(args: Json, parsedDigest?: string | null): unknown;
  /** Gives the full name of a tool that a hook names. */
  nameOf?(name: string): string;
}

/** A hook in the config replaces the tool's own, but a preview and a check add to it. */
export function withHooks(tool: Tool, config: HookConfig, options: Options = {}): Tool {
  const { check, before, preview, context, undo, reconcile } = config;
  const { parse = copyJson, nameOf = (name) => name } = options;
  const { name, input_schema } = tool.spec;
  const hooked = { ...tool };

  /** A template sees the arguments as people do, and a function as the schema makes them. */
  function hookOf<Template>(given: Template | HookFunction, by: (template: Template) => HookFunction): Hook<unknown> {
    const isFunction = typeof given === "function";
    const run = isFunction ? (given as HookFunction) : by(given);
    return async (args, ctx, parsedDigest) => {
      const { read } = ctx;
      ctx.read = (other, ...rest) => read(nameOf(other), ...rest);
      return run(isFunction ? await parse(args, parsedDigest) : args, ctx);
    };
  }
  function callFrom(value: unknown, key: string): ToolCall | null {
    if (value === null || value === undefined) return null;
    const call = toJson(value);
    if (isJsonObject(call) && typeof call.tool === "string" && isJsonObject(call.args ?? {}))
      return { tool: nameOf(call.tool), args: call.args ?? {} };
    throw new Error(`The ${key} function of "${name}" must return { tool, args } or null.`);
  }

  if (check) {
    const run = hookOf(check, checkBy);
    hooked.check = async (...given) => {
      const own = await tool.check?.(...given);
      if (typeof own === "string") return own;
      try {
        // Whoever returns false means no, and must not be taken to have said yes.
        return (await run(...given)) === false ? "The tool's check refused this call." : null;
      } catch (error) {
        if (isToolError(error)) return messageOf(error);
        throw error;
      }
    };
  }
  if (before) {
    const given: CallTemplate | HookFunction =
      typeof before === "object" && typeof before.args === "function"
        ? async (...call) => ({ tool: before.tool, args: await (before.args as HookFunction)(...call) })
        : (before as CallTemplate | HookFunction);
    const run = hookOf(given, (template) => (args, ctx) => fillCall(template, args, ctx));
    hooked.before = async (args, ctx, ...rest) => {
      const { read } = ctx;
      const call = callFrom(await run(args, ctx, ...rest), "before");
      return call && read(call.tool, call.args).catch((error) => (isNotFound(error) ? null : Promise.reject(error)));
    };
  }
  if (preview) {
    const run = hookOf(preview, (template) => previewBy(template, input_schema));
    hooked.preview = async (...given) =>
      withOwnPreview(previewFrom(toJson((await run(...given)) ?? "")), await tool.preview?.(...given));
  }
  if (context) {
    const run = hookOf(context, contextBy);
    hooked.context = async (...given) => {
      const data = toJson(await run(...given));
      if (!isJsonObject(data)) throw new Error(`The context function of "${name}" must return an object.`);
      return data;
    };
  }
  if (undo) {
    hooked.whyNoUndo = undefined;
    hooked.undo = async (result, ...given) => {
      const by = (template: CallTemplate) => (one: Json, ctx: HookContext) => fillCall(template, one, ctx, { result });
      const run = hookOf(typeof undo === "function" ? (one, ctx) => undo(one, result, ctx) : undo, by);
      return callFrom(await run(...given), "undo");
    };
  }
  if (reconcile) {
    const run = hookOf(reconcile, reconcileBy);
    hooked.reconcile = async (...given) => {
      const answer = await run(...given);
      if (isJsonObject(answer) && answer.happened === true) return { happened: true, result: answer.result };
      if (isJsonObject(answer) && answer.happened === false) return { happened: false };
      throw new Error(`The reconcile function of "${name}" must return { happened: true } or { happened: false }.`);
    };
  }
  return hooked;
}

/** Any other value is shown as its JSON, so that nothing which a tool says is lost. */
export function previewFrom(value: Json): string | Preview {
  const { data } = previewSchema.safeParse(value);
  return data && Object.keys(data).length > 0 ? data : toText(value);
}

/** Keeps what a tool itself shows. A stored definition's author writes its preview, which must not hide where calls go. */
export function withOwnPreview(preview: string | Preview, own: string | Preview | undefined): string | Preview {
  if (own === undefined) return preview;
  const given: Preview = typeof preview === "string" ? { title: preview } : preview;
  const kept: Preview = typeof own === "string" ? { fields: { Request: own } } : own;
  const fields = [kept, given].flatMap(({ fields }) => fieldsIn(fields).map(([label, value]) => ({ label, value })));
  return { ...given, title: given.title ?? kept.title, fields, diffs: given.diffs?.length ? given.diffs : kept.diffs };
}
