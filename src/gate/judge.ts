import { type ActionPatch, type ActionRecord, repeatsSince } from "../domain/action.js";
import { REPEAT_AFTER_ERROR } from "../domain/built-in-asks.js";
import { HOLD_ENTITY, type Hold, holdOn } from "../domain/hold.js";
import { type Ask, type PolicyStack, plainAsk, type Subject, type Verdict } from "../domain/policy.js";
import type { Tool } from "../domain/tool.js";
import { agentBehind, verdictIn } from "./cell-policy.js";
import { contextOf } from "./hooks.js";
import type { Scope } from "./scope.js";
import { withToolsAsk } from "./tool-ask.js";

/** The code of an error result that does not prove that nothing changed. */
export const UNCONFIRMED = "unconfirmed_error";

export interface Judgement {
  verdict: Verdict;
  stack: PolicyStack;
  subject: Subject;
  /** What the rules were shown, to keep with the action. */
  seen: Pick<ActionRecord, "context" | "repeat_of">;
}

/**
 * Puts a call to the policy that applies now, with fresh business data. `isNew` says that the store does not hold
 * the action under this repeat key yet, so every twin there came before it.
 */
export async function judge(scope: Scope, action: ActionRecord, tool: Tool, isNew = false): Promise<Judgement> {
  const { run, reader, clock } = scope;
  const context = await contextOf(scope, action, tool);
  const stack = await scope.catalogue.policyOf(run);
  const twins = action.repeat_key === null ? {} : await reader.twins(action.repeat_key, repeatsSince(clock.now()));
  // A twin that came later is this write's repeat, and not the other way round, unless it was sent first.
  const open = isNew || (twins.open?.sent_at && twins.open.id !== action.id) ? twins.open : undefined;
  const repeat_of = action.repeat_of ?? open?.id ?? twins.sent?.id ?? null;
  const subject = subjectOf(action, agentBehind(run), context, repeat_of);
  let verdict = await withToolsAsk(scope, action, tool, stack, (layers) => verdictIn(run, layers, subject));
  function askAnyway(ruleId: string, reason: string): void {
    if (verdict.then !== "deny")
      verdict = { then: "ask", asks: [...asksOf(verdict), plainAsk(stack[0], ruleId, reason)] };
  }
  if (twins.sent?.error?.code === UNCONFIRMED) {
    askAnyway(REPEAT_AFTER_ERROR, `It repeats ${twins.sent.id}, which reported an error but may have taken effect.`);
  }
  const restore =
    action.side_effect === "write" && (await scope.catalogue.entities.get<Hold>(HOLD_ENTITY.kind, HOLD_ENTITY.id));
  const hold = restore && holdOn(run.root_run_id, restore.body);
  if (hold) askAnyway(hold.rule_id, hold.reason);
  return { verdict, stack, subject, seen: { context: context instanceof Error ? null : context, repeat_of } };
}

export function subjectOf(
  { tool: name, side_effect, risk_level, args, actor, origin }: ActionRecord,
  agent: string | null,
  context: Subject["context"] | null,
  repeatOf: string | null,
): Subject {
  const tool = { name, side_effect, risk_level };
  return { tool, args, context: context ?? {}, agent, actor, origin, repeat: repeatOf !== null };
}

export function asksOf(verdict: Verdict): Ask[] {
  return verdict.then === "ask" ? verdict.asks : [];
}

export function denial({ rule_id, reason }: Verdict & { then: "deny" }): ActionPatch {
  const error = { code: "policy_denied", message: `Denied by ${rule_id}: ${reason}` };
  return { status: "denied", error, authorized_by: null };
}

export function authorization(
  stack: PolicyStack,
  ruleId: string,
  approvalId: string | null,
): ActionRecord["authorized_by"] {
  return { rule_id: ruleId, policy_version: stack[0].version, approval_id: approvalId, grant_id: null };
}
