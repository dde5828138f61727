// Turns a person's decision on an approval into changes: a vote, a rejection, an edit, an answer or a grant. Nothing
// here commits. The caller commits the moves that it is given.

import { isoTime } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { invariant, messageOf, OnceoverError } from "../../lib/errors.js";
import { type Json, toText } from "../../lib/json.js";
import {
  type ActionPatch,
  type ActionRecord,
  type Consent,
  decidersWith,
  type Moves,
  moveAction,
  uncertain,
} from "../model/action.js";
import {
  type ApprovalRecord,
  type Ballot,
  type Decision,
  moveApproval,
  openApproval,
  publicApproval,
} from "../model/approval.js";
import { isGrantable } from "../model/built-in-asks.js";
import type { Caller } from "../model/caller.js";
import type { GrantRecord, GrantTerms } from "../model/grant.js";
import type { StepChange } from "../model/plan.js";
import { SESSION_GRANT_SECONDS, sessionOf } from "../model/session.js";
import { mostGrantSeconds } from "../policy/policy.js";
import { type EditPreview, reviewAsks } from "../policy/review.js";
import {
  asOf,
  castVote,
  deciderOf,
  fingerprint,
  isCarried,
  mayDecide,
  Tally,
  type Voter,
  wordNeeds,
} from "../policy/votes.js";
import { requestApproval } from "./approvals.js";
import { consequenceOf, examine, isSameShown, show, showAfresh } from "./evidence.js";
import { groundsToShow } from "./grounds.js";
import { asksOf, conditions, judge } from "./judge.js";
import { withEditorsRights } from "./reads.js";
import { keysOf, schemaDigestOf } from "./repeats.js";
import type { Scope } from "./scope.js";
import { contextOf, currentTool, validArguments } from "./tools.js";

export interface Choice {
  decision: Decision["decision"];
  comment?: string | undefined;
  args?: Json;
  /** For an edit of a plan. */
  steps?: StepChange[] | undefined;
  /** For an edit, the preview of the new call that the person saw. */
  preview?: string | null;
  value?: Json;
  grant?: GrantTerms;
}

export type Edit = Pick<Choice, "args" | "steps">;

type Settled = "approved" | "rejected" | "answered";

/** Gives the moves that a person's decision makes. They land only if the approval has not changed since it was read. */
export async function decide(scope: Scope, caller: Caller, stored: ApprovalRecord, choice: Choice): Promise<Moves> {
  const { approval, voter } = await admit(scope, caller, stored);
  checkHasNoSteps(approval, choice);
  const decision = decisionBy(scope, caller, approval.args, choice);
  if (choice.grant) decision.grant = await checkTerms(scope, approval, choice.decision, choice.grant);
  function settle(status: Settled, last = decision) {
    // The commit checks that the votes on the ballots still count.
    const ballots = status === "rejected" ? approval.ballots : castVote(approval.ballots, voter, approval);
    return moveApproval(approval, { status, ballots, decisions: [...approval.decisions, last] }, decision.at);
  }
  if (approval.action_id === null) {
    const outcome = await questionOutcome(scope, approval, decision);
    return [settle(outcome.status, outcome.decision)];
  }

  const action = await actionOf(scope, approval);
  const settleAction = (patch: ActionPatch) =>
    moveAction(action, { ...patch, decided_by: decidersWith(action, [...approval.decisions, decision]) }, decision.at);
  switch (choice.decision) {
    case "approve":
      return approve(scope, voter, approval, action, decision);
    case "edit":
      return edit(scope, caller, voter, approval, action, decision, choice);
    case "respond":
      checkMayRespond(voter, approval);
      return [settle("answered"), settleAction({ status: "answered", result: decision.value })];
    case "reject":
      return [settle("rejected"), settleAction(rejection(approval, decision))];
  }
}

/** Shows what an edit would do, and changes nothing. It rejects whenever the edit itself would be refused. */
export async function previewEdit(
  scope: Scope,
  caller: Caller,
  stored: ApprovalRecord,
  { args = null, steps }: Edit,
): Promise<EditPreview> {
  const { approval, voter } = await admit(scope, caller, stored);
  checkHasNoSteps(approval, { steps });
  if (approval.action_id === null)
    throw new OnceoverError("invalid_request", `${approval.id} is a question, so it has no arguments to edit.`);
  const { patch, shown, ballots } = await draftEdit(scope, caller, approval, await actionOf(scope, approval), args);
  const voted = castVote(ballots, voter, approval);
  return {
    args: patch.args,
    preview: shown.preview,
    preview_error: shown.error ?? null,
    evidence: shown.evidence ?? null,
    context: patch.context,
    can_undo: patch.can_undo ?? false,
    no_undo_reason: patch.no_undo_reason ?? null,
    repeat_of: patch.repeat_of,
    reasons: [...ballots.map(({ reason }) => reason), ...(shown.warnings ?? [])],
    asks: reviewAsks(voted, { created_at: scope.now() }),
    is_enough: isCarried(voted),
  };
}

