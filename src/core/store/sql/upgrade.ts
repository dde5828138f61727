// Moves the rows of storage format 1 into the tables of format 2. Nothing else knows how format 1 lay. Each step writes
// some new rows and deletes their old ones in one transaction, so an upgrade that is killed goes on where it stopped.
// Ids, step keys and the positions of facts and of the feed all stay as they were.

import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { parseJson, stringifyJson } from "../../../lib/json.js";
import { megabytes } from "../../../lib/text.js";
import type { ActionRecord } from "../../model/action.js";
import type { ApprovalRecord } from "../../model/approval.js";
import type { AuditEntry } from "../../model/audit.js";
import type { Spending } from "../../model/budget.js";
import { actionEntries, auditedEntry, decisionEntries } from "../../model/chain.js";
import { type CounterMove, grantCounter, spendingMoves, statisticMoves } from "../../model/counter.js";
import type { Entity } from "../../model/entity.js";
import type { FactRecord } from "../../model/fact.js";
import type { Grant } from "../../model/grant.js";
import type { RunRecord } from "../../model/run.js";
import { linkedRows, type NewLink, newLinks } from "./chain.js";
import {
  ACTIONS,
  APPROVALS,
  escaped,
  limit,
  type Queries,
  type Row,
  type Rows,
  RUNS,
  type Sql,
  type SqlValue,
  type Stored,
  sql,
  type Table,
  THREADS,
} from "./tables.js";
import { addRows, auditRowOf, packFeed, plainPut, RunRows, rowOf } from "./writes.js";

/** Receives a sentence for whoever is waiting. */
export type Report = (message: string) => void;

/** What an upgrade needs from a backend. */
export interface Mover {
  db: Queries;
  /** One transaction, with the removals first. A row for `counters` is added to the one that is there. */
  commit(removals: Rows[], inserts: Rows[]): Promise<void>;
}

const OLD_TABLES = ["runs", "facts", "actions", "approvals", "threads", "feed"].map((name) => `old_${name}`);

/** Run it once every row has moved. Until then, these tables show that an upgrade is under way. */
export const DROP_OLD_TABLES = OLD_TABLES.map((table) => `DROP TABLE ${table}`).join("; ");

export function upgradeNotice(roomBytes: number): string {
  const room = `It needs up to ${megabytes(roomBytes)} of free space`;
  return `Upgrading the data to storage format 2. ${room}, and goes on at the next start if it is interrupted.`;
}

export function upgradeStopped(name: string, error: unknown): OnceoverError {
  const fix = "Nothing is lost. Check the disk's free space and start again, and it goes on from there.";
  return new OnceoverError("data_unreadable", `The upgrade of ${name} stopped (${messageOf(error)}). ${fix}`);
}

const ROWS_IN_A_STEP = 200;
/** A step takes no further run once it has this much. */
const BYTES_IN_A_STEP = 4_000_000;
/** Of a run that is too heavy for a step, each row this long moves on its own, so that no run outgrows the memory. */
const LONG_ROW_BYTES = 100_000;
const REPORT_EVERY_MS = 2000;

const afterCursor = (columns: string, table: string, key: string, condition = "true") =>
  sql`SELECT workspace_id, ${key} AS id, ${columns} FROM ${table}
    WHERE (workspace_id, ${key}) > (${1}, ${2}) AND ${condition} ORDER BY workspace_id, ${key} LIMIT ${limit(3)}`;

// A forgotten run has no facts, but still has its writes. An old row does not name its root, so this guesses the parent.
const RUN_SIZES = afterCursor(
  `octet_length(record) + coalesce((SELECT sum(octet_length(body)) FROM old_facts WHERE run_id = old_runs.id), 0)
    + coalesce((SELECT sum(octet_length(old_actions.record)) FROM old_actions
      WHERE root_run_id = coalesce(old_runs.parent_id, old_runs.id) AND run_id = old_runs.id), 0) AS bytes`,
  "old_runs",
  "id",
);
const OLD_THREADS = afterCursor("record", "old_threads", "id");
const OLD_FEED = afterCursor("entries", "old_feed", "last_position");
const OLD_ENTITIES = sql`SELECT id, record FROM entities
  WHERE workspace_id = ${1} AND kind = ${2} AND id > ${3} ORDER BY id LIMIT ${limit(4)}`;
