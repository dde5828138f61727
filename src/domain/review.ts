import { z } from "zod";
import type { ApprovalRecord, Decision } from "./approval.js";
import type { Caller } from "./caller.js";
import { isoTime } from "./clock.js";
import { asOf, escalatesAtMs } from "./escalation.js";
import { timeSchema } from "./schemas.js";
import { castVote, isCarried, mayDecide } from "./vote.js";

export const reviewSchema = z.object({
  /** Each must be met. */
  asks: z.array(
    z.object({
      rule_id: z.string(),
      /** Null: any approver, admin or owner. */
      approvers: z.array(z.string()).nullable(),
      allow_self: z.boolean(),
      quorum: z.int(),
      votes: z.int(),
      /** How long a grant to the actor may meet it. */
      max_grant_seconds: z.number().nullable(),
      /** Who may decide too, from when, and whether that time has come. */
      escalation: z.object({ approvers: z.array(z.string()), at: timeSchema, is_active: z.boolean() }).optional(),
    }),
  ),
  /** The decisions that are open to the caller. */
  may: z.array(z.enum(["approve", "reject", "edit", "respond"])),
});
export type Review = z.output<typeof reviewSchema>;

/** Whose consent an approval needs, and what this caller can do about it. */
export function reviewOf(stored: ApprovalRecord, caller: Caller, nowMs: number): Review {
  const approval = asOf(stored, nowMs);
  const asks = approval.ballots.map((ballot) => {
    const { rule_id, approvers, allow_self, quorum, votes, max_grant_seconds = null, escalate } = ballot;
    const ask = { rule_id, approvers, allow_self, quorum, votes: votes.length, max_grant_seconds };
    if (!escalate) return ask;
    const at = isoTime(Number(escalatesAtMs(ballot, approval)));
    return { ...ask, escalation: { approvers: escalate.approvers, at, is_active: ballot.is_escalated === true } };
  });
  return { asks, may: choicesOf(approval, caller) };
}

function choicesOf(approval: ApprovalRecord, caller: Caller): Decision["decision"][] {
  const { status, ballots, kind, budget } = approval;
  const isViewer = !caller.actor && caller.member.role === "viewer";
  if (status !== "pending" || isViewer || !ballots.some((ballot) => mayDecide(ballot, caller, approval))) return [];
  if (kind === "question") return [budget ? "approve" : "respond", "reject"];
  const voted = castVote(ballots, caller, approval);
  const choices: Decision["decision"][] = ["reject", "edit"];
  if (voted.some((ballot, index) => ballot !== ballots[index])) choices.unshift("approve");
  if (!caller.actor && isCarried(voted)) choices.push("respond");
  return choices;
}
