import { type ActionRecord, STILL_OPEN } from "../../domain/action.js";
import type { ApprovalRecord } from "../../domain/approval.js";
import { DEFAULT_OWNER } from "../../domain/caller.js";
import type { Entity } from "../../domain/entity.js";
import type { FactRecord } from "../../domain/fact.js";
import { parseJson } from "../../domain/json.js";
import type { RunRecord, RunStatus } from "../../domain/run.js";
import type { Tables } from "../batch/batch.js";
import type { FeedEntry, Page, Subtree, Whose } from "../store.js";
import { type Database, escaped, type SqlValue } from "./database.js";
import type { RecentRows } from "./recent-rows.js";
import { sqliteTotals } from "./totals.js";

type FactRow = Omit<FactRecord, "key" | "data" | "internal" | "is_signal"> & { is_signal: number; body: string };

function factOf({ body, is_signal, ...columns }: FactRow): FactRecord {
  return { ...columns, is_signal: is_signal === 1, ...(parseJson(body) as object) } as FactRecord;
}

const SUBTREE = `run_id IN (
  WITH RECURSIVE subtree(id) AS (SELECT ? UNION ALL SELECT runs.id FROM runs JOIN subtree ON parent_id = subtree.id)
  SELECT id FROM subtree)`;

const OPENS_THREAD = "turn = 0 AND EXISTS (SELECT 1 FROM threads WHERE workspace_id = ? AND id = runs.thread_id)";

const FEED_ROWS_AT_ONCE = 64;

/** SQL conditions with one parameter each. Those whose value is undefined are left out. */
type Conditions = Record<string, string | undefined>;

/** How to find someone's runs. The first owner's have no index: the library starts them all, and would pay for it. */
function runsOf(whose: Whose): { index: string; sql: string; value: string } {
  if ("app_actor_id" in whose) return { index: "actor", sql: "app_actor_id = ?", value: whose.app_actor_id };
  const value = whose.started_by;
  if (value === DEFAULT_OWNER.id) return { index: "id", sql: "started_by = ?", value };
  return { index: "starter", sql: "started_by = ? AND started_by <> 'owner'", value };
}

