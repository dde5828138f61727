// Every read of the tables, for both backends. SQLite's planner has no statistics, so a query names the index that
// bounds its work.
import { setImmediate } from "node:timers/promises";
import { leastEnough } from "../../../lib/bisect.js";
import { firstIdAt } from "../../../lib/clock.js";
import { type Fitted, markedCut, parseJson, roomFor } from "../../../lib/json.js";
import type { Tables } from "../../commit/batch.js";
import { type ActionRecord, STILL_OPEN } from "../../model/action.js";
import type { RequestRecord, UsedKey } from "../../model/change.js";
import { statisticsOf } from "../../model/counter.js";
import type { Entity } from "../../model/entity.js";
import type { FactKey, FactName, FactRecord, FactType } from "../../model/fact.js";
import type { ApprovalTotals, RunTotal, Span, Subtree, Totals } from "../../model/reader.js";
import type { Backlog, Store } from "../store.js";
import { chainReader } from "./chain.js";
import { counterRanges } from "./counters.js";
import { sqlLists } from "./lists.js";
import { type FactRow, MOST_FACTS_IN_ROW, type RecordRow, readFacts, readRecords } from "./records.js";
import {
  ACTIONS,
  APPROVALS,
  AUDIT,
  childIdOf,
  either,
  escaped,
  indexed,
  limit,
  type Queries,
  type RecordTable,
  RUNS,
  type Sql,
  type SqlValue,
  selected,
  sql,
  THREADS,
  unindexed,
} from "./tables.js";
import { unpackFeed } from "./writes.js";

const FEED_ROWS_AT_ONCE = 64;

/** A partial index serves only a query that repeats its condition, which for `runs_by_phase` is the first half. */
const IS_PARKED = "phase <> 'closed' AND phase = 'parked'";

const oneOf = (table: string, columns: string) =>
  sql`SELECT ${columns} FROM ${table} WHERE workspace_id = ${1} AND id = ${2}`;
const BY_ID = {
  runs: oneOf("runs", selected(RUNS)),
  actions: oneOf("actions", selected(ACTIONS)),
  approvals: oneOf("approvals", selected(APPROVALS)),
  threads: oneOf("threads", selected(THREADS)),
  audit: oneOf("audit", selected(AUDIT)),
};
const REQUEST = oneOf("requests", "record");
const DEFINITION = oneOf("definitions", "record");
const ENTITY = sql`SELECT record FROM entities WHERE workspace_id = ${1} AND kind = ${2} AND id = ${3}`;

/** On PostgreSQL a commit appends its deltas, and a view adds them up. */
const COUNTER_VALUES = either("counters", "counter_sums");

const COUNTERS = sql`SELECT name, value FROM ${COUNTER_VALUES} WHERE workspace_id = ${1} AND name ${either(
  sql`IN (SELECT value FROM json_each(${2}))`,
  sql`= ANY (ARRAY(SELECT json_array_elements_text(${2}::json)))`,
)}`;

const LIVE_CHILDREN = sql`SELECT ${selected(RUNS)} FROM ${indexed("runs", "parent_id")}
  WHERE ${unindexed("workspace_id")} = ${1} AND parent_id = ${2}
    AND ${unindexed("status")} IN ('queued', 'running', 'waiting')`;

const ofRun = (table: string, statuses: string) => sql`SELECT ${selected(ACTIONS)} FROM ${indexed(table, "root")}
  WHERE ${unindexed("workspace_id")} = ${1} AND root_run_id = ${2} AND child_id = ${3}
    AND ${unindexed("status")} IN (${statuses}) ORDER BY id`;
const OPEN_ACTIONS = ofRun("actions", "'pending', 'ready', 'dispatched', 'uncertain'");
const PENDING_APPROVALS = ofRun("approvals", "'pending'");

const TURNS = sql`SELECT id, turn FROM ${indexed("runs", "thread")}
  WHERE ${unindexed("workspace_id")} = ${1} AND thread_id = ${2} AND turn >= ${3} AND turn < ${4} ORDER BY turn`;

