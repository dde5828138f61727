// Makes functions of the templates that YAML and stored definitions have for a tool's hooks, and finds their faults.

import type { Preview } from "../../core/model/evidence.js";
import { type HookContext, ReadRefused, type Reconciled } from "../../core/model/tool.js";
import { compileCondition } from "../../lib/cel/cel.js";
import { messageOf, ToolError } from "../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson, toJson } from "../../lib/json.js";
import { at, type Problem, quote, suggest } from "../../lib/problems.js";
import { namesIn, renderArguments, renderJson, renderText, renderUrl, type Variables } from "../../lib/template.js";
import { type CallTemplate, HOOK_KEYS, type HookConfig, type Templates } from "./hook-config.js";
import { stringsIn } from "./http/template.js";

/** `more` has `result`, where there is one. `blanks` stands in for the arguments that were not given. */
function variablesOf(given: Json, context: HookContext, more: JsonObject = {}, blanks: JsonObject = {}): Variables {
  const args = { ...blanks, ...(given as JsonObject) };
  const { idempotency_key, before, actor } = context;
  // As in an HTTP tool's own templates, an argument needs no prefix.
  const all: Record<string, Json | undefined> = { ...args, args, idempotency_key, actor, ...more };
  return (name) => (name === "before" ? before : Object.hasOwn(all, name) ? all[name] : undefined);
}

export function fillCall({ tool, args = {} }: CallTemplate, given: Json, context: HookContext, more?: JsonObject) {
  return { tool, args: renderArguments(args, variablesOf(given, context, more)) };
}

function readBy(template: CallTemplate, args: Json, context: HookContext): Promise<Json> {
  const call = fillCall(template, args, context);
  return context.read(call.tool, call.args);
}

const compileWhen = (when: string) => compileCondition(when, ["args", "result"]);

async function holds(when: string, args: Json, result: Json): Promise<boolean> {
  const answer = await (await compileWhen(when))({ args, result: parsed(result) });
  if (typeof answer !== "boolean") throw new Error(`its "when" could not be evaluated: ${answer.error}`);
  return answer;
}

