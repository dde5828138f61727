import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { newEntity } from "../../src/core/model/entity.js";
import { openPostgresStore } from "../../src/core/store/postgres/postgres-store.js";
import { digest } from "../../src/lib/digest.js";
import { AT, bench, NOW_MS } from "../store/fixtures.js";
import { emptyDatabase, hasPostgres, sql } from "../support/postgres.js";

const PAGE = { limit: 10, order: "desc" };
const ROOT = { id: "run_1", root_run_id: "run_1" };
const CHILD = { id: "run_2", root_run_id: "run_1" };
const GRANT = newEntity({ workspace_id: "default", kind: "grant", id: "grt_1" }, {});
const SPAN = { since_ms: 0, until_ms: NOW_MS };

const lists = (r) =>
  [PAGE, { ...PAGE, cursor: "x" }].flatMap((page) => [
    ["status", () => r.runs({ status: "waiting" }, page)],
    ["status runs_by_roots", () => r.runs({ status: "waiting", parent_id: null }, page)],
    ["thread_id", () => r.runs({ thread_id: "x" }, page)],
    ["thread_id", () => r.runs({ thread_id: "x", status: "done" }, page)],
    ["parent_id", () => r.runs({ parent_id: "x", status: "done" }, page)],
    ["parent_id", () => r.runs({ parent_id: "x" }, page)],
    ["started_by", () => r.runs({ whose: { started_by: "x" } }, page)],
    ["app_actor_id", () => r.runs({ whose: { app_actor_id: "x" } }, page)],
    ...["kind", "agent", "workflow_id", "roundtable_id"].map((name) => [name, () => r.runs({ [name]: "x" }, page)]),
    ["actor_id", () => r.runs({ actor: "x" }, page)],
    ["actor_id", () => r.actions({ actor: "x" }, page)],
    ["side_effect", () => r.actions({ side_effect: "read" }, page)],
    ["decided_by", () => r.actions({ decided_by: "x" }, page)],
    ["member_id", () => r.audit({ by: "x" }, page)],
    ...["operation", "target"].map((name) => [name, () => r.audit({ [name]: "x" }, page)]),
    ["parent", () => r.entities("k", { parent: "x" }, page)],
    ["kind", () => r.entities("k", {}, page)],
    ...["actions", "approvals"].flatMap((list) => [
      ["status", () => r[list]({ status: "pending" }, page)],
      ["tool", () => r[list]({ tool: "x" }, page)],
      ["started_by", () => r[list]({ whose: { started_by: "x" } }, page)],
      ["root_run_id", () => r[list]({ under: ROOT }, page)],
      ["root_run_id", () => r[list]({ under: ROOT, status: "pending" }, page)],
      ["root_run_id", () => r[list]({ under: CHILD, is_own: true }, page)],
      ["root_run_id id parent_id", () => r[list]({ under: CHILD }, page)],
      ["app_actor_id", () => r[list]({ whose: { app_actor_id: "x" } }, page)],
      ["app_actor_id status", () => r[list]({ whose: { app_actor_id: "x" }, status: "pending" }, page)],
    ]),
  ]);

const reads = (r) => [
  ["repeat_key", () => r.twins("x", 0)],
  ["run_id", () => r.journal("x", 0, 10)],
  ["run_id root_run_id", () => r.treeJournal("x", 0, 10)],
  ["run_id", () => r.journal("x", 0, 100, 1)],
  ["run_id root_run_id", () => r.treeJournal("x", 0, 100, 1)],
  ["thread_id run_id", () => r.messages("x", 1)],
  ["thread_id run_id", () => r.lastOnThread("x", 1, "x")],
  ["id thread_id root_run_id", () => r.lastInSlot("x", "x")],
  ["target_key", () => Promise.all([r.targetQueue("x", 2), r.lastLockTurn("x")])],
];

/** Each use of the store, and the columns, one of which must bound every scan that it makes. */
const uses = ({ store, reader: r, commit, start, propose, move, end, park }) => [
  ["id", () => commit(start("run_1", { thread: "new", thread_id: "thr_1" }), { request: { key: "k" } })],
  ["id run_id", async () => commit(start("run_2", { parent: await r.run("run_1") }), await park("run_1"))],
  ["id repeat_key", () => commit(propose("act_1", "run_2", { repeat_key: "r", target_key: "t" }))],
  ["id target_key", async () => commit(await move("act_1", { lock: "wanted" }))],
  ["id", () => commit({ put: [newEntity({ workspace_id: "default", kind: "k", id: "e" }, {})] })],
  ["id", async () => commit({ remove: [await r.entity("k", "e")] })],
  ["id parent_id root_run_id target_key", () => commit(end("run_1"))],
  ["id thread_id parent_id run_id root_run_id", () => commit({ delete_thread: "thr_1" })],
  ["id run_id", async () => commit({ forget: { records: [await r.run("run_2")], feed_to: 1 } })],
  ["id", () => commit({ forget: { requests: [{ id: "k", created_at: AT }] } })],
  ["created_at", () => r.requestsBefore(AT, 10)],
  ...["run", "action", "approval", "thread", "request", "definition"].map((name) => ["id", () => r[name]("x")]),
  ...lists(r),
  ...reads(r),
  ["position", () => Promise.all([r.feed(0), r.feedEnd()])],
  ["id", () => Promise.all([r.runTotals(SPAN), r.approvalTotals(SPAN), r.writeTotals(SPAN), r.hasUnpricedRun(SPAN)])],
  ["name", () => commit({ counts: [{ counter: "c", delta: 1, ceiling: 1 }] })],
  ["id name", () => commit({ put: [GRANT] }).then(() => commit({ remove: [GRANT] }))],
  ["name", () => r.counts()],
  ["phase", () => Promise.all([store.due("x", 0, 10), store.nextWakeAtMs()])],
  ["kind", () => store.entitiesByDueTime("k", 10)],
];

