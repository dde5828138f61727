// The rules of a commit, which both stores share. Each change is checked for a conflict, and then applied to a batch in
// memory (batch.ts) for the store to write. The checks run inside the commit, so that nothing can change between a
// check and the write that it allows.

import { type ActionRecord, isSameCall, isSettled, mayHaveHappened, ORIGINS, repeatsSince } from "../model/action.js";
import type { ApprovalRecord } from "../model/approval.js";
import type { Change, Conflict } from "../model/change.js";
import { grantCounter } from "../model/counter.js";
import { GRANT_KIND, type GrantRecord, hasLapsed } from "../model/grant.js";
import type { PlacedHold } from "../model/placed-hold.js";
import { EVERYTHING } from "../model/reader.js";
import { hasEnded, type RunRecord } from "../model/run.js";
import { PLACED_HOLDS, placedHoldsOn } from "../policy/hold.js";
import { isCarried, Tally } from "../policy/votes.js";
import {
  addUsage,
  endGrants,
  grantKey,
  handOverTargets,
  putAction,
  putApproval,
  sessionWritesLike,
} from "./actions.js";
import { Batch, type CommitOptions, deliver, EntityChanges, makeRunnable, setPhase, type Tables } from "./batch.js";
import { countStored, moveCounters, movesOf, passesCeiling } from "./counters.js";
import { deleteThread, forget, forgettingConflict } from "./forgetting.js";
import { countShares, takeShares } from "./limits.js";
import { beginRun, endRun, handOverRun, releaseRun, startRun, takeRun } from "./runs.js";
import { endStall, setStall } from "./stalls.js";

export interface Applied {
  conflicts: (Conflict | null)[];
  /** What the store must write, as one batch for each workspace. */
  batches: Batch[];
  entities: EntityChanges;
}

export const dispatchesWrite = ({ batches }: Applied) =>
  batches.some(({ actions }) =>
    [...actions.changed.values()].some(({ status, side_effect }) => status === "dispatched" && side_effect === "write"),
  );

/** Works out, in order, what the changes do to the tables. It writes nothing. */
export async function applyChanges(
  changes: readonly Change[],
  tablesOf: (workspaceId: string) => Tables,
  options: CommitOptions,
): Promise<Applied> {
  const batches = new Map<string, Batch>();
  const conflicts: (Conflict | null)[] = [];
  const entities = new EntityChanges(tablesOf);
  function batchOf(workspaceId: string): Batch {
    const batch = batches.get(workspaceId) ?? new Batch(workspaceId, tablesOf(workspaceId), entities, options);
    batches.set(workspaceId, batch);
    return batch;
  }
  for (const change of changes) {
    const batch = batchOf(change.workspace_id);
    const conflict = (await conflictOf(batch, change)) ?? (await count(batch, change));
    conflicts.push(conflict);
    if (conflict === null) await apply(batch, change);
    else if (conflict !== "fenced" && change.driver?.assumed) await fence(batch, change.driver);
  }
  for (const batch of batches.values()) {
    await handOverTargets(batch);
    await endGrants(batch);
    await givePositions(batch);
    countStored(batch);
    countShares(batch);
  }
  // However a grant ended, its counter goes with it.
  for (const { key, entity } of entities.changed.values()) {
    if (key.kind === GRANT_KIND && !entity) batchOf(key.workspace_id).counters.remove(grantCounter(key.id));
  }
  return { conflicts, batches: [...batches.values()], entities };
}

/** Moves all of the change's counters, or none if one would pass its ceiling. So it must be the last check. */
async function count(batch: Batch, change: Change): Promise<Conflict | null> {
  const moves = await movesOf(batch, change);
  if (moves.length > 0 && (await passesCeiling(batch, moves))) return "stale";
  if (change.actions?.some(({ shares }) => shares) && !(await takeShares(batch, change))) return "stale";
  if (moves.length === 0) return null;
  await moveCounters(batch, moves);
  return null;
}

/** Numbers the new facts within their trees. The root keeps the count, so no order is needed between trees. */
async function givePositions(batch: Batch): Promise<void> {
  for (const entry of batch.entries) {
    if (!("seq" in entry)) continue;
    const root = batch.runs.changed.get(entry.root_run_id) ?? (await batch.runs.need(entry.root_run_id));
    root.last_position = (root.last_position ?? 0) + 1;
    entry.position = root.last_position;
    batch.runs.set(root);
  }
}

