import { type ActionRecord, repeatableAt } from "../../domain/action.js";
import { type ApprovalRecord, decidedAfterMs } from "../../domain/approval.js";
import type { FactRecord } from "../../domain/fact.js";
import { stringifyJson } from "../../domain/json.js";
import type { RunRecord } from "../../domain/run.js";
import type { ThreadRecord } from "../../domain/thread.js";
import type { Batch, Overlay } from "../batch/batch.js";
import type { EntityChanges } from "../batch/entities.js";
import { type Database, escaped, type SqlValue } from "./database.js";
import { feedEnd } from "./reader.js";
import type { WrittenRow } from "./recent-rows.js";

type Columns<Row> = Record<string, (row: Row) => SqlValue>;

/** Writes a table's changed rows. An update names only the columns that can change, which spares the other indexes. */
function table<Row extends WrittenRow["row"]>(name: string, fixed: Columns<Row>, changing: Columns<Row>) {
  const inserted = [...Object.keys(fixed), ...Object.keys(changing), "record", "workspace_id", "id"];
  const insert = {
    sql: `INSERT INTO ${name} (${inserted.join(", ")}) VALUES (${inserted.map(() => "?").join(", ")})`,
    columns: [...Object.values(fixed), ...Object.values(changing)],
  };
  const update = {
    sql: `UPDATE ${name} SET ${[...Object.keys(changing), "record"].join(" = ?, ")} = ? WHERE workspace_id = ? AND id = ?`,
    columns: Object.values(changing),
  };
  return (db: Database, rows: Overlay<Row>): WrittenRow[] =>
    [...rows.changed.values()].map((row) => {
      const { sql, columns } = rows.added.has(row.id) ? insert : update;
      const record = stringifyJson(row);
      db.run(sql, ...columns.map((column) => column(row)), record, row.workspace_id, row.id);
      return { table: name, row, size: record.length };
    });
}

const writeRuns = table<RunRecord>(
  "runs",
  {
    kind: (run) => run.kind,
    actor_id: (run) => escaped(run.actor.id),
    agent: (run) => escaped(run.agent),
    workflow_id: (run) => escaped(run.workflow_id),
    thread_id: (run) => run.thread_id,
    turn: (run) => run.turn,
    parent_id: (run) => run.parent_id,
    started_by: (run) => run.started_by,
    app_actor_id: (run) => (run.acts_for ? escaped(run.actor.id) : null),
  },
  {
    status: (run) => run.status,
    phase: (run) => run.phase,
    epoch: (run) => run.epoch,
    wake_at_ms: ({ checkpoint }) => (checkpoint?.wake_at_ms == null ? null : Math.ceil(checkpoint.wake_at_ms)),
    input_tokens: (run) => run.usage.input_tokens,
    output_tokens: (run) => run.usage.output_tokens,
    cost_usd: (run) => run.usage.cost_usd,
  },
);

const inTree: Columns<ActionRecord | ApprovalRecord> = {
  run_id: (row) => row.run_id,
  root_run_id: (row) => row.root_run_id,
  tool: (row) => escaped(row.tool),
};

const writeActions = table<ActionRecord>(
  "actions",
  { ...inTree, actor_id: (action) => escaped(action.actor.id), created_at: (action) => action.created_at },
  {
    side_effect: (action) => action.side_effect,
    status: (action) => action.status,
    approval_id: (action) => action.approval_id,
    decided_by: (action) => JSON.stringify(action.decided_by.map((id) => escaped(id))),
    target_key: (action) => action.target_key,
    lock_turn: (action) => (action.lock === null ? null : action.lock_turn),
    repeat_key: (action) => action.repeat_key,
    repeatable_at_ms: repeatableAt,
  },
);

const writeApprovals = table<ApprovalRecord>("approvals", inTree, {
  status: (approval) => approval.status,
  edited: ({ decisions }) => Number(decisions.some(({ decision }) => decision === "edit")),
  decided_after_ms: decidedAfterMs,
});
const writeThreads = table<ThreadRecord>("threads", {}, {});

/** Gives the rows that it wrote. */
export function writeBatch(db: Database, batch: Batch): WrittenRow[] {
  const workspace = batch.workspaceId;
  const written = [
    ...writeRuns(db, batch.runs),
    ...writeActions(db, batch.actions),
    ...writeApprovals(db, batch.approvals),
    ...writeThreads(db, batch.threads),
  ];
  for (const entry of batch.entries) {
    if ("seq" in entry && !batch.runs.changed.get(entry.run_id)?.forgotten) writeFact(db, workspace, entry);
  }
  for (const { hash, body } of batch.definitions.values()) {
    if (db.get("SELECT 1 FROM definitions WHERE workspace_id = ? AND id = ?", workspace, hash)) continue;
    db.run("INSERT INTO definitions VALUES (?, ?, ?)", workspace, hash, stringifyJson(body));
  }
  for (const request of batch.requests.values()) {
    db.run(
      "INSERT INTO requests VALUES (?, ?, ?, ?)",
      workspace,
      escaped(request.key),
      batch.at,
      stringifyJson(request),
    );
  }
  if (batch.feed.length > 0) {
    const lastPosition = feedEnd(db, workspace) + batch.feed.length;
    db.run("INSERT INTO feed VALUES (?, ?, ?)", workspace, lastPosition, JSON.stringify(batch.feed));
  }
  return written;
}

/** Gives the ids of the rows that it removed. The record of writes and decisions stays. */
export function eraseBatch(db: Database, { workspaceId, forgotten, deletedThreads }: Batch): string[] {
  const erased = [...deletedThreads];
  for (const id of deletedThreads) db.run("DELETE FROM threads WHERE workspace_id = ? AND id = ?", workspaceId, id);
  for (const run of forgotten.values()) {
    db.run("DELETE FROM facts WHERE run_id = ?", run.id);
    const sql = `DELETE FROM actions WHERE root_run_id = ? AND run_id = ? AND side_effect = 'read' AND approval_id IS NULL RETURNING id`;
    for (const { id } of db.all<{ id: string }>(sql, run.root_run_id, run.id)) erased.push(id);
  }
  return erased;
}

export function writeEntities(db: Database, { changed }: EntityChanges): void {
  for (const { key, entity } of changed.values()) {
    const place = [key.workspace_id, key.kind, escaped(key.id)];
    if (!entity) db.run("DELETE FROM entities WHERE workspace_id = ? AND kind = ? AND id = ?", ...place);
    else
      db.run(
        "REPLACE INTO entities VALUES (?, ?, ?, ?, ?, ?)",
        ...place,
        escaped(entity.parent),
        entity.due_at_ms,
        stringifyJson(entity),
      );
  }
}

function writeFact(db: Database, workspace: string, fact: FactRecord): void {
  const { position, run_id, root_run_id, seq, type, at, is_signal, signals, key, data, internal } = fact;
  const body = stringifyJson({ key, data, internal });
  const sql = "INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
  db.run(sql, position, workspace, run_id, root_run_id, seq, type, at, Number(is_signal), signals, body);
}