const LATEST_TWINS = sql`SELECT ${selected(ACTIONS)} FROM ${indexed("actions", "repeat")}
  WHERE ${unindexed("workspace_id")} = ${1} AND repeat_key = ${2} AND repeatable_at_ms >= ${3} AND repeatable_at_ms <= ${4}
  ORDER BY repeatable_at_ms DESC, ${either("rowid", "id")} DESC LIMIT 2`;

const IN_TARGET_QUEUE = sql`FROM actions
  WHERE ${unindexed("workspace_id")} = ${1} AND target_key = ${2} AND lock_turn IS NOT NULL`;
const TARGET_QUEUE = sql`SELECT ${selected(ACTIONS)} ${IN_TARGET_QUEUE} ORDER BY lock_turn LIMIT ${limit(3)}`;
const TARGET_QUEUE_END = sql`SELECT max(lock_turn) AS n ${IN_TARGET_QUEUE}`;

const REQUESTS_BEFORE = sql`SELECT id, created_at, record FROM ${indexed("requests", "age")}
  WHERE workspace_id = ${1} AND created_at < ${2} AND (created_at, id) > (${3}, ${4})
  ORDER BY created_at, id LIMIT ${limit(5)}`;

const FEED = sql`SELECT position, entries FROM feed
  WHERE workspace_id = ${1} AND position > ${2} ORDER BY position LIMIT ${limit(3)}`;
const FEED_END = sql`SELECT max(position) AS n FROM feed WHERE workspace_id = ${1}`;

/** The reads of one workspace. */
export function sqlReader(db: Queries, workspace: string): Tables {
  const records = <Kept>(table: RecordTable, query: Sql, ...values: SqlValue[]) =>
    readRecords<Kept>(db, table, workspace, () => db.gathered<RecordRow>(query, workspace, ...values));
  function byId<Kept>(table: keyof typeof BY_ID): (id: string) => Promise<Kept | undefined> {
    return async (id) =>
      (db.recent.get(table, workspace, id) ?? (await records(table, BY_ID[table], escaped(id)))[0]) as Kept;
  }
  /** For the tables whose `record` is JSON text. */
  async function parsed<Kept>(query: Sql, ...values: SqlValue[]): Promise<Kept | undefined> {
    const [row] = await db.gathered<{ record: string }>(query, workspace, ...values);
    return row && (parseJson(row.record) as Kept);
  }
  const openIn = <Kept>(table: RecordTable, query: Sql, { id, root_run_id }: Subtree) =>
    records<Kept>(table, query, root_run_id, childIdOf(id, root_run_id));

  const tables: Tables = {
    ...sqlLists(db, workspace),
    ...counterRanges(db, workspace),
    ...journals(db, workspace),
    ...totals(db, workspace),
    ...chainReader(db, workspace),
    run: byId("runs"),
    action: byId("actions"),
    approval: byId("approvals"),
    thread: byId("threads"),
    request: (key) => parsed(REQUEST, escaped(key)),
    definition: (hash) => parsed(DEFINITION, escaped(hash)),
    entity: (kind, id) => parsed(ENTITY, kind, escaped(id)),
    auditEntry: byId("audit"),

    async counters(names) {
      const keys = names.map((name) => escaped(name));
      const rows = await db.all<{ name: string; value: number }>(COUNTERS, workspace, JSON.stringify(keys));
      const values = new Map(rows.map(({ name, value }) => [name, value]));
      return keys.map((key) => values.get(key) ?? 0);
    },

    turns: (threadId, fromTurn, beforeTurn) => db.all(TURNS, workspace, escaped(threadId), fromTurn, beforeTurn),
    liveChildren: (runId) => records("runs", LIVE_CHILDREN, runId),
    openActions: (run) => openIn("actions", OPEN_ACTIONS, run),
    pendingApprovals: (run) => openIn("approvals", PENDING_APPROVALS, run),
    targetQueue: (targetKey, most) => records("actions", TARGET_QUEUE, targetKey, most),
    lastLockTurn: (targetKey) => numberFrom(db, TARGET_QUEUE_END, workspace, targetKey),

    async twins(repeatKey, sinceMs) {
      const latest = (toMs: number) => records<ActionRecord>("actions", LATEST_TWINS, repeatKey, sinceMs, toMs);
      const [newest, next] = await latest(STILL_OPEN);
      if (newest?.settled_at !== null) return { sent: newest };
      return { open: newest, sent: next?.settled_at === null ? (await latest(STILL_OPEN - 1))[0] : next };
    },

    async requestsBefore(at, most, { created_at, id } = { created_at: "", id: "" }) {
      const rows = await db.all<UsedKey & { record: string }>(REQUESTS_BEFORE, workspace, at, created_at, id, most);
      return rows.map(({ record, ...key }) => ({ ...key, result_id: (JSON.parse(record) as RequestRecord).result_id }));
    },

    async feed(after) {
      const rows = await db.all<{ position: number; entries: Uint8Array }>(FEED, workspace, after, FEED_ROWS_AT_ONCE);
      return rows
        .flatMap(({ position, entries }) =>
          unpackFeed(entries).map((entry, index, all) => ({ position: position - all.length + index + 1, entry })),
        )
        .filter(({ position }) => position > after);
    },
    feedEnd: () => numberFrom(db, FEED_END, workspace),
    counts: () => statisticsOf(tables),
  };
  return tables;
}

