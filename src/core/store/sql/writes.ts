// Turns what a commit changed into rows to write and rows to remove, in a form that both backends take.

import { stringifyJson } from "../../../lib/json.js";
import type { Applied } from "../../commit/apply.js";
import type { Batch } from "../../commit/batch.js";
import type { ActionRecord } from "../../model/action.js";
import type { ApprovalRecord } from "../../model/approval.js";
import type { AuditRecord } from "../../model/audit.js";
import type { FactRecord } from "../../model/fact.js";
import type { FeedEntry, Notice } from "../../model/reader.js";
import type { RunRecord } from "../../model/run.js";
import { linksOf, type NewLink } from "./chain.js";
import { type Blobs, Packer, Unpacker } from "./codec.js";
import {
  type FactRow,
  type PackedFacts,
  type PackedRecord,
  type Packing,
  packFacts,
  packRecord,
  type RecordRow,
  readUnfilled,
  subjectOf,
} from "./records.js";
import {
  ACTIONS,
  APPROVALS,
  AUDIT,
  childIdOf,
  escaped,
  indexed,
  type Queries,
  type Row,
  type Rows,
  RUNS,
  type Stored,
  selected,
  sql,
  type Table,
  THREADS,
  unindexed,
} from "./tables.js";

/** A record to insert, or to update if it has a `before`. */
export interface Put extends PackedRecord {
  table: Table;
  record: Stored;
  before: Stored | undefined;
  run: RunRecord | undefined;
}

export function rowOf({ table, record, run, packed }: Put): Row {
  const key = { workspace_id: record.workspace_id, id: record.id, record: packed };
  return Object.assign(key, table.fixed(record, run), table.changing(record));
}

/** The rows of one run that are written together, and the blobs that they refer to. */
export class RunRows {
  readonly blobs: Blobs = new Map();
  private readonly rowsAbout = new Map<string, PackedFacts[]>();

  constructor(
    private readonly key: { workspace_id: string; run_id: string },
    private readonly run: RunRecord | undefined,
  ) {}

  /** Call it for all the run's new facts before any `put`. */
  addFacts(facts: readonly FactRecord[]): FactRow[] {
    return packFacts(facts, this.blobs).map((packed) => {
      for (const id of new Set(packed.facts.map(subjectOf))) {
        if (id !== undefined) this.rowsAbout.get(id)?.push(packed) ?? this.rowsAbout.set(id, [packed]);
      }
      return packed.row;
    });
  }

  /** A forgotten run has no facts to refer to, so its records are stored whole. */
  put(table: Table, record: Stored, before?: Stored): Put {
    const { run, blobs: runBlobs } = this;
    const packing: Packing = run?.forgotten ? { runBlobs } : { before, added: this.rowsAbout.get(record.id), runBlobs };
    const { packed, weight } = packRecord(table, record, packing);
    return { table, record, before, run, packed, weight };
  }

  get blobRows(): Row[] {
    const rows: Row[] = [];
    for (const [id, text] of this.blobs)
      if (text !== undefined) rows.push({ ...this.key, id, body: Buffer.from(text) });
    return rows;
  }
}

/** For a record that belongs to no run, and so has no blobs. */
export function plainPut(table: Table, record: Stored, before?: Stored): Put {
  return { table, record, before, run: undefined, ...packRecord(table, record, {}) };
}

export const auditRowOf = (entry: AuditRecord) => rowOf(plainPut(AUDIT, entry));

/** More would spill out of SQLite's page, and leave another mostly empty. */
const MOST_IN_A_FEED_ROW = 24;

/** An id begins with its type, so the type is left out. */
export function packFeed(entries: readonly FeedEntry[]): Uint8Array {
  const packer = new Packer([]);
  for (const [type, id, status] of entries)
    (id.startsWith(FEED_PREFIXES[type]) ? packer : packer.add([type])).add(id).add(status);
  return packer.finish();
}

const FEED_PREFIXES = { run: "run_", action: "act_", approval: "apr_" };
const FEED_TYPES = new Map(Object.entries(FEED_PREFIXES).map(([type, prefix]) => [prefix, type]));

export function unpackFeed(packed: Uint8Array): FeedEntry[] {
  const entries: unknown[] = [];
  for (const unpacker = new Unpacker(packed, []); unpacker.hasMore; ) {
    const first = unpacker.next() as string | [string];
    const head = typeof first === "string" ? [FEED_TYPES.get(first.slice(0, 4)), first] : [first[0], unpacker.next()];
    entries.push([...head, unpacker.next()]);
  }
  return entries as FeedEntry[];
}

/** All that one commit writes. */
export interface Writes {
  puts: Put[];
  /** New rows. One of `blobs` or `definitions` may be stored already, and is then left as it is. */
  inserts: Rows[];
  /** New `record`s for rows that are otherwise unchanged. */
  rewrites: Rows[];
  /** Each deletes the rows that match it in all its columns. */
  removals: Rows[];
  entities: Row[];
  /** The backend gives these their positions. */
  chain: NewLink[];
  feed: { workspace_id: string; count: number; entries: Uint8Array }[];
  /** What to add to each. */
  counters: { workspace_id: string; name: string; value: number }[];
  /** Each removes the start of a sequence, up to `position`. */
  trims: { table: "feed" | "chain"; workspace_id: string; position: number }[];
}

