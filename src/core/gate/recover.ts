// Handles a call whose outcome is unknown. Recovery sends it again only if that is provably safe, and otherwise asks
// the receiver. If the receiver cannot tell, the action becomes uncertain, and a person resolves it.

import { sleep } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import {
  type ActionPatch,
  type ActionRecord,
  CANCELLED,
  decidersWith,
  type Interruption,
  type Moves,
  moveAction,
  publicAction,
  uncertain,
} from "../model/action.js";
import { type ApprovalRecord, type Ballot, openApproval } from "../model/approval.js";
import { type Caller, includesRole } from "../model/caller.js";
import { type Lease, type Summons, standingClaim, standingSummons } from "../model/claim.js";
import { hasEnded } from "../model/run.js";
import type { Tool } from "../model/tool.js";
import { type ResolutionReview, reviewAsks } from "../policy/review.js";
import { castVote, fingerprint, isCarried, mayDecide, Tally, type Voter, wordNeeds } from "../policy/votes.js";
import { requestApproval } from "./approvals.js";
import { withdrawDeadQuestion } from "./attempt-questions.js";
import { type Pause, summon } from "./callers.js";
import { consentOf, decisionBy } from "./decide.js";
import { clear } from "./dispatch.js";
import { type Shown, showAfresh } from "./evidence.js";
import { type RunScope, recordMove, type Scope } from "./scope.js";
import { interruption, type Sender, success } from "./sender.js";
import { currentTool, runHook } from "./tools.js";

const MOST_ATTEMPTS = 3;
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 300_000;
// A re-send must arrive while the receiver still honours its key, so the window is shortened by a margin for the
// journey.
const MOST_KEY_MARGIN_MS = 5000;
// Nodes agree on the time only to within a round trip to the database.
const CLOCK_SLACK_MS = 100;

const CRASHED = { code: "interrupted", message: "Onceover stopped before the answer was recorded." };

const SILENT = { code: "interrupted", message: "Its caller went silent before it reported the outcome." };
const NO_CALLER = "No caller came to find out. One that makes the same call again will.";
/** After a start, callers have this long to renew the leases that they could not while Onceover was down. */
const RETURN_MS = 15_000;
/** A run that has ended gets no signals, so it looks this often at a call that a caller has. */
const LOOK_AGAIN_MS = 1000;

type Interrupted = ActionRecord & { interruption: Interruption };

/** Takes one step towards finding out what came of a dispatched action. It never guesses. */
export async function recover(scope: RunScope, sender: Sender, action: ActionRecord): Promise<Pause> {
  // With a clock that is behind, the key's age is unknown. The window is closed for good, because the clock will catch
  // up and then look right.
  if (action.key_window && isClockBehind(scope, action)) {
    return void (await recordMove(scope, action, { key_window: null }, "clock_behind"));
  }
  if (action.interruption === null && action.lease) return awaitReport(scope, sender, action, action.lease);
  if (action.interruption === null) {
    await withdrawDeadQuestion(scope, action);
    const [patch, verb] = interruption(scope, action, CRASHED);
    // A lapsed lease does not prove that the other node is dead. It may wake up, and its call may arrive, at any time.
    if (sender.mayHaveLivePeers) patch.has_stray_attempt = true;
    return void (await recordMove(scope, action, patch, verb));
  }
  const interrupted = action as Interrupted;
  if (action.side_effect === "read") return runAgain(scope, interrupted);
  const tool = await currentTool(scope, action.tool);
  if (typeof tool === "string") return leaveToPerson(scope, action, tool);

  let obstacle = "";
  const isInTime = () => keyTimeLeftMs(scope, action, tool) > 0;
  if (mayUseKey(scope, interrupted) && isInTime() && standingSummons(action)?.need !== "reconcile") {
    const leftMs = keyTimeLeftMs(scope, action, tool);
    const pause = backoff(scope, interrupted, scope.clock.now() + leftMs);
    if (pause && pause.untilMs - scope.clock.now() >= leftMs) {
      const why = "Its idempotency key would have expired before it could be sent again.";
      return askReceiver(scope, interrupted, tool, why);
    }
    if (pause) return pause;
    if (!tool.send && !standingClaim(action, scope.clock.now())) return awaitCaller(scope, action, "claim");
    const clearance = await clear(scope, action, tool);
    if (clearance.kind === "send") return void (await sender.send(scope, action, clearance.patch, tool, isInTime));
    obstacle = `It was not sent again. ${clearance.why}`;
  }
  return askReceiver(scope, interrupted, tool, obstacle);
}

