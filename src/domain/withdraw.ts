import type { ActionPatch, ActionRecord } from "./action.js";
import type { ApprovalRecord } from "./approval.js";

export const EXPIRED: ActionPatch = {
  status: "expired",
  error: { code: "approval_expired", message: "Nobody decided in time." },
};

export const CANCELLED: ActionPatch = {
  status: "cancelled",
  error: { code: "run_ended", message: "The run ended before this call was made." },
};

export function uncertain(why: string): ActionPatch {
  return { status: "uncertain", error: { code: "outcome_unknown", message: why } };
}

/** What becomes of an open action when its run ends. Null for a write in the world's hands: it outlives the run. */
export function withdrawAction(action: ActionRecord, nowMs: number): ActionPatch | null {
  if (action.status === "uncertain") return null;
  if (action.status === "dispatched") {
    if (action.side_effect === "write") return null;
    return { status: "cancelled", error: { code: "run_ended", message: "The run ended during this call." } };
  }
  if (action.in_doubt)
    return uncertain("The run ended before it was sent again. An earlier attempt may have happened.");
  return action.status === "pending" && nowMs >= (action.expires_at_ms ?? 0) ? EXPIRED : CANCELLED;
}

export function withdrawApproval(approval: ApprovalRecord, nowMs: number): Partial<ApprovalRecord> {
  return { status: nowMs >= Date.parse(approval.expires_at) ? "expired" : "cancelled" };
}