const WORKSPACES = sql`SELECT DISTINCT workspace_id FROM entities`;
const RUN_COUNTS = sql`SELECT (SELECT count(*) FROM runs) AS moved, (SELECT count(*) FROM old_runs) AS waiting`;

const OLD_RUN = sql`SELECT record FROM old_runs WHERE workspace_id = ${1} AND id = ${2}`;
const OLD_FACTS = sql`SELECT * FROM old_facts WHERE run_id = ${1} ORDER BY seq`;
const LONG_FACTS = sql`SELECT seq FROM old_facts WHERE run_id = ${1} AND octet_length(body) > ${2}`;
const ONE_OLD_FACTS = sql`SELECT * FROM old_facts WHERE run_id = ${1} AND seq = ${2}`;
const OF_RUN = [ACTIONS, APPROVALS].map((table: Table) => {
  const rows = sql`FROM old_${table.name} WHERE root_run_id = ${1} AND run_id = ${2}`;
  return {
    table,
    all: sql`SELECT record ${rows} ORDER BY id`,
    long: sql`SELECT id ${rows} AND octet_length(record) > ${3}`,
    one: sql`SELECT record ${rows} AND id = ${3}`,
  };
});
// A child's facts may have moved before its root does.
const CHILD_POSITIONS = ["old_facts", "facts"].map(
  (table) => sql`SELECT max(position) AS n FROM ${table} WHERE root_run_id = ${1} AND root_run_id <> run_id`,
);

type Found = { workspace_id: string; id: string };

interface OldFacts extends Pick<FactRecord, "workspace_id" | "run_id" | "root_run_id" | "at" | "seq" | "position"> {
  slot: string | null;
  /** Each fact's type, with spaces between. */
  types: string;
  /** A line of JSON for each fact. */
  body: string;
}

/** The rows of one transaction. */
class Step {
  readonly removals: Rows[] = [];
  readonly inserts: Rows[] = [];
  readonly links: NewLink[] = [];
  private readonly counters = new Map<string, Row & { value: number }>();

  remove(table: string, match: Row): void {
    addRows(this.removals, table, [match]);
  }

  insert(table: string, ...rows: Row[]): void {
    addRows(this.inserts, table, rows);
  }

  count(workspace_id: string, moves: CounterMove<string>[]): void {
    for (const { counter, delta } of moves.filter(({ delta }) => delta !== 0)) {
      const key = `${workspace_id} ${counter}`;
      this.counters.set(key, {
        workspace_id,
        name: escaped(counter),
        value: (this.counters.get(key)?.value ?? 0) + delta,
      });
    }
  }

  /** Moves an action or an approval. Format 1 had no chain, so its past is entered as of its run's last change. */
  addRecord(rows: RunRows, table: Table, record: ActionRecord | ApprovalRecord, { updated_at }: RunRecord): void {
    this.insert(table.name, rowOf(rows.put(table, record)));
    this.count(record.workspace_id, statisticMoves(record));
    const entries = "decisions" in record ? decisionEntries(record) : actionEntries(record);
    this.links.push(...newLinks(record.workspace_id, updated_at, entries));
  }

  async commit(mover: Mover): Promise<void> {
    addRows(this.inserts, "chain", await linkedRows(mover.db, this.links));
    this.insert("counters", ...this.counters.values());
    return mover.commit(this.removals, this.inserts);
  }
}