/** Waits out a caller's lease. A silent caller is not known to be dead, so its call may still arrive at any time. */
async function awaitReport(scope: RunScope, sender: Sender, action: ActionRecord, lease: Lease): Promise<Pause> {
  const untilMs = Math.max(lease.until_ms, sender.startedAtMs + Math.min(lease.seconds * 1000, RETURN_MS));
  if (scope.clock.now() < untilMs) return { untilMs, isForCaller: true };
  const [patch, verb] = interruption(scope, action, SILENT);
  await recordMove(scope, action, { ...patch, has_stray_attempt: true }, verb);
}

async function awaitCaller(scope: RunScope, action: ActionRecord, need: Summons["need"]): Promise<Pause> {
  const pause = await summon(scope, action, need);
  return pause === "unanswered" ? leaveToPerson(scope, action, NO_CALLER) : pause;
}

async function runAgain(scope: RunScope, action: Interrupted): Promise<Pause> {
  // A read whose caller has gone is of no use to anyone.
  const mayRunAgain = maySendAgain(scope, action) && !action.lease;
  const pause = mayRunAgain ? backoff(scope, action) : undefined;
  if (!pause) await recordMove(scope, action, { status: mayRunAgain ? "ready" : "failed" });
  return pause;
}

async function askReceiver(scope: RunScope, action: Interrupted, tool: Tool, obstacle: string): Promise<Pause> {
  if (!tool.reconcile) return leaveToPerson(scope, action, obstacle);
  const summons = standingSummons(action);
  if (!tool.send && !summons?.answer) return awaitCaller(scope, action, "reconcile");
  const now = scope.clock.elapsed();
  const asked = summons?.asked ?? now;
  const answer = await runHook(scope, action, tool, tool.reconcile, action.attempt_count);
  if (answer instanceof Error)
    return leaveToPerson(scope, action, `The tool's check could not tell: ${answer.message}`);
  if (answer.happened) return void (await recordMove(scope, action, success(scope, answer.result)));

  // "Not found" counts only once the request can no longer arrive.
  const settlesWithin = tool.spec.settles_within_seconds;
  if (action.has_stray_attempt || settlesWithin === null) {
    const cause = action.has_stray_attempt
      ? "the call may still be running"
      : "the tool sets no settles_within_seconds";
    return leaveToPerson(scope, action, `The tool's check did not find it, but it could still arrive: ${cause}.`);
  }
  const askAgain = async () => void (await recordMove(scope, action, { summons: null }, "settling"));
  if (asked.origin !== now.origin) return askAgain();
  const { noticed_ms = {} } = action.interruption;
  const sinceMs = noticed_ms[asked.origin];
  if (sinceMs === undefined) {
    // This process's monotonic clock has not seen the interruption before, so the wait is counted from now.
    const interruption = { ...action.interruption, noticed_ms: { ...noticed_ms, [asked.origin]: asked.ms } };
    return void (await recordMove(scope, action, { interruption }, "settling"));
  }
  const settledMs = sinceMs + settlesWithin * 1000;
  // A caller's answer is stored, so one that came too early must be dropped.
  if (summons && asked.ms < settledMs && now.ms >= settledMs) return askAgain();
  if (asked.ms < settledMs) return { untilMs: scope.clock.now() + settledMs - scope.clock.elapsed().ms };

  if (action.interruption.refused) await recordMove(scope, action, { status: "failed", in_doubt: false });
  else if (hasEnded(scope.run)) await recordMove(scope, action, { ...CANCELLED, in_doubt: false });
  else if (!maySendAgain(scope, action)) return leaveToPerson(scope, action, "The tool's check did not find it.");
  else if (backoff(scope, action)) return backoff(scope, action);
  else await recordMove(scope, action, { status: "ready", in_doubt: false });
  return undefined;
}

async function leaveToPerson(scope: RunScope, action: ActionRecord, detail: string): Promise<undefined> {
  const attempts = action.attempt_count === 1 ? "It was sent" : `It was sent ${action.attempt_count} times`;
  const doubt = `${attempts}, and may or may not have happened (${action.error?.message.replace(/\.$/, "")}).`;
  await recordMove(scope, action, uncertain(`${doubt} ${detail}`.trim()));
}

function maySendAgain({ run }: RunScope, action: ActionRecord): boolean {
  return !hasEnded(run) && action.attempt_count < MOST_ATTEMPTS;
}

/** An attempt that the receiver put off is not counted: only the key's window ends those. */
function mayUseKey({ run }: RunScope, { interruption, error, attempt_count, key_window }: Interrupted): boolean {
  const isRefused = interruption.refused && interruption.retry_after_ms === undefined;
  // After a redirect, there is no promise that whoever received the call honours its idempotency key.
  if (hasEnded(run) || isRefused || error?.code === "redirected") return false;
  return attempt_count - (key_window?.deferrals ?? 0) < MOST_ATTEMPTS;
}

