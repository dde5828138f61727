// What a commit does when it stores an action, an approval or usage: it queues writes for their targets, adds and ends
// grants, and raises budgets.

import { type ActionRecord, isSettled, mayHaveHappened, moveAction, withUndo } from "../model/action.js";
import type { ApprovalRecord } from "../model/approval.js";
import { BUDGET_ENTITY, loosest, type Overrun, raisedIn, roundDollars, type WorkspaceBudget } from "../model/budget.js";
import type { Rows } from "../model/change.js";
import { monthOf } from "../model/counter.js";
import { changedEntity, type Entity, newEntity, nextEntity } from "../model/entity.js";
import { GRANT_KIND, type GrantRecord, hasLapsed, OF_ACTORS } from "../model/grant.js";
import { EVERYTHING } from "../model/reader.js";
import { hasEnded } from "../model/run.js";
import { SESSION_WRITE, type SessionWrite, sessionOf, sessionWriteId } from "../model/session.js";
import { type Batch, deliver } from "./batch.js";

export async function putAction(batch: Batch, given: ActionRecord): Promise<void> {
  const before = given.version === 0 ? undefined : await batch.actions.need(given.id);
  const action = before?.lock || given.lock ? await placeInQueue(batch, before, given) : given;
  batch.actions.set(action);
  if (!before && action.repeat_key !== null && !isSettled(action)) batch.proposed.add(action.repeat_key);
  if (before?.attempt_count === 0 && action.attempt_count === 1) await noteSessionWrite(batch, action);
  if (before?.status !== action.status) batch.feed.push(["action", action.id, action.status]);
  await countOpen(batch, action.run_id, before !== undefined && !isSettled(before), !isSettled(action));
  if (action.undoes && isSettled(action) && before?.status !== action.status) await endUndo(batch, action);
}

/** An action is undone once its undo succeeds, and free for another if that provably did nothing. */
async function endUndo(batch: Batch, undo: ActionRecord): Promise<void> {
  const original = await batch.actions.get(undo.undoes ?? "");
  if (original?.undo_action_id === undo.id) batch.actions.set(withUndo(original, undo));
}

/** For a write of a session: where its equals are listed, and those of them that may have happened. */
export async function sessionWritesLike(batch: Batch, action: ActionRecord) {
  const session = action.side_effect === "write" && sessionOf(await batch.runs.need(action.run_id));
  if (!session) return undefined;
  const key = { workspace_id: batch.workspaceId, kind: SESSION_WRITE, id: sessionWriteId(session, action) };
  const stored = await batch.entities.get<SessionWrite>(key);
  const equals = await Promise.all((stored?.body.action_ids ?? []).map((id) => batch.actions.get(id)));
  return { session, key, stored, made: equals.flatMap((one) => (one && mayHaveHappened(one) ? one : [])) };
}

async function noteSessionWrite(batch: Batch, action: ActionRecord): Promise<void> {
  const like = await sessionWritesLike(batch, action);
  if (!like) return;
  // A success stays one, so nothing before it is needed to tell that the write was made.
  const lastSuccess = like.made.findLastIndex(({ status }) => status === "succeeded");
  const action_ids = [...like.made.slice(Math.max(lastSuccess, 0)), action].map(({ id }) => id);
  batch.entities.set(nextEntity(like.stored, like.key, { action_ids }, { parent: like.session }));
}

export async function putApproval(batch: Batch, approval: ApprovalRecord): Promise<void> {
  const before = approval.version === 0 ? undefined : await batch.approvals.need(approval.id);
  batch.approvals.set(approval);
  if (before?.status !== approval.status) batch.feed.push(["approval", approval.id, approval.status]);
  else if (approval.is_raised && !before.is_raised) {
    batch.feed.push(["approval", approval.id, "undecidable"]);
    // The run is rewritten unchanged, because the feed's readers only look again when a run is written.
    batch.runs.set(await batch.runs.need(approval.run_id));
  }
  await countOpen(batch, approval.run_id, before?.status === "pending", approval.status === "pending");
  if (before?.status !== "pending" || approval.status !== "approved") return;
  if (approval.grant) await addGrant(batch, approval.grant);
  if (approval.budget) await raiseBudget(batch, approval.budget);
}

async function countOpen(batch: Batch, runId: string, wasOpen: boolean, isOpen: boolean): Promise<void> {
  if (wasOpen === isOpen) return;
  const run = await batch.runs.need(runId);
  run.open_count += isOpen ? 1 : -1;
  batch.runs.set(run);
}