/** What a query gives as `n`, or 0. */
async function numberFrom(db: Queries, query: Sql, ...values: SqlValue[]): Promise<number> {
  return (await db.all<{ n: number | null }>(query, ...values))[0]?.n ?? 0;
}

const factsOfRun = (columns: string) => sql`SELECT ${columns} FROM facts
  WHERE workspace_id = ${1} AND run_id = ${2} AND seq > ${3} AND seq < ${4} ORDER BY seq`;

const factsOfTree = (columns: string) => sql`SELECT * FROM (SELECT ${columns} FROM ${indexed("facts", "seq")}
    WHERE workspace_id = ${1} AND run_id = ${2} AND position > ${3} ORDER BY seq LIMIT ${limit(4)}) AS own
  UNION ALL
  SELECT * FROM (SELECT ${columns} FROM ${indexed("facts", "root")} WHERE workspace_id = ${1}
    AND root_run_id = ${2} AND root_run_id <> run_id AND position > ${3} ORDER BY position LIMIT ${limit(4)}) AS of_children
  ORDER BY position LIMIT ${limit(4)}`;

/** A fact of many short texts has no blob, so a row itself may be large. Both databases know its length unread. */
const SIZES = "seq, position, length(body) AS bytes";
type Size = { seq: number; bytes: number };

const [FACTS_OF_RUN, SIZES_OF_RUN] = [factsOfRun("*"), factsOfRun(SIZES)];
const [FACTS_OF_TREE, SIZES_OF_TREE] = [factsOfTree("*"), factsOfTree(SIZES)];

// CROSS JOIN makes SQLite read the tables in the order given.
const OF_TYPE_ON_THREAD = sql`SELECT facts.* FROM ${indexed("runs", "thread")} CROSS JOIN facts
  WHERE facts.run_id = runs.id AND ${unindexed("runs.workspace_id")} = ${1}
    AND thread_id = ${2} AND turn >= ${3} AND turn < ${4} AND ' ' || types || ' ' LIKE ${5}`;
const ALL_ON_THREAD = sql`${OF_TYPE_ON_THREAD} ORDER BY turn, seq`;
const LAST_ON_THREAD = sql`${OF_TYPE_ON_THREAD} ORDER BY turn DESC, seq DESC LIMIT 1`;

const LAST_IN_SLOT = sql`SELECT * FROM ${indexed("facts", "slot")}
  WHERE workspace_id = ${1} AND root_run_id = ${2} AND slot = ${3} ORDER BY position DESC LIMIT 1`;

