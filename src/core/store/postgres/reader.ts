// How a node reads with few round trips: it shares one between reads, remembers what it committed, and loads a
// commit's rows together.

import { LRUCache } from "lru-cache";
import { parseJson } from "../../../lib/json.js";
import type { Applied } from "../../commit/apply.js";
import type { Tables } from "../../commit/batch.js";
import { repeatsSince } from "../../model/action.js";
import type { Change } from "../../model/change.js";
import type { Entity } from "../../model/entity.js";
import { PLACED_HOLDS } from "../../policy/hold.js";
import { RecentRecords, type RecordRow, readRecords } from "../sql/records.js";
import type { Queries, Sql } from "../sql/tables.js";
import { ACTIONS, escaped, RUNS, type SqlValue, THREADS } from "../sql/tables.js";
import { staleIds, type Writes } from "../sql/writes.js";
import { binaryArray, numberArray, type Query } from "./connection.js";
import type { Head } from "./notices.js";

export function queriesOf(query: Query, recent: RecentRecords): Queries {
  const read = gathering(query);
  return {
    all: ({ postgres }, ...values) => query(postgres, ...values),
    gathered: <Row>(sql: Sql, ...values: SqlValue[]) => read(sql, values) as Promise<Row[]>,
    recent,
    isRecentCurrent: false,
  };
}

type Found = object;

interface Asked {
  values: SqlValue[];
  resolve(rows: Found[]): void;
  reject(error: unknown): void;
}

const MOST_TOGETHER = 64;

const gatheredForms = new Map<Sql, string>();

/** Runs a query once for each element of arrays of its parameters. `OFFSET 0` keeps the plan that it has alone. */
function forEachOf(sql: Sql, values: SqlValue[]): string {
  const arrays = values.map((value, index) => `$${index + 1}::${typeof value === "number" ? "bigint" : "text"}[]`);
  const names = values.map((_, index) => `p${index + 1}`);
  const many = `SELECT place, found.* FROM unnest(${arrays.join(", ")}) WITH ORDINALITY AS asked(${names.join(", ")}, place),
    LATERAL (${sql.gathered} OFFSET 0) AS found`;
  gatheredForms.set(sql, many);
  return many;
}

/**
 * One commit starts many runs, and each makes the same reads. A round trip costs both ends more than a read does, so
 * the reads of one query that are asked for in the same tick are sent as one statement.
 */
function gathering(query: Query): (sql: Sql, values: SqlValue[]) => Promise<Found[]> {
  const waiting = new Map<Sql, Asked[]>();

  async function send(sql: Sql, group: Asked[]): Promise<void> {
    const first = group[0]?.values ?? [];
    if (group.length === 1) return group[0]?.resolve(await query(sql.postgres, ...first));
    const arrays = first.map((value, index) =>
      (typeof value === "number" ? numberArray : binaryArray)(group.map(({ values }) => values[index] ?? null)),
    );
    const rows = await query<Found & { place: number }>(gatheredForms.get(sql) ?? forEachOf(sql, first), ...arrays);
    const found = group.map((): Found[] => []);
    for (const row of rows) found[row.place - 1]?.push(row);
    for (const [index, { resolve }] of group.entries()) resolve(found[index] ?? []);
  }

  function flush(): void {
    for (const [sql, all] of waiting) {
      while (all.length > 0) {
        const group = all.splice(0, MOST_TOGETHER);
        send(sql, group).catch((error) => {
          for (const { reject } of group) reject(error);
        });
      }
    }
    waiting.clear();
  }

  return (sql, values) =>
    new Promise((resolve, reject) => {
      if (waiting.size === 0) process.nextTick(flush);
      if (!waiting.has(sql)) waiting.set(sql, []);
      waiting.get(sql)?.push({ values, resolve, reject });
    });
}

const isPlacedHolds = ({ kind, id }: { kind: string; id: string }) =>
  kind === PLACED_HOLDS.kind && id === PLACED_HOLDS.id;

/** This node's caches. They are correct as of the last commit that the node has heard of. */
export class Memory {
  readonly rows = new RecentRecords();
  private readonly definitions = new LRUCache<string, true>({ max: 1024 });
  private readonly holds = new LRUCache<string, { read?: [Entity | undefined] }>({ max: 1024 });

  /** Every dispatch reads its workspace's placed holds. These tables spare it the round trip. */
  withHolds(tables: Tables, workspaceId: string): Tables {
    const entity = async (kind: string, id: string) => {
      if (!isPlacedHolds({ kind, id })) return tables.entity(kind, id);
      // If they change during the read, this slot is dropped, and what was read goes with it.
      const slot = this.holds.get(workspaceId) ?? {};
      this.holds.set(workspaceId, slot);
      slot.read ??= [await tables.entity(kind, id)];
      return slot.read[0];
    };
    return { ...tables, entity: entity as Tables["entity"] };
  }

  hasDefinition(workspaceId: string, hash: string): boolean {
    return this.definitions.has(`${workspaceId} ${hash}`);
  }

  /** Caches what one of this node's commits wrote. */
  keep(writes: Writes, applied: Applied): void {
    for (const put of writes.puts) this.rows.keep(put);
    for (const id of staleIds(writes)) this.rows.drop(id);
    for (const { key } of applied.entities.changed.values())
      if (isPlacedHolds(key)) this.holds.delete(key.workspace_id);
    for (const { workspaceId, definitions } of applied.batches) {
      for (const hash of definitions.keys()) this.definitions.set(`${workspaceId} ${hash}`, true);
    }
  }

