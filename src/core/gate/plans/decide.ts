// Turns a person's decision on a plan into changes to its approval. The plan's own program then acts on it.

import { digest } from "../../../lib/digest.js";
import { type ErrorCode, OnceoverError } from "../../../lib/errors.js";
import type { Json } from "../../../lib/json.js";
import { checkedInput, quote, suggest } from "../../../lib/problems.js";
import type { Moves } from "../../model/action.js";
import { type ApprovalRecord, type Ballot, moveApproval, openApproval } from "../../model/approval.js";
import type { Caller } from "../../model/caller.js";
import { planSchema, type StepChange } from "../../model/plan.js";
import { type EditPreview, reviewAsks } from "../../policy/review.js";
import { castVote, fingerprint, isCarried, mayDecide, mostVotes, Tally, type Voter } from "../../policy/votes.js";
import { admit, type Choice, decisionBy, type Edit, withVote } from "../decide.js";
import { withEditorsRights } from "../reads.js";
import type { Scope } from "../scope.js";
import { asksIn, contentOf, isAsShown, nextAskKey, outlineIn, planApproval } from "./approval.js";
import { type Draft, draftPlan, INVALID_PLAN, Refusal } from "./draft.js";
import type { PlanSource } from "./drafter.js";
import { idsOf, type Outline, outlineOf } from "./outline.js";

const STILL_PENDING = "The approval is still pending.";
const invalid = (cause: string) => new OnceoverError("invalid_request", `${cause} ${STILL_PENDING}`);

export async function decidePlan(scope: Scope, caller: Caller, stored: ApprovalRecord, choice: Choice): Promise<Moves> {
  const { approval, voter } = await admit(scope, caller, stored);
  if (choice.grant) throw invalid("grant: a plan's approval covers its own steps and no others, so it takes no grant.");
  if (choice.decision === "respond") throw invalid(`${approval.id} is a plan. Approve, edit or reject it.`);
  const decision = decisionBy(scope, caller, approval.args, choice);
  if (choice.decision === "reject") {
    return [moveApproval(approval, { status: "rejected", decisions: [...approval.decisions, decision] }, decision.at)];
  }
  if (choice.decision === "approve") {
    const vote = withVote(approval, voter, decision);
    return [moveApproval(approval, isCarried(vote.ballots) ? { status: "approved", ...vote } : vote, decision.at)];
  }

  const { draft, asks, unseen } = await draftEdit(scope, caller, voter, approval, choice);
  const content = contentOf(draft, approval.steps);
  const edit = { ...decision, args_digest: digest(content.args), original_args: approval.args };
  const decisions = [...approval.decisions, edit];
  const ballots = unseen ? asks : castVote(asks, voter, approval);
  if (isCarried(ballots))
    return [moveApproval(approval, { ...content, ballots, status: "approved", decisions }, edit.at)];
  const { key, tool_call_id, code } = approval;
  const again = unseen ?? "A person edited this plan.";
  const next = planApproval(
    scope,
    draft,
    asks,
    { key: nextAskKey(key ?? ""), tool_call_id, code },
    { approval, again },
  );
  return [
    moveApproval(approval, { status: "superseded", decisions }, edit.at),
    openApproval({ ...next, ballots, decisions: unseen ? [] : [edit], inherited: unseen ? 0 : 1 }),
  ];
}

export async function previewPlanEdit(
  scope: Scope,
  caller: Caller,
  stored: ApprovalRecord,
  edit: Edit,
): Promise<EditPreview> {
  const { approval, voter } = await admit(scope, caller, stored);
  const { draft, asks, unseen } = await draftEdit(scope, caller, voter, approval, edit);
  const { args, preview, steps, reasons, can_undo } = contentOf(draft, approval.steps, unseen);
  const voted = unseen ? asks : castVote(asks, voter, approval);
  return {
    ...{ args, preview, steps, reasons, can_undo, preview_error: null, repeat_of: null },
    asks: reviewAsks(voted, { created_at: scope.now() }),
    is_enough: isCarried(voted),
  };
}

/** The steps were in the run's tool set when the plan was asked about, and an edit cannot name another tool. */
async function sourceOf({ port, run }: Scope, { origin = "api", steps = [] }: ApprovalRecord): Promise<PlanSource> {
  const { tools, deferred } = await port.definitionOf(run);
  const all = deferred ? await port.toolSet(deferred) : tools;
  return { origin, tools: all.filter(({ name }) => steps.some(({ tool }) => tool === name)) };
}

const CODES: Record<string, ErrorCode> = { policy_denied: "policy_denied", tool_unavailable: "tool_unavailable" };