const LAST_TURN_WITH_SLOT = sql`SELECT id FROM ${indexed("runs", "thread")}
  WHERE ${unindexed("workspace_id")} = ${1}
    AND thread_id = (SELECT thread_id FROM runs WHERE workspace_id = ${1} AND id = ${2})
    AND (SELECT 1 FROM ${indexed("facts", "slot")} WHERE root_run_id = runs.id AND slot = ${3} LIMIT 1) = 1
  ORDER BY turn DESC LIMIT 1`;

type Journals = Pick<
  Tables,
  "journal" | "treeJournal" | "messages" | "messagesAfter" | "allOnThread" | "lastOnThread" | "lastInSlot"
>;

/** A row has several facts, so each of these reads the rows that may have a wanted fact, and then picks among them. */
function journals(db: Queries, workspace: string): Journals {
  const rows =
    (query: Sql, ...values: SqlValue[]) =>
    () =>
      db.all<FactRow>(query, workspace, ...values);

  /** The last row to read, and how many that makes. Undefined if they all fit, or are too few to be worth asking. */
  async function lastThatFits(room: number | undefined, most: number, query: Sql, ...values: SqlValue[]) {
    if (room === undefined || most <= MOST_FACTS_IN_ROW) return undefined;
    const sizes = await db.all<Size>(query, workspace, ...values);
    const fits = roomFor(room);
    const count = sizes.findIndex(({ bytes }) => !fits(bytes));
    return count < 0 ? undefined : { seq: (sizes[count - 1] as Size).seq, count };
  }

  async function onThread<Name extends FactName & FactType>(
    query: Sql,
    threadId: string,
    fromTurn: number,
    beforeTurn: number,
    type: Name,
  ) {
    const find = rows(query, escaped(threadId), fromTurn, beforeTurn, `% ${type} %`);
    return (await readFacts(db, find, (fact) => fact.type === type)) as (FactRecord & FactRecord<Name>)[];
  }

  async function inSlot<Name extends FactName>(rootRunId: string, slot: FactKey<Name>) {
    const find = rows(LAST_IN_SLOT, escaped(rootRunId), escaped(slot));
    return (await readFacts(db, find, (fact, row) => fact.seq === row.seq))[0] as FactRecord<Name> | undefined;
  }

  return {
    async journal(runId, afterSeq, most, room) {
      const beforeSeq = Math.min(afterSeq + most + MOST_FACTS_IN_ROW, Number.MAX_SAFE_INTEGER);
      const find = async () => {
        const last = await lastThatFits(room, most, SIZES_OF_RUN, escaped(runId), afterSeq, beforeSeq);
        return markedCut(await rows(FACTS_OF_RUN, escaped(runId), afterSeq, last ? last.seq + 1 : beforeSeq)(), !!last);
      };
      return readFacts(db, find, ({ seq }) => seq > afterSeq, most, room);
    },

    async treeJournal(rootRunId, after, most, room) {
      const find = async () => {
        const last = await lastThatFits(room, most, SIZES_OF_TREE, escaped(rootRunId), after, most);
        return markedCut(await rows(FACTS_OF_TREE, escaped(rootRunId), after, last?.count ?? most)(), !!last);
      };
      return readFacts(db, find, ({ position }) => position > after, most, room);
    },

    async messagesAfter(threadId, from, afterSeq, room) {
      const find = rows(ALL_ON_THREAD, escaped(threadId), from?.turn ?? 0, Number.MAX_SAFE_INTEGER, "% message %");
      const isWanted = ({ type, run_id, seq }: FactRecord) =>
        type === "message" && (run_id !== from?.id || seq > afterSeq);
      return (await readFacts(db, find, isWanted, undefined, room)) as Fitted<FactRecord & FactRecord<"message">>;
    },

    messages: (threadId, beforeTurn, fromTurn = 0) =>
      onThread(ALL_ON_THREAD, threadId, fromTurn, beforeTurn, "message"),

    allOnThread: (threadId, beforeTurn, type, fromTurn) =>
      onThread(ALL_ON_THREAD, threadId, fromTurn, beforeTurn, type),

    lastOnThread: async (threadId, beforeTurn, type, fromTurn = 0) =>
      (await onThread(LAST_ON_THREAD, threadId, fromTurn, beforeTurn, type)).at(-1),

    async lastInSlot(rootRunId, slot) {
      const inTree = await inSlot(rootRunId, slot);
      if (inTree) return inTree;
      const [turn] = await db.all<{ id: string }>(LAST_TURN_WITH_SLOT, workspace, escaped(rootRunId), escaped(slot));
      return turn && inSlot(turn.id, slot);
    },
  };
}

