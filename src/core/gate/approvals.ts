// Opens approvals for calls and for questions, and ends those that nobody decides: by expiry, by withdrawal, or by
// asking anew under a changed policy. People's decisions are in decide.ts.

import { isoTime } from "../../lib/clock.js";
import { invariant } from "../../lib/errors.js";
import type { JsonObject } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import {
  type ActionPatch,
  type ActionRecord,
  EXPIRED,
  type Moves,
  moveAction,
  rowsOf,
  uncertain,
} from "../model/action.js";
import {
  type Approval,
  type ApprovalRecord,
  type Ask,
  askedKey,
  type Ballot,
  moveApproval,
  openApproval,
  settledKey,
} from "../model/approval.js";
import { expiryTerms, type PolicyStack, plainAsk } from "../policy/policy.js";
import { fingerprint, isCarried, mostVotes, namesOn, offersApproval, Tally, usualAnswerers } from "../policy/votes.js";
import { consequenceOf, type Shown } from "./evidence.js";
import { type Grounds, groundsToShow } from "./grounds.js";
import { denial, judge } from "./judge.js";
import { type RunScope, type Scope, waitAside } from "./scope.js";
import { lookUpTool } from "./tools.js";

/** Makes a blank pending approval, to which the caller adds the call or the question. */
export function newApproval(scope: Scope, stack: PolicyStack, asks: readonly Ask[]): ApprovalRecord {
  const { run } = scope;
  const { why, app, session } = run.door ?? {};
  const nowMs = scope.clock.now();
  const { seconds, on_expiry } = expiryTerms(stack, asks);
  return {
    id: scope.newId("apr"),
    kind: "question",
    status: "pending",
    run_id: run.id,
    root_run_id: run.root_run_id,
    action_id: null,
    replaces: null,
    tool: null,
    tool_call_id: null,
    args: null,
    preview: null,
    code: null,
    answer_schema: null,
    budget: null,
    grant_id: null,
    risk_level: null,
    repeat_of: null,
    actor: run.actor,
    reasons: asks.map((ask) => ask.reason),
    chain: run.chain,
    decisions: [],
    created_at: isoTime(nowMs),
    expires_at: isoTime(nowMs + seconds * 1000),
    settled_at: null,
    workspace_id: run.workspace_id,
    version: 0,
    key: null,
    ballots: asks.map((ask) => ({ votes: [], ...ask })),
    acts_for: run.acts_for,
    started_by: run.started_by,
    author: run.author,
    on_expiry,
    policy_version: stack[0].version,
    ...(why !== undefined && { why }),
    ...(app !== undefined && { app }),
    ...(session !== undefined && { session }),
  };
}

/** Votes on this very call, and the decisions behind them. */
export type Kept = Pick<ApprovalRecord, "ballots" | "decisions">;

export interface Request {
  stack: PolicyStack;
  asks: readonly Ask[];
  shown: Shown;
  grounds?: Grounds;
  /** Why people are being asked again, if they are. */
  again?: string;
  /**
   * Earlier votes. They still count on the asks that have not changed, so that nobody is asked the same thing twice.
   */
  kept?: Kept | undefined;
}

/**
 * Gives an approval for exactly this call, and the patch that makes the action wait for it. The action gives up its
 * lock while it waits.
 */
export function requestApproval(
  scope: Scope,
  action: ActionRecord,
  { stack, asks, shown, grounds, again, kept }: Request,
): { approval: ApprovalRecord; patch: ActionPatch } {
  const blank = newApproval(scope, stack, asks);
  const { id: action_id, approval_id: replaces, tool, tool_call_id, args, risk_level, repeat_of } = action;
  const reasons = [
    ...(again ? [again] : []),
    ...(action.step === undefined
      ? []
      : [`It is step ${quote(action.step)} of a plan, which stops unless it succeeds.`]),
    ...blank.reasons,
    ...(shown.warnings ?? []),
    ...(shown.error === undefined ? [] : [`The tool could not preview this call: ${shown.error}`]),
    ...(action.in_doubt ? ["An earlier attempt may have happened."] : []),
  ];
  const call = {
    action_id,
    replaces,
    tool,
    tool_call_id,
    args,
    risk_level,
    repeat_of,
    ...consequenceOf(action, shown),
  };
  const code = action.call_site ? { ...action.call_site, source: null } : null;
  const approval: ApprovalRecord = {
    ...blank,
    ...call,
    ...grounds,
    code,
    kind: "tool_call",
    reasons,
    // To cancel the run would leave its plan or its undo half done, with no account of what was made.
    ...((action.undoes || action.step_state?.undoes_on_failure || scope.run.kind === "plan") && {
      on_expiry: "reject",
    }),
    ...(kept && keep(blank.ballots, kept)),
  };
  const patch: ActionPatch = {
    status: "pending",
    approval_id: approval.id,
    expires_at_ms: Date.parse(approval.expires_at),
    authorized_by: null,
    consent: null,
    lock: null,
  };
  return { approval, patch };
}

