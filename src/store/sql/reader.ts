import { type ActionRecord, STILL_OPEN } from "../../domain/action.js";
import type { ApprovalRecord } from "../../domain/approval.js";
import { DEFAULT_OWNER } from "../../domain/caller.js";
import type { RequestRecord } from "../../domain/change.js";
import type { Entity } from "../../domain/entity.js";
import type { UsedKey } from "../../domain/forgetting.js";
import type { RunRecord, RunStatus } from "../../domain/run.js";
import type { Tables } from "../batch/batch.js";
import type { ActionFilter, FeedEntry, Page, Subtree, Whose } from "../store.js";
import { sqlJournals } from "./journals.js";
import { escaped, type Queries, type SqlValue } from "./queries.js";
import { sqlTotals } from "./totals.js";

const SUBTREE = `run_id IN (
  WITH RECURSIVE subtree(id) AS (SELECT id FROM runs WHERE workspace_id = ?1 AND id = ?
    UNION ALL SELECT runs.id FROM runs JOIN subtree ON parent_id = subtree.id)
  SELECT id FROM subtree)`;

const OPENS_THREAD = "turn = 0 AND EXISTS (SELECT 1 FROM threads WHERE workspace_id = ? AND id = runs.thread_id)";

export const FEED_END = "SELECT max(last_position) AS n FROM feed WHERE workspace_id = ?";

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