/** An edited plan is a new plan, so all of it is validated, judged and previewed afresh. */
async function draftEdit(scope: Scope, editor: Caller, voter: Voter, approval: ApprovalRecord, edit: Edit) {
  const before = outlineIn(approval);
  const outline = changed(before, edit.steps ?? changesIn(before, edit.args ?? null));
  const source = await sourceOf(scope, approval);
  const isEdited = ({ id, args }: { id: string; args: Json }) =>
    digest(args) !== digest(before.steps.find((step) => step.id === id)?.args);
  const asProposed = (noting: Scope) => draftPlan(noting, before, source);
  const draft = await withEditorsRights(scope, editor, asProposed, (guarded) =>
    draftPlan(scope, outline, source, (step) => (isEdited(step) ? guarded : scope)),
  );
  if (draft instanceof Refusal) {
    const { code, message, details } = draft.error;
    const cause = code === INVALID_PLAN ? "is not valid" : "is refused";
    const words = `The edited plan ${cause}.\n${message}\n${STILL_PENDING}`;
    throw new OnceoverError(CODES[code] ?? "invalid_arguments", words, details);
  }
  // The editor relied on what the approval showed, so that must still be true of the steps that they kept.
  const now = await asProposed(scope);
  const kept = idsOf({ steps: draft.steps.map(({ step }) => step) });
  const shown = now instanceof Refusal ? draft.steps.filter(({ step }) => !isEdited(step)) : now.steps;
  const stale = shown.find((one) => kept.includes(one.step.id) && !isAsShown(approval, one));
  const unseen =
    stale &&
    `A person edited this plan, and what step ${quote(stale.step.id)} would do had changed since they were asked.`;
  return { draft, asks: ballotsFor(draft, approval, voter), unseen };
}

/** Even if no rule asks about the edited plan, it needs the editor's vote. */
function ballotsFor(draft: Draft, approval: ApprovalRecord, voter: Voter): Ballot[] {
  const escalated = approval.ballots.filter(({ is_escalated }) => is_escalated).map(fingerprint);
  const ballots = asksIn(draft).map((ask) => {
    return { ...ask, votes: [], ...(escalated.includes(fingerprint(ask)) && { is_escalated: true }) };
  });
  if (ballots.length > 0) return ballots;
  const own = approval.ballots.filter((ballot) => mayDecide(ballot, voter, approval)).slice(0, 1);
  return own.map((ballot) => ({ ...ballot, quorum: 1, votes: [] }));
}

function changed(outline: Outline, changes: readonly StepChange[]): Outline {
  const ids = idsOf(outline);
  for (const [index, { id }] of changes.entries()) {
    if (!ids.includes(id)) throw invalid(`steps[${index}].id: the plan has no step ${quote(id)}. ${suggest(id, ids)}`);
    if (changes.findIndex((other) => other.id === id) < index) throw invalid(`steps: ${quote(id)} is there twice.`);
  }
  const steps = outline.steps.map((step) => {
    const { args = step.args, strike = step.is_struck } = changes.find(({ id }) => id === step.id) ?? {};
    const proposed = step.original_args ?? step.args;
    return { ...step, args, original_args: digest(args) === digest(proposed) ? null : proposed, is_struck: strike };
  });
  if (steps.every(({ is_struck }) => is_struck))
    throw invalid("steps: this strikes every step. Reject the plan instead.");
  return { ...outline, steps };
}

/** Reads a whole plan as changes to the one that was asked about. A step that it leaves out is struck. */
function changesIn(before: Outline, args: Json): StepChange[] {
  const plan = checkedInput(planSchema, args);
  const given = outlineOf({ title: before.title, on_failure: before.on_failure, ...plan });
  const kept = before.steps.filter(({ id }) => idsOf(given).includes(id));
  const shapeOf = ({ title, on_failure, steps }: Outline) =>
    digest([title, on_failure, steps.map(({ id, tool }) => [id, tool])]);
  if (shapeOf(given) !== shapeOf({ ...before, steps: kept })) {
    throw invalid(
      "args: an edit may change a step's arguments, or leave a step out, and nothing else. Keep each step's id.",
    );
  }
  return before.steps.map(({ id }) => {
    const step = plan.steps[idsOf(given).indexOf(id)];
    return step ? { id, args: step.args ?? {}, strike: false } : { id, strike: true };
  });
}

/**
 * Ends an approval that too few could carry, if the policy no longer makes that ask. The plan is then asked about anew.
 * It rejects while a tool's source is down.
 */
export async function reconsiderPlan(scope: Scope, approval: ApprovalRecord): Promise<Moves> {
  const draft = await draftPlan(scope, outlineIn(approval), await sourceOf(scope, approval));
  if (draft instanceof Refusal && draft.outage) throw draft.outage;
  const asks = draft instanceof Refusal ? [] : asksIn(draft).map(fingerprint);
  const members = await new Tally(scope.reader).voters(approval.workspace_id);
  const isStuck = (ballot: Ballot) => mostVotes(ballot, members, approval) < ballot.quorum;
  const isGone = approval.ballots.some((ballot) => isStuck(ballot) && !asks.includes(fingerprint(ballot)));
  const isNew = draft instanceof Refusal || draft.stack[0].version !== approval.policy_version;
  return isGone && isNew ? [moveApproval(approval, { status: "superseded" }, scope.now())] : [];
}
