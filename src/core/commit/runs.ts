// What a commit does when a run starts, ends or changes hands, and what follows for its parent, its children, its
// thread and its open actions.

import {
  type ActionRecord,
  isSettled,
  moveAction,
  uncertain,
  withdrawAction,
  withdrawApproval,
} from "../model/action.js";
import { moveApproval } from "../model/approval.js";
import type { Start } from "../model/change.js";
import { type Ending, hasEnded, isSuspect, MOST_LOSSES, NODE_LOST, type RunRecord } from "../model/run.js";
import { putAction, putApproval } from "./actions.js";
import { type Batch, deliver, makeRunnable, setPhase, setStatus } from "./batch.js";
import { forgetTree } from "./forgetting.js";

const cancelled = (code: string, message: string): Ending => ({ status: "cancelled", error: { code, message } });

export async function startRun(batch: Batch, start: Start): Promise<void> {
  const run = { ...start.run };
  const { kind, agent, tool, workflow_id, roundtable_id, thread_id, parent_id, definition } = run;
  batch.runs.set(run);
  batch.definitions.set(definition, start.definition);
  batch.feed.push(["run", run.id, run.status]);
  batch.append(run, {
    type: "run.created",
    data: { kind, agent, tool, workflow_id, roundtable_id, thread_id, parent_id, definition },
  });
  for (const fact of start.facts) batch.append(run, fact, 0);
  if (parent_id !== null) {
    const parent = await batch.runs.need(parent_id);
    parent.open_count += 1;
    parent.working_children += 1;
    batch.runs.set(parent);
  }
  const isFirstInLine = thread_id === null || (await joinThread(batch, run, thread_id, start.thread));
  if (isFirstInLine) await makeRunnable(batch, run);
  if (start.quota) await useQuota(batch, start.quota);
}

async function useQuota(batch: Batch, { run_id, most, error }: NonNullable<Start["quota"]>): Promise<void> {
  const head = await batch.runs.need(run_id);
  head.quota_used = (head.quota_used ?? 0) + 1;
  batch.runs.set(head);
  if (head.quota_used > most) await endRun(batch, head, { status: "failed", error });
}

async function joinThread(batch: Batch, run: RunRecord, id: string, mode: Start["thread"]): Promise<boolean> {
  if (mode === "new" || (mode === "beside" && !(await batch.threads.get(id)))) {
    const { workspace_id, created_at } = run;
    batch.threads.set({ id, workspace_id, created_at, actor_id: run.actor.id, turns: 0, line: [] });
  }
  const thread = await batch.threads.need(id);
  // The queue is cancelled from the back, so that no run is started only to be cancelled.
  for (const earlier of mode === "supersede" ? thread.line.toReversed() : []) {
    const ending = cancelled("superseded", `Run ${run.id} took its place on the thread.`);
    await endRun(batch, await batch.runs.need(earlier), ending);
  }
  run.turn = thread.turns++;
  thread.line.push(run.id);
  batch.threads.set(thread);
  return thread.line.length === 1 || mode === "beside";
}

/** Ends a run and every run under it. Raising the epoch fences its driver, so nothing more can be dispatched. */
export async function endRun(batch: Batch, run: RunRecord, ending: Ending): Promise<void> {
  if (hasEnded(run)) return;
  const { status, answer = null, output = null, error = null } = ending;
  Object.assign(run, { answer, output, error, epoch: run.epoch + 1 });
  // The parent is woken first, so that it is never seen as waiting on a child that has ended.
  if (run.parent_id !== null) await tellParent(batch, run, run.parent_id, status);
  await setStatus(batch, run, status);
  const hasWritesInFlight = run.open_count > 0 && (await withdrawAll(batch, run));
  batch.append(run, { type: `run.${status}`, data: { error } });
  await (hasWritesInFlight ? makeRunnable(batch, run) : setPhase(batch, run, "closed"));
  if (run.thread_id !== null) await leaveThread(batch, run, run.thread_id);
  if (!run.store && run.parent_id === null) await forgetTree(batch, run);
}

async function tellParent(batch: Batch, child: RunRecord, parentId: string, status: Ending["status"]): Promise<void> {
  const parent = await batch.runs.need(parentId);
  parent.open_count -= 1;
  const data = { run_id: child.id, status, answer: child.answer, output: child.output, error: child.error };
  await deliver(batch, { run_id: parentId, key: child.parent_key ?? undefined, type: "child.ended", data });
}