/** A row of these tables is named by its content, so a second insertion changes nothing. */
export const isByContent = (table: string) => table === "blobs" || table === "definitions";

/**
 * The statements of a trim, whose parameters are the workspace and the position. The rest of a chain follows from the
 * hash of the link at that position, so that link is emptied, and stays.
 */
export function trimSql(table: "feed" | "chain", workspace: string, position: string): string[] {
  const where = `WHERE workspace_id = ${workspace} AND position`;
  if (table === "feed") return [`DELETE FROM feed ${where} <= ${position}`];
  const emptying = `UPDATE chain SET entries = substr(entries, 1, 0) ${where} = ${position}`;
  return [`DELETE FROM chain ${where} < ${position}`, emptying];
}

export function addRows(to: Rows[], table: string, rows: Iterable<Row>): void {
  for (const row of rows) to.find((some) => some.table === table)?.rows.push(row) ?? to.push({ table, rows: [row] });
}

/** `isStored` spares sending a definition that the backend knows it has. It reads only for the runs that it forgets. */
export async function writesOf(
  { batches, entities }: Applied,
  db: Queries,
  isStored: (workspaceId: string, definitionHash: string) => boolean,
): Promise<Writes> {
  const writes: Writes = {
    puts: [],
    inserts: [],
    rewrites: [],
    removals: [],
    entities: [],
    chain: [],
    feed: [],
    counters: [],
    trims: [],
  };
  for (const batch of batches) {
    const { workspaceId: workspace_id, feed } = batch;
    const byRun = addRecords(writes, batch);
    if (batch.forgotten.size > 0) await addForgetting(writes, batch, byRun, db);
    for (const rows of byRun.values()) if (rows.blobs.size > 0) addRows(writes.inserts, "blobs", rows.blobRows);
    for (const { hash: id, body } of batch.definitions.values()) {
      if (!isStored(workspace_id, id))
        addRows(writes.inserts, "definitions", [{ workspace_id, id, record: stringifyJson(body) }]);
    }
    for (const request of batch.requests.values()) {
      const record = stringifyJson(request);
      addRows(writes.inserts, "requests", [{ workspace_id, id: escaped(request.key), created_at: batch.at, record }]);
    }
    addRows(writes.inserts, "audit", batch.audit.map(auditRowOf));
    for (const link of linksOf(batch)) writes.chain.push(link);
    for (let from = 0; from < feed.length; from += MOST_IN_A_FEED_ROW) {
      const some = feed.slice(from, from + MOST_IN_A_FEED_ROW);
      writes.feed.push({ workspace_id, count: some.length, entries: packFeed(some) });
    }
    for (const [name, value] of batch.counters.deltas)
      writes.counters.push({ workspace_id, name: escaped(name), value });
    for (const name of batch.counters.removed)
      addRows(writes.removals, "counters", [{ workspace_id, name: escaped(name) }]);
    if (batch.removed.feedTo > 0) writes.trims.push({ table: "feed", workspace_id, position: batch.removed.feedTo });
    if (batch.removed.chainTo > 0) writes.trims.push({ table: "chain", workspace_id, position: batch.removed.chainTo });
    for (const id of batch.removed.audit) addRows(writes.removals, "audit", [{ workspace_id, id }]);
    for (const id of batch.deletedThreads) addRows(writes.removals, "threads", [{ workspace_id, id }]);
    for (const { id, created_at } of batch.removed.requests)
      addRows(writes.removals, "requests", [{ workspace_id, id, created_at }]);
  }
  for (const { key, entity } of entities.changed.values()) {
    const place = { workspace_id: key.workspace_id, kind: key.kind, id: escaped(key.id) };
    if (!entity) addRows(writes.removals, "entities", [place]);
    else {
      const due_at_ms = entity.due_at_ms === null ? null : Math.ceil(entity.due_at_ms);
      writes.entities.push({ ...place, parent: escaped(entity.parent), due_at_ms, record: stringifyJson(entity) });
    }
  }
  return writes;
}

/** Forgetting a run deletes only its reads that nobody was asked about. */
const isPassing = (action: ActionRecord) => action.side_effect === "read" && action.approval_id === null;

