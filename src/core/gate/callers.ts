// The gate's dealings with the callers of remote tools (see model/claim.ts). All that a caller says is a move of the
// action, so it reaches the run's driver from any node, and of racing callers one wins.

import type { Json } from "../../lib/json.js";
import { type ActionPatch, type ActionRecord, type ActionVerb, moveAction, nextKey, rowsOf } from "../model/action.js";
import type { Rows } from "../model/change.js";
import {
  type Findings,
  newClaim,
  PATIENCE_MS,
  type Summons,
  stageOf,
  standingClaim,
  standingSummons,
} from "../model/claim.js";
import { hasEnded } from "../model/run.js";
import type { Outcome, Tool } from "../model/tool.js";
import { type RunScope, recordMove, type Scope, waitAside } from "./scope.js";
import { rowsForReport, success } from "./sender.js";
import { currentTool } from "./tools.js";
import { noteUndo, reportedUndo } from "./undo.js";

/** The time to look again. With `isForCaller`, a caller may move the action sooner. */
export type Pause = { untilMs: number; isForCaller?: true } | undefined;

/** Asks for a caller, and waits. Gives "unanswered" once none has come in time. */
export async function summon(
  scope: RunScope,
  action: ActionRecord,
  need: Summons["need"],
  patienceMs = PATIENCE_MS,
): Promise<Pause | "unanswered"> {
  const { clock } = scope;
  const earlier = standingSummons(action);
  if (earlier?.need === need) {
    return clock.now() < earlier.until_ms ? { untilMs: earlier.until_ms, isForCaller: true } : "unanswered";
  }
  const until_ms = clock.now() + patienceMs;
  const summons = { need, stage: stageOf(action), asked: clock.elapsed(), until_ms, error: action.error };
  await recordMove(scope, action, { summons, claim: null }, "caller_wanted");
  return undefined;
}

const LONGEST_LOOK_MS = 60_000;

/** Waits for a claim on a ready action. That may take days, so it does not keep other writes from its target. */
export async function awaitClaim(scope: RunScope, action: ActionRecord, tool: Tool): Promise<Pause> {
  const { context, control, clock } = scope;
  const { spec, isAway } = tool;
  // A wrapper claims its calls unasked. One that is connected is about to, so its call does not show as waiting.
  if (isAway) {
    const pause = isAway() ? "unanswered" : await summon(scope, action, "claim");
    if (pause !== "unanswered") return pause;
    if (action.side_effect === "read" && !action.consent) {
      const message = `The wrapper of ${spec.name} is away, or is not answering. Start its MCP client again.`;
      await recordMove(scope, action, { status: "failed", error: { code: "tool_unavailable", message } });
      return undefined;
    }
  }
  // A retry keeps its lock, since the attempt before it may have happened.
  if (action.lock !== "held" || action.in_doubt) {
    await waitAside(control, context.wait(nextKey(action), { kind: "tool", id: action.id }));
    return undefined;
  }
  // A caller that has only just claimed it is now looking at the target again, which may be slow.
  const isLooking = action.claim && clock.now() < action.claim.until_ms;
  const lookMs = isLooking ? Math.min(spec.timeout_seconds * 1000, LONGEST_LOOK_MS) : 0;
  const pause = await summon(scope, action, "claim", Math.max(lookMs, PATIENCE_MS));
  if (pause !== "unanswered") return pause;
  await recordMove(scope, action, { lock: null, summons: null }, "target_released");
  return undefined;
}

/** What a caller can say about a call. */
export type Word =
  | { type: "claim"; id: string; lease_seconds: number; findings: Findings }
  | { type: "unclaim" | "heartbeat"; id: string }
  | { type: "report"; id: string | undefined; outcome: Outcome }
  | { type: "reconcile"; attempt: number; answer: NonNullable<Summons["answer"]> }
  /** A caller has come for a call that was left to people for want of one. */
  | { type: "back" };

/** What the gate needs of any caller just now. */
export function needOf(action: ActionRecord, nowMs: number): Summons["need"] | undefined {
  if (standingClaim(action, nowMs)) return undefined;
  if (action.status === "ready") return action.lock === "wanted" ? undefined : "claim";
  const summons = action.status === "dispatched" ? standingSummons(action) : undefined;
  return summons?.answer ? undefined : summons?.need;
}

/** Whether the action's latest attempt is this claim's, and has not been interrupted. */
export function isHeldBy({ status, interruption, claim_ids }: ActionRecord, claimId: string | undefined): boolean {
  return status === "dispatched" && interruption === null && claimId !== undefined && claim_ids?.at(-1) === claimId;
}

/** Gives the rows that a caller's word makes, or undefined if it changes nothing. The caller of this commits them. */
export async function hear(scope: Scope, action: ActionRecord, word: Word): Promise<Rows | undefined> {
  const nowMs = scope.clock.now();
  const move = (patch: ActionPatch, verb?: ActionVerb) => rowsOf([moveAction(action, patch, scope.now(), verb)]);
  const summons = standingSummons(action);
  const isUnattended = action.status === "uncertain" && summons && !summons.answer && !hasEnded(scope.run);
  switch (word.type) {
    case "claim": {
      if (needOf(action, nowMs) !== "claim") return undefined;
      const claim = newClaim(word.id, word.lease_seconds, nowMs, action);
      // Recovery has had its caller. If it now gives up, the next caller must not start it again.
      return move(
        { claim, findings: word.findings, ...(action.status === "dispatched" && { summons: null }) },
        "claimed",
      );
    }
    case "unclaim":
      return standingClaim(action, nowMs)?.id === word.id ? move({ claim: null }, "unclaimed") : undefined;
    case "heartbeat": {
      const { lease } = action;
      if (!lease || !isHeldBy(action, word.id)) return undefined;
      const until_ms = Math.min(nowMs + lease.seconds * 1000, lease.deadline_ms);
      return until_ms > lease.until_ms ? move({ lease: { ...lease, until_ms } }, "heartbeat") : undefined;
    }
    case "report": {
      const ids = action.claim_ids ?? [];
      const attempt_count = word.id === undefined ? ids.length : ids.lastIndexOf(word.id) + 1;
      const sent = { ...action, attempt_count, dispatch_id: ids[attempt_count - 1] ?? null };
      if (attempt_count === 0) return undefined;
      const { outcome } = word;
      if (outcome.kind === "succeeded" && outcome.undo !== undefined)
        return rowsForReport(scope, action, sent, { outcome, undo: reportedUndo(scope, action, outcome.undo) });
      const mayUndo = action.can_undo && outcome.kind === "succeeded" && isHeldBy(action, ids[attempt_count - 1]);
      const tool = mayUndo && (await currentTool(scope, action.tool));
      const undo = tool && typeof tool !== "string" ? await noteUndo(scope, action, tool, outcome.result) : undefined;
      return rowsForReport(scope, action, sent, { outcome, undo });
    }
    case "reconcile": {
      const isAsked = summons?.need === "reconcile" && (isUnattended || needOf(action, nowMs) === "reconcile");
      if (!isAsked || word.attempt !== action.attempt_count) return undefined;
      if ("happened" in word.answer && word.answer.happened) return move(success(scope, word.answer.result as Json));
      const answered = { ...summons, answer: word.answer };
      return move({ status: "dispatched", error: summons.error, summons: answered }, "caller_back");
    }
    case "back":
      return isUnattended
        ? move({ status: "dispatched", error: summons.error, summons: null }, "caller_back")
        : undefined;
  }
}
