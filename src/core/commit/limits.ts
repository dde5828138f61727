// How a commit keeps the totals of rules' limits. A call takes its shares in the commit of its first dispatch, and has
// them until it is known not to have happened.

import { canonicalJson } from "../../lib/json.js";
import { oncePer } from "../../lib/once-per.js";
import { type ActionRecord, isSettled, mayHaveHappened } from "../model/action.js";
import type { Change } from "../model/change.js";
import { Ledger, type Shares, shareMoves, storedUnits, windowStart } from "../model/total.js";
import type { Batch } from "./batch.js";

function sharesOf(action: ActionRecord | undefined): Shares | undefined {
  if (!action?.shares || (isSettled(action) && !mayHaveHappened(action))) return undefined;
  return action.shares;
}

/** The shares that a batch has taken so far. What it gives back makes room only once the gate can see that too. */
const takenIn = oncePer((_: Batch) => new Ledger());

/** Takes the shares of a change's dispatches. False if one no longer fits where the gate judged that it did. */
export async function takeShares(batch: Batch, { actions = [] }: Change): Promise<boolean> {
  for (const action of actions) {
    const shares = sharesOf(action);
    if (!shares || sharesOf(await batch.actions.need(action.id))) continue;
    const { at_ms, list } = shares;
    for (const { total, units, ceilings } of list) {
      for (const { most, ...rest } of ceilings) {
        const window = { total, ...rest };
        const used = (await storedUnits(batch.tables, window, at_ms)) + takenIn(batch).unitsIn(window, at_ms);
        if (used + units > most) return false;
      }
    }
    for (const share of list) takenIn(batch).add(share, at_ms);
  }
  return true;
}

/** Compares each action with what was stored, so the totals are right whichever rule settled it. */
export function countShares({ actions, counters, options }: Batch): void {
  function move(shares: Shares | undefined, sign: 1 | -1): void {
    if (!shares) return;
    for (const share of shares.list) {
      // A share that no window has any more may have had its counters removed.
      if (sign < 0 && shares.at_ms < windowStart(share.keep_seconds, options.nowMs)) continue;
      for (const { counter, delta } of shareMoves(share, shares.at_ms, sign)) counters.add(counter, delta);
    }
  }
  for (const [id, action] of actions.changed) {
    const [had, has] = [sharesOf(actions.stored.get(id)), sharesOf(action)];
    if (had === has || (had && has && canonicalJson(had) === canonicalJson(has))) continue;
    move(had, -1);
    move(has, 1);
  }
}
