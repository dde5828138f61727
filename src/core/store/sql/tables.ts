// The tables, which have the same columns in both backends, and how one query on them is written for both. A row's
// `record` or `body` is packed (codec.ts), and the columns beside it are only for finding it.

import { msOfId } from "../../../lib/clock.js";
import { digest } from "../../../lib/digest.js";
import { parseJson, stringifyJson } from "../../../lib/json.js";
import { type ActionRecord, repeatableAt } from "../../model/action.js";
import { type ApprovalRecord, decidedAfterMs } from "../../model/approval.js";
import type { AuditRecord } from "../../model/audit.js";
import { DEFAULT_OWNER } from "../../model/caller.js";
import { newEntity, SYSTEM_WORKSPACE } from "../../model/entity.js";
import type { RunRecord, ThreadRecord } from "../../model/run.js";
import type { HoldCause } from "../../policy/hold.js";
import type { OwedHold } from "../store.js";
import type { RecentRecords } from "./records.js";

export type SqlValue = string | number | Uint8Array | null;
export type Row = Record<string, SqlValue>;

/** Rows of one table, all with the same columns. */
export interface Rows {
  table: string;
  rows: Row[];
}

// PostgreSQL refuses an index entry of more than about 2,700 bytes.
const LONGEST_KEY = 300;
const IS_PLAIN = /^[\w .:@/-]*$/;

/**
 * Makes text from outside safe for an indexed column. JSON escapes stand in for a NUL, at which SQLite would cut the
 * text and PostgreSQL would fail. Long text is cut short, and ends in its digest so that it stays unique.
 */
export function escaped(text: string): string;
export function escaped(text: string | null): string | null;
export function escaped(text: string | null): string | null {
  if (text === null || (text.length <= LONGEST_KEY && IS_PLAIN.test(text))) return text;
  const key = text.length > LONGEST_KEY ? `${text.slice(0, LONGEST_KEY)} ${digest(text)}` : text;
  return JSON.stringify(key).slice(1, -1);
}

export interface Stored {
  id: string;
  workspace_id: string;
}

export type RecordTable = "runs" | "actions" | "approvals" | "threads" | "audit";

/** A table of packed records. */
export interface Table<Kept extends Stored = Stored> {
  name: RecordTable;
  /** One more column whose text the packed record need not repeat: as SQL, and for a record. */
  known: { sql: string; of(record: Kept): string | null };
  /** The columns that are set once. `run` is the record's own run, which is at hand whenever the record is new. */
  fixed(record: Kept, run: RunRecord | undefined): Row;
  changing(record: Kept): Row;
}

/** The default owner's runs are left out of the index of starters, which would otherwise have nearly all of them. */
function whoseColumns(run: RunRecord | undefined): Row {
  return {
    started_by: run && run.started_by !== DEFAULT_OWNER.id ? run.started_by : null,
    app_actor_id: run?.acts_for ? escaped(run.actor.id) : null,
  };
}

/** The `child_id` of a run's actions and approvals. It is empty for a root, whose id their rows have already. */
export const childIdOf = (runId: string, rootRunId: string) => (runId === rootRunId ? "" : runId);

const OF_RUN: Table<ActionRecord | ApprovalRecord>["known"] = {
  sql: "coalesce(nullif(child_id, ''), root_run_id)",
  of: (record) => record.run_id,
};

/** `id_ms` gives a list its order in a fifth of the bytes that the id would take in each index. */
export const RUNS: Table<RunRecord> = {
  name: "runs",
  known: { sql: "thread_id", of: (run) => run.thread_id },
  fixed: (run) => ({
    id_ms: msOfId(run.id),
    kind: run.kind,
    actor_id: escaped(run.actor.id),
    agent: escaped(run.agent),
    workflow_id: escaped(run.workflow_id),
    roundtable_id: escaped(run.roundtable_id),
    thread_id: run.thread_id,
    turn: run.turn,
    parent_id: run.parent_id,
    ...whoseColumns(run),
  }),
  changing: (run) => ({
    status: run.status,
    phase: run.phase,
    epoch: run.epoch,
    owner: run.owner,
    wake_at_ms: run.checkpoint?.wake_at_ms == null ? null : Math.ceil(run.checkpoint.wake_at_ms),
    // A run that was stored is forgotten only once its thread has gone.
    opens_thread: Number(run.thread_id !== null && run.turn === 0 && !(run.forgotten && run.store)),
    input_tokens: run.usage.input_tokens,
    output_tokens: run.usage.output_tokens,
    cost_usd: run.usage.cost_usd,
  }),
};

/** A time is stored as its distance from the id's, which is nearly always 0, so that a range of times is one of ids. */
const skewOf = (id: string, at: string) => Date.parse(at) - msOfId(id);

export const ACTIONS: Table<ActionRecord> = {
  name: "actions",
  known: OF_RUN,
  fixed: (action, run) => ({
    id_ms: msOfId(action.id),
    skew_ms: skewOf(action.id, action.created_at),
    root_run_id: action.root_run_id,
    child_id: childIdOf(action.run_id, action.root_run_id),
    tool: escaped(action.tool),
    actor_id: escaped(action.actor.id),
    ...whoseColumns(run),
  }),
  changing: (action) => ({
    side_effect: action.side_effect,
    status: action.status,
    was_asked: Number(action.approval_id !== null),
    decided_by: action.decided_by.length > 0 ? decidersText(action.decided_by) : null,
    target_key: action.lock === null ? null : action.target_key,
    lock_turn: action.lock === null ? null : action.lock_turn,
    repeat_key: action.repeat_key,
    repeatable_at_ms: repeatableAt(action),
  }),
};