const inSpan = (table: string) => sql`${indexed(table, "key")} WHERE workspace_id = ${1} AND id >= ${2} AND id < ${3}`;

const RUN_TOTALS = sql`SELECT status, count(*) AS count, sum(input_tokens) AS input_tokens,
    sum(output_tokens) AS output_tokens, sum(cost_usd) AS cost_usd
  FROM ${inSpan("runs")} AND parent_id IS NULL GROUP BY status`;

const APPROVAL_COUNTS = sql`SELECT tool, status, edited, count(*) AS count
  FROM ${inSpan("approvals")} AND ${unindexed("tool")} IS NOT NULL GROUP BY tool, status, edited`;

const APPROVAL_WAITS = sql`SELECT string_agg(CAST(decided_after_ms AS text), ',') AS ms FROM ${inSpan("approvals")}`;

const WRITE_TOTALS = sql`SELECT count(*) AS count, count(NULLIF(was_asked, 0)) AS asked
  FROM ${inSpan("actions")} AND ${unindexed("side_effect")} <> 'read'`;

const UNPRICED_RUNS = sql`SELECT count(*) AS count
  FROM ${inSpan("runs")} AND cost_usd IS NULL AND input_tokens + output_tokens > 0`;

/** Totals are read in slices of this many rows. */
const SLICE_ROWS = 4000;
const sliceEnd = (table: string) => sql`SELECT id FROM ${inSpan(table)} ORDER BY id LIMIT 1 OFFSET ${`${SLICE_ROWS}`}`;
const SLICE_ENDS = { run: sliceEnd("runs"), apr: sliceEnd("approvals"), act: sliceEnd("actions") };

/** Each slice is sorted. Sorting them all together would hold the event loop. */
function waitsOf(slices: Float64Array[]): ApprovalTotals["waits"] {
  const countUpTo = (ms: number) =>
    slices.reduce((sum, slice) => sum + leastEnough(0, slice.length, (at) => (slice[at] as number) > ms), 0);
  const longest = Math.max(...slices.map((slice) => slice.at(-1) ?? 0));
  const count = countUpTo(longest);
  if (count === 0) return { count, median_ms: null, p90_ms: null };
  const ranked = (rank: number) => leastEnough(0, longest, (ms) => countUpTo(ms) >= rank);
  return { count, median_ms: (ranked(count / 2) + ranked((count + 1) / 2)) / 2, p90_ms: ranked((9 * count) / 10) };
}

type CountRow = Omit<ApprovalTotals["counts"][number], "edited"> & { edited: number };