function checkHasNoSteps({ id }: ApprovalRecord, { steps }: Edit): void {
  if (steps)
    throw new OnceoverError("invalid_request", `steps: only an edit of a plan takes it, and ${id} is no plan.`);
}

export function decisionBy(scope: Scope, caller: Caller, args: Json, choice: Choice): Decision {
  return {
    by: deciderOf(caller),
    via: caller.via,
    at: scope.now(),
    decision: choice.decision,
    comment: choice.comment ?? null,
    args_digest: digest(args),
    original_args: null,
    value: choice.value ?? null,
  };
}

/**
 * Gives the approval and the voter as they stand now. Rejects unless the approval is open and the caller may decide it.
 */
export async function admit(scope: Scope, caller: Caller, stored: ApprovalRecord) {
  checkIsOpen(scope, stored);
  const tally = new Tally(scope.reader);
  const approval = await tally.count(asOf(stored, scope.clock.now()));
  const voter = await tally.current(caller);
  if (voter && approval.ballots.some((ballot) => mayDecide(ballot, voter, approval))) return { approval, voter };
  const { undecidable = `It needs ${wordNeeds(approval.ballots)}.` } = await tally.present(approval);
  throw new OnceoverError("forbidden", `You may not decide approval ${approval.id}. ${undecidable}`);
}

async function actionOf(scope: Scope, approval: ApprovalRecord): Promise<ActionRecord> {
  const action = await scope.reader.action(approval.action_id ?? "");
  invariant(action, `${approval.action_id} is not in the store`);
  if (action.status !== "pending" || action.approval_id !== approval.id) {
    // Someone decided between the two reads.
    checkIsOpen(scope, (await scope.reader.approval(approval.id)) ?? approval);
  }
  return action;
}

function rejection({ is_retry }: ApprovalRecord, { comment }: Decision): ActionPatch {
  const end = comment ? `: ${comment}` : ".";
  // Rejecting a retry says nothing about the earlier attempt, so the action is uncertain again.
  if (is_retry)
    return {
      ...uncertain(`It may or may not have happened, and a person rejected another attempt${end}`),
      resolution: null,
    };
  return { status: "rejected", error: { code: "rejected", message: `A person rejected this call${end}` } };
}

function checkIsOpen({ clock }: Scope, approval: ApprovalRecord): void {
  const { id, status, expires_at } = approval;
  const details = { status, decision: approval.decisions.at(-1) ?? null, approval: publicApproval(approval) };
  if (status === "expired" || (status === "pending" && clock.now() >= Date.parse(expires_at))) {
    const message = `Approval ${id} expired at ${expires_at}. Start a new run to ask again.`;
    throw new OnceoverError("approval_expired", message, { ...details, status: "expired" });
  }
  if (status !== "pending") {
    const next =
      status === "superseded" ? "List the run's pending approvals to find the new one." : "Nothing was changed.";
    throw new OnceoverError("already_decided", `Approval ${id} is already ${status}. ${next}`, details);
  }
}

/** A program takes the answer for the tool's own result, so answering needs as much consent as the call would. */
function checkMayRespond(caller: Voter, approval: ApprovalRecord): void {
  if (!caller.actor && isCarried(castVote(approval.ballots, caller, approval))) return;
  const cause = caller.actor
    ? "An app's actor may not answer in a tool's place."
    : `Only a member whose vote would complete approval ${approval.id} may answer in the tool's place.`;
  throw new OnceoverError("forbidden", `${cause} To stop the call, send "reject", with a comment.`);
}

/** Gives the approval's ballots and decisions with one more vote. Rejects if it would count on no ballot. */
export function withVote(approval: ApprovalRecord, caller: Voter, decision: Decision) {
  const ballots = castVote(approval.ballots, caller, approval, decision.grant);
  if (ballots.every((ballot, index) => ballot === approval.ballots[index])) {
    const details = {
      status: approval.status,
      decision: approval.decisions.findLast(({ by }) => by === decision.by) ?? null,
    };
    throw new OnceoverError("already_decided", `Your vote on ${approval.id} is counted. It waits for others.`, details);
  }
  return { ballots, decisions: [...approval.decisions, decision] };
}

