// Takes a plan from its proposal to its end. It goes by turns: in each, the plan is drafted and then refused, put to
// people or begun. A plan that changed while it waited takes another turn. Each turn is one fact, so a replay follows.

import type { Json } from "../../../lib/json.js";
import type { ErrorInfo } from "../../../lib/schemas.js";
import { type ActionRecord, decidersWith, type Moves, openAction, rowsOf } from "../../model/action.js";
import { type Approval, type ApprovalRecord, moveApproval, openApproval } from "../../model/approval.js";
import type { FactBody, FactKey } from "../../model/fact.js";
import type { PlanOutcome } from "../../model/plan.js";
import { plainAsk } from "../../policy/policy.js";
import { isCarried, Tally } from "../../policy/votes.js";
import { awaitSettled } from "../approvals.js";
import { consentOf } from "../decide.js";
import type { RunScope } from "../scope.js";
import { deferredTools, outlastOutage } from "../tools.js";
import { asksIn, firstAskKey, isAsShown, nextAskKey, outlineIn, planApproval, wordChange } from "./approval.js";
import { type Draft, draftPlan, INVALID_PLAN, Refusal } from "./draft.js";
import { notStarted } from "./outcome.js";
import { type Outline, readPlan } from "./outline.js";
import { type Calls, Steps, stepKey } from "./steps.js";

/** A plan that a program wants carried out. Nothing in it is trusted. */
export interface PlanProposal extends Pick<ActionRecord, "origin" | "call_site"> {
  /** Names the plan in the run's journal. */
  key: string;
  plan: Json;
  tool_call_id?: string;
  /** The real name of a tool, if the program knows it by another. */
  nameOf?(given: string): string;
  /** Is told of each step and each undo that has had its turn. */
  onAction?(action: ActionRecord): void;
}

declare module "../../model/fact.js" {
  interface FactTypes {
    "plan.turn": {
      type: "plan.refused" | "plan.asked" | "plan.begun";
      data: { error?: ErrorInfo; approval_id?: string };
    };
  }
}

/** The plan's last approval, and why it no longer holds, if that is known. */
interface Past {
  approval?: Approval;
  again?: string | undefined;
  approvals: number;
}

// This key, and those under it, are part of the storage format.
export const turnKey = (key: string, turn: number): FactKey<"plan.turn"> => `${key}/turn/${turn}`;

const MOST_APPROVALS = 3;

export async function runPlan(scope: RunScope, calls: Calls, proposal: PlanProposal): Promise<PlanOutcome> {
  const { context } = scope;
  const given = readPlan(proposal.plan, scope.limits.json_depth);
  if (Array.isArray(given)) return notStarted(undefined, Refusal.of(INVALID_PLAN, given).error);
  let outline = {
    ...given,
    steps: given.steps.map((step) => ({ ...step, tool: proposal.nameOf?.(step.tool) ?? step.tool })),
  };
  let past: Past = { approvals: 0 };
  for (let turn = 0; ; turn++) {
    const key = turnKey(proposal.key, turn);
    while (!context.peek(key)) await takeTurn(scope, proposal, key, outline, past);
    const { type, data } = await context.wait(key);
    if (data.error) return notStarted(outline, data.error);
    if (type === "plan.begun") {
      const steps = new Steps(scope, calls, key, outline, data.approval_id);
      const again = await steps.takeTargets();
      if (again === undefined) return steps.carryOut();
      past = { ...past, again };
      outline = { ...outline, steps: outline.steps.map((step) => ({ ...step, action_id: null })) };
      continue;
    }
    const approval = await decisionOn(scope, firstAskKey(key));
    outline = outlineIn(approval);
    if (approval.status === "approved") past = { approval, approvals: past.approvals + 1 };
    else if (approval.status === "superseded") past = { ...past, approval, again: POLICY_CHANGED };
    else return notStarted(outline, whyNotApproved(approval));
  }
}

const POLICY_CHANGED = "The policy has changed since this plan was first asked about.";

/** Follows an approval through the edits that replace it. */
async function decisionOn(scope: RunScope, key: string): Promise<Approval> {
  const { asked, settled } = await awaitSettled(scope, key);
  const isEdited = settled.status === "superseded" && settled.decisions !== undefined;
  return isEdited ? decisionOn(scope, nextAskKey(key)) : { ...asked, ...settled };
}

function whyNotApproved({ status, decisions }: Approval): ErrorInfo {
  const comment = decisions.at(-1)?.comment;
  if (status === "rejected")
    return { code: "rejected", message: `A person rejected this plan${comment ? `: ${comment}` : "."}` };
  if (status === "expired") return { code: "approval_expired", message: "Nobody decided in time." };
  return { code: "withdrawn", message: "The plan was withdrawn before anyone decided." };
}

