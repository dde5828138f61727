// How a commit checks and moves counters. A move shares the transaction of the row that causes it, so a crash cannot
// leave a count wrong.

import type { ActionRecord } from "../model/action.js";
import type { Change } from "../model/change.js";
import {
  type Counter,
  type CounterMove,
  grantCounter,
  monthOf,
  spendingCounter,
  spendingMoves,
  statisticMoves,
} from "../model/counter.js";
import type { GrantRecord } from "../model/grant.js";
import { grantKey } from "./actions.js";
import type { Batch } from "./batch.js";

/** The moves that a change asks for, and those that follow from its usage and its dispatches. */
export async function movesOf(batch: Batch, { counts = [], usage, actions = [] }: Change): Promise<CounterMove[]> {
  const moves = [...counts];
  if (usage) {
    const tokens = usage.input_tokens + usage.output_tokens;
    moves.push(...spendingMoves(monthOf(batch.at), { tokens, cost_usd: usage.cost_usd ?? 0, write_calls: 0 }));
  }
  for (const action of actions) {
    if (action.version === 0) continue;
    const before = await batch.actions.need(action.id);
    // A call counts at its first dispatch, and no longer if that is taken back unsent.
    if (before.attempt_count === 0 && action.attempt_count === 1) moves.push(...(await callMoves(batch, action, 1)));
    if (before.attempt_count === 1 && action.attempt_count === 0) moves.push(...(await callMoves(batch, before, -1)));
  }
  return moves;
}

/** A call counts against its grant. A write also counts against the month, its run and each run above that. */
async function callMoves(batch: Batch, sent: ActionRecord, delta: number): Promise<CounterMove[]> {
  const grantId = sent.authorized_by?.grant_id;
  const grant = grantId ? await batch.entities.get<GrantRecord>(grantKey(batch, grantId)) : undefined;
  const moves: CounterMove[] = grant ? [{ counter: grantCounter(grant.id), delta, ceiling: grant.body.calls }] : [];
  if (sent.side_effect !== "write") return moves;
  const ceilingOf = (id: string | null) => sent.write_ceilings?.find(({ run_id }) => run_id === id)?.most;
  const month = monthOf(sent.sent_at ?? batch.at);
  moves.push({ counter: spendingCounter(month, "write_calls"), delta, ceiling: ceilingOf(null) });
  for (let id: string | null = sent.run_id; id !== null; id = (await batch.runs.need(id)).parent_id) {
    moves.push({ counter: { run_id: id, field: "write_calls" }, delta, ceiling: ceilingOf(id) });
  }
  return moves;
}

/** Whether any of the moves, made in order, would raise its counter above its ceiling. This moves nothing. */
export async function passesCeiling(batch: Batch, moves: readonly CounterMove[]): Promise<boolean> {
  if (moves.every(({ ceiling }) => ceiling === undefined)) return false;
  const added = new Map<string, number>();
  for (const { counter, delta, ceiling } of moves) {
    const key = JSON.stringify(typeof counter === "string" ? counter : [counter.run_id, counter.field]);
    const soFar = (added.get(key) ?? 0) + delta;
    added.set(key, soFar);
    if (delta > 0 && ceiling !== undefined && (await countOf(batch, counter)) + soFar > ceiling) return true;
  }
  return false;
}

async function countOf(batch: Batch, counter: Counter): Promise<number> {
  return typeof counter === "string"
    ? batch.counters.get(counter)
    : (await batch.runs.need(counter.run_id))[counter.field];
}

export async function moveCounters(batch: Batch, moves: readonly CounterMove[]): Promise<void> {
  for (const { counter, delta, is_removed } of moves) {
    if (typeof counter === "string" && is_removed) batch.counters.remove(counter);
    else if (typeof counter === "string") batch.counters.add(counter, delta);
    else {
      const run = await batch.runs.need(counter.run_id);
      run[counter.field] += delta;
      batch.runs.set(run);
    }
  }
}

/** Compares each record with what was stored, so the statistics are right whichever rule changed or removed it. */
export function countStored({ runs, actions, approvals, forgotten, counters }: Batch): void {
  function count(record: Parameters<typeof statisticMoves>[0] | undefined, sign: number): void {
    for (const { counter, delta } of record ? statisticMoves(record) : []) counters.add(counter, sign * delta);
  }
  for (const { changed, stored } of [runs, actions, approvals]) {
    for (const [id, record] of changed) {
      count(stored.get(id), -1);
      count(record, 1);
    }
  }
  // A run is removed only once it has nothing open, so its actions and approvals count for nothing by then.
  for (const id of forgotten.keys()) if (!runs.changed.has(id)) count(runs.stored.get(id), -1);
}