/** Cancels a run's children, and withdraws its approvals and actions. Returns whether a dispatched write is left. */
async function withdrawAll(batch: Batch, run: RunRecord): Promise<boolean> {
  const { tables, at, options } = batch;
  for (const child of batch.runs.where(await tables.liveChildren(run.id), (row) => row.parent_id === run.id)) {
    await endRun(batch, child, cancelled("parent_ended", `Its parent, run ${run.id}, ended.`));
  }
  const isOurs = (row: { run_id: string }) => row.run_id === run.id;
  const approvals = await tables.pendingApprovals(run);
  for (const pending of batch.approvals.where(approvals, (row) => isOurs(row) && row.status === "pending")) {
    const { approval, fact } = moveApproval(pending, withdrawApproval(pending, options.nowMs), at);
    await putApproval(batch, approval);
    batch.append(run, fact);
  }
  let hasWritesInFlight = false;
  for (const open of batch.actions.where(await tables.openActions(run), (row) => isOurs(row) && !isSettled(row))) {
    const patch = withdrawAction(open, options.nowMs);
    hasWritesInFlight ||= patch === null && open.status === "dispatched";
    if (patch === null) continue;
    // An action that is still queued for its target leaves the queue. Only one that has the lock may keep it while
    // uncertain.
    const { action, fact } = moveAction(open, open.lock === "wanted" ? { ...patch, lock: null } : patch, at);
    await putAction(batch, action);
    batch.append(run, fact);
  }
  return hasWritesInFlight;
}

async function leaveThread(batch: Batch, run: RunRecord, threadId: string): Promise<void> {
  const thread = await batch.threads.need(threadId);
  const wasFirst = thread.line[0] === run.id;
  thread.line = thread.line.filter((id) => id !== run.id);
  batch.threads.set(thread);
  const [next] = thread.line;
  const first = wasFirst && next ? await batch.runs.need(next) : undefined;
  if (first?.phase === "blocked") await makeRunnable(batch, first);
}

/** Leases a due run. A run whose node has died under it too often is given up instead, since it may be the cause. */
export async function takeRun(batch: Batch, run: RunRecord): Promise<void> {
  const { taker, isLive } = batch.options;
  // A node that is stopping names no taker, and may itself be the owner, so that case counts no loss.
  const isOwnerGone = taker !== null && run.owner !== null && run.owner !== taker && !isLive?.(run.owner);
  const wasLost = isOwnerGone && !run.losses?.is_idle;
  const count = (run.losses?.count ?? 0) + Number(wasLost);
  const losses = { count, is_idle: false, epoch: wasLost ? run.epoch : run.losses?.epoch };
  run.losses = count > 0 && count < MOST_LOSSES ? { ...losses, is_idle: isSuspect(losses) } : undefined;
  if (count < MOST_LOSSES) await makeRunnable(batch, run);
  else if (hasEnded(run)) await leaveToPeople(batch, run);
  else await endRun(batch, run, { status: "failed", error: NODE_LOST });
}

/**
 * Records that a healthy node let go of the run. If another node has counted that as a loss, the count is taken back.
 */
export async function releaseRun(batch: Batch, { run_id, epoch }: { run_id: string; epoch: number }): Promise<void> {
  const run = await batch.runs.get(run_id);
  if (run?.phase !== "driven") return;
  if (run.epoch === epoch) run.losses = { count: 0, ...run.losses, is_idle: true };
  else if (run.losses?.epoch === epoch) run.losses = { count: run.losses.count - 1, is_idle: run.losses.is_idle };
  else return;
  batch.runs.set(run);
}

/** Gives a stopping node's run to the commit's taker, unless only that node can learn the outcome of one of its writes. */
export async function handOverRun(batch: Batch, { run_id, epoch }: { run_id: string; epoch: number }): Promise<void> {
  const run = await batch.runs.get(run_id);
  if (run?.phase !== "driven" || run.epoch !== epoch) return;
  const isInFlight = (action: ActionRecord) =>
    action.run_id === run.id && action.status === "dispatched" && action.side_effect === "write";
  if (run.open_count > 0 && batch.actions.where(await batch.tables.openActions(run), isInFlight).length > 0) return;
  run.losses = run.losses?.count ? { ...run.losses, is_idle: isSuspect(run.losses) } : undefined;
  run.owner = null;
  await makeRunnable(batch, run);
}

/** Records that a suspect is about to run, so that a death of its node from now on counts against it. */
export function beginRun(batch: Batch, run: RunRecord): void {
  run.losses &&= { ...run.losses, is_idle: false };
  batch.runs.set(run);
}

/**
 * Gives up on an ended run whose node dies each time it looks into the run's writes. They become uncertain, for a
 * person to resolve.
 */
async function leaveToPeople(batch: Batch, run: RunRecord): Promise<void> {
  const open = await batch.tables.openActions(run);
  for (const sent of batch.actions.where(open, (row) => row.run_id === run.id && row.status === "dispatched")) {
    const why = "It was sent, and may or may not have happened. Each try to find out ended or froze the process.";
    const { action, fact } = moveAction(sent, uncertain(why), batch.at);
    await putAction(batch, action);
    if (!run.forgotten) batch.append(run, fact);
  }
  run.epoch += 1;
  await setPhase(batch, run, "closed");
}