/** Records the turn, unless its commit conflicts. */
async function takeTurn(scope: RunScope, proposal: PlanProposal, key: string, outline: Outline, past: Past) {
  const { context, run } = scope;
  const { fact, moves } = await outlastOutage(scope, key, async (onOutage) => {
    // Earlier calls of the run count towards its repeats and limits, so they must be in the store.
    await context.record({});
    const tools = deferredTools(scope) ?? (await scope.port.definitionOf(run)).tools;
    const draft = await draftPlan(scope, outline, { origin: proposal.origin, tools });
    if (!(draft instanceof Refusal)) return turnFor(scope, proposal, key, draft, past);
    if (draft.outage) await onOutage(draft.outage);
    return refused(draft.error);
  });
  const rows = rowsOf(moves);
  await context.busyWith(context.record({ ...rows, facts: [{ run_id: run.id, key, ...fact }, ...(rows.facts ?? [])] }));
}

interface Turn {
  fact: FactBody<"plan.turn">;
  moves: Moves;
}

const refused = (error: ErrorInfo): Turn => ({ fact: { type: "plan.refused", data: { error } }, moves: [] });

async function turnFor(scope: RunScope, proposal: PlanProposal, key: string, draft: Draft, past: Past): Promise<Turn> {
  const approval = past.approval && (await scope.reader.approval(past.approval.id));
  const again = approval && (past.again ?? (await whyAskAgain(scope, approval, draft)));
  const needsNobody = draft.steps.every(({ asks, is_granted }) => asks.length === 0 || is_granted);
  if (approval ? again === undefined : needsNobody) {
    const moves = actionsOf(scope, proposal, key, draft, approval).map(openAction);
    return { fact: { type: "plan.begun", data: approval ? { approval_id: approval.id } : {} }, moves };
  }
  if (past.approvals === MOST_APPROVALS) {
    const message = `What this plan would do changed after each of ${MOST_APPROVALS} approvals.`;
    return refused({ code: "stale_approval", message });
  }
  const asks = asksIn(draft);
  if (asks.length === 0) asks.push(plainAsk(draft.stack[0], "changed", "No rule asks about it now."));
  const { tool_call_id = null, call_site } = proposal;
  const asking = { key: firstAskKey(key), tool_call_id, code: call_site ? { ...call_site, source: null } : null };
  const next = planApproval(scope, draft, asks, asking, approval && again ? { approval, again } : undefined);
  const moves: Moves = [openApproval(next)];
  if (approval?.status === "approved") {
    // Its key already names the fact that approved it.
    const move = moveApproval(approval, { status: "superseded" }, scope.now());
    moves.unshift({ ...move, fact: { ...move.fact, key: undefined } });
  }
  return { fact: { type: "plan.asked", data: { approval_id: next.id } }, moves };
}

/** A plan that would have to ask again halfway is better asked about before it begins. */
async function whyAskAgain(scope: RunScope, approval: ApprovalRecord, { steps }: Draft): Promise<string | undefined> {
  const stale = steps.find((step) => !isAsShown(approval, step));
  if (stale) return wordChange(stale.step.id);
  const isMet = steps.every(({ step, terms }) =>
    terms.asks.every((ask) => approval.step_terms?.[step.id]?.asks.includes(ask)),
  );
  if (!isMet) return "The policy now asks for an approval that this plan does not have.";
  const { ballots } = await new Tally(scope.reader).count(approval);
  return isCarried(ballots) ? undefined : "Someone who approved this plan may no longer do so.";
}

/**
 * The steps as actions. They join the queues of all their targets in one commit. So of two plans, the same one is ahead
 * in every queue, and neither can wait for the other while the other waits for it.
 */
function actionsOf(scope: RunScope, proposal: PlanProposal, key: string, draft: Draft, approval?: ApprovalRecord) {
  const { tool_call_id, call_site } = proposal;
  return draft.steps.map(({ step, terms, action }): ActionRecord => {
    const state = {
      ...action.step_state,
      ...(draft.outline.on_failure === "undo" && { undoes_on_failure: true as const }),
    };
    return {
      ...action,
      key: stepKey(key, step.id),
      created_at: scope.now(),
      tool_call_id: tool_call_id === undefined ? null : `${tool_call_id}/${step.id}`,
      ...(call_site && { call_site }),
      step_state: action.target_key === null ? state : { ...state, is_queued: true },
      lock: action.target_key === null ? null : "wanted",
      ...(approval && {
        approval_id: approval.id,
        decided_by: decidersWith(action, approval.decisions),
        consent: {
          ...consentOf({ ...terms, args: step.args, ballots: approval.ballots }),
          asks: approval.step_terms?.[step.id]?.asks ?? [],
        },
      }),
    };
  });
}
