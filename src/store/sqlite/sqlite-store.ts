import { parseJson } from "../../domain/json.js";
import { applyChanges } from "../batch/apply.js";
import type { Tables } from "../batch/batch.js";
import { Listeners, noticeOf } from "../notices.js";
import { refuse } from "../refusal.js";
import { acrossWorkspaces } from "../sql/across-workspaces.js";
import type { Queries, SqlValue } from "../sql/queries.js";
import { sqlReader } from "../sql/reader.js";
import { RecentRows } from "../sql/recent-rows.js";
import type { DueRun, Store } from "../store.js";
import { type Database, openDatabase } from "./database.js";
import { eraseBatch, writeBatch, writeEntities } from "./writer.js";

// One process owns the file, so a lease is either this engine's own or a dead one's.
const DUE = `
  SELECT workspace_id, id AS run_id, epoch FROM runs WHERE phase <> 'closed' AND phase IN ('queued', 'driven')
  UNION ALL
  SELECT workspace_id, id, epoch FROM runs WHERE phase <> 'closed' AND phase = 'parked' AND wake_at_ms <= ?
  LIMIT +?`;

function queriesOf(db: Database, recent: RecentRows): Queries {
  return {
    all: async (sql, ...values) => db.all(sql, ...values),
    records: async <Row>(table: string, sql: string, workspace: string, ...values: SqlValue[]) =>
      db
        .all<{ id: string; record: string }>(sql, workspace, ...values)
        .map(({ id, record }) => (recent.get(table, workspace, id) ?? parseJson(record)) as Row),
    recent: (table, workspace, id) => recent.get(table, workspace, id),
    dialect: {
      bodyField: (name) => `record ->> '$.body.${name}'`,
      isDecidedBy: "? IN (SELECT value FROM json_each(decided_by))",
      insertion: "rowid",
    },
  };
}

/** `file` may be ":memory:". */
export function openSqliteStore(file: string): Store {
  const db = openDatabase(file);
  const listeners = new Listeners();
  const recent = new RecentRows();
  const queries = queriesOf(db, recent);
  const readers = new Map<string, Tables>();
  let position = db.get<{ last: number | null }>("SELECT max(position) AS last FROM facts")?.last ?? 0;

  function tablesOf(workspaceId: string): Tables {
    const reader = readers.get(workspaceId) ?? sqlReader(queries, workspaceId);
    readers.set(workspaceId, reader);
    return reader;
  }

  return {
    async commit(changes, options) {
      const applied = await applyChanges(changes, tablesOf, options).catch(refuse);
      const { conflicts, batches, entities } = applied;
      const { notice, lastPosition } = noticeOf(applied, position);
      position = lastPosition;
      // The transaction is synchronous, so no read on this connection ever sees half of it.
      const { written, erased } = db.transaction(() => {
        writeEntities(db, entities);
        return {
          written: batches.flatMap((batch) => writeBatch(db, batch)),
          erased: batches.flatMap((batch) => eraseBatch(db, batch)),
        };
      });
      for (const row of written) recent.keep(row);
      for (const id of erased) recent.drop(id);
      listeners.tell(notice);
      return conflicts;
    },
    watch: (listener) => listeners.add(listener),
    doubt: () => listeners.doubt(),
    in: tablesOf,
    due: async (_owner, nowMs, limit) => db.all<DueRun>(DUE, nowMs, limit),
    ...acrossWorkspaces(queries),
    copyTo: db.copyTo,
    close: async () => db.close(),
  };
}