/**
 * How much longer the receiver honours the idempotency key. The window runs from the first send, and is the shorter of
 * what the tool declared then and declares now.
 */
function keyTimeLeftMs({ clock }: RunScope, { key_window }: ActionRecord, { spec }: Tool): number {
  if (key_window === null || spec.idempotent_for_seconds === null) return 0;
  const { from_ms, from, seconds } = key_window;
  const windowMs = Math.min(seconds, spec.idempotent_for_seconds) * 1000;
  const { origin, ms } = clock.elapsed();
  // The date can be set back, and the monotonic clock stands still while the machine sleeps.
  const ageMs = Math.max(clock.now() - from_ms, from?.origin === origin ? ms - from.ms : 0);
  return windowMs - Math.min(MOST_KEY_MARGIN_MS, windowMs / 10) - ageMs;
}

function isClockBehind({ clock }: RunScope, { sent_at, key_window, interruption }: ActionRecord): boolean {
  return (
    clock.now() + CLOCK_SLACK_MS <
    Math.max(Date.parse(sent_at ?? ""), key_window?.from_ms ?? 0, interruption?.at_ms ?? 0)
  );
}

/** Attempts come closer together as `deadlineMs` nears, but never sooner than the receiver asked. */
function backoff(scope: RunScope, action: Interrupted, deadlineMs = Number.POSITIVE_INFINITY): Pause {
  const { clock } = scope;
  const { at_ms, retry_after_ms = 0 } = action.interruption;
  const ownMs = Math.min(
    FIRST_BACKOFF_MS * 2 ** (action.attempt_count - 1),
    LONGEST_BACKOFF_MS,
    (deadlineMs - at_ms) / 2,
  );
  const untilMs = at_ms + Math.ceil(Math.max(ownMs, FIRST_BACKOFF_MS, retry_after_ms));
  return clock.now() < untilMs && !isClockBehind(scope, action) ? { untilMs } : undefined;
}

/**
 * Settles the writes that were in flight when their run ended. Each is asked to stop, and then gets its true outcome or
 * becomes uncertain.
 */
export async function settleOutlivingWrites(scope: RunScope, sender: Sender): Promise<void> {
  const open = await scope.reader.openActions(scope.run);
  await Promise.all(open.map(({ id }) => settleWrite(scope, sender, id)));
}

async function settleWrite(scope: RunScope, sender: Sender, actionId: string): Promise<void> {
  const { released } = scope.context;
  sender.abort(actionId);
  await sender.inFlight(actionId);
  while (!released.aborted) {
    const action = await scope.reader.action(actionId);
    if (action?.status !== "dispatched") return;
    const pause = await recover(scope, sender, action);
    const pauseMs = pause && pause.untilMs - scope.clock.now();
    if (pauseMs) await sleep(scope.clock, pause.isForCaller ? Math.min(pauseMs, LOOK_AGAIN_MS) : pauseMs, released);
  }
}

export interface Resolution {
  outcome: "happened" | "retry" | "abandon";
  result?: Json;
  comment?: string;
  /** For `retry`: the `attempt_count` that the person saw. */
  attempt?: number;
}

