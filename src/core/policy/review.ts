// What a person is shown before deciding: whose consent a call needs, and which choices are open to them.

import { z } from "zod";
import { isoTime } from "../../lib/clock.js";
import { jsonSchema, timeSchema } from "../../lib/schemas.js";
import { resolutionOutcomeSchema } from "../model/action.js";
import type { ApprovalRecord, Ballot, Decision } from "../model/approval.js";
import type { Caller } from "../model/caller.js";
import { consequenceShape } from "../model/evidence.js";
import { planStepSchema } from "../model/plan.js";
import { asOf, castVote, escalatesAtMs, isCarried, mayDecide } from "./votes.js";

/** The asks of an approval, all of which must be met. */
const asksSchema = z.array(
  z.object({
    rule_id: z.string(),
    /** Null: any approver, admin or owner. */
    approvers: z.array(z.string()).nullable(),
    allow_self: z.boolean(),
    quorum: z.int(),
    votes: z.int().describe("Those that count now."),
    /** How long a grant to the actor may meet it. */
    max_grant_seconds: z.number().nullable(),
    /** Who may decide too, from when, and whether that time has come. */
    escalation: z.object({ approvers: z.array(z.string()), at: timeSchema, is_active: z.boolean() }).optional(),
  }),
);

export const reviewSchema = z.object({
  asks: asksSchema,
  /** The decisions that are open to the caller. */
  may: z.array(z.enum(["approve", "reject", "edit", "respond"])),
});
export type Review = z.output<typeof reviewSchema>;

export const resolutionReviewSchema = z.object({
  asks: asksSchema.describe("What the call needed, and so what a retry needs."),
  may: z.array(resolutionOutcomeSchema).describe("The outcomes that are open to you."),
  is_retry_enough: z.boolean().describe("Your retry would send it. Otherwise it opens an approval."),
});
export type ResolutionReview = z.output<typeof resolutionReviewSchema>;

export const editPreviewSchema = z.object({
  args: jsonSchema.describe("As the tool's schema reads them."),
  preview: z.string().nullable().describe("What the edited call would do. Send it back with the edit."),
  preview_error: z.string().nullable().describe("Why the tool could not preview it."),
  ...consequenceShape,
  steps: z.array(planStepSchema).optional().describe("For a plan: its steps, as the edit would leave them."),
  repeat_of: z.string().nullable(),
  reasons: z.array(z.string()),
  asks: asksSchema.describe("What the edited call needs, with your vote counted."),
  is_enough: z.boolean().describe("Your edit would send it. Otherwise it opens another approval."),
});
export type EditPreview = z.output<typeof editPreviewSchema>;

/**
 * Says whose consent an approval needs, and what this caller can do about it. Pass an approval that a `Tally` has
 * counted.
 */
export function reviewOf(counted: ApprovalRecord, caller: Caller, nowMs: number): Review {
  const approval = asOf(counted, nowMs);
  return { asks: reviewAsks(approval.ballots, approval), may: choicesOf(approval, caller) };
}

export function reviewAsks(ballots: readonly Ballot[], asked: Pick<ApprovalRecord, "created_at">): Review["asks"] {
  return ballots.map((ballot) => {
    const { rule_id, approvers, allow_self, quorum, votes, max_grant_seconds = null, escalate } = ballot;
    const ask = { rule_id, approvers, allow_self, quorum, votes: votes.length, max_grant_seconds };
    if (!escalate) return ask;
    const at = isoTime(Number(escalatesAtMs(ballot, asked)));
    return { ...ask, escalation: { approvers: escalate.approvers, at, is_active: ballot.is_escalated === true } };
  });
}

function choicesOf(approval: ApprovalRecord, caller: Caller): Decision["decision"][] {
  const { status, ballots, kind, budget } = approval;
  if (status !== "pending" || !ballots.some((ballot) => mayDecide(ballot, caller, approval))) return [];
  if (kind === "question") return [budget ? "approve" : "respond", "reject"];
  const voted = castVote(ballots, caller, approval);
  const choices: Decision["decision"][] = approval.is_retry ? ["reject"] : ["reject", "edit"];
  if (voted.some((ballot, index) => ballot !== ballots[index])) choices.unshift("approve");
  if (kind !== "plan" && !caller.actor && isCarried(voted)) choices.push("respond");
  return choices;
}
