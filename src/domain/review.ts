import { z } from "zod";
import type { ApprovalRecord, Decision } from "./approval.js";
import type { Caller } from "./caller.js";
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
    }),
  ),
  /** The decisions that are open to the caller. */
  may: z.array(z.enum(["approve", "reject", "edit", "respond"])),
});
export type Review = z.output<typeof reviewSchema>;

/** Whose consent an approval needs, and what this caller can do about it. */
export function reviewOf(approval: ApprovalRecord, caller: Caller): Review {
  const asks = approval.ballots.map(({ rule_id, approvers, allow_self, quorum, votes, max_grant_seconds = null }) => {
    return { rule_id, approvers, allow_self, quorum, votes: votes.length, max_grant_seconds };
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