const SMALL_TABLES = ["nodes"];
const scansIn = (plan) => [
  ...(/^(Seq|Index|Index Only|Bitmap Index) Scan$/.test(plan["Node Type"]) ? [plan] : []),
  ...(plan.Plans ?? []).flatMap(scansIn),
];

/** The scans that these uses make with none of their columns. `prepare` comes before any plan is made. */
async function unboundedScans(usesOf, prepare = async (_rig, _client) => {}) {
  const data = await emptyDatabase();
  const spy = vi.spyOn(pg.Client.prototype, "query");
  onTestFinished(() => spy.mockRestore());
  const rig = await bench(() => openPostgresStore(data, 6e5));
  const session = spy.mock.calls.map(([query]) => query.text).find((text) => text?.includes("search_path"));
  const client = new pg.Client(data);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(session);
  await prepare(rig, client);
  const { rows } = await client.query(
    "SELECT indexname, tablename, indexdef FROM pg_indexes WHERE schemaname = 'onceover'",
  );
  const indexes = new Map(rows.map((row) => [row.indexname, row]));

  const unbounded = [];
  for (const [columns, use] of usesOf(rig)) {
    spy.mockClear();
    await use();
    const statements = spy.mock.calls.flatMap(([query]) => (query.name ? query : []));
    expect(statements, String(use)).not.toEqual([]);
    for (const { text, values } of statements) {
      await client.query(`DEALLOCATE ALL; PREPARE it AS ${text}`);
      const nulls = values.length > 0 ? `(${values.map(() => "NULL")})` : "";
      const [{ Plan }] = (await client.query(`EXPLAIN (FORMAT JSON) EXECUTE it${nulls}`)).rows[0]["QUERY PLAN"];
      for (const scan of scansIn(Plan)) {
        const { tablename = scan["Relation Name"], indexdef = "" } = indexes.get(scan["Index Name"]) ?? {};
        const condition = scan["Index Cond"] ?? "";
        const isBy = (column) =>
          new RegExp(`\\b${column}"?\\)?(::text)? ${column === "id" ? "(=|>=)" : "(=|>|<=?|IS NOT)"} `).test(condition);
        const isBounded =
          isBy(/\((\w+)/.exec(indexdef)?.[1]) && [...columns.split(" "), "position", "repeat_key", "run_id"].some(isBy);
        // A partial index that is named has only rows that match.
        if (!isBounded && !columns.split(" ").includes(scan["Index Name"]) && !SMALL_TABLES.includes(tablename)) {
          unbounded.push(
            `${scan["Index Name"] ?? tablename} ${condition}: ${text.replaceAll(/\s+/g, " ").slice(-230)}`,
          );
        }
      }
    }
  }
  return unbounded;
}

test.skipIf(!hasPostgres)("sealing looks up the end of a sequence once, however many rows it numbers", async () => {
  const data = await emptyDatabase();
  const { commit, start } = await bench(() => openPostgresStore(data, 6e5));
  for (const id of ["run_1", "run_2", "run_3"]) await commit(start(id));
  const scans = "SELECT pg_stat_get_xact_numscans('feed_by_position'::regclass)::int AS scans";
  const results = await sql(
    data,
    `SET search_path = onceover; SET enable_seqscan = off; SELECT seal('default'); ${scans}`,
  );
  expect(results).toEqual([{ scans: 1 }]);
});

describe.skipIf(!hasPostgres)("no statement's plan reads a whole table, workspace or status", () => {
  // A prepared statement keeps its plan as the table grows.
  test("on new tables, which have no statistics", async () => {
    expect(await unboundedScans(uses)).toEqual([]);
  });

  // With no statistics, indexes that cost about the same are chosen by their sizes.
  test.each([0, 100, 160])("over %i rows, alone or when several reads share a statement", async (count) => {
    const twice = ({ reader }) =>
      [...lists(reader), ...reads(reader)].map(([columns, use]) => [
        columns,
        () => use().then(() => Promise.all([use(), use()])),
      ]);
    const fill = ({ commit, start, propose }) =>
      commit(
        ...Array.from({ length: count }, (_, id) => [
          start(`run_a${id}`, { thread: "new", thread_id: `thr_a${id}` }),
          propose(`act_a${id}`, `run_a${id}`, {
            repeat_key: digest(`r${id}`),
            target_key: digest(`t${id}`),
            lock: "wanted",
          }),
        ]).flat(),
      );
    expect(await unboundedScans(twice, fill)).toEqual([]);
  });

  test("when the statistics say that nearly every row will match", async () => {
    async function fill({ commit, start, propose }, client) {
      const ids = Array.from({ length: 1000 }, (_, index) => index);
      const entity = (id) => ({ ...newEntity({ workspace_id: "default", kind: "k", id: `e${id}` }, {}), parent: "p" });
      await commit(...ids.flatMap((id) => [start(`run_${id}`), propose(`act_${id}`, `run_${id}`)]));
      await commit({ put: ids.map(entity) });
      await client.query("UPDATE runs SET started_by = 'ann', app_actor_id = 'ann'; ANALYZE runs, actions, entities");
    }
    const unconfined = ({ reader }) => lists(reader).filter(([columns]) => !columns.includes(" id "));
    expect(await unboundedScans(unconfined, fill)).toEqual([]);
  });
});
