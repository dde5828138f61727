// How the gate uses a tool short of sending to it: it looks the tool up, validates arguments, runs the tool's hooks,
// makes results safe to store, and waits while the tool's source is down.

import { isoTime, timeOrAbort } from "../../lib/clock.js";
import { messageOf, messageWithCauses, OnceoverError } from "../../lib/errors.js";
import {
  copyJson,
  isNestedDeeperThan,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
  toJson,
} from "../../lib/json.js";
import { quote, type Validation } from "../../lib/problems.js";
import type { ActionPatch, ActionRecord } from "../model/action.js";
import type { FactKey } from "../model/fact.js";
import { TRIGGER } from "../model/run.js";
import { needsSignIn } from "../model/sign-in.js";
import {
  type Hook,
  type HookContext,
  isOutage,
  ReadRefused,
  type Tool,
  type ToolContext,
  type ToolSpec,
} from "../model/tool.js";
import { type PinnedTools, type RunScope, type Scope, waitAside } from "./scope.js";
import { WantedSignIn } from "./sign-in.js";

/**
 * Gives the tool as it is now, undefined if it no longer exists, or an error while its source is down. Pass the tool
 * that you have as `stale` to make its source list its tools again first.
 */
export async function lookUpTool(
  { port, run }: Scope,
  name: string,
  stale?: Tool,
): Promise<Tool | OnceoverError | undefined> {
  try {
    await stale?.refresh?.();
    return await port.tool(name, run);
  } catch (error) {
    if (error instanceof OnceoverError && error.code === "tool_unavailable") return error;
    throw error;
  }
}

export const noSuchTool = (name: string) => `The tool ${quote(name)} no longer exists.`;

/** Gives the tool as it is now, or a sentence that says why it is not available. */
export async function currentTool(scope: Scope, name: string): Promise<Tool | string> {
  const tool = await lookUpTool(scope, name);
  return tool instanceof Error ? tool.message : (tool ?? noSuchTool(name));
}

export async function validArguments({ limits, redact }: Scope, tool: Tool, args: Json): ReturnType<Tool["validate"]> {
  const validation: Validation = isNestedDeeperThan(args, limits.json_depth)
    ? { ok: false, problem: `they are nested more than ${limits.json_depth} deep (limits.json_depth)` }
    : await tool.validate(args);
  if (validation.ok) return validation;
  const problem = `The arguments are not valid for ${tool.spec.name}: ${redact(validation.problem)}.`;
  const problems = validation.problems?.map(({ path, message }) => ({ path: redact(path), message: redact(message) }));
  return { ok: false, problem, problems };
}

export function toolContext(action: ActionRecord, attempt: number, controller: AbortController): ToolContext {
  const { idempotency_key, run_id, id: action_id, actor } = action;
  return {
    idempotency_key,
    run_id,
    action_id,
    attempt,
    actor: copyJson(actor),
    // Node makes a signal on first use, and that takes longer than many a tool.
    get signal() {
      return controller.signal;
    },
  };
}

/** The receiver's own refusals. Any other failure says nothing about what was asked for. */
const REFUSALS = ["tool_error", "http_error"];

function hookContext(scope: Scope, action: ActionRecord, tool: Tool, attempt: number, controller: AbortController) {
  const read: HookContext["read"] = async (name, args, options) => {
    const call = { tool: String(name), args: toJson(args ?? {}) };
    const outcome = await scope.read(scope, { action, tool }, call, controller.signal);
    if (outcome.kind === "succeeded") return toJson((options?.whole && outcome.whole) || (outcome.result ?? null));
    const { code, message } = outcome.error;
    if (outcome.kind === "threw" || !REFUSALS.includes(code)) throw new Error(message);
    throw new ReadRefused(message, code === "http_error" ? Number(/^HTTP (\d+)/.exec(message)?.[1]) : undefined);
  };
  const before = action.before ? copyJson(action.before.value) : undefined;
  return Object.assign(toolContext(action, attempt, controller), { read, before });
}

/** Gives the business data that the tool supplies to rules, or null if the tool has no `context` function. */
export async function contextOf(scope: Scope, action: ActionRecord, tool: Tool): Promise<JsonObject | null | Error> {
  if (!tool.context) return null;
  const context = await runHook(scope, action, tool, tool.context);
  if (context instanceof Error) return context;
  const stored = storable(context, scope);
  return typeof stored === "string"
    ? new Error("its result is too large or too deeply nested")
    : (stored as JsonObject);
}

