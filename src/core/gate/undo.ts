// Works out the call that reverses a write. Nothing here sends it: an undo is proposed to the gate like any other write.

import { toJson } from "../../lib/json.js";
import { type ActionPatch, type ActionRecord, whyNotUndoable } from "../model/action.js";
import type { Hook, Tool, ToolCall } from "../model/tool.js";
import { digestOfTarget, targetNow } from "./evidence.js";
import type { RunScope, Scope } from "./scope.js";
import { currentTool, isKeptExactly, runHook } from "./tools.js";

/** The write's outcome waits to be recorded meanwhile. What is not known by then is left to `undoFor`. */
const MOST_SECONDS = 5;

/** What to store with a write's success. It is worked out while the write still has its target's lock. */
export async function noteUndo(scope: Scope, action: ActionRecord, tool: Tool, result: unknown): Promise<ActionPatch> {
  const hurried = {
    ...tool,
    spec: { ...tool.spec, timeout_seconds: Math.min(tool.spec.timeout_seconds, MOST_SECONDS) },
  };
  const [undo, after] = await Promise.all([
    reverse(scope, action, hurried, result),
    digestOfTarget(scope, action, hurried),
  ]);
  return { ...(!(undo instanceof Error) && patchFor(undo)), ...(after && { after_digest: after }) };
}

/** The same for a remote tool, whose caller worked the undo out. */
export function reportedUndo(scope: Scope, action: ActionRecord, undo: (ToolCall & { after?: string }) | null) {
  const patch = action.can_undo ? patchFor(checked(scope, undo && { tool: undo.tool, args: undo.args })) : {};
  return patch.undo && undo?.after ? { ...patch, after_digest: undo.after } : patch;
}

const patchFor = (undo: ToolCall | string): ActionPatch =>
  typeof undo === "string" ? { can_undo: false, no_undo_reason: undo } : { undo };

/** The call, or why it is of no use. */
function checked(scope: Scope, call: ToolCall | null): ToolCall | string {
  if (call === null) return "Its tool has no way to reverse this call.";
  return isKeptExactly(call, scope) ? call : "Its undo holds a secret, or is too large, so it is not kept.";
}

export const CANNOT_UNDO = "cannot_undo";

/** The action as it is stored, or why no undo of it may be proposed. */
export async function undoable({ reader }: Scope, id: string): Promise<ActionRecord | string> {
  const action = await reader.action(id);
  return action ? (whyNotUndoable(action) ?? action) : `${id} is no longer on record.`;
}

/** The call that reverses an action, or why there is none. */
export type Undo = { call: ToolCall; has_changed?: boolean | null } | { call: null; reason: string };

/** Also says whether the target has changed since the action, or null if that cannot be told. */
export async function undoFor(scope: Scope, action: ActionRecord): Promise<Undo> {
  const found = await reversalOf(scope, action);
  if (!found.call) return found;
  const now = await targetNow(scope, action);
  return { ...found, has_changed: now === undefined ? null : now !== action.after_digest };
}

async function reversalOf(scope: Scope, action: ActionRecord): Promise<Undo> {
  const none = (reason: string) => ({ call: null, reason });
  const reason = whyNotUndoable(action);
  if (reason) return none(reason);
  if (action.undo) return { call: action.undo };
  // A success that was found out later, by `reconcile` or from a person, has no undo stored.
  const tool = await currentTool(scope, action.tool);
  const call = typeof tool === "string" ? tool : await reverse(scope, action, tool, action.result);
  if (call instanceof Error) return none(`The tool could not work out the undo: ${call.message}`);
  return typeof call === "string" ? none(call) : { call };
}

declare module "../model/fact.js" {
  interface FactTypes {
    "undo.found": { data: { action_id: string; reason: string | null }; internal: { call: ToolCall | null } };
  }
}

/** Records the call that reverses an action, so that a replay proposes the same one. */
export async function findUndo(scope: RunScope, key: string, action_id: string): Promise<Undo> {
  const { context, reader } = scope;
  const { data, internal } = await context.step(key, async () => {
    // The action may be this run's own, with its outcome still on the way to the store.
    await context.record({});
    const action = await reader.action(action_id);
    const found = action
      ? await reversalOf(scope, action)
      : { call: null, reason: `${action_id} is no longer on record.` };
    const reason = found.call ? null : found.reason;
    return { type: "undo.found" as const, data: { action_id, reason }, internal: { call: found.call } };
  });
  return internal.call ? { call: internal.call } : { call: null, reason: data.reason ?? "" };
}

async function reverse(scope: Scope, action: ActionRecord, tool: Tool, result: unknown) {
  const { undo } = tool;
  if (!undo) return `${action.tool} no longer has an undo.`;
  const hook: Hook<ToolCall | null> = async (...given) => undo(toJson(result ?? null), ...given);
  const call = await runHook(scope, action, tool, hook, action.attempt_count);
  return call instanceof Error ? call : checked(scope, call);
}
