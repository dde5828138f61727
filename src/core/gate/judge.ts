// Decides whether a call is allowed, denied or must be asked about. The verdict combines the policy, the tool's own
// `needs_approval`, repeats and the hold on writes. A grant may then stand in for asking.

import { LRUCache } from "lru-cache";
import type { Condition } from "../../lib/cel/cel.js";
import { type ActionPatch, type ActionRecord, ORIGINS } from "../model/action.js";
import type { Ask } from "../model/approval.js";
import { REPEAT_AFTER_ERROR } from "../model/built-in-asks.js";
import { GRANT_KIND, type GrantRecord, hasLapsed, usableOf } from "../model/grant.js";
import type { PlacedHold } from "../model/placed-hold.js";
import type { RunRecord } from "../model/run.js";
import { sessionOf } from "../model/session.js";
import type { Tool } from "../model/tool.js";
import type { Ledger } from "../model/total.js";
import { HOLD_ENTITY, type Hold, holdOn, PLACED_HOLDS, placedHoldsOn } from "../policy/hold.js";
import {
  compileWhen,
  evaluatePolicy,
  mostGrantSeconds,
  type PolicyStack,
  plainAsk,
  type Subject,
  testCondition,
  type Verdict,
} from "../policy/policy.js";
import { fingerprint, Tally } from "../policy/votes.js";
import { groundsOf } from "./grounds.js";
import { agentBehind, meaningDigestOf, type OwnAsk, repeatOf, schemaDigestOf } from "./repeats.js";
import type { Scope } from "./scope.js";
import { contextOf, lookUpTool, runHook } from "./tools.js";

export interface Judgement {
  verdict: Verdict;
  stack: PolicyStack;
  subject: Subject;
  /** What the rules were shown. It is stored with the action. */
  seen: Pick<ActionRecord, "context" | "repeat_of">;
  must_be_first: boolean;
}

/** How a step of a plan is judged ahead of its turn. */
export interface Foresight {
  /** What the earlier steps will add to the totals of limits. */
  shares: Ledger;
  /** Gives the part of the policy that can be decided by now. */
  narrow(stack: PolicyStack, subject: Subject): Promise<PolicyStack>;
}

/** Puts a call to the policy that applies now, with fresh business data. See `repeatOf` for `isNew` and `equalId`. */
export async function judge(
  scope: Scope,
  action: ActionRecord,
  tool: Tool,
  isNew = false,
  equalId?: string,
  foresight?: Foresight,
): Promise<Judgement> {
  const { run } = scope;
  const context = await contextOf(scope, action, tool);
  const stack = await scope.port.policyOf(run);
  const { repeat_of, ask, likelyAsk, must_be_first = false } = await repeatOf(scope, action, tool, isNew, equalId);
  const subject = Object.assign(
    subjectOf(action, run, context, repeat_of),
    groundsOf(scope, action, foresight?.shares),
  );
  const applied = foresight ? await foresight.narrow(stack, subject) : stack;
  let verdict = await verdictIn(run, applied, subject);
  function askAnyway(ruleId: string, reason: string): void {
    if (verdict.then !== "deny")
      verdict = { then: "ask", asks: [...asksOf(verdict), plainAsk(stack[0], ruleId, reason)] };
  }
  /**
   * Adds an ask that no rule makes. It is a separate ask, so that a grant for other calls cannot meet it. Its approvers
   * come from the workspace's policy alone, because an agent's or a run's policy could name anyone.
   */
  async function withOwnAsk({ rule_id, reason }: OwnAsk): Promise<Verdict> {
    if (verdict.then === "deny") return verdict;
    const [askers = plainAsk(stack[0], rule_id, reason)] = asksOf(await verdictIn(run, [applied[0]], subject));
    return { then: "ask", asks: [...asksOf(verdict), { ...askers, rule_id, reason }] };
  }
  const toolsAsk = verdict.then !== "deny" && (await askOfTool(scope, action, tool));
  if (toolsAsk) verdict = await withOwnAsk(toolsAsk);
  // A write that may have gone wrong goes to the default approvers, even if a rule lets the requester approve the call
  // itself.
  if (ask?.rule_id === REPEAT_AFTER_ERROR) askAnyway(ask.rule_id, ask.reason);
  else if (ask) verdict = await withOwnAsk(ask);
  else if (likelyAsk && (verdict.then === "ask" || foresight)) verdict = await withOwnAsk(likelyAsk);
  // A rule over large arguments can take seconds, and a stricter policy may be stored meanwhile.
  const [current] = await scope.port.policyOf(run);
  if (current.version !== stack[0].version) return judge(scope, action, tool, isNew, equalId, foresight);
  const holds = action.side_effect === "write" && (await scope.port.entities.all(HOLD_ENTITY.kind));
  if (holds && holds.size > 0) {
    const restore = holds.get(HOLD_ENTITY.id)?.body as Hold | undefined;
    const placed = (holds.get(PLACED_HOLDS.id)?.body ?? []) as PlacedHold[];
    const undone = restore && action.undoes ? await scope.reader.action(action.undoes) : undefined;
    for (const hold of [
      restore && holdOn(run.root_run_id, restore, undone?.root_run_id),
      ...placedHoldsOn(placed, run, action),
    ])
      if (hold) askAnyway(hold.rule_id, hold.reason);
  }
  const seen = { context: context instanceof Error ? null : context, repeat_of };
  return { verdict, stack, subject, seen, must_be_first };
}

/**
 * Evaluates the policy. A program that comes straight from a caller must not be able to do more than that caller could
 * with single calls, so its calls are also judged as the caller's, and the stricter verdict wins.
 */
