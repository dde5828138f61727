// Works out the call that reverses a write, and whether the write's target has changed since. Nothing here sends it:
// an undo is proposed to the gate like any other write.

import { digest } from "../../lib/digest.js";
import { toJson } from "../../lib/json.js";
import type { ActionPatch, ActionRecord } from "../model/action.js";
import type { Hook, Tool, ToolCall } from "../model/tool.js";
import { readBefore } from "./evidence.js";
import type { Scope } from "./scope.js";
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
export function reportedUndo(scope: Scope, action: ActionRecord, undo: ToolCall | null): ActionPatch {
  return action.can_undo ? patchFor(checked(scope, undo)) : {};
}

const patchFor = (undo: ToolCall | string): ActionPatch =>
  typeof undo === "string" ? { can_undo: false, no_undo_reason: undo } : { undo };

/** The call, or why it is of no use. */
function checked(scope: Scope, call: ToolCall | null): ToolCall | string {
  if (call === null) return "Its tool has no way to reverse this call.";
  return isKeptExactly(call, scope) ? call : "Its undo holds a secret, or is too large, so it is not kept.";
}

/** The call that reverses an action, or why there is none. `has_changed` is null if that cannot be told. */
export type Undo = { call: ToolCall; has_changed: boolean | null } | { call: null; reason: string };

export async function undoFor(scope: Scope, action: ActionRecord): Promise<Undo> {
  const none = (reason: string) => ({ call: null, reason });
  if (action.status !== "succeeded") return none(`It is ${action.status}, and only a call that succeeded is undone.`);
  if (!action.can_undo) return none(action.no_undo_reason ?? `${action.tool} has no undo.`);
  const tool = await currentTool(scope, action.tool);
  if (typeof tool === "string") return action.undo ? { call: action.undo, has_changed: null } : none(tool);
  // A success that was found out later, by `reconcile` or from a person, has no undo stored.
  const call = action.undo ?? (await reverse(scope, action, tool, action.result));
  if (typeof call === "string") return none(call);
  if (call instanceof Error) return none(`The tool could not work out the undo: ${call.message}`);
  const now = action.after_digest && (await digestOfTarget(scope, action, tool));
  return { call, has_changed: now ? now !== action.after_digest : null };
}

async function reverse(scope: Scope, action: ActionRecord, tool: Tool, result: unknown) {
  const { undo } = tool;
  if (!undo) return `${action.tool} no longer has an undo.`;
  const hook: Hook<ToolCall | null> = async (...given) => undo(toJson(result ?? null), ...given);
  const call = await runHook(scope, action, tool, hook, action.attempt_count);
  return call instanceof Error ? call : checked(scope, call);
}

async function digestOfTarget(scope: Scope, action: ActionRecord, tool: Tool): Promise<string | undefined> {
  const found = await readBefore(scope, action, tool);
  return found && !(found instanceof Error) ? digest(found.value).slice(0, 32) : undefined;
}
