import { useEffect, useState, useSyncExternalStore } from "react";
import { api, pause, type Run } from "../app/api.ts";
import { type Draft, draftsAfter } from "./drafts.ts";
import { catchUp } from "./journal.ts";
import { isWorking } from "./names.ts";

const RETRY_MS = 1000;

function onVisibility(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** Keeps a working run's journals fresh, and gives the answers in progress. A hidden tab holds no connection. */
export function useFollow(run: Run): readonly Draft[] {
  const { id, root_run_id } = run;
  const [drafts, setDrafts] = useState<readonly Draft[]>([]);
  const isFollowed = useSyncExternalStore(onVisibility, () => !document.hidden) && isWorking(run);
  useEffect(() => {
    if (!isFollowed) return;
    const stop = new AbortController();
    void follow(id, root_run_id, stop.signal, setDrafts);
    return () => stop.abort();
  }, [id, root_run_id, isFollowed]);
  return drafts;
}

type Show = (change: (shown: readonly Draft[]) => readonly Draft[]) => void;

/** A stream closes when its run waits, and the run may be working again before the page has heard of that. */
async function follow(id: string, rootId: string, signal: AbortSignal, show: Show): Promise<void> {
  let drafts: readonly Draft[] = [];
  let after: string | undefined;
  function set(next: readonly Draft[]): void {
    const before = drafts;
    drafts = next;
    // What a later stream has drawn is not this one's to clear.
    if (next !== before) show((shown) => (signal.aborted && shown !== before ? shown : next));
  }
  async function settle(isOver: (draft: Draft) => boolean): Promise<void> {
    const over = drafts.filter(isOver);
    await catchUp(rootId);
    if (over.length > 0) set(drafts.filter((draft) => !over.includes(draft)));
  }
  while (!signal.aborted) {
    try {
      for await (const event of api.runs.events(id, { after }, { signal })) {
        after = event.id ?? after;
        set(draftsAfter(drafts, event, id));
        if (event.id) void settle(({ isFinished }) => isFinished);
      }
    } catch {
      // The shell tells of a lost connection, and the page of a run that has gone.
    }
    await settle(() => true);
    await pause(RETRY_MS);
  }
}