export async function moveOldRows(mover: Mover, report: Report, rowsInAStep = ROWS_IN_A_STEP): Promise<void> {
  const { db } = mover;
  let nextReportMs = performance.now() + REPORT_EVERY_MS;
  function show(soFar: string): void {
    if (performance.now() < nextReportMs) return;
    nextReportMs = performance.now() + REPORT_EVERY_MS;
    report(`Upgrading the data: ${soFar}.`);
  }

  /** `move` takes some or all of the rows that it is offered, and gives those that it took. */
  async function inSteps<Old extends Found>(
    query: Sql,
    first: SqlValue,
    move: (rows: Old[], step: Step) => Promise<Old[]>,
  ) {
    for (let cursor: SqlValue[] = ["", first]; ; ) {
      const step = new Step();
      const last = (await move(await db.all<Old>(query, ...cursor, rowsInAStep), step)).at(-1);
      if (!last) return;
      await step.commit(mover);
      cursor = [last.workspace_id, last.id];
    }
  }

  const [counts = { moved: 0, waiting: 0 }] = await db.all<{ moved: number; waiting: number }>(RUN_COUNTS);
  const total = counts.moved + counts.waiting;
  await inSteps<Found & { bytes: number }>(RUN_SIZES, "", async (offered, step) => {
    let taken = 0;
    for (let bytes = 0; taken < offered.length && bytes < BYTES_IN_A_STEP; taken++) bytes += offered[taken]?.bytes ?? 0;
    const runs = offered.slice(0, taken);
    const showRuns = () => show(`${counts.moved} of ${total} runs`);
    for (const run of runs) if (run.bytes > BYTES_IN_A_STEP) await moveLongRows(mover, run, showRuns).catch(at(run));
    await Promise.all(runs.map((run) => moveRun(db, run, step).catch(at(run))));
    showRuns();
    counts.moved += runs.length;
    return runs;
  });
  await inSteps<Found & { record: string }>(OLD_THREADS, "", async (threads, step) => {
    for (const { workspace_id, id, record } of threads) {
      step.insert("threads", rowOf(plainPut(THREADS, parseJson(record) as unknown as Stored)));
      step.remove("old_threads", { workspace_id, id });
    }
    show("all runs are done, and now the threads");
    return threads;
  });
  await inSteps<Found & { entries: string }>(OLD_FEED, 0, async (rows, step) => {
    for (const { workspace_id, id: position, entries } of rows) {
      step.insert("feed", { workspace_id, position, entries: packFeed(JSON.parse(entries)) });
      step.remove("old_feed", { workspace_id, last_position: position });
    }
    show("all runs are done, and now the events");
    return rows;
  });
  for (const { workspace_id } of await db.all<Found>(WORKSPACES)) {
    for (const kind of ["audit", "meter", "grant"]) {
      for (
        let cursor: string | undefined = "";
        cursor !== undefined;
        show("all runs are done, and now the audit log")
      ) {
        cursor = await moveEntities(mover, workspace_id, kind, cursor);
      }
    }
  }
  report(`Upgraded ${total} ${total === 1 ? "run" : "runs"} to storage format 2.`);
}

function factsIn({ slot, types, body, ...row }: OldFacts): FactRecord[] {
  const lines = body.split("\n");
  return types.split(" ").map((type, index) => {
    const before = lines.length - 1 - index;
    const place = { position: row.position - before, seq: row.seq - before, slot: before === 0 ? slot : null };
    return { ...row, ...place, type, is_signal: false, ...(parseJson(lines[index] ?? "") as object) } as FactRecord;
  });
}

const at = (run: Found) => (error: unknown) => Promise.reject(new Error(`at ${run.id}: ${messageOf(error)}`));

async function recordsOf<Kept>(db: Queries, query: Sql, ...values: SqlValue[]): Promise<Kept[]> {
  return (await db.gathered<{ record: string }>(query, ...values)).map(({ record }) => parseJson(record) as Kept);
}

function addFacts(step: Step, rows: RunRows, old: OldFacts): void {
  // The old row's slot was escaped already.
  for (const row of rows.addFacts(factsIn(old))) step.insert("facts", { ...row, slot: row.slot && old.slot });
}

