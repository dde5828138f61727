// Removes the counters of limits once no window has them. It looks only after a call has counted against a limit, so
// a server that uses none keeps no timer.

import { setImmediate } from "node:timers/promises";
import type { Services } from "../../api/operation.js";
import type { Catalogue } from "../../catalogue/catalogue.js";
import { Sweeper } from "../../core/engine/engine.js";
import type { NameRange, WorkspaceReader } from "../../core/model/reader.js";
import type { Policy } from "../../core/model/rules.js";
import { ALL_MARKS, readMark } from "../../core/model/total.js";

const FIRST_AFTER_MS = 60_000;
const EVERY_MS = 3_600_000;
const NAMES_AT_ONCE = 200;

type Needs = Pick<Services, "ambient" | "store" | "commit" | "catalogues">;

/** Gives the function that stops it. Every node may run it, since removing a counter twice does no harm. */
export function startExpiry(services: Needs): () => void {
  const { ambient, store } = services;
  const stopping = new AbortController();
  let afterMs = FIRST_AFTER_MS;
  const sweeper = new Sweeper(ambient, async () => {
    afterMs = EVERY_MS;
    for (const workspaceId of await store.workspaces()) {
      if (await expireTotals(services, workspaceId, stopping.signal)) sweeper.at(ambient.clock.now() + afterMs);
    }
  });
  const unwatch = store.watch(({ entries }) => {
    if (entries.some((entry) => "type" in entry && entry.type === "action.dispatched" && entry.internal.shares)) {
      sweeper.at(ambient.clock.now() + afterMs);
    }
  });
  return () => {
    unwatch();
    sweeper.stop();
    stopping.abort();
  };
}

/** Gives whether any counters are left. */
async function expireTotals({ ambient, store, commit, catalogues }: Needs, workspace_id: string, signal: AbortSignal) {
  const reader = store.in(workspace_id);
  const nowMs = ambient.clock.now();
  // A window that has been made longer needs more than its marks say.
  const longest = await longestWindow(catalogues(workspace_id));
  const isOver = (name: string) => {
    const { endMs, seconds } = readMark(name);
    return endMs + Math.max(seconds, longest) * 1000 <= nowMs;
  };
  let hasMore = false;
  for await (const marks of namesIn(reader, ALL_MARKS, signal)) {
    const counters: string[] = [];
    for (const name of marks.filter(isOver)) {
      const mark = readMark(name);
      if (!(await reader.counterNames(mark.marks, NAMES_AT_ONCE)).every(isOver)) continue;
      for (const range of mark.counters) {
        for await (const names of namesIn(reader, range, signal)) {
          if (counters.push(...names) >= NAMES_AT_ONCE) await remove(counters.splice(0));
        }
      }
      // The mark goes last, so that whatever an interruption leaves is found again.
      counters.push(name);
    }
    await remove(counters);
    hasMore ||= !marks.every(isOver);
  }
  return hasMore;

  async function remove(counters: string[]): Promise<void> {
    const counts = counters.map((counter) => ({ counter, delta: 0, is_removed: true as const }));
    if (counts.length > 0 && !signal.aborted) await commit({ workspace_id, counts });
  }
}

async function* namesIn(reader: WorkspaceReader, [first, end]: NameRange, signal: AbortSignal) {
  for (let from = first; !signal.aborted; await setImmediate()) {
    const names = await reader.counterNames([from, end], NAMES_AT_ONCE);
    yield names;
    if (names.length < NAMES_AT_ONCE) return;
    from = `${names.at(-1)}.`;
  }
}

/** The seconds of the longest window in the workspace's policy and its agents'. */
export async function longestWindow(catalogue: Catalogue, policy?: Policy): Promise<number> {
  const agents = [...(await catalogue.agents()).values()];
  return [policy ?? (await catalogue.policy()), ...agents.map((agent) => agent.policy)]
    .flatMap((one) => one?.rules ?? [])
    .reduce((seconds, { limit }) => Math.max(seconds, limit?.seconds ?? 0), 0);
}
