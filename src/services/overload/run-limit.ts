import { DEFAULT_WORKSPACE } from "../../domain/caller.js";
import type { Change, Conflict } from "../../domain/change.js";
import type { Limits } from "../../domain/limits.js";
import { isWorking, type RunRecord } from "../../domain/run.js";
import type { Store } from "../../store/store.js";
import { TRIGGER } from "../triggers/triggered-run.js";
import { overLimit } from "./rate-limits.js";

type Commit = (change: Change) => Promise<Conflict | null>;

const OTHER_WORKSPACES_RUNS = 2000;

/** A schedule has one run at a time, and nobody to tell that it should try again. */
const isTick = (run: RunRecord) => run.started_by === TRIGGER && run.metadata.trigger === "schedule";

/**
 * A commit that refuses a new tree while its workspace has too many at work. Children and woken runs are never
 * held back, so nothing under way can wait for room. It counts from notices, and so reads nothing.
 */
export function limitingRuns(commit: Commit, store: Store, limits: Limits): Commit {
  const working = new Map<string, Set<string>>();
  const mostIn = (workspaceId: string) =>
    limits.concurrent_runs ?? (workspaceId === DEFAULT_WORKSPACE ? undefined : OTHER_WORKSPACES_RUNS);

  function note({ workspace_id, id }: RunRecord, isAtWork: boolean): void {
    const ids = working.get(workspace_id) ?? new Set();
    if (isAtWork) working.set(workspace_id, ids.add(id));
    else if (ids.delete(id) && ids.size === 0) working.delete(workspace_id);
  }

  store.watch(({ source, runs }) => {
    // An end that went untold would take up room for ever. A run that still works is counted at its next commit.
    if (source === "doubt") working.clear();
    for (const run of runs) if (run.parent_id === null && mostIn(run.workspace_id)) note(run, isWorking(run));
  });

  async function start(change: Change, run: RunRecord, most: number): Promise<Conflict | null> {
    if ((working.get(run.workspace_id)?.size ?? 0) >= most) {
      throw overLimit("concurrent_runs", `This workspace may have ${most} runs queued or running`, 1);
    }
    // Before it lands, or all the starts that share a commit would find the same room.
    note(run, true);
    let conflict: Conflict | null | undefined;
    try {
      conflict = await commit(change);
      return conflict;
    } finally {
      if (conflict !== null) note(run, false);
    }
  }

  return (change) => {
    const run = change.start?.run;
    const most = run?.parent_id === null && !isTick(run) ? mostIn(run.workspace_id) : undefined;
    return run && most ? start(change, run, most) : commit(change);
  };
}
