// The chain is a workspace's record in a form that can be proved: an entry for each decision, write, outcome and audit
// entry, in the order of their commits. An entry stores only a digest of its content, which stays where it always was.
// So a content is made of fields that never change once its entry exists. All of this is part of the storage format.

import { hash } from "node:crypto";
import { digest } from "../../lib/digest.js";
import type { JsonObject } from "../../lib/json.js";
import { type ActionRecord, isSettled } from "./action.js";
import { type ApprovalRecord, wantsAnswer } from "./approval.js";
import type { AuditRecord } from "./audit.js";
import { planIn } from "./plan.js";

export const ENTRY_TYPES = ["audit", "decision", "write", "unsent", "uncertain", "outcome", "retention"] as const;

export interface ChainEntry {
  type: (typeof ENTRY_TYPES)[number];
  /** The audit entry, approval or action. For `retention`, the time before which things were removed. */
  id: string;
  /** Which decision or attempt it is, from 1. For `retention`, the position up to which the chain was removed. */
  number: number;
  digest: string;
}

/** A few entries that were stored together. Retention empties the last link that it passes, and keeps its hash. */
export interface Link {
  /** `position` and `hash` are the last entry's. */
  position: number;
  hash: string;
  at: string;
  entries: ChainEntry[];
}

/** What comes before a workspace's first entry. */
export const CHAIN_START = { position: 0, hash: "0".repeat(64) };

/** 128 bits, since there are four of these for each approved call. */
export const contentDigest = (content: JsonObject) => digest(content).slice(0, 32);

/** The text that an entry adds to the chain. */
export const lineOf = (at: string, entry: ChainEntry) =>
  `${at} ${entry.type} ${entry.id} ${entry.number} ${entry.digest}`;

/** PostgreSQL's function `add_lines` does the same. */
export const nextHash = (previous: string, line: string) => hash("sha256", `${previous} ${line}`);

export const auditContent = ({ workspace_id: _, ...entry }: AuditRecord): JsonObject => entry;

/** A question's words and answer are left out, because deleting its thread erases them. */
export function decisionContent(approval: ApprovalRecord, number: number): JsonObject | undefined {
  const { run_id, action_id, tool, decisions } = approval;
  const made = decisions[number - 1];
  if (!made) return undefined;
  const { by, via, at, decision, comment, args_digest, original_args, value, grant = null } = made;
  const who = { run_id, action_id, tool, decision, by, via, at };
  if (wantsAnswer(approval)) return who;
  // An edit ends its approval. If others must agree, its arguments are on the next one.
  const edit = decisions.slice(approval.inherited).find((one) => one.decision === "edit");
  const isMovedOn = made === edit && digest(approval.args) !== args_digest;
  // What is carried out of a plan is its steps, so they are what the entry covers.
  const own = approval.steps ? planIn(approval) : approval.args;
  const args = edit && made !== edit ? edit.original_args : isMovedOn ? null : own;
  return { ...who, args, args_digest, original_args, comment, value, grant: grant as JsonObject | null };
}

/** A call can be edited after a dispatch only if that was withdrawn unsent. The edit then keeps the earlier arguments. */
export function actionContent(action: ActionRecord, type: ChainEntry["type"]): JsonObject {
  const { run_id, tool, args, actor } = action;
  const call = { run_id, tool, args, actor: { id: actor.id, email: actor.email } };
  if (type !== "outcome") return call;
  const { status, result, error, original_args, authorized_by, decided_by, resolution } = action;
  const { attempt_count, created_at, sent_at, settled_at } = action;
  const authority = { original_args, authorized_by, decided_by, resolution, preview: action.consent?.preview ?? null };
  return { ...call, ...authority, status, result, error, attempt_count, created_at, sent_at, settled_at } as JsonObject;
}

function entryOf(type: ChainEntry["type"], id: string, number: number, content: JsonObject): ChainEntry {
  return { type, id, number, digest: contentDigest(content) };
}

export const auditedEntry = (record: AuditRecord) => entryOf("audit", record.id, 1, auditContent(record));

export const retentionEntry = (before: string, position: number) => entryOf("retention", before, position, {});

/** The entries for the decisions that an approval has gained. */
export function decisionEntries(approval: ApprovalRecord, before?: ApprovalRecord): ChainEntry[] {
  const entries: ChainEntry[] = [];
  for (let number = (before?.decisions.length ?? approval.inherited ?? 0) + 1; ; number++) {
    const content = decisionContent(approval, number);
    if (!content) return entries;
    entries.push(entryOf("decision", approval.id, number, content));
  }
}

/** The entries for what has become of a write. Reads have none. */
export function actionEntries(action: ActionRecord, before?: ActionRecord): ChainEntry[] {
  if (action.side_effect !== "write") return [];
  const { id, status, attempt_count } = action;
  const entries: ChainEntry[] = [];
  const add = (type: ChainEntry["type"], attempt: number) =>
    entries.push(entryOf(type, id, attempt, actionContent(action, type)));
  for (let attempt = (before?.attempt_count ?? 0) + 1; attempt <= attempt_count; attempt++) add("write", attempt);
  if (before && attempt_count < before.attempt_count) add("unsent", before.attempt_count);
  if (status === before?.status) return entries;
  if (status === "uncertain") add("uncertain", attempt_count);
  if (isSettled(action)) add("outcome", attempt_count);
  return entries;
}
