// What a commit deletes for retention, for a run with `store: false`, and for a deleted thread. A forgotten run loses
// its journal, and keeps its record unless that is removed too.

import { type ApprovalRecord, wantsAnswer } from "../model/approval.js";
import type { Conflict, Forgetting } from "../model/change.js";
import { EVERYTHING } from "../model/reader.js";
import { isAtRest, type RunRecord } from "../model/run.js";
import type { Batch } from "./batch.js";

/**
 * Refuses to forget what is in use or has changed. A run that is already gone is no conflict, as another node may do
 * the same work.
 */
export async function forgettingConflict(batch: Batch, forgetting: Forgetting): Promise<Conflict | null> {
  const { thread, journals = [], records = [] } = forgetting;
  if (thread) {
    const stored = await batch.threads.get(thread.id);
    if (stored && (stored.line.length > 0 || stored.turns !== thread.turns)) return "thread_busy";
  }
  for (const { id, last_seq } of [...journals, ...records]) {
    const run = await batch.runs.get(id);
    if (run && (!isAtRest(run) || run.last_seq !== last_seq)) return "stale";
  }
  return null;
}

export async function forget(batch: Batch, forgetting: Forgetting): Promise<void> {
  const { thread, journals = [], records = [], requests = [], feed_to } = forgetting;
  if (thread) removeThread(batch, thread.id);
  for (const { id } of [...journals, ...records]) {
    const run = await batch.runs.get(id);
    if (run) forgetWithAnswer(batch, run);
  }
  for (const { id } of records) batch.runs.hide(id);
  const { audit = [], chain_to = 0, before = "" } = forgetting;
  batch.removed.audit.push(...audit);
  batch.removed.chainTo = Math.max(batch.removed.chainTo, chain_to);
  if (before > batch.removed.before) batch.removed.before = before;
  batch.removed.requests.push(...requests);
  if (feed_to === undefined) return;
  const beforeLastRow = Math.min(feed_to, (await batch.tables.feedEnd()) - 1);
  batch.removed.feedTo = Math.max(batch.removed.feedTo, beforeLastRow);
}

/**
 * Forgets a tree that ran with `store: false`. The root's answer stays, since whoever started the run has yet to read
 * it.
 */
export async function forgetTree(batch: Batch, root: RunRecord): Promise<void> {
  for (const run of await treeOf(batch, root)) (run === root ? forgetJournal : forgetWithAnswer)(batch, run);
}

/** Deletes a thread. Unlike retention, this also takes the conversation's words out of the records that stay. */
export async function deleteThread(batch: Batch, threadId: string): Promise<void> {
  const stored = await batch.tables.runs({ thread_id: threadId }, EVERYTHING);
  for (const root of batch.runs.where(stored, (row) => row.thread_id === threadId)) {
    const tree = await treeOf(batch, root);
    for (const run of tree) {
      if (run.status === "failed" && run.error)
        run.error = { code: run.error.code, message: "The message was deleted with the thread." };
      forgetWithAnswer(batch, run);
    }
    const ids = new Set(tree.map(({ id }) => id));
    const asked = await batch.tables.approvals({ under: root }, EVERYTHING);
    for (const question of batch.approvals.where(asked, (row) => ids.has(row.run_id) && wantsAnswer(row)))
      batch.approvals.set(withoutWords(question));
  }
  removeThread(batch, threadId);
}

function withoutWords(question: ApprovalRecord): ApprovalRecord {
  const decisions = question.decisions.map((decision) => ({ ...decision, value: null, comment: null }));
  return { ...question, preview: null, args: null, answer_schema: null, decisions, version: question.version + 1 };
}

function forgetJournal(batch: Batch, run: RunRecord): void {
  run.forgotten = true;
  batch.runs.set(run);
  batch.forgotten.set(run.id, run);
}

/** The answer goes with the journal, because it is a copy of the last message. */
function forgetWithAnswer(batch: Batch, run: RunRecord): void {
  forgetJournal(batch, Object.assign(run, { answer: null, output: null }));
}

function removeThread(batch: Batch, id: string): void {
  batch.threads.hide(id);
  batch.deletedThreads.add(id);
}

async function treeOf(batch: Batch, root: RunRecord): Promise<RunRecord[]> {
  const tree = [root];
  for (const { id } of tree) {
    const stored = await batch.tables.runs({ parent_id: id }, EVERYTHING);
    for (const child of batch.runs.where(stored, (row) => row.parent_id === id)) tree.push(child);
  }
  return tree;
}
