// Undoes the steps of a plan that has stopped, last first. Each undo is a write that takes the gate like any other, but
// the plan's approval stands in for asking about it.

import { type ActionRecord, decidersWith, mayHaveHappened } from "../../model/action.js";
import type { ApprovalRecord, Ask, Ballot } from "../../model/approval.js";
import { isGrantable, REPEAT_AFTER_ERROR, REPEAT_IN_RUN } from "../../model/built-in-asks.js";
import type { StepOutcome } from "../../model/plan.js";
import { fingerprint, isCarried, Tally } from "../../policy/votes.js";
import { consentOf } from "../decide.js";
import type { Cover, Proposal } from "../propose.js";
import type { RunScope, Scope } from "../scope.js";
import type { Undos } from "./outcome.js";

/** Gives the undo's action once it is settled, or why there is none. */
export type UndoCall = (
  proposal: Omit<Proposal, "tool" | "args"> & { undoes: string },
) => Promise<ActionRecord | string>;

type Undone = NonNullable<StepOutcome["undo"]>;

/** Every step of `made` is settled, and each undo is before the next begins. So nothing is undone past a doubt. */
export async function undoSteps(
  scope: RunScope,
  undo: UndoCall,
  made: ActionRecord[],
  approvalId?: string,
): Promise<Undos> {
  const undos = new Map<string, Undone>();
  const cover = approvalId === undefined ? undefined : coverBy(scope, approvalId);
  const stuck = new Map<string | null, string>();
  for (const action of made.toReversed()) {
    const { id, key, origin, status, side_effect, target_key, step = "" } = action;
    if (side_effect === "read" || !mayHaveHappened(action)) continue;
    const later = stuck.get(target_key);
    if (later !== undefined) {
      undos.set(step, undoneBy(`The later step ${later} must be undone first.`));
      continue;
    }
    const result =
      status === "succeeded"
        ? await undo({ key: `${key}/undo`, origin, undoes: id, cover })
        : "It did not succeed, so there is no telling what to undo.";
    const undone = undoneBy(result);
    undos.set(step, undone);
    // Undoing an earlier write to its target would take away the very change that was left standing.
    if (undone.status === "failed" && target_key !== null) stuck.set(target_key, step);
  }
  return undos;
}

function undoneBy(undo: ActionRecord | string): Undone {
  if (typeof undo === "string") return { status: "not_possible", action_id: null, reason: undo };
  if (undo.status === "succeeded") return { status: "undone", action_id: undo.id, reason: null };
  const doubt = mayHaveHappened(undo) ? "It may have taken effect all the same. " : "";
  return {
    status: "failed",
    action_id: undo.id,
    reason: doubt + (undo.error?.message ?? "A person answered in its place."),
  };
}

/**
 * The approval meets the asks that any write gets. It meets a rule's ask only if its voters could have, so that a plan
 * is no way around a rule on the tool that undoes it.
 */
function coverBy(scope: Scope, approvalId: string): Cover {
  return async (action, { asks, shown }) => {
    const approval = await scope.reader.approval(approvalId);
    if (!approval) return undefined;
    // A step's ask about a write that may have happened was about that write, and no other.
    const hasAsked = (ask: Ask) =>
      ask.rule_id !== REPEAT_AFTER_ERROR && approval.ballots.some((ballot) => fingerprint(ballot) === fingerprint(ask));
    // With a `before`, the target is known to be as the step left it, whatever a later step's error may have done.
    const isRoutine = ({ rule_id }: Ask) =>
      /(^|:)write_policy:/.test(rule_id) || rule_id === REPEAT_IN_RUN || (rule_id === REPEAT_AFTER_ERROR && isRead);
    const isRead = Boolean((await scope.reader.action(action.undoes ?? ""))?.after_digest);
    const further = asks.filter((ask) => !hasAsked(ask) && !isRoutine(ask));
    if (!further.every(isGrantable)) return undefined;
    const ballots = [...approval.ballots, ...further.map((ask) => withVotesOf(approval, ask))];
    const consent = { ...consentOf({ ...shown, args: action.args, ballots }), asks: asks.map(fingerprint) };
    if (!isCarried(await new Tally(scope.reader).behind({ ...action, consent }, scope.run))) return undefined;
    return { approval_id: approval.id, consent, decided_by: decidersWith(action, approval.decisions) };
  };
}

function withVotesOf({ ballots }: ApprovalRecord, ask: Ask): Ballot {
  const votes = ballots.flatMap((ballot) => ballot.votes);
  const isFirst = votes.map((vote) =>
    votes.find((one) => one.member_id === vote.member_id || (one.is_actors && vote.is_actors)),
  );
  return { ...ask, votes: [...new Set(isFirst)].filter((vote) => vote !== undefined) };
}
