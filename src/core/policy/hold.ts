// Holds on writes. A write under a hold asks a person, whatever the policy allows. After data is restored or copied,
// Onceover cannot know which calls were already made, so it holds every write. An admin can place a hold too. The two
// are stored apart, so that neither lifts the other.

import { z } from "zod";
import { firstIdAt } from "../../lib/clock.js";
import type { ActionRecord } from "../model/action.js";
import { HOLD_RULE_PREFIX, PLACED_RULE_PREFIX } from "../model/built-in-asks.js";
import { type HoldScope, type PlacedHold, wordHold } from "../model/placed-hold.js";
import type { RunRecord } from "../model/run.js";
import { matchesGlob } from "./policy.js";

export const HOLD_ENTITY = { kind: "hold", id: "restore" } as const;
/** All of a workspace's placed holds are one entity, so that a dispatch has one thing to read. */
export const PLACED_HOLDS = { kind: "hold", id: "placed" } as const;

export const holdCauseSchema = z.enum(["backup", "copy", "behind"]);
export type HoldCause = z.output<typeof holdCauseSchema>;

/** A backup or a copy does not know what happened after it was taken, and a redelivered request looks new. */
export interface Hold {
  restored_at: string;
  lifted_at: string | null;
  /** Default: "backup". */
  cause?: HoldCause;
  /** The newest run in the data. With a clock that is behind, its id alone would place it after the restore. */
  last_run_id?: string | undefined;
}

const WHY: Record<HoldCause, { data: string; run: string }> = {
  backup: { data: "The data was restored from a backup.", run: "This run was restored from a backup" },
  copy: {
    data: "The data is a copy: it was last served from another file or database.",
    run: "This run was copied from another file or database",
  },
  behind: {
    data: "The data has lost changes, as after a failover or when an older copy is put back.",
    run: "This run began before the data lost changes",
  },
};

export const whyHeld = (cause: HoldCause = "backup") => WHY[cause].data;

/**
 * Gives the ask that the hold adds to a write, if any. Each restore has its own rule id, so an approval from an earlier
 * one does not count. For an undo, `undoneRunId` is the root run of the call that it reverses.
 */
export function holdOn(
  rootRunId: string,
  { restored_at, lifted_at, cause = "backup", last_run_id = "" }: Hold,
  undoneRunId?: string,
): { rule_id: string; reason: string } | null {
  const rule_id = HOLD_RULE_PREFIX + restored_at;
  const isOlder = (id: string) => id <= last_run_id || id < firstIdAt("run", Date.parse(restored_at));
  if (isOlder(rootRunId)) return { rule_id, reason: `${WHY[cause].run}, so the call may already have happened.` };
  if (undoneRunId && isOlder(undoneRunId))
    return { rule_id, reason: `${whyHeld(cause)} The call that this reverses may already have been undone.` };
  const reason = `${whyHeld(cause)} Every write asks until an owner lifts the hold.`;
  return lifted_at === null ? { rule_id, reason } : null;
}

/**
 * Gives the asks that placed holds add to a write's next attempt. Each hold and each attempt has its own rule id, so
 * neither an earlier approval nor that of an earlier attempt counts.
 */
export function placedHoldsOn(
  holds: readonly PlacedHold[],
  { chain, door }: RunRecord,
  { tool: name, attempt_count }: Pick<ActionRecord, "tool" | "attempt_count">,
): { rule_id: string; reason: string }[] {
  const covers = ({ agent, tool, app }: HoldScope) =>
    (agent === null || chain.includes(agent)) &&
    (tool === null || matchesGlob(tool, name)) &&
    (app === null || door?.app === app);
  const attempt = attempt_count > 0 ? `:${attempt_count + 1}` : "";
  return holds
    .filter(covers)
    .map((hold) => ({ rule_id: PLACED_RULE_PREFIX + hold.id + attempt, reason: wordHold(hold) }));
}
