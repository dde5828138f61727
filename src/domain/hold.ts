import { HOLD_RULE_PREFIX } from "./built-in-asks.js";
import { firstIdAt } from "./ids.js";

export const HOLD_ENTITY = { kind: "hold", id: "restore" } as const;

/** A restored backup does not know what happened after it was taken, and a redelivered request looks new. */
export interface Hold {
  restored_at: string;
  lifted_at: string | null;
}

/** Why a write must be asked about, whatever the policy says. Each restore is its own rule, so none inherits a yes. */
export function holdOn(
  rootRunId: string,
  { restored_at, lifted_at }: Hold,
): { rule_id: string; reason: string } | null {
  const rule_id = HOLD_RULE_PREFIX + restored_at;
  if (rootRunId < firstIdAt("run", Date.parse(restored_at))) {
    return { rule_id, reason: "This run was restored from a backup, so the call may already have happened." };
  }
  const reason = "The data was restored from a backup. Every write asks until an owner lifts the hold.";
  return lifted_at === null ? { rule_id, reason } : null;
}