export async function verdictIn(run: RunRecord, stack: PolicyStack, subject: Subject): Promise<Verdict> {
  const own = await evaluatePolicy(stack, subject);
  if (!ORIGINS[subject.origin].isDelegated || run.parent_id !== null || own.then === "deny") return own;
  const lone = await evaluatePolicy(stack, { ...subject, origin: "api" });
  if (lone.then === "allow") return own;
  if (lone.then === "deny" || own.then === "allow") return lone;
  const further = lone.asks.filter(({ rule_id }) => own.asks.every((ask) => ask.rule_id !== rule_id));
  return { then: "ask", asks: [...own.asks, ...further] };
}

export const NEEDS_APPROVAL = "needs_approval";

/** Gives the ask of the tool's own `needs_approval`, if any. It can only tighten the policy's verdict. */
async function askOfTool(scope: Scope, action: ActionRecord, tool: Tool): Promise<OwnAsk | undefined> {
  const isNeeded = tool.needsApproval ? await runHook(scope, action, tool, tool.needsApproval) : false;
  if (isNeeded === false) return undefined;
  const reason =
    isNeeded === true
      ? "The tool asks for approval of this call."
      : `The tool could not say whether this call needs approval: ${isNeeded.message}`;
  return { rule_id: NEEDS_APPROVAL, reason };
}

type Authorization = ActionRecord["authorized_by"];

/** The compiled conditions of grants, by their source. */
export const conditions = new LRUCache<string, Promise<Condition>>({
  max: 256,
  memoMethod: (when) => compileWhen(when),
});

/**
 * Gives the authorization of a grant that covers this call, if there is one. The commit of the dispatch checks the
 * grant again.
 */
export async function byGrant(scope: Scope, action: ActionRecord, judgement: Judgement): Promise<Authorization> {
  for (const { id, body } of (await scope.port.entities.all<GrantRecord>(GRANT_KIND)).values()) {
    if (body.tool !== action.tool || !(await covers(scope, body, judgement))) continue;
    // Read the grant from the store. The cache may lag after a failed commit, and a dispatch on a spent grant would be
    // refused for ever.
    const grant = (await scope.reader.entity<GrantRecord>(GRANT_KIND, id))?.body;
    if (!grant || !(await hasRoom(scope, grant, action))) continue;
    if (!(await new Tally(scope.reader).upholds(grant)) || !(await isForSameTool(scope, grant))) continue;
    const rule_id = asksOf(judgement.verdict)[0]?.rule_id ?? "";
    return { rule_id, policy_version: judgement.stack[0].version, approval_id: grant.approval_id, grant_id: id };
  }
  return null;
}

/** A tool with another schema, description or destination is not the one that was granted. */
async function isForSameTool(scope: Scope, grant: GrantRecord): Promise<boolean> {
  const tool = await lookUpTool(scope, grant.tool);
  if (!tool || tool instanceof Error) return false;
  if (grant.meaning_digest)
    return grant.meaning_digest === meaningDigestOf(tool) && grant.schema_digest === schemaDigestOf(tool.spec);
  // A grant in storage format 1 has no digests, but the run in which it was given pinned the tool as it was then.
  const approval = await scope.reader.approval(grant.approval_id);
  const run = approval && (await scope.reader.run(approval.run_id));
  const pinned = run && (await scope.port.definitionOf(run)).tools.find(({ name }) => name === grant.tool);
  return pinned?.description === tool.spec.description && schemaDigestOf(pinned) === schemaDigestOf(tool.spec);
}

/** Whether the grant has a call left for this action. A re-send needs none, because its first attempt was counted. */
async function hasRoom({ reader, clock }: Scope, grant: GrantRecord, { attempt_count, authorized_by }: ActionRecord) {
  if (attempt_count === 0) return (await usableOf(reader, [grant], clock.now())).length > 0;
  return authorized_by?.grant_id === grant.id && !hasLapsed(grant, clock.now());
}

async function covers({ run, clock }: Scope, grant: GrantRecord, { verdict, stack, subject }: Judgement) {
  const asks = asksOf(verdict);
  const isForActor = grant.actor_id === run.actor.id && grant.acts_for === run.acts_for;
  const isInScope =
    grant.scope === "run"
      ? grant.run_id === run.root_run_id ||
        (isForActor && grant.session !== undefined && grant.session === sessionOf(run))
      : isForActor && clock.now() - Date.parse(grant.created_at) < mostGrantSeconds(stack, asks) * 1000;
  if (!isInScope || !asks.every((ask) => grant.asks.includes(fingerprint(ask)))) return false;
  for (const when of grant.conditions)
    if ((await testCondition(await conditions.memo(when), subject)) !== true) return false;
  return true;
}

export function subjectOf(
  { tool: name, side_effect, risk_level, args, actor, origin, can_undo = false }: ActionRecord,
  run: RunRecord,
  context: Subject["context"] | null,
  repeatOf: string | null,
): Subject {
  const tool = { name, side_effect, risk_level };
  const agent = agentBehind(run, origin);
  const subject = { tool, args, context: context ?? {}, agent, actor, origin, repeat: repeatOf !== null, can_undo };
  return run.door?.screens_urls ? { ...subject, areUrlsScreened: true } : subject;
}

export function asksOf(verdict: Verdict): Ask[] {
  return verdict.then === "ask" ? verdict.asks : [];
}

export function denial({ rule_id, reason }: Verdict & { then: "deny" }): ActionPatch {
  const error = { code: "policy_denied", message: `Denied by ${rule_id}: ${reason}` };
  return { status: "denied", error, authorized_by: null };
}

export function authorization(stack: PolicyStack, ruleId: string, approvalId: string | null): Authorization {
  return { rule_id: ruleId, policy_version: stack[0].version, approval_id: approvalId, grant_id: null };
}