/**
 * Runs one of the tool's hooks. A hook is the user's code, so it gets the tool's timeout, and its failure is returned
 * as a value.
 */
export function runHook<Result>(
  scope: Scope,
  action: ActionRecord,
  tool: Tool,
  hook: Hook<Result>,
  attempt = action.attempt_count + 1,
): Promise<Result | Error> {
  const { clock, redact, signal } = scope;
  const { spec } = tool;
  const controller = new AbortController();
  const outer = signal();
  return new Promise((resolve) => {
    const stopWaiting = timeOrAbort(clock, clock.now() + spec.timeout_seconds * 1000, outer, () => {
      controller.abort();
      resolve(new Error(outer?.aborted ? "the run was stopped" : `no answer in ${spec.timeout_seconds} s`));
    });
    if (outer?.aborted) return;
    const finish = (result: Result | Error) => {
      stopWaiting();
      resolve(result);
    };
    const context = hookContext(scope, action, tool, attempt, controller);
    hook(action.args, context, action.parsed_digest ?? null, action).then(finish, (error) =>
      finish(new Error(redact(messageWithCauses(error)))),
    );
  });
}

/**
 * Turns whatever a tool gave into JSON that is safe to store, with no secrets and within the limits. It never throws,
 * because the call has already happened. A value that cannot be stored as it is becomes text that says so.
 */
export function storable(value: unknown, { limits, redact }: Pick<Scope, "limits" | "redact">): Json {
  let text: string;
  try {
    text = redact(typeof value === "string" ? value : stringifyJson(value));
  } catch (error) {
    return `[The tool's result could not be turned into JSON: ${redact(messageOf(error))}]`;
  }
  const bytes = Buffer.byteLength(text);
  if (bytes > limits.tool_result_bytes) {
    const kept = Buffer.from(text).toString("utf8", 0, limits.tool_result_bytes);
    return `${kept}\n[Cut: the result was ${bytes} bytes, and limits.tool_result_bytes is ${limits.tool_result_bytes}.]`;
  }
  if (typeof value === "string") return text;
  try {
    const json = parseJson(text);
    return isNestedDeeperThan(json, limits.json_depth) ? text : json;
  } catch {
    // Hiding a secret that was a bare number leaves text that is no longer JSON.
    return text;
  }
}

/** The marks that a wrapper or an HTTP tool leaves, if it has already hidden or cut something. */
const MARKS = ["[redacted]", "[Cut: the response is longer than"];

/** Whether a value is whole, and would be stored as it is. Any other must never be written back. */
export function isKeptExactly(value: Json, scope: Pick<Scope, "limits" | "redact">): boolean {
  const text = stringifyJson(value);
  return stringifyJson(storable(value, scope)) === text && !MARKS.some((mark) => text.includes(mark));
}

const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 60_000;

/**
 * Whether the run should wait out an outage. It should if failing would leave a job half done, waste a person's answer,
 * or go unseen because no person started the run.
 */
export async function hasWorkToLose({ context, run, reader }: RunScope, unsent?: ActionRecord): Promise<boolean> {
  if (run.started_by === TRIGGER) return true;
  // The run's latest facts may still be on their way to the store.
  await context.record({});
  const root = await reader.run(run.root_run_id);
  if (!root) return false;
  // The count of writes includes `unsent` once its dispatch is recorded, although it never left.
  const own = unsent?.side_effect === "write" && (await reader.action(unsent.id))?.attempt_count === 1 ? 1 : 0;
  return root.write_calls > own || (await reader.approvals({ under: root }, { limit: 1, order: "asc" })).length > 0;
}

/**
 * Gives the patch that makes a call wait for a source that is down, such as an MCP server. Gives undefined if the call
 * should fail, because its run has no work to lose or it has already waited for `limits.outage_seconds`.
 */
export async function waitOutOutage(
  scope: RunScope,
  action: ActionRecord,
  cause: string,
): Promise<ActionPatch | undefined> {
  if (!action.consent && !action.outage && !(await hasWorkToLose(scope, action))) return undefined;
  const outage = nextTry(scope, action.outage?.since_ms);
  return outage && { outage, error: { code: "tool_unavailable", message: scope.redact(cause) } };
}

