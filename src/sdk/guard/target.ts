// What a guarded tool's functions need in order to look at a call's target: `ctx.read`, `before` and `undo`.

import type { HookContext } from "../../core/model/tool.js";
import { isJsonObject, type Json, type JsonObject, toJson } from "../../lib/json.js";
import { renderArguments } from "../../lib/template.js";

/** Names another tool of the same guard, without the app's name. */
export type NamedCall = { tool: string; args?: object } | null;

type Given<Args, Result> = (args: Args, context: HookContext) => Result | Promise<Result>;

export type Before<Args> = Given<Args, NamedCall> | { tool: string; args?: Record<string, Json> | Given<Args, object> };

export async function readTarget(before: Before<unknown>, args: JsonObject, parsed: unknown, context: HookContext) {
  const named = typeof before === "function" ? await before(parsed, context) : before;
  if (!named) return null;
  const given = named.args ?? {};
  if (typeof before === "function") return toJson(await context.read(named.tool, given));
  const variables = (name: string) => (name === "args" ? args : Object.hasOwn(args, name) ? args[name] : undefined);
  const filled =
    typeof given === "function" ? await given(parsed, context) : renderArguments(given as JsonObject, variables);
  return toJson(await context.read(named.tool, filled));
}

/** Throws unless it is a call or nothing. */
export function undoFrom(value: unknown): { tool: string; args: JsonObject } | null {
  if (value === null || value === undefined) return null;
  const call = toJson(value);
  const args = isJsonObject(call) && (call.args ?? {});
  if (isJsonObject(call) && typeof call.tool === "string" && isJsonObject(args)) return { tool: call.tool, args };
  throw new Error("An undo function must return { tool, args } or null.");
}