function totals(db: Queries, workspace: string): Totals {
  /** Gives the parameters of each slice. SQLite answers on this thread, so runs and requests go on between slices. */
  async function* slicesOf(prefix: keyof typeof SLICE_ENDS, { since_ms, until_ms }: Span) {
    const until = firstIdAt(prefix, until_ms);
    for (let from = firstIdAt(prefix, since_ms); ; await setImmediate()) {
      const [next] = await db.all<{ id: string }>(SLICE_ENDS[prefix], workspace, from, until);
      yield [workspace, from, next?.id ?? until];
      if (!next) return;
      from = next.id;
    }
  }

  return {
    async runTotals(span) {
      const found: RunTotal[] = [];
      for await (const slice of slicesOf("run", span)) found.push(...(await db.all<RunTotal>(RUN_TOTALS, ...slice)));
      return found;
    },

    async writeTotals(span) {
      const found = { count: 0, asked: 0 };
      for await (const slice of slicesOf("act", span)) {
        const [row] = await db.all<typeof found>(WRITE_TOTALS, ...slice);
        found.count += row?.count ?? 0;
        found.asked += row?.asked ?? 0;
      }
      return found;
    },

    async hasUnpricedRun(span) {
      for await (const slice of slicesOf("run", span)) {
        if ((await db.all<{ count: number }>(UNPRICED_RUNS, ...slice))[0]?.count) return true;
      }
      return false;
    },

    async approvalTotals(span) {
      const counts: ApprovalTotals["counts"] = [];
      const waits: Float64Array[] = [];
      for await (const slice of slicesOf("apr", span)) {
        // Parsing the tool's name as a JSON string undoes `escaped`.
        for (const row of await db.all<CountRow>(APPROVAL_COUNTS, ...slice))
          counts.push({ ...row, tool: JSON.parse(`"${row.tool}"`) as string, edited: row.edited === 1 });
        const [row] = await db.all<{ ms: string | null }>(APPROVAL_WAITS, ...slice);
        waits.push(new Float64Array(JSON.parse(`[${row?.ms ?? ""}]`) as number[]).sort());
      }
      return { counts, waits: waitsOf(waits) };
    },
  };
}

// SELECT DISTINCT would read every row. This steps along an index from one workspace to the next.
const workspacesIn = (table: string) => `WITH RECURSIVE workspaces(id) AS (
  SELECT min(workspace_id) FROM ${table}
  UNION ALL SELECT (SELECT min(workspace_id) FROM ${table} WHERE workspace_id > workspaces.id) FROM workspaces
    WHERE id IS NOT NULL)`;

const WORKSPACES = ["runs", "entities"].map(
  (table) => sql`${workspacesIn(table)} SELECT id FROM workspaces WHERE id IS NOT NULL`,
);

const inAll = (table: string, status: string) => sql`(SELECT count(*) FROM ${indexed(table, "status")}
  WHERE workspace_id IN (SELECT id FROM workspaces) AND status = '${status}')`;

const BACKLOG = sql`${workspacesIn("runs")} SELECT ${inAll("runs", "queued")} AS queued,
  ${inAll("runs", "running")} AS running, ${inAll("runs", "waiting")} AS waiting,
  ${inAll("approvals", "pending")} AS approvals_pending, ${inAll("actions", "uncertain")} AS actions_uncertain`;

const NEXT_WAKE = sql`SELECT min(wake_at_ms) AS at FROM runs WHERE ${IS_PARKED}`;

const BY_DUE_TIME = sql`SELECT record FROM entities
  WHERE kind = ${1} AND due_at_ms IS NOT NULL ORDER BY due_at_ms LIMIT ${limit(2)}`;

/** The reads that cover all workspaces. */
export function acrossWorkspaces(
  db: Queries,
): Pick<Store, "workspaces" | "backlog" | "nextWakeAtMs" | "entitiesByDueTime"> {
  return {
    async workspaces() {
      const ids = new Set<string>();
      for (const query of WORKSPACES) for (const { id } of await db.all<{ id: string }>(query)) ids.add(id);
      return [...ids];
    },
    backlog: async () => (await db.all<Backlog>(BACKLOG))[0] as Backlog,
    nextWakeAtMs: async () => (await db.all<{ at: number | null }>(NEXT_WAKE))[0]?.at ?? null,
    entitiesByDueTime: async <Body>(kind: string, most: number) =>
      (await db.all<{ record: string }>(BY_DUE_TIME, kind, most)).map(
        ({ record }) => parseJson(record) as unknown as Entity<Body>,
      ),
  };
}