function approve(
  scope: Scope,
  caller: Voter,
  approval: ApprovalRecord,
  action: ActionRecord,
  decision: Decision,
): Moves {
  const vote = withVote(approval, caller, decision);
  if (!isCarried(vote.ballots)) return [moveApproval(approval, vote, decision.at)];
  const grant = grantFrom(scope, approval, action, vote);
  const outcome = grant ? { grant, grant_id: grant.id, ...vote } : vote;
  const approved = moveApproval(approval, { status: "approved", ...outcome }, decision.at);
  return [approved, moveAction(action, consentTo(action, approved.approval), decision.at)];
}

/**
 * Replaces the call's arguments. Earlier votes are dropped. The editor's own counts only if they know what the new call
 * would do.
 */
async function edit(
  scope: Scope,
  caller: Caller,
  voter: Voter,
  approval: ApprovalRecord,
  action: ActionRecord,
  vote: Decision,
  choice: Choice,
): Promise<Moves> {
  const draft = await draftEdit(scope, caller, approval, action, choice.args ?? null);
  const { patch, verdict, stack, shown } = draft;
  const { args, repeat_of } = patch;
  const decision = { ...vote, args_digest: digest(args), original_args: approval.args };
  const decisions = [...approval.decisions, decision];
  const unseen = await whyUnseen(scope, approval, action, draft, choice.preview);
  // Even if no rule asks about the edited call, it needs the editor's vote.
  const own = approval.ballots.filter((ballot) => mayDecide(ballot, voter, approval)).slice(0, 1);
  const asks = draft.ballots.length > 0 ? draft.ballots : own.map((ballot) => ({ ...ballot, quorum: 1, votes: [] }));
  const ballots = unseen ? asks : castVote(asks, voter, approval);
  if (isCarried(ballots)) {
    const outdated = Object.fromEntries(Object.entries(NO_CONSEQUENCE).filter(([name]) => name in approval));
    const consequence = { ...outdated, ...consequenceOf({ ...action, ...patch }, shown) };
    const covers = { args, ...consequence, ...draft.grounds, repeat_of, ballots, policy_version: stack[0].version };
    const approved = moveApproval(approval, { ...covers, status: "approved", decisions }, vote.at);
    const ruleId = verdict.then === "allow" ? verdict.rule_id : undefined;
    return [approved, moveAction(action, { ...patch, ...consentTo(action, approved.approval, ruleId) }, vote.at)];
  }
  const again = unseen ?? "A person edited this call.";
  const next = requestApproval(scope, { ...action, ...patch }, { stack, asks, shown, grounds: draft.grounds, again });
  return [
    moveApproval(approval, { status: "superseded", decisions }, vote.at),
    moveAction(action, { ...patch, ...next.patch, decided_by: decidersWith(action, decisions) }, vote.at),
    openApproval({ ...next.approval, ballots, decisions: unseen ? [] : [decision], inherited: unseen ? 0 : 1 }),
  ];
}

const NO_CONSEQUENCE = { evidence: null, evidence_digest: null, context: null, can_undo: false, no_undo_reason: null };

function consentTo(
  action: ActionRecord,
  approval: ApprovalRecord,
  ruleId = approval.ballots[0]?.rule_id ?? "",
): ActionPatch {
  const { id: approval_id, policy_version, decisions } = approval;
  return {
    status: "ready",
    authorized_by: { rule_id: ruleId, policy_version, approval_id, grant_id: null },
    decided_by: decidersWith(action, decisions),
    consent: consentOf(approval),
  };
}

type Consented = Pick<ApprovalRecord, "args" | "preview" | "evidence_digest" | "ballots">;

export function consentOf({ args, preview, evidence_digest, ballots }: Consented): Consent {
  const consent = { args_digest: digest(args), preview, asks: ballots.map(fingerprint), ballots };
  return evidence_digest ? { ...consent, evidence_digest } : consent;
}

