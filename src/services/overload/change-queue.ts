import type { Change, Conflict } from "../../domain/change.js";
import type { Limits } from "../../domain/limits.js";
import { overLimit } from "./rate-limits.js";
import { type Commit, isAskedFor } from "./run-limit.js";
import { Tally } from "./tally.js";

/**
 * A commit that refuses a request while too many of its workspace's wait for the store. Starts are counted apart, so
 * that a flood of them keeps no decision or cancel out. What a run or a delivery has to record is never refused.
 */
export function limitingQueue(commit: Commit, { queued_changes: most }: Limits) {
  const starts = new Tally();
  const others = new Tally();

  async function commitIfRoom(change: Change, queued: Tally): Promise<Conflict | null> {
    if (queued.of(change.workspace_id) >= most) {
      throw overLimit("queued_changes", `This workspace already has ${most} changes waiting for the store`, 1);
    }
    queued.add(change.workspace_id, 1);
    try {
      return await commit(change);
    } finally {
      queued.add(change.workspace_id, -1);
    }
  }

  return (change: Change, refusable?: "refusable") => {
    if (change.start && isAskedFor(change.start.run)) return commitIfRoom(change, starts);
    return refusable ? commitIfRoom(change, others) : commit(change);
  };
}