/** Many MCP servers give their records as JSON in a text. */
function parsed(result: Json): Json {
  try {
    return typeof result === "string" && /^\s*[[{]/.test(result) ? parseJson(result) : result;
  } catch {
    return result;
  }
}

export function checkBy(template: Templates["check"]) {
  return async (args: Json, context: HookContext): Promise<void> => {
    const result = await readBy(template, args, context);
    const { when, reason } = template;
    if (when === undefined || (await holds(when, args, result))) return;
    const variables = variablesOf(args, context, { result: parsed(result) });
    throw new ToolError(reason ? renderText(reason, variables) : `The check of this call does not hold: ${when}`);
  };
}

export function contextBy(template: CallTemplate) {
  return async (args: Json, context: HookContext): Promise<JsonObject> => {
    const result = parsed(await readBy(template, args, context));
    return isJsonObject(result) ? result : { result };
  };
}

export function previewBy(template: Templates["preview"], schema: JsonObject) {
  const blanks = Object.fromEntries(Object.keys(schema.properties ?? {}).map((name) => [name, ""]));
  return (args: Json, context: HookContext): string | Preview => {
    const variables = variablesOf(args, context, {}, blanks);
    if (typeof template === "string") return renderText(template, variables);
    const { title, fields = {}, diffs = [], links = [] } = template;
    const side = (text: string | undefined) => (text === undefined ? null : renderJson(text, variables));
    return {
      title: title && renderText(title, variables),
      fields: renderJson(fields, variables) as JsonObject,
      diffs: diffs.map(({ path, before, after }) => ({
        path: renderText(path, variables),
        before: side(before),
        after: side(after),
      })),
      links: links.map(({ label, url }) => ({ label: renderText(label, variables), url: renderUrl(url, variables) })),
    };
  };
}

export function reconcileBy(template: Templates["reconcile"]) {
  return async (args: Json, context: HookContext): Promise<Reconciled> => {
    let result: Json;
    try {
      result = await readBy(template, args, context);
    } catch (error) {
      // To a condition, a missing record may as well mean that a delete happened.
      if (template.when === undefined && isNotFound(error)) return { happened: false };
      throw error;
    }
    if (template.when !== undefined) return { happened: await holds(template.when, args, result), result };
    return verdictOn(result);
  };
}

export const isNotFound = (error: unknown) => error instanceof ReadRefused && error.status === 404;

/** A read that succeeds may still say "none", and a wrong guess loses a call or repeats it. So only clear answers count. */
function verdictOn(result: Json): Reconciled {
  const isResponse = isJsonObject(result) && /^status,(headers,)?body$/.test(Object.keys(result).join());
  const found = parsed(isResponse ? (result.body ?? null) : result);
  if (isJsonObject(found) && typeof found.happened === "boolean")
    return { happened: found.happened, result: found.result ?? result };
  if (isEmpty(found)) return { happened: false };
  const isRecord = isJsonObject(found) && !Object.values(found).some((value) => value === 0 || isEmpty(value));
  if (found === true || isRecord || Array.isArray(found)) return { happened: true, result };
  throw new Error('its read gave no clear answer. Give reconcile a "when".');
}

function isEmpty(value: Json): boolean {
  return value === null || value === false || (typeof value === "object" && Object.keys(value).length === 0);
}

/** The tools that the templates call, each with the key that names it. */
export function toolsNamedIn(config: HookConfig): [key: keyof HookConfig, tool: string][] {
  return HOOK_KEYS.flatMap((key) => {
    const hook = config[key];
    return typeof hook === "object" && "tool" in hook ? [[key, hook.tool]] : [];
  });
}

/** `fields` are the tool's arguments, if all of them are known. */
export function templateProblems(config: HookConfig, fields: string[] | undefined): Problem[] {
  const problems: Problem[] = [];
  for (const key of HOOK_KEYS) {
    const hook = config[key];
    if (hook === undefined || typeof hook === "function") continue;
    const { when, reason, ...rest } = (typeof hook === "string" ? { hook } : toJson(hook)) as JsonObject;
    const own = ["args", "idempotency_key", "actor", ...(key === "undo" ? ["result"] : [])];
    // No read is given what another read found, so that a definition cannot carry data from one host to another.
    if (config.before && (key === "undo" || key === "preview")) own.push("before");
    for (const text of stringsIn(rest)) problems.push(...at([key], templateFault(text, own, fields)));
    if (typeof reason === "string") {
      problems.push(
        ...at([key, "reason"], when ? templateFault(reason, [...own, "result"], fields) : 'needs a "when"'),
      );
    }
  }
  return problems;
}

export async function conditionProblems(config: HookConfig): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const key of ["check", "reconcile"] as const) {
    const hook = config[key];
    if (typeof hook !== "object" || hook.when === undefined) continue;
    problems.push(...at([key, "when"], await compileWhen(hook.when).then(() => undefined, messageOf)));
  }
  return problems;
}

function templateFault(template: string, own: string[], fields: string[] | undefined): string | undefined {
  try {
    const known = [...own, ...(fields ?? [])];
    const unknown = namesIn(template).find(
      (name) => !known.includes(name) && (fields || /^(before|result)$/.test(name)),
    );
    if (unknown) return `{{ ${unknown} }} has no value here. ${suggest(unknown, known)}`;
    const named = [...template.matchAll(/\{\{\s*args\.([\w-]+)/g)].map(([, name = ""]) => name);
    const missing = fields && named.find((name) => !fields.includes(name));
    return missing && `the tool has no argument ${quote(missing)}. ${suggest(missing, fields)}`;
  } catch (error) {
    return messageOf(error);
  }
}