/** An edit is a new call, so it is validated, judged and previewed afresh. This changes nothing. */
async function draftEdit(scope: Scope, editor: Caller, approval: ApprovalRecord, action: ActionRecord, given: Json) {
  const tool = await currentTool(scope, action.tool);
  if (typeof tool === "string") throw new OnceoverError("tool_unavailable", `The edit cannot be checked. ${tool}`);
  const validation = await validArguments(scope, tool, given);
  if (!validation.ok) {
    const { problem, problems = [] } = validation;
    throw new OnceoverError("invalid_arguments", `${problem} The approval is still pending.`, { problems });
  }
  const { args } = validation;
  if (action.attempt_count > 0) {
    throw new OnceoverError(
      "conflict",
      `${action.id} was sent before, under a key that stands for its arguments. Approve or reject it.`,
    );
  }
  const keys = keysOf({ ...tool.spec, side_effect: action.side_effect }, args);
  // With no target, nothing shows that the edited call is still about the same thing.
  const mayStray = keys.target_key === null && digest(args) !== digest(action.args);
  if (action.undoes && (mayStray || keys.target_key !== keysOf(tool.spec, action.args).target_key)) {
    const cause = mayStray
      ? `${action.tool} names no target, so an edited call might not undo ${action.undoes}. Approve it as it is, or reject it.`
      : `With another target, this call would not undo ${action.undoes}. Keep the target, or reject the call.`;
    throw new OnceoverError("invalid_arguments", `${cause} The approval is still pending.`, { problems: [] });
  }
  const hasNewKey = keys.repeat_key !== action.repeat_key;
  const proposed = action.original_args ?? action.args;
  const edited = {
    args,
    original_args: digest(args) === digest(proposed) ? null : proposed,
    schema_digest: schemaDigestOf(tool.spec),
    parsed_digest: validation.parsed_digest ?? null,
    ...keys,
    repeat_of: hasNewKey ? null : action.repeat_of,
  };
  const asProposed = (noting: Scope) =>
    Promise.all([showAfresh(noting, action, tool), contextOf(noting, action, tool)]);
  const { found, judgement, shown } = await withEditorsRights(scope, editor, asProposed, async (guarded) => {
    const call = { ...action, ...edited };
    const found = await examine(guarded, call, tool);
    const judgement = await judge(guarded, { ...call, ...found.patch }, tool, hasNewKey);
    const isStopped = judgement.verdict.then === "deny" || found.refusal !== undefined;
    return { found, judgement, shown: isStopped ? { preview: null } : await show(guarded, call, tool, found) };
  });
  const { verdict, stack, seen } = judgement;
  if (verdict.then === "deny") {
    throw new OnceoverError(
      "policy_denied",
      `The policy denies the edited call. ${verdict.reason} The approval is still pending.`,
    );
  }
  if (found.refusal !== undefined) {
    const cause = `The tool's check refuses the edited call: ${found.refusal.replace(/\.?$/, ".")}`;
    throw new OnceoverError("invalid_arguments", `${cause} The approval is still pending.`, { problems: [] });
  }
  const patch = { ...edited, ...found.patch, ...seen };
  const escalated = approval.ballots.filter((ballot) => ballot.is_escalated).map(fingerprint);
  const ballots: Ballot[] = asksOf(verdict).map((ask) => ({
    ...ask,
    votes: [],
    ...(escalated.includes(fingerprint(ask)) && { is_escalated: true }),
  }));
  return { tool, patch, verdict, stack, shown, ballots, grounds: await groundsToShow(scope, judgement.subject) };
}
type Draft = Awaited<ReturnType<typeof draftEdit>>;

/**
 * Says why the editor cannot be taken to have agreed to what the edited call would do, if so. An editor who sends no
 * preview relied on the approval's own and knows what they changed, so that preview must still be true of the original
 * call.
 */
async function whyUnseen(
  scope: Scope,
  approval: ApprovalRecord,
  action: ActionRecord,
  { tool, shown }: Draft,
  seen: string | null | undefined,
): Promise<string | undefined> {
  if (seen !== undefined && seen !== shown.preview)
    return "A person edited this call, and its preview is not the one they saw.";
  // The text says nothing of the evidence, which could have changed since they looked.
  if (seen !== undefined && !approval.evidence_digest) return undefined;
  if (seen === undefined && shown.error !== undefined && approval.preview !== null)
    return "A person edited this call, and its preview is gone.";
  if (isSameShown(await showAfresh(scope, action, tool), approval)) return undefined;
  return "A person edited this call, and what it would do had changed since they were asked.";
}

const YES = ["yes", "y", "true", "approve", "approved"];
const NO = ["no", "n", "false", "reject", "rejected"];

/**
 * Gives a question's new status, and the decision to record. If "approve" or "reject" is itself an allowed answer, that
 * decision counts as the answer.
 */
async function questionOutcome(scope: Scope, question: ApprovalRecord, given: Decision) {
  const answers = Array.isArray(question.answer_schema?.enum) ? question.answer_schema.enum : [];
  const ownWord = answers.find((answer) => typeof answer === "string" && answer.toLowerCase() === given.decision);
  if (given.decision !== "respond" && ownWord) {
    return { status: "answered" as const, decision: { ...given, value: ownWord } };
  }
  return { status: await statusAfter(scope, question, given), decision: given };
}

