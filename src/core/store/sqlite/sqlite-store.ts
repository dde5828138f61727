// The store on one SQLite file, which one process owns.
import { statfsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { OnceoverError } from "../../../lib/errors.js";
import { megabytes } from "../../../lib/text.js";
import { type Applied, applyChanges, dispatchesWrite } from "../../commit/apply.js";
import type { CommitOptions, Tables } from "../../commit/batch.js";
import type { Change, Conflict } from "../../model/change.js";
import { SYSTEM_WORKSPACE } from "../../model/entity.js";
import { MEMORY } from "../data-folder.js";
import { RoomCheck } from "../room.js";
import { linkedRows } from "../sql/chain.js";
import { acrossWorkspaces, sqlReader } from "../sql/reader.js";
import { RecentRecords } from "../sql/records.js";
import type { Queries, Row, Rows } from "../sql/tables.js";
import { DROP_OLD_TABLES, moveOldRows, type Report, upgradeNotice, upgradeStopped } from "../sql/upgrade.js";
import {
  addRows,
  isByContent,
  noticeOf,
  type Put,
  rowOf,
  staleIds,
  trimSql,
  type Writes,
  writesOf,
} from "../sql/writes.js";
import { type DueRun, Listeners, type Progress, refuse, type Store } from "../store.js";
import { type Database, formatOf, openDatabase } from "./database.js";
import { FilePlace, writeMark } from "./file-place.js";
import { MIGRATIONS } from "./migrations.js";

// One process owns the file, so every lease belongs to this engine or to one that has died.
const DUE = `
  SELECT workspace_id, id AS run_id, epoch FROM runs WHERE phase <> 'closed' AND phase IN ('queued', 'driven')
  UNION ALL
  SELECT workspace_id, id, epoch FROM runs WHERE phase <> 'closed' AND phase = 'parked' AND wake_at_ms <= ?
  LIMIT +?`;

function queriesOf(db: Database, recent: RecentRecords): Queries {
  const all: Queries["all"] = async (query, ...values) => db.all(query.sqlite, ...values);
  return { all, gathered: all, recent, isRecentCurrent: true };
}

const LEAST_FREE_BYTES = 1e6;

/** Whether a commit removes something that a person expects to be gone from the disk, such as a secret's old value. */
const deletes = ({ batches, entities }: Applied) =>
  batches.some(
    ({ forgotten, deletedThreads, removed }) => forgotten.size + deletedThreads.size + removed.audit.length > 0,
  ) ||
  [...entities.changed.values()].some(
    ({ entity }) => !entity || (entity.version > 0 && entity.kind.endsWith("secret")),
  );

/** Some file systems do not say, and have no blocks. */
function freeBytesBeside(file: string): number {
  const { blocks, bavail, bsize } = statfsSync(dirname(file));
  return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
}

function tryWriting(db: Database, file: string | undefined, rows: string[]): void {
  if (file !== undefined && freeBytesBeside(file) < LEAST_FREE_BYTES) throw new Error("the disk is full");
  db.transaction(() => {
    db.run("INSERT INTO definitions VALUES (?, 'room', ?)", SYSTEM_WORKSPACE, rows.join(""));
    db.run("DELETE FROM definitions WHERE workspace_id = ? AND id = 'room'", SYSTEM_WORKSPACE);
  });
}

const hasOldTables = (db: Database) => db.get("SELECT 1 FROM data.sqlite_schema WHERE name = 'old_runs'") !== undefined;

function bytesInUse(db: Database): number {
  const pragma = (name: string) => db.get<Record<string, number>>(`PRAGMA data.${name}`)?.[name] ?? 0;
  return (pragma("page_count") - pragma("freelist_count")) * pragma("page_size");
}

/** The log, which grows to about this much between two checkpoints. */
const LOG_BYTES = 20e6;

/** New rows take the pages that old rows have left, so the file itself grows little, if at all. */
async function upgrade(db: Database, file: string, report: Report): Promise<void> {
  const { size } = statSync(file);
  const [room, free] = [size / 2 + Math.min(2 * size, LOG_BYTES), freeBytesBeside(file)];
  if (free < room) {
    const lack = `That needs up to ${megabytes(room)} of free space, and its disk has ${megabytes(free)}`;
    throw new OnceoverError("data_unreadable", `${file} must be upgraded. ${lack}. Make room, and start again.`);
  }
  report(upgradeNotice(room));
  const commit = async (removals: Rows[], inserts: Rows[]) => {
    db.transaction(() => writeRows(db, removals, inserts));
    // A signal's handler, and a host's own work, must get their turn.
    await new Promise(setImmediate);
  };
  try {
    db.migrate();
    await moveOldRows({ db: queriesOf(db, new RecentRecords()), commit }, report);
    db.transaction(() => db.script(DROP_OLD_TABLES));
  } catch (error) {
    throw upgradeStopped(file, error);
  }
  // See `FilePlace.claim`. SQLite builds the new file in a temporary one, and then copies it in through the log.
  const needs = `That needs up to ${megabytes(2 * bytesInUse(db) + LOG_BYTES)} of free space, or else it waits for the next start`;
  report(`Before the file is first served it is rewritten, to shrink it and to erase deleted text. ${needs}.`);
}

/** Opens a file of any released format, and first upgrades an old one. */
export async function openSqliteFile(file: string, report: Report): Promise<Store & { place: FilePlace }> {
  const db = openDatabase(file);
  try {
    if (formatOf(db) < MIGRATIONS.length || hasOldTables(db)) await upgrade(db, file, report);
    return openSqliteStore(file, db);
  } catch (error) {
    db.close();
    throw error;
  }
}

/** Writes a backup of the data in whatever format it has. */
export async function copyDatabase(db: Database, target: string, onProgress?: Progress): Promise<void> {
  await db.copyTo(target, onProgress);
  // Writing the mark also syncs the copy to the disk, which SQLite's backup does not do.
  const copy = openDatabase(target);
  try {
    writeMark(copy, { kind: "backup" });
  } finally {
    copy.close();
  }
}

/** `file` is new, ":memory:", or in the latest format. */
export function openSqliteStore(file: string, db = openDatabase(file)): Store & { place: FilePlace } {
  const path = file === MEMORY ? undefined : resolve(file);
  const place = new FilePlace(db, path);
  const room = new RoomCheck((rows) => tryWriting(db, path, rows));
  let hasChanged = false;
  const listeners = new Listeners();
  const recent = new RecentRecords();
  const queries = queriesOf(db, recent);
  const readers = new Map<string, Tables>();
  const hasDefinition = (workspaceId: string, hash: string) =>
    db.get("SELECT 1 FROM definitions WHERE workspace_id = ? AND id = ?", workspaceId, hash) !== undefined;

  function tablesOf(workspaceId: string): Tables {
    const reader = readers.get(workspaceId) ?? sqlReader(queries, workspaceId);
    readers.set(workspaceId, reader);
    return reader;
  }

  async function commit(changes: readonly Change[], options: CommitOptions): Promise<(Conflict | null)[]> {
    const applied = await applyChanges(changes, tablesOf, options).catch(refuse);
    const writes = await writesOf(applied, queries, hasDefinition).catch(refuse);
    if (writes.chain.length > 0) addRows(writes.inserts, "chain", await linkedRows(queries, writes.chain));
    // The transaction is synchronous, so no read on this connection ever sees half of it.
    const write = () => writeAll(db, writes);
    if (dispatchesWrite(applied)) place.counted(write);
    else db.transaction(write);
    hasChanged = true;
    if (deletes(applied)) db.purge(changes.some(({ delete_thread }) => delete_thread !== undefined));
    for (const put of writes.puts) recent.keep(put);
    for (const id of staleIds(writes)) recent.drop(id);
    listeners.tell(noticeOf(applied));
    return applied.conflicts;
  }

  return {
    commit: (changes, options) => commit(changes, options).catch(room.noteFailure),
    watch: (listener) => listeners.add(listener),
    announceGap: () => listeners.announceGap(),
    in: tablesOf,
    due: async (_owner, nowMs, limit) => db.all<DueRun>(DUE, nowMs, limit),
    ...acrossWorkspaces(queries),
    place,
    checkRoom: () => room.check(),
    copyTo: (target, onProgress) => copyDatabase(db, target, onProgress),
    async close() {
      try {
        if (hasChanged) place.counted(() => {});
      } catch {
        // A full disk must not keep the server from stopping.
      }
      db.close();
    },
  };
}

const insertions = new Map<string, string>();

function onConflict(table: string): string {
  if (table === "counters") return "ON CONFLICT DO UPDATE SET value = value + excluded.value";
  return isByContent(table) ? "ON CONFLICT DO NOTHING" : "";
}

function insertionOf(table: string, row: Row): string {
  const names = Object.keys(row);
  return `INSERT INTO ${table} (${names.join(", ")}) VALUES (${names.map(() => "?").join(", ")}) ${onConflict(table)}`;
}

/** A commit's rows of one table always have the same columns, so its statement is made once. */
function insert(db: Database, table: string, row: Row): void {
  if (!insertions.has(table)) insertions.set(table, insertionOf(table, row));
  db.run(insertions.get(table) as string, ...Object.values(row));
}

export function writeRows(db: Database, removals: readonly Rows[], inserts: readonly Rows[]): void {
  for (const { table, rows } of removals) {
    const sql = `DELETE FROM ${table} WHERE ${Object.keys(rows[0] ?? {}).join(" = ? AND ")} = ?`;
    for (const row of rows) db.run(sql, ...Object.values(row));
  }
  for (const { table, rows } of inserts) {
    const sql = insertionOf(table, rows[0] ?? {});
    for (const row of rows) db.run(sql, ...Object.values(row));
  }
}

/** SQLite rewrites the indexes of every column that an update sets, so this sets only the columns that changed. */
function update(db: Database, { table, record, packed }: Put, before: Row): void {
  const after = table.changing(record);
  const values = [];
  let set = "";
  for (const name in after) {
    if (after[name] === before[name]) continue;
    set += `${name} = ?, `;
    values.push(after[name] ?? null);
  }
  const sql = `UPDATE ${table.name} SET ${set}record = ? WHERE workspace_id = ? AND id = ?`;
  db.run(sql, ...values, packed, record.workspace_id, record.id);
}

const INSERT_FEED = `INSERT INTO feed
  VALUES (?1, ?2 + coalesce((SELECT max(position) FROM feed WHERE workspace_id = ?1), 0), ?3)`;

function writeAll(db: Database, writes: Writes): void {
  for (const put of writes.puts) {
    if (put.before) update(db, put, put.table.changing(put.before));
    else insert(db, put.table.name, rowOf(put));
  }
  for (const { table, rows } of writes.inserts) for (const row of rows) insert(db, table, row);
  for (const row of writes.counters) insert(db, "counters", row);
  for (const row of writes.entities) db.run("REPLACE INTO entities VALUES (?, ?, ?, ?, ?, ?)", ...Object.values(row));
  for (const { workspace_id, count, entries } of writes.feed) db.run(INSERT_FEED, workspace_id, count, entries);
  for (const { table, rows } of writes.rewrites) {
    const sql = `UPDATE ${table} SET record = ?3 WHERE workspace_id = ?1 AND id = ?2`;
    for (const row of rows) db.run(sql, ...Object.values(row));
  }
  writeRows(db, writes.removals, []);
  for (const { table, workspace_id, position } of writes.trims) {
    for (const sql of trimSql(table, "?", "?")) db.run(sql, workspace_id, position);
  }
}