// SQLite's planner has no statistics to go by, so each query names the index that bounds its work.
// A limit is written `+?` because SQLite plans a statement afresh each time that a bare `LIMIT ?` is bound.
export function sqlReader(db: Queries, workspace: string): Tables {
  function records<Row>(from: string, where: string, ...values: SqlValue[]): Promise<Row[]> {
    const [table = ""] = from.split(" ", 1);
    return db.records(
      table,
      `SELECT id, record FROM ${from} WHERE workspace_id = ? AND ${where}`,
      workspace,
      ...values,
    );
  }

  function byId<Row>(table: string): (id: string) => Promise<Row | undefined> {
    return async (id) => (db.recent(table, workspace, id) ?? (await records(table, "id = ?", escaped(id)))[0]) as Row;
  }

  /** What a query gives as `n`, or 0. */
  const number = async (sql: string, ...values: SqlValue[]) =>
    (await db.all<{ n: number | null }>(sql, workspace, ...values))[0]?.n ?? 0;

  function list<Row>(
    table: string,
    index: string,
    conditions: Conditions,
    { order, cursor, limit }: Page,
  ): Promise<Row[]> {
    const given = Object.entries({ [order === "asc" ? "id > ?" : "id < ?"]: cursor, ...conditions }).flatMap(
      ([sql, value]) => (value === undefined ? [] : [{ sql, value: escaped(value) }]),
    );
    const where = `${["true", ...given.map(({ sql }) => sql)].join(" AND ")} ORDER BY id ${order} LIMIT +?`;
    return records(`${table} INDEXED BY ${table}_by_${index}`, where, ...given.map(({ value }) => value), limit);
  }

  function listUnder<Row>(
    table: string,
    { under, is_own, whose }: Pick<ActionFilter, "under" | "is_own" | "whose">,
    conditions: Conditions,
    page: Page,
  ): Promise<Row[]> {
    if (whose) {
      const { index, sql, value } = runsOf(whose);
      const theirs = `root_run_id IN (SELECT id FROM runs INDEXED BY runs_by_${index} WHERE workspace_id = ?1 AND ${sql})`;
      return list(table, "tree", { ...conditions, [theirs]: value }, page);
    }
    if (!under) return list(table, conditions["status = ?"] ? "status" : "id", conditions, page);
    const branch = under.id === under.root_run_id && !is_own ? undefined : under.id;
    return list(
      table,
      "tree",
      { "root_run_id = ?": under.root_run_id, [is_own ? "run_id = ?" : SUBTREE]: branch, ...conditions },
      page,
    );
  }

  function ofRun<Row>(table: string, run: Subtree, statuses: string): Promise<Row[]> {
    const where = `root_run_id = ? AND run_id = ? AND status IN (${statuses}) ORDER BY id`;
    return records(`${table} INDEXED BY ${table}_by_tree`, where, run.root_run_id, run.id);
  }

  const count = (from: string, where: string) =>
    number(`SELECT count(*) AS n FROM ${from} WHERE workspace_id = ? AND ${where}`);

  return {
    ...sqlTotals(db, workspace),
    ...sqlJournals(db, workspace),
    run: byId("runs"),
    action: byId("actions"),
    approval: byId("approvals"),
    thread: byId("threads"),
    request: byId("requests"),
    definition: byId("definitions"),
    entity: async <Body>(kind: string, id: string) =>
      (await records<Entity<Body>>("entities", "kind = ? AND id = ?", kind, escaped(id)))[0],

    async entities(kind, { parent, where = {}, since, until }, page) {
      const conditions = {
        "kind = ?": kind,
        "parent = ?": parent,
        ...Object.fromEntries(
          Object.entries(where).map(([field, text]) => [`${db.dialect.bodyField(field)} = ?`, text]),
        ),
        [`${db.dialect.bodyField("at")} >= ?`]: since,
        [`${db.dialect.bodyField("at")} < ?`]: until,
      };
      return list("entities", parent === undefined ? "id" : "parent", conditions, page);
    },

    async runs(filter, page) {
      const { status, agent, workflow_id, thread_id, parent_id, kind, actor, opens_thread, whose } = filter;
      const theirs = whose && runsOf(whose);
      const index = thread_id ? "thread" : parent_id ? "parent" : (theirs?.index ?? (status ? "status" : "id"));
      const conditions = {
        ...(theirs && { [theirs.sql]: theirs.value }),
        "status = ?": status,
        "agent = ?": agent,
        "workflow_id = ?": workflow_id,
        "roundtable_id = ?": filter.roundtable_id,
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
        [db.dialect.isDecidedBy]: filter.decided_by,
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

    async requestsBefore(at, limit, after = { created_at: "", id: "" }) {
      const sql = `SELECT id, created_at, record FROM requests INDEXED BY requests_by_age
        WHERE workspace_id = ? AND created_at < ? AND (created_at, id) > (?, ?) ORDER BY created_at, id LIMIT +?`;
      const rows = await db.all<UsedKey & { record: string }>(sql, workspace, at, after.created_at, after.id, limit);
      return rows.map(({ record, ...key }) => ({ ...key, result_id: (JSON.parse(record) as RequestRecord).result_id }));
    },

    async twins(repeatKey, sinceMs) {
      const where = `repeat_key = ? AND repeatable_at_ms >= ? AND repeatable_at_ms <= ?
        ORDER BY repeatable_at_ms DESC, ${db.dialect.insertion} DESC LIMIT 1`;
      const latest = async (fromMs: number, toMs: number) =>
        (await records<ActionRecord>("actions INDEXED BY actions_by_repeat", where, repeatKey, fromMs, toMs))[0];
      const newest = await latest(sinceMs, STILL_OPEN);
      return newest?.settled_at === null
        ? { open: newest, sent: await latest(sinceMs, STILL_OPEN - 1) }
        : { sent: newest };
    },

    targetQueue: async (targetKey, limit) =>
      records("actions", "target_key = ? AND lock_turn IS NOT NULL ORDER BY lock_turn LIMIT +?", targetKey, limit),

    async lastLockTurn(targetKey) {
      const sql =
        "SELECT max(lock_turn) AS n FROM actions WHERE workspace_id = ? AND target_key = ? AND lock_turn IS NOT NULL";
      return number(sql, targetKey);
    },

    async feed(afterPosition) {
      const sql = "SELECT * FROM feed WHERE workspace_id = ? AND last_position > ? ORDER BY last_position LIMIT +?";
      const rows = await db.all<{ last_position: number; entries: string }>(
        sql,
        workspace,
        afterPosition,
        FEED_ROWS_AT_ONCE,
      );
      return rows
        .flatMap(({ last_position, entries }) =>
          (JSON.parse(entries) as FeedEntry[]).map((entry, index, all) => ({
            position: last_position - all.length + index + 1,
            entry,
          })),
        )
        .filter(({ position }) => position > afterPosition);
    },

    feedEnd: () => number(FEED_END),

    async counts() {
      const sql = "SELECT status, count(*) AS n FROM runs WHERE workspace_id = ? GROUP BY status";
      const byStatus = await db.all<{ status: RunStatus; n: number }>(sql, workspace);
      return {
        runs: Object.fromEntries(byStatus.map(({ status, n }) => [status, n])),
        approvals_pending: await count("approvals", "status = 'pending'"),
        actions_uncertain: await count("actions", "status = 'uncertain'"),
        checkpoints: await count("runs INDEXED BY runs_unclosed", "phase <> 'closed' AND phase = 'parked'"),
        facts: await number("SELECT sum(count) AS n FROM facts WHERE workspace_id = ?"),
      };
    },
  };
}