async function statusAfter(scope: Scope, question: ApprovalRecord, given: Decision): Promise<Settled> {
  const { decision, value } = given;
  if (decision === "reject") return "rejected";
  if (question.budget) return budgetOutcome(question, given);
  if (decision !== "respond") {
    throw new OnceoverError("invalid_answer", `${question.id} is a question. Use "respond" with a value, or "reject".`);
  }
  const validation = question.answer_schema && (await scope.port.schema(question.answer_schema).validate(value));
  if (validation && !validation.ok) {
    const { problem, problems = [] } = validation;
    throw new OnceoverError("invalid_answer", `The answer does not fit: ${problem}.`, { problems });
  }
  return "answered";
}

function budgetOutcome({ id }: ApprovalRecord, { decision, value }: Decision) {
  const word = decision === "respond" ? toText(value).trim().toLowerCase() : decision;
  if (YES.includes(word)) return "approved";
  if (NO.includes(word)) return "rejected";
  throw new OnceoverError(
    "invalid_answer",
    `${id} asks whether to go on. Approve or reject it, or respond "yes" or "no".`,
  );
}

/** Gives the terms of an offered grant, with defaults filled in. Rejects terms that the policy does not permit. */
async function checkTerms(
  scope: Scope,
  approval: ApprovalRecord,
  decision: string,
  terms: GrantTerms,
): Promise<GrantTerms> {
  if (decision !== "approve" || approval.kind !== "tool_call") {
    throw new OnceoverError("invalid_request", 'grant: only the decision "approve", on a tool call, takes it');
  }
  if (!approval.ballots.some(isGrantable)) {
    const cause = "grant: no rule asks about this call, so there is nothing to grant";
    throw new OnceoverError("invalid_request", `${cause}. Approve it without one. The approval is still pending.`);
  }
  if (terms.when !== undefined) {
    await conditions.memo(terms.when).catch((error) => {
      throw new OnceoverError("invalid_request", `grant.when: expected a CEL expression: ${messageOf(error)}`);
    });
  }
  if (terms.scope !== "actor") return terms;
  const most = mostGrantSeconds(await scope.port.policyOf(scope.run), approval.ballots);
  const { seconds = most } = terms;
  if (most > 0 && seconds <= most) return { ...terms, seconds };
  const cause =
    most > 0
      ? `A grant to this actor may last ${most} seconds (max_grant_seconds). Ask for no more.`
      : 'A grant to an actor needs max_grant_seconds on each rule that asks, or on the policy. Use the scope "run".';
  throw new OnceoverError("policy_denied", `${cause} The approval is still pending.`);
}

/**
 * Gives the grant that a carried approval makes, if any. A plain approval covers only one call, so the grant meets an
 * ask only if a whole quorum offered a grant. Its terms are the narrowest that any voter offered.
 */
function grantFrom(
  scope: Scope,
  approval: ApprovalRecord,
  { schema_digest, meaning_digest }: ActionRecord,
  { ballots, decisions }: Pick<ApprovalRecord, "ballots" | "decisions">,
): GrantRecord | null {
  const offering = decisions.flatMap(({ by, grant, has_lapsed }) => (grant && !has_lapsed ? { by, ...grant } : []));
  const met = ballots.filter(
    (ballot) => ballot.votes.filter(({ grant }) => grant).length >= ballot.quorum && isGrantable(ballot),
  );
  if (met.length === 0) return null;
  const nowMs = scope.clock.now();
  const calls = Math.min(...offering.map((terms) => terms.calls));
  const session = sessionOf(scope.run);
  const seconds = Math.min(...offering.flatMap((terms) => terms.seconds ?? (session ? SESSION_GRANT_SECONDS : [])));
  const whens = [...new Set(offering.flatMap((terms) => terms.when ?? []))];
  return {
    id: scope.newId("grt"),
    approval_id: approval.id,
    tool: approval.tool ?? "",
    scope: offering.every((terms) => terms.scope === "actor") ? "actor" : "run",
    run_id: approval.root_run_id,
    actor_id: approval.actor.id,
    when: whens.length > 1 ? whens.map((when) => `(${when})`).join(" && ") : (whens[0] ?? null),
    calls,
    granted_by: offering.map(({ by }) => by),
    created_at: isoTime(nowMs),
    expires_at: Number.isFinite(seconds) ? isoTime(nowMs + seconds * 1000) : null,
    acts_for: approval.acts_for,
    ...(session && { session }),
    conditions: whens,
    asks: met.map(fingerprint),
    schema_digest,
    meaning_digest,
  };
}
