import { type ActionMove, type ActionPatch, type ActionRecord, decidersWith, moveAction } from "../domain/action.js";
import {
  type ApprovalMove,
  type ApprovalRecord,
  type Decision,
  moveApproval,
  openApproval,
  publicApproval,
} from "../domain/approval.js";
import type { Caller } from "../domain/caller.js";
import { digest } from "../domain/digest.js";
import { invariant, OnceoverError } from "../domain/errors.js";
import { asOf } from "../domain/escalation.js";
import type { GrantTerms } from "../domain/grant.js";
import type { Json } from "../domain/json.js";
import { castVote, deciderOf, fingerprint, isCarried, mayDecide } from "../domain/vote.js";
import { questionOutcome } from "./answer.js";
import { checkTerms, grantFrom } from "./grants.js";
import { previewOf } from "./hooks.js";
import { keysOf, schemaDigestOf } from "./identity.js";
import { asksOf, judge } from "./judge.js";
import { currentTool, validArguments } from "./propose.js";
import { requestApproval, shown } from "./request.js";
import type { Scope } from "./scope.js";

export interface Choice {
  decision: Decision["decision"];
  comment?: string;
  args?: Json;
  value?: Json;
  grant?: GrantTerms;
}

type Moves = (ActionMove | ApprovalMove)[];

/** What a person's decision changes. The moves land only if nobody has moved the approval since it was read. */
export async function decide(scope: Scope, caller: Caller, stored: ApprovalRecord, choice: Choice): Promise<Moves> {
  const approval = asOf(stored, scope.clock.now());
  checkMayDecide(scope, caller, approval);
  const decision: Decision = {
    by: deciderOf(caller),
    via: caller.via,
    at: scope.now(),
    decision: choice.decision,
    comment: choice.comment ?? null,
    args_digest: digest(approval.args),
    original_args: null,
    value: choice.value ?? null,
  };
  if (choice.grant) decision.grant = await checkTerms(scope, approval, choice.decision, choice.grant);
  const settle = (status: "approved" | "rejected" | "answered", last = decision) =>
    moveApproval(approval, { status, decisions: [...approval.decisions, last] }, decision.at);
  if (approval.action_id === null) {
    const outcome = await questionOutcome(scope, approval, decision);
    return [settle(outcome.status, outcome.decision)];
  }

  const action = await scope.reader.action(approval.action_id);
  invariant(action, `${approval.action_id} is not in the store`);
  if (action.status !== "pending" || action.approval_id !== approval.id) {
    // Someone decided between the two reads.
    checkMayDecide(scope, caller, (await scope.reader.approval(approval.id)) ?? approval);
  }
  const settleAction = (patch: ActionPatch) =>
    moveAction(action, { ...patch, decided_by: deciders(action, [...approval.decisions, decision]) }, decision.at);
  switch (choice.decision) {
    case "approve":
      return approve(scope, caller, approval, action, decision);
    case "edit":
      return edit(scope, caller, approval, action, decision, choice.args ?? null);
    case "respond":
      checkMayRespond(caller, approval);
      return [settle("answered"), settleAction({ status: "answered", result: decision.value })];
    case "reject": {
      const message = `A person rejected this call${decision.comment ? `: ${decision.comment}` : "."}`;
      return [settle("rejected"), settleAction({ status: "rejected", error: { code: "rejected", message } })];
    }
  }
}

function checkMayDecide({ clock }: Scope, caller: Caller, approval: ApprovalRecord): void {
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
  if (!approval.ballots.some((ballot) => mayDecide(ballot, caller, approval))) {
    const needs = approval.ballots.map(
      ({ approvers, allow_self }) =>
        `${approvers?.join(" or ") ?? "an approver"}${allow_self ? "" : " other than the requester"}`,
    );
    throw new OnceoverError("forbidden", `You may not decide approval ${id}. It needs ${needs.join(", and ")}.`);
  }
}