/** An escaped text has no tab, so tabs can stand before and after each id. */
export const decidersText = (ids: readonly string[]) => `\t${ids.map((id) => escaped(id)).join("\t")}\t`;

export const APPROVALS: Table<ApprovalRecord> = {
  name: "approvals",
  known: OF_RUN,
  fixed: (approval, run) => ({
    id_ms: msOfId(approval.id),
    root_run_id: approval.root_run_id,
    child_id: childIdOf(approval.run_id, approval.root_run_id),
    tool: escaped(approval.tool),
    ...whoseColumns(run),
  }),
  changing: (approval) => ({
    status: approval.status,
    edited: Number(approval.decisions.some(({ decision }) => decision === "edit")),
    decided_after_ms: decidedAfterMs(approval),
  }),
};

export const THREADS: Table<ThreadRecord> = {
  name: "threads",
  known: { sql: "NULL", of: () => null },
  fixed: () => ({}),
  changing: () => ({}),
};

export const AUDIT: Table<AuditRecord> = {
  name: "audit",
  known: { sql: "target", of: (entry) => escaped(entry.target) },
  fixed: (entry) => ({
    id_ms: msOfId(entry.id),
    skew_ms: skewOf(entry.id, entry.at),
    member_id: escaped(entry.by),
    operation: escaped(entry.operation),
    target: escaped(entry.target),
  }),
  changing: () => ({}),
};

/** The data's own record of where it was last served. Each backend adds the fields by which it tells places apart. */
export interface Mark {
  kind: "backup" | "file" | "database";
  owed?: OwedHold | undefined;
}

export const MARK_ENTITY = { workspace_id: SYSTEM_WORKSPACE, kind: "place", id: "data" };

/** Finds the mark's row, which a backend reads and writes directly, outside any commit. */
export const IS_MARK = `workspace_id = '${SYSTEM_WORKSPACE}' AND kind = '${MARK_ENTITY.kind}' AND id = '${MARK_ENTITY.id}'`;

export const recordOfMark = (mark: Mark) => stringifyJson(newEntity(MARK_ENTITY, mark));

export function markIn(row: { record: string } | undefined): Mark | undefined {
  return row && (parseJson(row.record) as unknown as { body: Mark }).body;
}

/** Why data needs a hold when its mark was made somewhere else. */
export const causeOfForeign = ({ kind }: Mark): HoldCause => (kind === "backup" ? "backup" : "copy");

/** The text of a query, or of a part of one, in each form that is run. */
export interface Sql {
  sqlite: string;
  postgres: string;
  /** For PostgreSQL to run many times in one statement. The parameters are the columns `p1`, `p2`… of `asked`. */
  gathered: string;
}

/** What the shared reads need from a backend. A query that fails rejects with `store_unavailable`. */
export interface Queries {
  all<Row>(query: Sql, ...values: SqlValue[]): Promise<Row[]>;
  /** The same, for a query that many callers may ask at once. A backend can then send them together. */
  gathered<Row>(query: Sql, ...values: SqlValue[]): Promise<Row[]>;
  recent: RecentRecords;
  /** False if another node's commit may reach the tables before the cache, so that a list must not use the cache. */
  isRecentCurrent: boolean;
}

/** A number stands for the parameter with that number. A string is SQL, so it must never come from outside. */
export type Part = Sql | number | string;

export function textOf(part: Part, form: keyof Sql): string {
  if (typeof part === "number") return { sqlite: "?", postgres: "$", gathered: "asked.p" }[form] + part;
  return typeof part === "string" ? part : part[form];
}

export function inEachForm(write: (form: keyof Sql) => string): Sql {
  return { sqlite: write("sqlite"), postgres: write("postgres"), gathered: write("gathered") };
}

/** Writes a query, such as sql`SELECT * FROM runs WHERE id = ${1}`. Make each one once, and keep it. */
export function sql(texts: TemplateStringsArray, ...parts: Part[]): Sql {
  return inEachForm((form) => String.raw({ raw: texts }, ...parts.map((part) => textOf(part, form))));
}

export const either = (sqlite: Part, postgres: Part) =>
  inEachForm((form) => textOf(form === "sqlite" ? sqlite : postgres, form));

/** A table, read through one index. PostgreSQL takes no such hint, so it is steered by `unindexed` and `leading`. */
export const indexed = (table: string, index: string) => either(`${table} INDEXED BY ${table}_by_${index}`, table);

/**
 * Hides a column from PostgreSQL's indexes. Without statistics, it would as soon read a whole workspace or status as
 * one tree or thread.
 */
export const unindexed = (column: string) => either(column, `${column} || ''`);

/**
 * The value of an index's first column, for a list that is also ordered by that column. With statistics, PostgreSQL
 * would read the workspace by id and expect to fill a page soon, though waiting rows come after all finished ones. It
 * takes `ANY` to mean several values, and then only that index gives the order.
 */
export const leading = (value: number) => either(value, sql`ANY (ARRAY[${value}])`);

/** The value for LIMIT. SQLite plans a statement afresh whenever a bare `LIMIT ?` is bound, and the `+` prevents that. */
export const limit = (value: number) => either(sql`+${value}`, value);

/** The columns from which a table's records are read. */
export const selected = ({ known }: Table) => `id, ${known.sql} AS known, record`;