async function apply(batch: Batch, change: Change): Promise<void> {
  const { driver } = change;
  batch.entities.apply(change);
  if (change.audit) batch.audit.push(...change.audit);
  for (const approval of change.approvals ?? []) await putApproval(batch, approval);
  for (const action of change.actions ?? []) await putAction(batch, action);
  const driven = driver && (await batch.runs.need(driver.run_id));
  for (const fact of change.facts ?? []) {
    if (fact.run_id === driven?.id) batch.append(driven, fact, driver?.signals);
    else {
      await deliver(batch, fact);
      // Whoever has answered must not find the run still waiting.
      if (fact.key !== undefined) await endStall(batch, await batch.runs.need(fact.run_id));
    }
  }
  if (driven && (change.stall || driven.stalled_on)) await setStall(batch, driven, change);
  if (driven) await applyToDriven(batch, driven, change);
  if (change.start) await startRun(batch, change.start);
  if (change.end) await endRun(batch, await batch.runs.need(change.end.run_id), change.end.ending);
  if (change.take) await takeRun(batch, await batch.runs.need(change.take.run_id));
  if (change.release) await releaseRun(batch, change.release);
  if (change.hand_over) await handOverRun(batch, change.hand_over);
  if (change.delete_thread) await deleteThread(batch, change.delete_thread);
  if (change.forget) await forget(batch, change.forget);
  if (change.request) batch.requests.set(change.request.key, change.request);
}

async function applyToDriven(batch: Batch, run: RunRecord, { begin, live, usage, park, close }: Change): Promise<void> {
  if (begin) beginRun(batch, run);
  if (live) batch.entries.push({ run_id: run.id, root_run_id: run.root_run_id, live });
  if (usage) await addUsage(batch, run.id, usage);
  if (park) {
    run.checkpoint = park;
    batch.append(run, { type: "run.parked", data: { waits: park.waits.length } });
    await setPhase(batch, run, "parked");
  }
  if (close) await setPhase(batch, run, "closed");
}

/**
 * Takes the run from a driver that went on from a change which did not land. Raising the epoch keeps out that driver's
 * later facts, so the journal has no hole.
 */
async function fence(batch: Batch, { run_id, epoch }: { run_id: string; epoch: number }): Promise<void> {
  const run = await batch.runs.get(run_id);
  if (!run || run.phase === "closed" || run.epoch > epoch) return;
  run.epoch = epoch + 1;
  await makeRunnable(batch, run);
}

/** Returns why the change cannot land, or null if it can. This alters nothing, so a conflict leaves no trace. */
async function conflictOf(batch: Batch, change: Change): Promise<Conflict | null> {
  const { driver, take, request, end } = change;
  if (driver) {
    const run = await batch.runs.get(driver.run_id);
    if (run?.epoch !== driver.epoch || run.phase !== "driven") return "fenced";
    if (change.park && run.signals !== driver.signals) return "unseen_signal";
  }
  if (take) {
    const run = await batch.runs.get(take.run_id);
    if (run?.epoch !== take.epoch || run.phase === "closed" || run.phase === "blocked") return "stale";
  }
  if (request && (batch.requests.has(request.key) || (await batch.tables.request(request.key)))) return "request_seen";
  if ((change.put || change.remove) && (await batch.entities.isStale(change))) return "stale";
  if (end) {
    const run = await batch.runs.get(end.run_id);
    if (!run || hasEnded(run)) return "run_ended";
  }
  for (const approval of change.approvals ?? []) {
    if (approval.version > 0 && (await batch.approvals.get(approval.id))?.version !== approval.version - 1)
      return "stale";
    if (approval.version > 0 && (await settlesOnLapsedVote(batch, approval))) return "stale";
  }
  for (const action of change.actions ?? []) {
    const conflict = await actionConflict(batch, action);
    if (conflict) return conflict;
  }
  return change.forget ? forgettingConflict(batch, change.forget) : threadConflict(batch, change);
}

async function actionConflict(batch: Batch, action: ActionRecord): Promise<Conflict | null> {
  if (action.version === 0) return (await missesRepeat(batch, action)) ? "unseen_repeat" : null;
  const stored = await batch.actions.get(action.id);
  if (stored?.version !== action.version - 1) return "stale";
  const isDispatch = action.attempt_count > stored.attempt_count;
  if (isDispatch && ((await lacksGrant(batch, action)) || (await lacksVotes(batch, action)))) return "stale";
  if (isDispatch && action.side_effect === "write" && (await isHeld(batch, action, stored))) return "stale";
  if (isDispatch && action.attempt_count === 1 && (await repeatsItsRun(batch, action))) return "stale";
  const headsForDispatch = action.status === "pending" || action.status === "ready" || isDispatch;
  return headsForDispatch && hasEnded(await batch.runs.need(action.run_id)) ? "run_ended" : null;
}

