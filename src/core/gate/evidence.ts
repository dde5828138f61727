// Finds out what a call would do, without making it: whether its tool's `check` refuses it, how its target stands, and
// what approvers are shown. All of it is found again before the send, and a difference asks people again.

import { digest } from "../../lib/digest.js";
import type { Json } from "../../lib/json.js";
import type { ActionPatch, ActionRecord, Before } from "../model/action.js";
import type { Approval, ApprovalRecord } from "../model/approval.js";
import type { Hook, Tool } from "../model/tool.js";
import { exhibitOf } from "./exhibit.js";
import type { Scope } from "./scope.js";
import { currentTool, isKeptExactly, runHook, storable } from "./tools.js";

/** What a tool's `check` and `before` said of a call. */
export interface Findings {
  /** Why the call must fail, if `check` refused it. */
  refusal?: string;
  /** Why `check` gave no answer, or why an undo may lose a later change. Such a call is not sent unless people agree. */
  doubt?: string;
  /** The result of `before`, with any secret still in it. */
  before?: { value: Json } | Error;
  /** For an undo whose target has changed, the digest of that target. */
  changed_to?: string;
  /** What the action should now say about its undo. */
  patch: Pick<ActionPatch, "can_undo" | "no_undo_reason">;
}

/** What people are shown of a call, and so what their approval covers. */
export interface Shown extends Pick<ApprovalRecord, "preview" | "evidence" | "evidence_digest"> {
  /** Why the tool could not preview it. */
  error?: string;
  /** What else could not be found out. */
  warnings?: string[];
}

export const CHECK_FAILED = "check_failed";

export async function examine(scope: Scope, action: ActionRecord, tool: Tool): Promise<Findings> {
  // A re-send under the same key must not be stopped by the effects of its own first attempt.
  if (action.status === "dispatched") return { before: action.before ?? undefined, patch: {} };
  const before = await readBefore(scope, action, tool);
  const found: Findings = { before, patch: undoPatch(scope, action, tool, before) };
  const verdict = tool.check ? await runHook(scope, action, tool, withBefore(tool.check, found)) : null;
  if (verdict instanceof Error) found.doubt = `The tool could not check this call: ${verdict.message}`;
  else if (verdict !== null) found.refusal = storable(verdict, scope) as string;
  const change = action.undoes && !action.in_doubt ? await changeSince(scope, action.undoes, action) : undefined;
  return change ? { ...found, ...change, doubt: [found.doubt ?? [], change.doubt].flat().join(" ") } : found;
}

/** Says so if an action's target is not known to be as the action left it. */
async function changeSince(scope: Scope, id: string, { findings }: ActionRecord) {
  const made = await scope.reader.action(id);
  if (!made?.before) return undefined;
  const reported = findings?.undone_target;
  const now =
    made.after_digest && reported && "value" in reported ? String(reported.value) : await targetNow(scope, made);
  if (now === undefined) return { doubt: `It is not known whether the target has changed since ${id}.` };
  if (now === made.after_digest) return undefined;
  return { doubt: `The target has changed since ${id}. Undoing that call may lose the later change.`, changed_to: now };
}

/** What to compare with an action's `after_digest`, if both can be known. */
export async function targetNow(scope: Scope, made: ActionRecord): Promise<string | undefined> {
  // Only its app can read a guarded call's target.
  const tool = made.after_digest && !made.findings?.before && (await currentTool(scope, made.tool));
  return typeof tool === "object" ? digestOfTarget(scope, made, tool) : undefined;
}

export async function digestOfTarget(scope: Scope, action: ActionRecord, tool: Tool): Promise<string | undefined> {
  const found = await readBefore(scope, action, tool);
  return found && !(found instanceof Error) ? digest(found.value).slice(0, 32) : undefined;
}

export async function readBefore(scope: Scope, action: ActionRecord, tool: Tool): Promise<Findings["before"]> {
  if (!tool.before) return undefined;
  const value = await runHook(scope, action, tool, tool.before);
  return value instanceof Error ? value : { value };
}

const valueIn = (before: Findings["before"]) => (before instanceof Error ? undefined : before?.value);

function withBefore<Result>(hook: Hook<Result>, { before }: Findings): Hook<Result> {
  return (args, context, ...rest) => hook(args, Object.assign(context, { before: valueIn(before) }), ...rest);
}

function undoPatch(scope: Scope, action: ActionRecord, tool: Tool, before: Findings["before"]): Findings["patch"] {
  if (!tool.undo) return action.can_undo ? { can_undo: false } : {};
  // An earlier attempt may have changed the target, so what was read before that one stands.
  if (action.in_doubt) return {};
  const reason = whyNoUndo(scope, action, tool, before);
  return { can_undo: !reason, ...((reason || action.no_undo_reason) && { no_undo_reason: reason ?? null }) };
}

function whyNoUndo(scope: Scope, { args }: ActionRecord, tool: Tool, before: Findings["before"]): string | undefined {
  if (before instanceof Error) return "Its target could not be read.";
  const own = tool.whyNoUndo?.(args, before?.value);
  if (own || !before || isKeptExactly(before.value, scope)) return own;
  return "Its target holds a secret, or is too large, so no exact copy of it is kept.";
}

/** What the dispatch stores of the target, for the undo. */
export function keptBefore(scope: Scope, action: ActionRecord, { before }: Findings): { before?: Before | null } {
  if (action.in_doubt) return {};
  if (before && !(before instanceof Error)) return { before: { value: storable(before.value, scope) } };
  return action.before ? { before: null } : {};
}

export async function show(scope: Scope, action: ActionRecord, tool: Tool, found: Findings): Promise<Shown> {
  const { before, doubt } = found;
  const given = tool.preview ? await runHook(scope, action, tool, withBefore(tool.preview, found)) : null;
  const structured = typeof given === "object" && !(given instanceof Error) ? given : null;
  const text = structured ? structured.title : given;
  const shown: Shown = { preview: typeof text === "string" ? (storable(text, scope) as string) : null };
  if (given instanceof Error) shown.error = given.message;
  if (!structured && !before && !doubt) return shown;
  if (structured) shown.evidence = await exhibitOf(structured, scope);
  const unread = before instanceof Error ? `The target could not be read: ${before.message}` : [];
  shown.warnings = [doubt ?? [], unread].flat();
  // Of the whole, so that a change counts even where the evidence is cut or hides a secret.
  const target = before instanceof Error || (before ?? null);
  shown.evidence_digest = digest([structured, target, found.changed_to ?? !doubt]).slice(0, 32);
  return shown;
}

/** Examines and shows a call, for a caller that needs no more than what is shown. */
export async function showAfresh(scope: Scope, action: ActionRecord, tool: Tool): Promise<Shown> {
  return show(scope, action, tool, await examine(scope, action, tool));
}

export function isSameShown(one: Shown, other: Shown): boolean {
  return one.preview === other.preview && (one.evidence_digest ?? null) === (other.evidence_digest ?? null);
}

/** The fields of an approval that say what its call would do. Those with nothing to say are left out. */
export function consequenceOf({ context, can_undo, no_undo_reason, undoes }: ActionRecord, shown: Shown) {
  const { preview, evidence, evidence_digest } = shown;
  const all = Object.entries({ evidence, evidence_digest, context, can_undo, no_undo_reason, undoes });
  return { preview, ...Object.fromEntries(all.filter(([, value]) => value)) } as Shown & Partial<Approval>;
}