/** Gives the moves that a person's resolution of an uncertain action makes. */
export async function resolve(scope: Scope, caller: Caller, action: ActionRecord, given: Resolution): Promise<Moves> {
  if (caller.actor) throw new OnceoverError("forbidden", "An actor may not resolve an action. Ask an approver.");
  const { ballots, approval, voter } = await rightsOver(scope, caller, action);
  if (!voter) {
    const needs = ballots.length > 0 ? wordNeeds(ballots) : "an approver, an admin or an owner";
    throw new OnceoverError("forbidden", `You may not resolve ${action.id}. It needs ${needs}.`);
  }
  const conflict = (message: string) =>
    new OnceoverError("conflict", message, { status: action.status, action: publicAction(action) });
  if (action.status === "pending" && action.in_doubt)
    throw conflict(`Action ${action.id} waits for the approval ${action.approval_id}. Decide that instead.`);
  if (action.status !== "uncertain")
    throw conflict(`Action ${action.id} is ${action.status}, so there is nothing to resolve.`);
  // Without this check, a second click on "retry" could send the call a third time.
  if (given.attempt !== undefined && given.attempt !== action.attempt_count) {
    throw conflict(
      `Action ${action.id} is at attempt ${action.attempt_count}, not ${given.attempt}. Check that attempt first.`,
    );
  }
  if (given.outcome === "retry" && hasEnded(scope.run)) {
    throw conflict(`The run has ended, so ${action.id} cannot be sent again. Resolve it as "happened" or "abandon".`);
  }
  const at = scope.now();
  const resolution = { outcome: given.outcome, by: caller.member.id, at, comment: given.comment ?? null };
  const move = (patch: ActionPatch) =>
    moveAction(action, { ...patch, resolution, decided_by: decidersWith(action, [resolution]) }, at);
  if (given.outcome !== "retry" || ballots.length === 0) return [move(patchFor(scope, given))];

  // A retry needs the same consent as the call did. The person who chose to retry casts the first vote.
  const voted = castVote(ballots, voter, scope.run);
  const shown = await shownFor(scope, action, approval);
  if (isCarried(voted)) {
    const consent = { ...action.consent, ...consentOf({ ...shown, args: action.args, ballots: voted }) };
    const authorized_by = action.authorized_by && { ...action.authorized_by, grant_id: null };
    return [move({ status: "ready", error: null, consent, authorized_by })];
  }
  const decisions = [decisionBy(scope, caller, action.args, { decision: "approve", comment: given.comment })];
  const next = requestApproval(scope, action, {
    stack: await scope.port.policyOf(scope.run),
    asks: ballots,
    shown,
    grounds: approval?.action_id === action.id && approval.sources ? { sources: approval.sources } : {},
    again: "A person chose to send this call again.",
    kept: { ballots: voted, decisions },
  });
  // The action keeps its target's lock until people agree that the call did not happen.
  return [
    move({ ...next.patch, error: null, lock: action.lock }),
    openApproval({ ...next.approval, inherited: 0, is_retry: true }),
  ];
}

/** What it takes to settle an uncertain action, and what this caller can do about it. */
export async function reviewResolution(scope: Scope, caller: Caller, action: ActionRecord): Promise<ResolutionReview> {
  const { ballots, voter } = await rightsOver(scope, caller, action);
  const outcomes = (["happened", "retry", "abandon"] as const).filter((one) => one !== "retry" || !hasEnded(scope.run));
  return {
    asks: reviewAsks(
      ballots.map(({ escalate: _, ...ballot }) => ballot),
      action,
    ),
    may: voter && action.status === "uncertain" ? outcomes : [],
    is_retry_enough: voter !== undefined && isCarried(castVote(ballots, voter, scope.run)),
  };
}

/**
 * Gives the asks that the call had to meet, with no votes yet. `voter` is set only if the caller may resolve the
 * action.
 */
export async function rightsOver({ reader, run }: Pick<Scope, "reader" | "run">, caller: Caller, action: ActionRecord) {
  const id = action.approval_id ?? action.authorized_by?.approval_id;
  const approval = id ? await reader.approval(id) : undefined;
  const needed = action.consent?.ballots ?? approval?.ballots ?? [];
  // A step has the ballots of its whole plan, but a say in one step is no say in another.
  const own = needed.filter((ballot) => action.consent?.asks.includes(fingerprint(ballot)));
  const ballots = (own.length > 0 ? own : needed).map((ballot): Ballot => ({ ...ballot, votes: [] }));
  const tally = new Tally(reader);
  const mayVote = (voter: Voter) => ballots.some((ballot) => mayDecide(ballot, voter, run));
  async function mayResolve(voter: Voter): Promise<boolean> {
    if (ballots.length === 0) return includesRole(voter.member.role, "approver");
    if (mayVote(voter)) return true;
    // An admin may step in if no member fits the asks. Otherwise the call would keep its target locked for ever.
    if (!includesRole(voter.member.role, "admin")) return false;
    return !(await tally.voters(run.workspace_id)).some((member) => mayVote({ member }));
  }
  const voter = caller.actor ? undefined : await tally.current(caller);
  return { ballots, approval, voter: voter && (await mayResolve(voter)) ? voter : undefined };
}

/** Gives what people saw. A call that a grant allowed was not shown, so it is shown now. */
async function shownFor(scope: Scope, action: ActionRecord, approval?: ApprovalRecord): Promise<Shown> {
  const own = approval?.action_id === action.id ? approval : undefined;
  const seen = action.consent ?? own;
  if (seen) return { preview: seen.preview, evidence_digest: seen.evidence_digest, evidence: own?.evidence };
  const tool = await currentTool(scope, action.tool);
  return typeof tool === "string" ? { preview: null } : showAfresh(scope, action, tool);
}

function patchFor(scope: Scope, { outcome, result, comment }: Resolution): ActionPatch {
  if (outcome === "happened") return success(scope, result);
  if (outcome === "retry") return { status: "ready", error: null };
  const message = `A person gave up on this call${comment ? `: ${comment}` : "."}`;
  return { status: "abandoned", error: { code: "abandoned", message } };
}