/** An action joins the back of its target's queue, and keeps that place until it gives up the lock. */
async function placeInQueue(
  batch: Batch,
  before: ActionRecord | undefined,
  action: ActionRecord,
): Promise<ActionRecord> {
  const targetKey = (before?.lock ? before.target_key : action.target_key) ?? "";
  const target = batch.targets.get(targetKey) ?? { changes: 0 };
  batch.targets.set(targetKey, target);
  target.changes += 1;
  if (before?.lock) return { ...action, lock_turn: before.lock_turn };
  target.lastTurn = (target.lastTurn ?? (await batch.tables.lastLockTurn(targetKey))) + 1;
  return { ...action, lock_turn: target.lastTurn };
}

/** Gives each target's lock to the action at the front of its queue. Nothing else ever gives a lock. */
export async function handOverTargets(batch: Batch): Promise<void> {
  if (batch.targets.size === 0) return;
  const stored: ActionRecord[] = [];
  for (const [targetKey, { changes }] of batch.targets) {
    stored.push(...(await batch.tables.targetQueue(targetKey, changes + 1)));
  }
  const queued = batch.actions.where(
    stored,
    (action) => action.lock !== null && batch.targets.has(action.target_key ?? ""),
  );
  const fronts = new Map<string | null, ActionRecord>();
  for (const action of queued.sort((a, b) => b.lock_turn - a.lock_turn)) fronts.set(action.target_key, action);
  for (const front of fronts.values()) {
    if (front.lock === "held") continue;
    const { action, fact } = moveAction(front, { lock: "held" }, batch.at, "target_locked");
    batch.actions.set(action);
    await deliver(batch, fact);
  }
}

export const grantKey = (batch: Batch, id: string) => ({ workspace_id: batch.workspaceId, kind: GRANT_KIND, id });

async function addGrant(batch: Batch, grant: GrantRecord): Promise<void> {
  const isForRun = grant.scope === "run" && grant.session === undefined;
  // Rewriting the workspace's entity makes a concurrent removal of the giver conflict. Its retry then sees this grant.
  const workspace = await batch.entities.get({
    workspace_id: batch.workspaceId,
    kind: "workspace",
    id: batch.workspaceId,
  });
  if (workspace) batch.entities.set(changedEntity(workspace, workspace.body));
  batch.entities.set(newEntity(grantKey(batch, grant.id), grant, { parent: isForRun ? grant.run_id : OF_ACTORS }));
  if (isForRun) {
    const root = await batch.runs.need(grant.run_id);
    root.grant_ids = [...root.grant_ids, grant.id];
    return batch.runs.set(root);
  }
  // The grants of an actor or a session end with no run, so each new one clears away those that have lapsed.
  const stored = await batch.tables.entities<GrantRecord>(GRANT_KIND, { parent: OF_ACTORS }, EVERYTHING);
  batch.entities.apply({
    workspace_id: batch.workspaceId,
    remove: stored.filter(({ body }) => hasLapsed(body, batch.options.nowMs)),
  });
}

/** Removes the grants of the runs that have ended. */
export async function endGrants(batch: Batch): Promise<void> {
  for (const run of batch.runs.changed.values()) {
    if (run.grant_ids.length === 0 || !hasEnded(run)) continue;
    const remove: Entity[] = [];
    for (const id of run.grant_ids) {
      const stored = await batch.entities.get(grantKey(batch, id));
      if (stored) remove.push(stored);
    }
    batch.entities.apply({ workspace_id: batch.workspaceId, remove });
    run.grant_ids = [];
  }
}

/** Adds to a run's usage, and to that of each run above it. */
export async function addUsage(batch: Batch, runId: string, usage: NonNullable<Rows["usage"]>): Promise<void> {
  const { input_tokens, output_tokens, cost_usd } = usage;
  const run = await batch.runs.need(runId);
  run.usage = {
    input_tokens: run.usage.input_tokens + input_tokens,
    output_tokens: run.usage.output_tokens + output_tokens,
    cost_usd: cost_usd === undefined ? run.usage.cost_usd : roundDollars((run.usage.cost_usd ?? 0) + cost_usd),
    ...((usage.estimated ?? run.usage.estimated) && { estimated: true }),
  };
  batch.runs.set(run);
  if (run.parent_id !== null) await addUsage(batch, run.parent_id, usage);
}

/**
 * An approval raises a budget to a ceiling, not by an amount, so approving several runs that reached it together does
 * not add up.
 */
async function raiseBudget(batch: Batch, { run_id, month, up_to }: Overrun): Promise<void> {
  if (run_id !== null) {
    const run = await batch.runs.need(run_id);
    run.budget_raised = loosest(run.budget_raised, up_to);
    return batch.runs.set(run);
  }
  const stored = await batch.entities.get<WorkspaceBudget>({ workspace_id: batch.workspaceId, ...BUDGET_ENTITY });
  if (!stored || month !== monthOf(batch.at)) return;
  const raised = { month, up_to: loosest(raisedIn(stored.body, month), up_to) };
  batch.entities.set(changedEntity(stored, { budget: stored.body.budget, raised }));
}