/** Whether a new write has an equal one that its proposer did not see, as when both are proposed at the same moment. */
async function missesRepeat(batch: Batch, action: ActionRecord): Promise<boolean> {
  if (action.repeat_key === null || action.repeat_of !== null || isSettled(action)) return false;
  if (batch.proposed.has(action.repeat_key)) return true;
  const { open, sent } = await batch.tables.twins(action.repeat_key, repeatsSince(batch.options.nowMs));
  return open !== undefined || sent !== undefined;
}

async function threadConflict(batch: Batch, { start, delete_thread }: Change): Promise<Conflict | null> {
  const joined =
    start?.thread === undefined || start.thread === "new" || start.thread === "beside"
      ? undefined
      : start.run.thread_id;
  const threadId = delete_thread ?? joined;
  if (typeof threadId !== "string") return null;
  const thread = await batch.threads.get(threadId);
  if (!thread) return "no_thread";
  return thread.line.length > 0 && (delete_thread || start?.thread === "reject") ? "thread_busy" : null;
}

/**
 * Whether this run's tree may have sent an equal write already. The gate cannot see one that is dispatched at the same
 * moment.
 */
async function repeatsItsRun(batch: Batch, action: ActionRecord): Promise<boolean> {
  const { must_be_first, repeat_key, root_run_id, origin, run_id } = action;
  if (!must_be_first || repeat_key === null) return false;
  const inSession = await sessionWritesLike(batch, action);
  if (inSession) return inSession.made.length > 0;
  const outside = ORIGINS[origin].isDelegated ? run_id : undefined;
  // Most writes have no twin at all. An index shows that, which spares a search of the tree.
  const { open, sent } = await batch.tables.twins(repeat_key, 0);
  const hasTwin = action.repeat_of !== null || sent || (open && open.id !== action.id);
  const under = { id: root_run_id, root_run_id };
  const stored = hasTwin ? await batch.tables.actions({ under, outside, repeat_key }, EVERYTHING) : [];
  const isTwin = (twin: ActionRecord) =>
    twin.root_run_id === root_run_id && twin.repeat_key === repeat_key && twin.run_id !== outside;
  return batch.actions.where(stored, isTwin).some((twin) => mayHaveHappened(twin) && isSameCall(twin, action));
}

/** Counts votes against the members as the batch has left them so far, so a removal earlier in this commit applies. */
function tallyIn(batch: Batch): Tally {
  return new Tally({
    entity: (kind, id) => batch.entities.get({ workspace_id: batch.workspaceId, kind, id }),
    entities: batch.tables.entities,
    run: async (id) => batch.runs.get(id),
    approval: async (id) => batch.approvals.get(id),
  });
}

/** Whether an approval would be given, or answered, on a vote that no longer counts. */
async function settlesOnLapsedVote(batch: Batch, approval: ApprovalRecord): Promise<boolean> {
  if (approval.status !== "approved" && approval.status !== "answered") return false;
  const { ballots } = await tallyIn(batch).count(approval);
  return ballots.some(({ votes }, index) => votes.length !== approval.ballots[index]?.votes.length);
}

/** Whether too few of the votes that approved an action still count for it to be dispatched. */
async function lacksVotes(batch: Batch, action: ActionRecord): Promise<boolean> {
  if (!action.consent) return false;
  return !isCarried(await tallyIn(batch).behind(action, await batch.runs.need(action.run_id)));
}

/** Whether the grant that a dispatch relies on is revoked, has lapsed or has lost its votes. */
async function lacksGrant(batch: Batch, action: ActionRecord): Promise<boolean> {
  const id = action.authorized_by?.grant_id;
  if (!id) return false;
  const grant = (await batch.entities.get<GrantRecord>(grantKey(batch, id)))?.body;
  return !grant || hasLapsed(grant, batch.options.nowMs) || !(await tallyIn(batch).upholds(grant));
}

/** Whether a hold covers a write that people have not approved under it. The gate may have judged it just before. */
async function isHeld(batch: Batch, { run_id, consent }: ActionRecord, before: ActionRecord): Promise<boolean> {
  const holds = await batch.entities.get<PlacedHold[]>({ workspace_id: batch.workspaceId, ...PLACED_HOLDS });
  if (!holds) return false;
  const asks = placedHoldsOn(holds.body, await batch.runs.need(run_id), before);
  return asks.some(({ rule_id }) => !consent?.ballots?.some((ballot) => ballot.rule_id === rule_id));
}