function nextTry({ clock, limits }: RunScope, sinceMs: number | undefined) {
  const nowMs = clock.now();
  const since_ms = sinceMs ?? nowMs;
  const leftMs = since_ms + limits.outage_seconds * 1000 - nowMs;
  if (leftMs <= 0) return undefined;
  const pauseMs = Math.min(Math.max(nowMs - since_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS, leftMs);
  return { since_ms, retry_at_ms: nowMs + pauseMs };
}

/** The data of a `tool.unavailable` fact: an MCP server is down, and the run will try again. */
type ToolPause = { cause: string; since: string; retry_at: string };

declare module "../model/fact.js" {
  interface FactTypes {
    "tool.unavailable": { data: ToolPause };
    "tools.pinned": { data: Record<string, never>; internal: { tools: ToolSpec[] } };
  }
}

// This key is part of the storage format.
const pauseKey = (key: string, index: number): FactKey<"tool.unavailable"> => `${key}/outage/${index}`;

/** Thrown to leave an attempt without recording its result. */
class Paused {
  constructor(readonly pause: ToolPause) {}
}

/**
 * Reports an outage. It throws if the run should try again later, and returns if the run must do without the source.
 */
export type OnOutage = (error: Error) => Promise<void>;

/**
 * Repeats `attempt` until an outage is over. It is for outages that come before there is an action on which to record
 * the wait. The caller must record the result under `key`.
 */
export async function outlastOutage<Value>(
  scope: RunScope,
  key: string,
  attempt: (onOutage: OnOutage) => Promise<Value>,
): Promise<Value> {
  const { context, control, run } = scope;
  for (let pauses = 0; ; ) {
    while (context.peek(pauseKey(key, pauses))) pauses += 1;
    const last = context.peek(pauseKey(key, pauses - 1))?.data;
    if (last && !control.withdrawal?.isDue) {
      const { cause, retry_at } = last;
      await waitAside(control, context.wait(key, { kind: "tool", id: run.id, cause, retry_at }, Date.parse(retry_at)));
    }
    try {
      return await context.busyWith(attempt((error) => pauseIfWorthIt(scope, error, last)));
    } catch (error) {
      if (error instanceof WantedSignIn) {
        await error.wait(scope, key);
        continue;
      }
      if (!(error instanceof Paused)) throw error;
      const fact = { key: pauseKey(key, pauses), type: "tool.unavailable", data: error.pause } as const;
      void context.append({ facts: [{ run_id: run.id, ...fact }] });
    }
  }
}

async function pauseIfWorthIt(scope: RunScope, error: Error, last: ToolPause | undefined): Promise<void> {
  if (scope.control.withdrawal?.isDue || !isOutage(error)) return;
  if (needsSignIn(error)) {
    const wanted = WantedSignIn.after(error, scope);
    if (wanted) throw wanted;
    return;
  }
  const cause = messageOf(error);
  if (!(last || (await hasWorkToLose(scope)))) return;
  const next = nextTry(scope, last && Date.parse(last.since));
  if (!next) return;
  throw new Paused({ cause: scope.redact(cause), since: isoTime(next.since_ms), retry_at: isoTime(next.retry_at_ms) });
}

// This key is part of the storage format.
const TOOLS_KEY: FactKey<"tools.pinned"> = "deferred/tools";

/** The tool set that the run worked out for itself, if its definition left that to it. */
export function deferredTools({ context }: RunScope): ToolSpec[] | undefined {
  return context.peek(TOOLS_KEY)?.internal.tools;
}

/** The run's definition. A tool set that was deferred is worked out and recorded, once its servers are up. */
export async function completeDefinition(scope: RunScope): Promise<PinnedTools> {
  const { context, port, run } = scope;
  const definition = await context.busyWith(port.definitionOf(run));
  if (!definition.deferred) return definition;
  const { deferred, unavailable: _unavailable, ...rest } = definition;
  const recorded = deferredTools(scope);
  if (recorded) return { ...rest, tools: recorded };
  // Whoever started this root run has only just waited for the same server, so the run fails at once.
  if (definition.unavailable && run.parent_id === null && !(await context.busyWith(hasWorkToLose(scope))))
    return definition;
  const found = await outlastOutage(scope, TOOLS_KEY, async (onOutage): Promise<PinnedTools> => {
    try {
      return { ...rest, tools: await port.toolSet(deferred) };
    } catch (error) {
      if (!(error instanceof OnceoverError && error.code === "tool_unavailable")) throw error;
      if (isOutage(error)) await onOutage(error);
      return { ...rest, unavailable: { code: error.code, message: error.message } };
    }
  });
  if (found.unavailable) return found;
  const internal = { tools: toJson(found.tools) as unknown as ToolSpec[] };
  void context.append({ facts: [{ run_id: run.id, key: TOOLS_KEY, type: "tools.pinned", data: {}, internal }] });
  return found;
}