// The planner has no statistics to go by, so each query names the index that bounds its work.
// A limit is written `+?` because SQLite plans a statement afresh each time that a bare `LIMIT ?` is bound.
export function sqliteReader(db: Database, recent: RecentRows, workspace: string): Tables {
  function records<Row>(from: string, where: string, ...values: SqlValue[]): Row[] {
    const [table = ""] = from.split(" ", 1);
    const sql = `SELECT id, record FROM ${from} WHERE workspace_id = ? AND ${where}`;
    const rows = db.all<{ id: string; record: string }>(sql, workspace, ...values);
    return rows.map(({ id, record }) => (recent.get(table, workspace, id) ?? parseJson(record)) as Row);
  }

  function byId<Row>(table: string): (id: string) => Promise<Row | undefined> {
    const sql = `SELECT record FROM ${table} WHERE workspace_id = ? AND id = ?`;
    return async (id) => {
      const known = recent.get(table, workspace, id);
      if (known) return known as Row;
      const row = db.get<{ record: string }>(sql, workspace, escaped(id));
      return row && (parseJson(row.record) as Row);
    };
  }

  function list<Row>(table: string, index: string, conditions: Conditions, { order, cursor, limit }: Page): Row[] {
    const given = Object.entries({ [order === "asc" ? "id > ?" : "id < ?"]: cursor, ...conditions }).flatMap(
      ([sql, value]) => (value === undefined ? [] : [{ sql, value: escaped(value) }]),
    );
    const where = `${["1", ...given.map(({ sql }) => sql)].join(" AND ")} ORDER BY id ${order} LIMIT +?`;
    return records(`${table} INDEXED BY ${table}_by_${index}`, where, ...given.map(({ value }) => value), limit);
  }

  function listUnder<Row>(
    table: string,
    { under, whose }: { under?: Subtree; whose?: Whose },
    conditions: Conditions,
    page: Page,
  ): Row[] {
    if (whose) {
      const { index, sql, value } = runsOf(whose);
      const theirs = `root_run_id IN (SELECT id FROM runs INDEXED BY runs_by_${index} WHERE workspace_id = ?1 AND ${sql})`;
      return list(table, "tree", { ...conditions, [theirs]: value }, page);
    }
    if (!under) return list(table, conditions["status = ?"] ? "status" : "id", conditions, page);
    const branch = under.id === under.root_run_id ? undefined : under.id;
    return list(table, "tree", { "root_run_id = ?": under.root_run_id, [SUBTREE]: branch, ...conditions }, page);
  }

  function ofRun<Row>(table: string, run: Subtree, statuses: string): Row[] {
    const where = `root_run_id = ? AND run_id = ? AND status IN (${statuses}) ORDER BY id`;
    return records(`${table} INDEXED BY ${table}_by_tree`, where, run.root_run_id, run.id);
  }

  const count = (from: string, where: string) =>
    db.get<{ n: number }>(`SELECT count(*) AS n FROM ${from} WHERE workspace_id = ? AND ${where}`, workspace)?.n ?? 0;

  return {
    ...sqliteTotals(db, workspace),
    run: byId("runs"),
    action: byId("actions"),
    approval: byId("approvals"),
    thread: byId("threads"),
    request: byId("requests"),
    definition: byId("definitions"),
    entity: async <Body>(kind: string, id: string) =>
      records<Entity<Body>>("entities", "kind = ? AND id = ?", kind, escaped(id))[0],

    async entities(kind, { parent, where = {}, since, until }, page) {
      const conditions = {
        "kind = ?": kind,
        "parent = ?": parent,
        ...Object.fromEntries(Object.entries(where).map(([field, text]) => [`record ->> '$.body.${field}' = ?`, text])),
        "record ->> '$.body.at' >= ?": since,
        "record ->> '$.body.at' < ?": until,
      };
      return list("entities", parent === undefined ? "id" : "parent", conditions, page);
    },

    async runs({ status, agent, workflow_id, thread_id, parent_id, kind, actor, opens_thread, whose }, page) {
      const theirs = whose && runsOf(whose);
      const index = thread_id ? "thread" : parent_id ? "parent" : (theirs?.index ?? (status ? "status" : "id"));
      const conditions = {
        ...(theirs && { [theirs.sql]: theirs.value }),
        "status = ?": status,
        "agent = ?": agent,
        "workflow_id = ?": workflow_id,
        "thread_id = ?": thread_id,
        "coalesce(parent_id, '') = ?": parent_id === null ? "" : undefined,
        "parent_id = ?": parent_id ?? undefined,
        "kind = ?": kind,
        "actor_id = ?": actor,
        [OPENS_THREAD]: opens_thread ? workspace : undefined,
      };
      return list<RunRecord>("runs", index, conditions, page);
    },

    async actions(filter, page) {
      const conditions = {
        "status = ?": filter.status,
        "tool = ?": filter.tool,
        "side_effect = ?": filter.side_effect,
        "actor_id = ?": filter.actor,
        "? IN (SELECT value FROM json_each(decided_by))": filter.decided_by,
        "created_at >= ?": filter.since,
        "created_at < ?": filter.until,
      };
      return listUnder<ActionRecord>("actions", filter, conditions, page);
    },

    approvals: async ({ status, tool, ...scope }, page) =>
      listUnder<ApprovalRecord>("approvals", scope, { "status = ?": status, "tool = ?": tool }, page),

    liveChildren: async (runId) =>
      records("runs INDEXED BY runs_by_parent", "parent_id = ? AND status IN ('queued', 'running', 'waiting')", runId),
    openActions: async (run) => ofRun("actions", run, "'pending', 'ready', 'dispatched', 'uncertain'"),
    pendingApprovals: async (run) => ofRun("approvals", run, "'pending'"),

    async twins(repeatKey, sinceMs) {
      const where = `repeat_key = ? AND repeatable_at_ms >= ? AND repeatable_at_ms <= ?
        ORDER BY repeatable_at_ms DESC, rowid DESC LIMIT 1`;
      const latest = (fromMs: number, toMs: number) =>
        records<ActionRecord>("actions INDEXED BY actions_by_repeat", where, repeatKey, fromMs, toMs)[0];
      const newest = latest(sinceMs, STILL_OPEN);
      return newest?.settled_at === null ? { open: newest, sent: latest(sinceMs, STILL_OPEN - 1) } : { sent: newest };
    },

    targetQueue: async (targetKey, limit) =>
      records("actions", "target_key = ? AND lock_turn IS NOT NULL ORDER BY lock_turn LIMIT +?", targetKey, limit),

    async lastLockTurn(targetKey) {
      const sql =
        "SELECT max(lock_turn) AS turn FROM actions WHERE workspace_id = ? AND target_key = ? AND lock_turn IS NOT NULL";
      return db.get<{ turn: number | null }>(sql, workspace, targetKey)?.turn ?? 0;
    },

    async journal(runId, afterSeq, limit) {
      const sql = "SELECT * FROM facts WHERE workspace_id = ? AND run_id = ? AND seq > ? ORDER BY seq LIMIT +?";
      return db.all<FactRow>(sql, workspace, escaped(runId), afterSeq, limit).map(factOf);
    },

    async treeJournal(rootRunId, afterPosition, limit) {
      const sql = `SELECT * FROM facts WHERE workspace_id = ?1 AND position IN (
        SELECT * FROM (SELECT position FROM facts INDEXED BY facts_by_run
          WHERE run_id = ?2 AND position > ?3 ORDER BY seq LIMIT +?4)
        UNION ALL
        SELECT * FROM (SELECT position FROM facts INDEXED BY facts_of_children
          WHERE root_run_id = ?2 AND root_run_id <> run_id AND position > ?3 ORDER BY position LIMIT +?4)
      ) ORDER BY position LIMIT +?4`;
      return db.all<FactRow>(sql, workspace, escaped(rootRunId), afterPosition, limit).map(factOf);
    },

    async messages(threadId, beforeTurn) {
      const sql = `SELECT facts.* FROM runs INDEXED BY runs_by_thread CROSS JOIN facts ON facts.run_id = runs.id
        WHERE runs.workspace_id = ? AND thread_id = ? AND turn < ? AND type = 'message' ORDER BY turn, seq`;
      return db.all<FactRow>(sql, workspace, escaped(threadId), beforeTurn).map(factOf);
    },

    async lastOnThread(threadId, beforeTurn, type) {
      const sql = `SELECT facts.* FROM runs INDEXED BY runs_by_thread CROSS JOIN facts ON facts.run_id = runs.id
        WHERE runs.workspace_id = ? AND thread_id = ? AND turn < ? AND type = ? ORDER BY turn DESC, seq DESC LIMIT 1`;
      return db.all<FactRow>(sql, workspace, escaped(threadId), beforeTurn, type).map(factOf)[0];
    },

    async feed(afterPosition) {
      const sql = "SELECT * FROM feed WHERE workspace_id = ? AND last_position > ? ORDER BY last_position LIMIT +?";
      const rows = db.all<{ last_position: number; entries: string }>(sql, workspace, afterPosition, FEED_ROWS_AT_ONCE);
      return rows
        .flatMap(({ last_position, entries }) =>
          (JSON.parse(entries) as FeedEntry[]).map((entry, index, all) => ({
            position: last_position - all.length + index + 1,
            entry,
          })),
        )
        .filter(({ position }) => position > afterPosition);
    },

    feedEnd: async () => feedEnd(db, workspace),

    async counts() {
      const sql = "SELECT status, count(*) AS n FROM runs WHERE workspace_id = ? GROUP BY status";
      const byStatus = db.all<{ status: RunStatus; n: number }>(sql, workspace);
      return {
        runs: Object.fromEntries(byStatus.map(({ status, n }) => [status, n])),
        approvals_pending: count("approvals", "status = 'pending'"),
        actions_uncertain: count("actions", "status = 'uncertain'"),
        checkpoints: count("runs INDEXED BY runs_unclosed", "phase <> 'closed' AND phase = 'parked'"),
        facts: count("facts", "1"),
      };
    },
  };
}

export function feedEnd(db: Database, workspace: string): number {
  const sql = "SELECT max(last_position) AS position FROM feed WHERE workspace_id = ?";
  return db.get<{ position: number | null }>(sql, workspace)?.position ?? 0;
}