function keep(fresh: Ballot[], kept: Kept): Partial<ApprovalRecord> | undefined {
  const ballots = fresh.map((ballot) => {
    const { votes = [], is_escalated } = kept.ballots.find((old) => fingerprint(old) === fingerprint(ballot)) ?? {};
    return { ...ballot, votes, ...(is_escalated && { is_escalated }) };
  });
  // Only a new vote can settle an approval, so old votes are dropped if they would already carry it.
  if (isCarried(ballots)) return undefined;
  const names = namesOn(ballots);
  const decisions = kept.decisions.filter(({ by, has_lapsed }) => names.has(by) && !has_lapsed);
  return { ballots, decisions, inherited: decisions.length };
}

export interface Question {
  /** Names the question in the run's journal. */
  key: string;
  text: string;
  answer_schema?: JsonObject;
  /** Overrides the policy's timeout. */
  timeout_seconds?: number;
  on_expiry?: "cancel" | "reject";
  /** Who may answer, written as in a rule. Default: the policy's default approvers, and usually the requester too. */
  approvers?: string[];
  allow_self?: boolean;
  /** If there are no `approvers`, the requester may not answer merely for being the requester. */
  is_for_staff?: boolean;
  /** The tool call with which a model asked the question, or during which a receiver did. */
  call?: Pick<Approval, "tool" | "tool_call_id" | "args" | "evidence">;
}

/** Asks a person, and gives the approval once it is settled. */
export async function ask(scope: RunScope, question: Question): Promise<Approval> {
  const { context } = scope;
  if (!context.peek(askedKey(question.key))) {
    const stack = await context.busyWith(scope.port.policyOf(scope.run));
    // An app, or its user, does not approve its own request unless the question says so.
    const isForStaff =
      question.is_for_staff ||
      (offersApproval(question.answer_schema) && (scope.run.acts_for || scope.run.is_by_caller));
    const { approvers = usualAnswerers(!isForStaff, stack[0].default_approvers), allow_self = true } = question;
    const blank = newApproval(scope, stack, [
      { ...plainAsk(stack[0], "question", "The run has a question."), approvers, allow_self },
    ]);
    const { key, text: preview, answer_schema = null, call, timeout_seconds, on_expiry } = question;
    if (timeout_seconds) blank.expires_at = isoTime(scope.clock.now() + timeout_seconds * 1000);
    if (!question.approvers) blank.is_for_usual_answerers = true;
    if (on_expiry) blank.on_expiry = on_expiry;
    void context.append(rowsOf([openApproval({ ...blank, ...call, key, preview, answer_schema })]));
  }
  const { asked, settled } = await awaitSettled(scope, question.key);
  return { ...asked, ...settled };
}

/** Waits for the approval that is recorded under a key, and gives it as it was asked, and what settled it. */
export async function awaitSettled(scope: RunScope, key: string) {
  const { context, control } = scope;
  const lastKey = settledKey(key);
  const asked = (await context.wait(askedKey(key))).data;
  for (;;) {
    if (control.withdrawal?.isDue && !context.peek(lastKey)) {
      await context.busyWith(withdraw(scope, asked.id));
      continue;
    }
    const settling = context.wait(lastKey, { kind: "approval", id: asked.id }, Date.parse(asked.expires_at));
    const settled = await waitAside(control, settling);
    if (settled) return { asked, settled: settled.data };
    if (!control.withdrawal?.isDue) await context.busyWith(expire(scope, asked.id));
  }
}