  /** Drops what another node's commit made stale. */
  hear({ changed, entities }: Head): void {
    for (const key of entities) if (isPlacedHolds(key)) this.holds.delete(key.workspace_id);
    for (const id of changed) this.rows.drop(id);
  }

  clear(): void {
    this.rows.clear();
    this.definitions.clear();
    this.holds.clear();
  }
}

/** A row to load. Only an entity has a `kind`. The table "twins" asks whether any write has `id` as its repeat key. */
type Wanted = [table: string, workspace: string, kind: string, id: string];

const KNOWN = {
  runs: RUNS.known.sql,
  actions: ACTIONS.known.sql,
  approvals: ACTIONS.known.sql,
  threads: THREADS.known.sql,
};
const IS_WANTED = "workspace_id = wanted.workspace AND id = wanted.id";
const ofText = (source: string, text: string, from: string) =>
  `(SELECT NULL, NULL, ${text} FROM ${from} AND source = '${source}' LIMIT 1)`;

const LOAD = `SELECT place, wanted.id, found.*
  FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) WITH ORDINALITY AS wanted(source, workspace, kind, id, place),
  LATERAL (${[
    ...Object.entries(KNOWN).map(
      ([table, known]) =>
        `SELECT ${known}::text, record, NULL::text FROM ${table} WHERE ${IS_WANTED} AND source = '${table}'`,
    ),
    ofText("requests", "record", `requests WHERE ${IS_WANTED}`),
    ofText("entities", "record", `entities WHERE ${IS_WANTED} AND kind = wanted.kind`),
    ofText(
      "twins",
      "'true'",
      "actions WHERE repeat_key = wanted.id AND workspace_id || '' = wanted.workspace AND repeatable_at_ms >= $5",
    ),
  ].join(" UNION ALL ")} OFFSET 0) AS found(known, record, json)`;

type Loaded = RecordRow & { place: number; json: string | null };

function* wantedBy(change: Change): Generator<Wanted> {
  const { workspace_id, driver, take, release, hand_over, end, start, request, actions = [], approvals = [] } = change;
  const row = (table: string, id: string): Wanted => [table, workspace_id, "", id];
  for (const about of [driver, take, release, hand_over, end, ...actions, ...approvals])
    if (about) yield row("runs", about.run_id);
  for (const { id, version } of approvals) if (version > 0) yield row("approvals", id);
  for (const { id, version, repeat_key } of actions) {
    if (version > 0) yield row("actions", id);
    else if (repeat_key !== null) yield row("twins", repeat_key);
  }
  if (start?.run.thread_id && start.thread !== "new") yield row("threads", start.run.thread_id);
  for (const { id } of change.forget?.journals ?? change.forget?.records ?? []) yield row("runs", id);
  if (request) yield row("requests", request.key);
  for (const key of [...(change.put ?? []), ...(change.remove ?? [])])
    yield ["entities", key.workspace_id, key.kind, key.id];
}

/**
 * A commit's rules read one row at a time. This reads those that its changes name in one round trip, and gives
 * tables that answer from them.
 */
export async function preload(
  query: Query,
  db: Queries,
  changes: readonly Change[],
  nowMs: number,
): Promise<(tables: Tables, workspace: string) => Tables> {
  const started = new Set(changes.map(({ start }) => start?.run.id));
  const wanted = new Map<string, Wanted>();
  for (const one of changes.flatMap((change) => [...wantedBy(change)])) {
    const [table, workspace, , id] = one;
    if (!(table === "runs" && started.has(id)) && !db.recent.get(table, workspace, id)) wanted.set(one.join(" "), one);
  }
  const columns = [0, 1, 2, 3].map((index) =>
    binaryArray([...wanted.values()].map((one) => escaped(one[index] ?? ""))),
  );
  const rows = wanted.size > 0 ? await query<Loaded>(LOAD, ...columns, repeatsSince(nowMs)) : [];
  const asked = [...wanted];
  const found = new Map<string, unknown>(asked.map(([name]) => [name, null]));
  // An action's or an approval's facts are read next, and all of them share that round trip.
  async function unpack(row: Loaded): Promise<void> {
    const [name, [table, workspace]] = asked[row.place - 1] as [string, Wanted];
    const records = () => readRecords(db, table as keyof typeof KNOWN, workspace, async () => [row]);
    found.set(name, row.json === null ? (await records())[0] : parseJson(row.json));
  }
  await Promise.all(rows.map(unpack));

  return (tables, workspace) => {
    function loaded<Row>(table: string, read: (id: string) => Promise<Row | undefined>, kind = "") {
      return async (id: string) => {
        const record = found.get(`${table} ${workspace} ${kind} ${id}`);
        return record === undefined ? read(id) : ((record ?? undefined) as Row);
      };
    }
    const preloaded: Partial<Tables> = {
      run: loaded("runs", tables.run),
      action: loaded("actions", tables.action),
      approval: loaded("approvals", tables.approval),
      thread: loaded("threads", tables.thread),
      request: loaded("requests", tables.request),
      entity: <Body>(kind: string, id: string) =>
        loaded<Entity<Body>>("entities", () => tables.entity(kind, id), kind)(id),
      twins: async (key, sinceMs) =>
        found.get(`twins ${workspace}  ${key}`) === null ? {} : tables.twins(key, sinceMs),
    };
    return Object.assign({}, tables, preloaded);
  };
}