/** A record is exact whichever of its facts it is packed with, so its rows need not move together. */
async function moveLongRows(mover: Mover, { workspace_id, id: run_id }: Found, onMoved: () => void): Promise<void> {
  const { db } = mover;
  const [run] = (await recordsOf(db, OLD_RUN, workspace_id, run_id)) as [RunRecord];
  const { root_run_id } = run;
  async function move(fill: (step: Step, rows: RunRows) => Promise<void>): Promise<void> {
    const [step, rows] = [new Step(), new RunRows({ workspace_id, run_id }, run)];
    await fill(step, rows);
    step.insert("blobs", ...rows.blobRows);
    await step.commit(mover);
    onMoved();
  }
  for (const { seq } of await db.all<OldFacts>(LONG_FACTS, run_id, LONG_ROW_BYTES)) {
    // The last row stays, since it tells how far the tree's positions have come.
    if (seq === run.last_seq) continue;
    await move(async (step, rows) => {
      for (const old of await db.all<OldFacts>(ONE_OLD_FACTS, run_id, seq)) addFacts(step, rows, old);
      step.remove("old_facts", { run_id, seq });
    });
  }
  for (const { table, long, one } of OF_RUN) {
    for (const { id } of await db.all<Found>(long, root_run_id, run_id, LONG_ROW_BYTES)) {
      await move(async (step, rows) => {
        const [record] = (await recordsOf(db, one, root_run_id, run_id, id)) as [ActionRecord | ApprovalRecord];
        step.addRecord(rows, table, record, run);
        step.remove(`old_${table.name}`, { root_run_id, run_id, id });
      });
    }
  }
}

async function moveRun(db: Queries, { workspace_id, id }: Found, step: Step): Promise<void> {
  const [run] = (await recordsOf(db, OLD_RUN, workspace_id, id)) as [RunRecord];
  const { root_run_id } = run;
  const oldFacts = await db.gathered<OldFacts>(OLD_FACTS, id);
  if (id === root_run_id) {
    const lasts = await Promise.all(CHILD_POSITIONS.map((query) => db.gathered<{ n: number | null }>(query, id)));
    run.last_position = Math.max(oldFacts.at(-1)?.position ?? 0, ...lasts.map(([last]) => last?.n ?? 0));
  }
  const rows = new RunRows({ workspace_id, run_id: id }, run);
  for (const old of oldFacts) addFacts(step, rows, old);
  step.insert("runs", rowOf(rows.put(RUNS, run)));
  for (const { table, all } of OF_RUN) {
    for (const record of await recordsOf<ActionRecord | ApprovalRecord>(db, all, root_run_id, id))
      step.addRecord(rows, table, record, run);
    step.remove(`old_${table.name}`, { root_run_id, run_id: id });
  }
  addRows(step.inserts, "blobs", rows.blobRows);
  step.count(workspace_id, statisticMoves(run));
  step.remove("old_facts", { run_id: id });
  step.remove("old_runs", { workspace_id, id });
}

/**
 * Format 1 kept the audit log and each month's spending as entities, and counted a grant down in the grant itself.
 * This moves one page of a kind, and gives its last id.
 */
async function moveEntities(
  mover: Mover,
  workspace_id: string,
  kind: string,
  after: string,
): Promise<string | undefined> {
  const found = await mover.db.all<Found & { record: string }>(OLD_ENTITIES, workspace_id, kind, after, ROWS_IN_A_STEP);
  if (found.length === 0) return undefined;
  const step = new Step();
  for (const { id, record } of found) {
    const entity = parseJson(record) as unknown as Entity;
    const key = { workspace_id, kind, id };
    if (kind === "audit") {
      const entry = { ...(entity.body as AuditEntry), workspace_id };
      step.insert("audit", auditRowOf(entry));
      step.links.push(...newLinks(workspace_id, entry.at, [auditedEntry(entry)]));
    } else if (kind === "meter") step.count(workspace_id, spendingMoves(entity.id, entity.body as Spending));
    else {
      const { calls_left, ...body } = entity.body as Grant;
      // It was moved before an interruption.
      if (calls_left === undefined) continue;
      step.count(workspace_id, [{ counter: grantCounter(entity.id), delta: body.calls - calls_left }]);
      const { parent, due_at_ms } = entity;
      step.insert("entities", {
        ...key,
        parent: escaped(parent),
        due_at_ms,
        record: stringifyJson({ ...entity, body }),
      });
    }
    step.remove("entities", key);
  }
  if (step.removals.length > 0) await step.commit(mover);
  return found.at(-1)?.id;
}
