import type { ApprovalRecord } from "./approval.js";
import type { Ballot } from "./vote.js";

/** When the ballot opens to its further approvers. Null if it has none. */
export function escalatesAtMs({ escalate }: Ballot, { created_at }: Pick<ApprovalRecord, "created_at">): number | null {
  return escalate ? Date.parse(created_at) + Math.round(escalate.after_seconds * 1000) : null;
}

/** The approval as it stands at a time. Escalation follows from the clock alone, so no timer has to fire for it. */
export function asOf(approval: ApprovalRecord, nowMs: number): ApprovalRecord {
  const isDue = (ballot: Ballot) => (escalatesAtMs(ballot, approval) ?? Number.POSITIVE_INFINITY) <= nowMs;
  if (approval.status !== "pending" || !approval.ballots.some(isDue)) return approval;
  return { ...approval, ballots: approval.ballots.map((one) => (isDue(one) ? { ...one, is_escalated: true } : one)) };
}