/** A workflow takes the answer for the tool's own result, so it needs as much consent as the call would. */
function checkMayRespond(caller: Caller, approval: ApprovalRecord): void {
  if (!caller.actor && isCarried(castVote(approval.ballots, caller, approval))) return;
  const cause = caller.actor
    ? "An app's actor may not answer in a tool's place."
    : `Only a member whose vote would complete approval ${approval.id} may answer in the tool's place.`;
  throw new OnceoverError("forbidden", `${cause} To stop the call, send "reject", with a comment.`);
}

function approve(
  scope: Scope,
  caller: Caller,
  approval: ApprovalRecord,
  action: ActionRecord,
  decision: Decision,
): Moves {
  const ballots = castVote(approval.ballots, caller, approval, decision.grant !== undefined);
  if (ballots.every((ballot, index) => ballot === approval.ballots[index])) {
    const details = {
      status: approval.status,
      decision: approval.decisions.findLast(({ by }) => by === decision.by) ?? null,
    };
    throw new OnceoverError("already_decided", `Your vote on ${approval.id} is counted. It waits for others.`, details);
  }
  const vote = { ballots, decisions: [...approval.decisions, decision] };
  if (!isCarried(ballots)) return [moveApproval(approval, vote, decision.at)];
  const grant = grantFrom(scope, approval, vote);
  const outcome = grant ? { grant, grant_id: grant.id, ...vote } : vote;
  const approved = moveApproval(approval, { status: "approved", ...outcome }, decision.at);
  return [approved, moveAction(action, consentTo(action, approved.approval), decision.at)];
}

/** An edit is a new call: it is validated and judged afresh, and the only vote that it keeps is its editor's. */
async function edit(
  scope: Scope,
  caller: Caller,
  approval: ApprovalRecord,
  action: ActionRecord,
  vote: Decision,
  given: Json,
): Promise<Moves> {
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
  const { verdict, stack, seen } = await judge(scope, { ...action, ...edited }, tool, hasNewKey);
  if (verdict.then === "deny") {
    throw new OnceoverError(
      "policy_denied",
      `The policy denies the edited call. ${verdict.reason} The approval is still pending.`,
    );
  }
  const patch = { ...edited, ...seen };
  const preview = await previewOf(scope, { ...action, ...patch }, tool);
  const decision = { ...vote, args_digest: digest(args), original_args: approval.args };
  const decisions = [...approval.decisions, decision];
  const escalated = approval.ballots.filter((ballot) => ballot.is_escalated).map(fingerprint);
  const fresh = asksOf(verdict).map((ask) => ({
    ...ask,
    votes: [],
    ...(escalated.includes(fingerprint(ask)) && { is_escalated: true }),
  }));
  const ballots = castVote(fresh, caller, approval);
  if (isCarried(ballots)) {
    const covers = {
      args,
      preview: shown(preview),
      repeat_of: seen.repeat_of,
      ballots,
      policy_version: stack[0].version,
    };
    const approved = moveApproval(approval, { ...covers, status: "approved", decisions }, vote.at);
    const ruleId = verdict.then === "allow" ? verdict.rule_id : undefined;
    return [approved, moveAction(action, { ...patch, ...consentTo(action, approved.approval, ruleId) }, vote.at)];
  }
  const next = requestApproval(
    scope,
    { ...action, ...patch },
    { stack, asks: fresh, preview, again: "A person edited this call." },
  );
  return [
    moveApproval(approval, { status: "superseded", decisions }, vote.at),
    moveAction(action, { ...patch, ...next.patch, decided_by: deciders(action, decisions) }, vote.at),
    openApproval({ ...next.approval, ballots, decisions: [decision] }),
  ];
}

function consentTo(
  action: ActionRecord,
  approval: ApprovalRecord,
  ruleId = approval.ballots[0]?.rule_id ?? "",
): ActionPatch {
  const { id: approval_id, policy_version, args, preview, ballots, decisions } = approval;
  return {
    status: "ready",
    authorized_by: { rule_id: ruleId, policy_version, approval_id, grant_id: null },
    decided_by: deciders(action, decisions),
    consent: { args_digest: digest(args), preview, asks: ballots.map(fingerprint) },
  };
}

function deciders(action: ActionRecord, decisions: readonly Decision[]): string[] {
  return decidersWith(
    action,
    decisions.map(({ by }) => by),
  );
}