/** Expires an approval. The write is conditional, so if it races with a decision only one of them lands. */
export async function expire(scope: RunScope, approvalId: string, action?: ActionRecord): Promise<void> {
  const { context, reader, run } = scope;
  // The approval may have been appended but not yet committed, so commit before reading it.
  if (!(await context.record({}))) return;
  const approval = await reader.approval(approvalId);
  invariant(approval, `${approvalId} is not in the store`);
  if (approval.status !== "pending") return;
  const at = scope.now();
  const patch = action?.in_doubt
    ? uncertain("Nobody approved another attempt. An earlier one may have happened.")
    : EXPIRED;
  const rows = rowsOf([
    moveApproval(approval, { status: "expired" }, at),
    ...(action ? [moveAction(action, patch, at)] : []),
  ]);
  const error = { code: "approval_expired", message: `Nobody decided ${approvalId} by ${approval.expires_at}.` };
  const end = { run_id: run.root_run_id, ending: { status: "cancelled" as const, error } };
  await context.record(approval.on_expiry === "cancel" ? { ...rows, end } : rows);
}

const WITHDRAWN = { code: "withdrawn", message: "The call was withdrawn before it was made." };

/** Calls off a question, or an action that is not in flight. A decision that lands first wins. */
export async function withdraw(scope: RunScope, approvalId: string | null, action?: ActionRecord): Promise<void> {
  const { context, reader } = scope;
  // The approval may have been appended but not yet committed, so commit before reading it.
  if (!(await context.record({}))) return;
  const approval = approvalId === null ? undefined : await reader.approval(approvalId);
  const patch: ActionPatch = action?.in_doubt
    ? { ...uncertain("It was withdrawn, but an earlier attempt may have happened."), ...unqueued(action) }
    : { status: "cancelled", error: scope.control.withdrawal?.error ?? WITHDRAWN };
  await context.record(
    rowsOf([
      ...(approval?.status === "pending" ? [moveApproval(approval, { status: "cancelled" }, scope.now())] : []),
      ...(action ? [moveAction(action, patch, scope.now())] : []),
    ]),
  );
}

/** An uncertain action keeps a lock that it has, but leaves the queue for one that it only wants. */
function unqueued({ lock }: ActionRecord): ActionPatch {
  return lock === "wanted" ? { lock: null } : {};
}

/**
 * Judges a call again under the current policy, when too few people could approve it. It gives no moves unless the
 * policy now asks for something else, and rejects while the tool's source is down.
 */
export async function reconsider(scope: Scope, approval: ApprovalRecord): Promise<Moves> {
  if (approval.action_id === null) return reconsiderQuestion(scope, approval);
  const action = await scope.reader.action(approval.action_id);
  if (action?.status !== "pending" || action.approval_id !== approval.id) return [];
  const tool = await lookUpTool(scope, action.tool);
  if (tool instanceof Error) throw tool;
  if (!tool) return [];
  const { verdict, stack, seen, subject } = await judge(scope, action, tool);
  const at = scope.now();
  const superseded = moveApproval(approval, { status: "superseded" }, at);
  if (verdict.then === "deny") {
    const patch = action.in_doubt ? uncertain(`It could not be sent again. ${verdict.reason}`) : denial(verdict);
    return [superseded, moveAction(action, patch, at)];
  }
  // A pending call still needs a person's approval, even if the policy has since become looser.
  const asks = verdict.then === "ask" ? verdict.asks : [plainAsk(stack[0], "changed", "No rule asks about it now.")];
  const members = await new Tally(scope.reader).voters(approval.workspace_id);
  const isGone = (ballot: Ballot) => !asks.some((ask) => fingerprint(ask) === fingerprint(ballot));
  if (!approval.ballots.some((one) => isGone(one) && mostVotes(one, members, approval) < one.quorum)) return [];
  const again = "The policy has changed since this call was first asked about.";
  const kept = seen.repeat_of === approval.repeat_of ? approval : undefined;
  const grounds = await groundsToShow(scope, subject);
  const next = requestApproval(scope, { ...action, ...seen }, { stack, asks, shown: approval, grounds, again, kept });
  const patch = { ...seen, ...next.patch, lock: action.lock };
  return [superseded, moveAction(action, patch, at), openApproval(next.approval)];
}

async function reconsiderQuestion(scope: Scope, question: ApprovalRecord): Promise<Moves> {
  const [ballot] = question.ballots;
  if (!ballot || !question.is_for_usual_answerers) return [];
  const { default_approvers } = await scope.port.policy();
  const approvers = usualAnswerers(ballot.approvers?.includes("requester") ?? false, default_approvers);
  if (String(approvers) === String(ballot.approvers)) return [];
  return [moveApproval(question, { ballots: [{ ...ballot, approvers }] }, scope.now(), "reassigned")];
}