function addRecords(writes: Writes, batch: Batch): Map<string, RunRows> {
  const { runs, actions, approvals, threads, forgotten } = batch;
  const byRun = new Map<string, RunRows>();
  function rowsOf(runId: string): RunRows {
    const rows =
      byRun.get(runId) ?? new RunRows({ workspace_id: batch.workspaceId, run_id: runId }, runs.changed.get(runId));
    byRun.set(runId, rows);
    return rows;
  }
  const factsByRun = new Map<string, FactRecord[]>();
  for (const entry of batch.entries) {
    if (!("seq" in entry) || runs.changed.get(entry.run_id)?.forgotten !== false) continue;
    factsByRun.get(entry.run_id)?.push(entry) ?? factsByRun.set(entry.run_id, [entry]);
  }
  for (const [runId, facts] of factsByRun) addRows(writes.inserts, "facts", rowsOf(runId).addFacts(facts));
  const isRemoved = (runId: string) => forgotten.has(runId) && !runs.changed.has(runId);
  for (const [id, run] of runs.changed) writes.puts.push(rowsOf(id).put(RUNS, run, runs.stored.get(id)));
  for (const [id, action] of actions.changed) {
    if (isRemoved(action.run_id) || (forgotten.has(action.run_id) && isPassing(action))) continue;
    writes.puts.push(rowsOf(action.run_id).put(ACTIONS, action, actions.stored.get(id)));
  }
  for (const [id, approval] of approvals.changed) {
    if (!isRemoved(approval.run_id))
      writes.puts.push(rowsOf(approval.run_id).put(APPROVALS, approval, approvals.stored.get(id)));
  }
  for (const [id, thread] of threads.changed) writes.puts.push(plainPut(THREADS, thread, threads.stored.get(id)));
  return byRun;
}

const ofRun = (table: Table, columns: string, condition: string) =>
  sql`SELECT ${columns} FROM ${indexed(table.name, "root")}
    WHERE ${unindexed("workspace_id")} = ${1} AND root_run_id = ${2} AND child_id = ${3} AND ${condition}`;
const IS_PASSING = "(side_effect || '' = 'read' AND was_asked = 0)";
const PASSING_ACTIONS = ofRun(ACTIONS, "id", IS_PASSING);
const LASTING = [
  { table: ACTIONS, query: ofRun(ACTIONS, selected(ACTIONS), `NOT ${IS_PASSING}`) },
  { table: APPROVALS, query: ofRun(APPROVALS, selected(APPROVALS), "true") },
];
const BLOB_IDS = sql`SELECT id FROM blobs WHERE run_id = ${1}`;

/** The records that outlive a journal are written out whole, and only the blobs that they refer to stay. */
async function addForgetting(writes: Writes, batch: Batch, byRun: Map<string, RunRows>, db: Queries): Promise<void> {
  const workspace_id = batch.workspaceId;
  const isWritten = new Set(writes.puts.map(({ record }) => record.id));

  async function forget({ id: run_id, root_run_id }: RunRecord): Promise<void> {
    const child_id = childIdOf(run_id, root_run_id);
    const rows = batch.runs.changed.has(run_id) ? byRun.get(run_id) : undefined;
    const find = <Found>(query: typeof BLOB_IDS) => db.gathered<Found>(query, workspace_id, root_run_id, child_id);
    addRows(writes.removals, "facts", [{ run_id }]);
    if (!rows) addRows(writes.removals, "runs", [{ workspace_id, id: run_id }]);
    const gone = rows ? [{ table: ACTIONS, query: PASSING_ACTIONS }] : ALL_OF_RUN;
    for (const { table, query } of gone) {
      const ids = (await find<{ id: string }>(query)).filter(({ id }) => !isWritten.has(id));
      addRows(
        writes.removals,
        table.name,
        ids.map(({ id }) => ({ workspace_id, id })),
      );
    }
    for (const { table, query } of rows ? LASTING : []) {
      for (const record of await readUnfilled(db, workspace_id, () => find<RecordRow>(query))) {
        if (isWritten.has(record.id)) continue;
        const { packed } = (rows as RunRows).put(table, record);
        addRows(writes.rewrites, table.name, [{ workspace_id, id: record.id, record: packed }]);
      }
    }
    const unused = (await db.gathered<{ id: string }>(BLOB_IDS, run_id)).filter(({ id }) => !rows?.blobs.has(id));
    addRows(
      writes.removals,
      "blobs",
      unused.map(({ id }) => ({ run_id, id })),
    );
  }

  await Promise.all([...batch.forgotten.values()].map(forget));
}

const ALL_OF_RUN = [ACTIONS, APPROVALS].map((table: Table) => ({ table, query: ofRun(table, "id", "true") }));

/** The ids of the records that a cache must drop once the writes have landed. */
export function staleIds({ rewrites, removals }: Writes): string[] {
  return [...rewrites, ...removals].flatMap(({ rows }) => rows.flatMap(({ id }) => (typeof id === "string" ? id : [])));
}

/** What a commit's listeners are told. */
export function noticeOf({ batches, entities }: Applied): Notice {
  return {
    source: "own",
    runs: batches.flatMap((batch) => [...batch.runs.changed.values()]),
    entries: batches.flatMap((batch) => batch.entries),
    taken: new Set(batches.flatMap((batch) => [...batch.taken])),
    entities: [...entities.changed.values()].map(({ key }) => key),
    written: {
      action: (id): ActionRecord | undefined => batches.flatMap(({ actions }) => actions.changed.get(id) ?? [])[0],
      approval: (id): ApprovalRecord | undefined =>
        batches.flatMap(({ approvals }) => approvals.changed.get(id) ?? [])[0],
    },
  };
}
