// The lists that are filtered, and read a page at a time. Their SQL depends on which filters they are given. Every
// filter has an index, and a list with several asks their indexes which of them matches the fewest rows.

import { createRequire } from "node:module";
import { setImmediate } from "node:timers/promises";
import type * as Kysely from "kysely";
import { firstIdAt, msOfId } from "../../../lib/clock.js";
import { parseJson } from "../../../lib/json.js";
import { DEFAULT_OWNER } from "../../model/caller.js";
import type { Entity } from "../../model/entity.js";
import type { ActionFilter, Page, Whose, WorkspaceReader } from "../../model/reader.js";
import { type RecordRow, readRecords } from "./records.js";
import {
  ACTIONS,
  APPROVALS,
  AUDIT,
  childIdOf,
  decidersText,
  either,
  escaped,
  indexed,
  inEachForm,
  leading,
  limit,
  type Part,
  type Queries,
  RUNS,
  type Sql,
  selected,
  sql,
  textOf,
} from "./tables.js";

const SELECTED = {
  runs: selected(RUNS),
  actions: selected(ACTIONS),
  approvals: selected(APPROVALS),
  audit: selected(AUDIT),
  entities: "id, record",
};
type Listed = keyof typeof SELECTED;

/** Each of these has an index, `<table>_by_<column>`, that gives the rows with one value in the order of their ids. */
type Filtered =
  | ("status" | "kind" | "agent" | "workflow_id" | "roundtable_id" | "actor_id" | "started_by" | "app_actor_id")
  | ("tool" | "side_effect" | "decided_by" | "member_id" | "operation" | "target" | "parent");

/** These indexes find a few related rows, which are then sorted. */
const OF_RELATIVES = ["thread", "parent_id", "root"] as const;

/** A partial index serves only a query that repeats its condition. */
const PARTIAL = { roots: "parent_id IS NULL", opening: "opens_thread = 1", lock: "lock_turn IS NOT NULL" };

type Index = "id" | "key" | Filtered | (typeof OF_RELATIVES)[number] | keyof typeof PARTIAL;

type Column =
  Filtered | "workspace_id" | "id" | "id_ms" | "thread_id" | "parent_id" | "root_run_id" | "child_id" | "repeat_key";

/**
 * A condition that only sifts the rows which an index gives. In this form PostgreSQL takes it to pass half of them. If
 * it expected few, it would as soon read another index whole and sort what is left.
 */
const sifting = (condition: Sql) => either(condition, sql`coalesce(${condition}, false)`);

/** `leading` keeps an index's order only on its first column, and this is a second. A range keeps it too. */
const isDeciders = (value: number) => either(sql`decided_by = ${value}`, sql`decided_by BETWEEN ${value} AND ${value}`);

/** The conditions that are more than a comparison. Each is given the number of its parameter. */
const SPECIAL = {
  is_root: (empty) => sifting(sql`coalesce(parent_id, '') = ${empty}`),
  by_default_owner: (empty) => sifting(sql`coalesce(started_by, '') = ${empty}`),
  in_subtree: (value) => sql`child_id IN (
    WITH RECURSIVE subtree(id) AS (SELECT id FROM runs WHERE workspace_id = ${1} AND id = ${value}
      UNION ALL SELECT runs.id FROM runs JOIN subtree ON parent_id = subtree.id)
    SELECT id FROM subtree)`,
  opens_thread: (workspace) =>
    sql`turn = 0 AND EXISTS (SELECT 1 FROM threads WHERE workspace_id = ${workspace} AND id = runs.thread_id)`,
  has_lock: (workspace) => sql`lock_turn = (SELECT min(queued.lock_turn) FROM actions AS queued
    WHERE queued.workspace_id = ${workspace} AND queued.target_key = actions.target_key AND queued.lock_turn IS NOT NULL)`,
  has_decider: (value) => sql`${either("instr", "strpos")}(decided_by, ${value}) > 0`,
  since: (ms) => sql`id_ms + skew_ms >= ${ms}`,
  until: (ms) => sql`id_ms + skew_ms < ${ms}`,
} satisfies Record<string, (parameter: number) => Sql>;

/** A condition whose value is undefined is left out. */
type Subject = Column | keyof typeof SPECIAL;
type Condition = [subject: Subject, value: string | number | undefined, operator?: "<>" | "<" | "<=" | ">" | ">="];

const isSpecial = (subject: Subject): subject is keyof typeof SPECIAL => subject in SPECIAL;

/**
 * The parameters are the workspace, the value of each condition, and the limit. A probe skips that many rows instead,
 * and gives the id of the next. On SQLite it reads only the index, and so goes by `id_ms` alone.
 */
function buildList(table: Listed, index: Index, order: Page["order"], conditions: Condition[], isProbe: boolean): Sql {
  const kysely: typeof Kysely = createRequire(import.meta.url)("kysely");
  const isOfRelatives = (OF_RELATIVES as readonly string[]).includes(index);
  const first =
    !isOfRelatives && conditions.some(([subject]) => subject === index && index !== "id") && (index as Filtered);
  const usable: string[] = isOfRelatives
    ? ["thread_id", "parent_id", "root_run_id", "child_id"].filter((name) => index === "root" || name.startsWith(index))
    : ["workspace_id", "id", index, table === "entities" ? "kind" : ""];

  return inEachForm((form) => {
    const raw = <Value = string>(part: Part) => kysely.sql.raw<Value>(textOf(part, form));
    const comparison = (column: Column, operator: string, value: Part) => {
      const condition = sql`${column} ${operator} ${value}`;
      return raw<boolean>(usable.includes(column) ? condition : sifting(condition));
    };
    // Kysely has no word for an index hint, but it takes raw SQL wherever it takes a table's name.
    const from = raw(indexed(table, index)) as unknown as "rows";
    let query = kysely
      .expressionBuilder<{ rows: Record<Column, string> }>()
      .selectFrom(from)
      .select(raw(isProbe ? "id" : SELECTED[table]) as unknown as "id")
      .where(comparison("workspace_id", "=", 1));
    for (const [at, [subject, , operator = "=" as const]] of conditions.entries()) {
      const value = at + 2;
      if (isProbe && form === "sqlite" && subject === "id") continue;
      if (isSpecial(subject)) query = query.where(raw<boolean>(SPECIAL[subject](value)));
      else if (subject === "decided_by") query = query.where(raw<boolean>(isDeciders(value)));
      else query = query.where(comparison(subject, operator, subject === first ? leading(value) : value));
    }
    if (index in PARTIAL) query = query.where(raw<boolean>(PARTIAL[index as keyof typeof PARTIAL]));
    const endsInTime = table !== "entities" && (first || index === "roots" || index === "opening");
    if (form === "sqlite" ? endsInTime : first)
      query = query.orderBy(form === "sqlite" ? "id_ms" : (first as Filtered), order);
    if (!isProbe || form !== "sqlite") query = query.orderBy("id", order);
    const count = raw<number>(limit(conditions.length + 2));
    query = isProbe ? query.limit(raw<number>("1")).offset(count) : query.limit(count);
    return new kysely.DefaultQueryCompiler().compileQuery(query.toOperationNode(), kysely.createQueryId()).sql;
  });
}

/**
 * Each shape of list is built once, and kept here. Kysely takes about 130 ms and 13 MB to load, so it is loaded on
 * first use, and the shapes that every start reads are written out.
 */
const lists = new Map<string, Sql>([
  [
    "entities id asc kind=",
    sql`SELECT id, record FROM ${indexed("entities", "id")}
      WHERE workspace_id = ${1} AND kind = ${2} ORDER BY id LIMIT ${limit(3)}`,
  ],
  [
    "entities parent asc kind= parent=",
    sql`SELECT id, record FROM ${indexed("entities", "parent")} WHERE workspace_id = ${1}
      AND kind = ${2} AND parent = ${leading(3)} ORDER BY ${either("id", "parent, id")} LIMIT ${limit(4)}`,
  ],
  [
    "approvals status asc status=",
    sql`SELECT ${SELECTED.approvals} FROM ${indexed("approvals", "status")} WHERE workspace_id = ${1}
      AND status = ${leading(2)} ORDER BY ${either("id_ms", "status")}, id LIMIT ${limit(3)}`,
  ],
]);

/** A row's time is further than this from its id's only after the clock has jumped. Those rows have an index. */
const USUAL_SKEW_MS = 1000;
const skewOf = (table: string, which: string) => sql`(SELECT ${which}(skew_ms) FROM ${indexed(table, "skew")}
  WHERE workspace_id = ${1} AND skew_ms NOT BETWEEN -${`${USUAL_SKEW_MS}`} AND ${`${USUAL_SKEW_MS}`})`;
const skewsOf = (table: string) => sql`SELECT ${skewOf(table, "min")} AS least, ${skewOf(table, "max")} AS most`;
const SKEWS = { actions: skewsOf("actions"), audit: skewsOf("audit") };

// SELECT DISTINCT would read every row. This steps along the index from one set of deciders to the next.
const nextDeciders = (after: string) => sql`SELECT min(decided_by) FROM ${indexed("actions", "decided_by")}
  WHERE workspace_id = ${1} AND decided_by > ${after}`;
const DECIDERS = sql`WITH RECURSIVE sets(ids) AS (${nextDeciders("''")}
  UNION ALL SELECT (${nextDeciders("sets.ids")}) FROM sets WHERE ids IS NOT NULL) SELECT ids FROM sets`;

function whoseCondition(whose: Whose | undefined): Condition {
  if (whose && "app_actor_id" in whose) return ["app_actor_id", whose.app_actor_id];
  return whose?.started_by === DEFAULT_OWNER.id ? ["by_default_owner", ""] : ["started_by", whose?.started_by];
}

const isGiven = ([, value]: Condition) => value !== undefined;

/** An index that a list could go by, and the condition that it serves. A partial index needs none. */
type Way = [index: Index, ...served: Condition[]];

const waysOf = (conditions: Condition[]) =>
  conditions.filter((one) => isGiven(one) && !isSpecial(one[0])).map((one): Way => [one[0] as Index, one]);

/** Leaves one bound of the id on each side, since SQLite seeks by only one. Each is also given as a time. */
function narrowest(conditions: Condition[], hasMs: boolean, isProbe: boolean): Condition[] {
  const bounds = conditions.filter(([subject]) => subject === "id").sort(([, a = ""], [, b = ""]) => (a < b ? -1 : 1));
  const ends = [bounds.findLast(([, , is]) => is?.[0] === ">"), bounds.find(([, , is]) => is?.[0] === "<")];
  const range = ends.flatMap((end): Condition[] => {
    if (!end || !hasMs) return end ? [end] : [];
    return [end, ["id_ms", msOfId(String(end[1])), `${end[2]?.[0]}${isProbe ? "" : "="}` as Condition[2]]];
  });
  return [...range, ...conditions.filter(([subject]) => subject !== "id")];
}

/** How many rows a list with several filters looks at in its first step, and at most in a later one. */
const FIRST_STEP = 128;
const LONGEST_STEP = 4096;

type Lists = Pick<WorkspaceReader, "entities" | "runs" | "actions" | "approvals" | "audit">;

export function sqlLists(db: Queries, workspace: string): Lists {
  function rows<Row = RecordRow>(table: Listed, index: Index, conditions: Condition[], page: Page, isProbe = false) {
    const { cursor, order } = page;
    const pastCursor: Condition = ["id", cursor, order === "asc" ? ">" : "<"];
    const given = narrowest([pastCursor, ...conditions].filter(isGiven), table !== "entities", isProbe);
    let shape = `${isProbe ? "probe " : ""}${table} ${index} ${order}`;
    for (const [subject, , operator = "="] of given) shape += ` ${subject}${operator}`;
    const query = lists.get(shape) ?? buildList(table, index, order, given, isProbe);
    lists.set(shape, query);
    // Deciders are given as their column has them.
    const values = given.map(([subject, value = ""]) =>
      typeof value === "number" || subject === "decided_by" || subject === "has_decider" ? value : escaped(value),
    );
    return db[isProbe ? "all" : "gathered"]<Row>(query, workspace, ...values, page.limit);
  }

  /** With several ways, each step goes by the index in which that many rows reach furthest. */
  async function search(table: Listed, ways: Way[], conditions: Condition[], page: Page): Promise<RecordRow[]> {
    if (ways.length < 2) return rows(table, ways[0]?.[0] ?? "key", conditions, page);
    const range = conditions.filter(([subject]) => subject === "id");
    const isAscending = page.order === "asc";
    let found: RecordRow[] = [];
    for (let { cursor } = page, step = FIRST_STEP; ; step = Math.min(4 * step, LONGEST_STEP)) {
      const probe = async ([index, ...served]: Way) => {
        const [row] = await rows(table, index, [...range, ...served], { ...page, cursor, limit: step }, true);
        return { index, end: row?.id };
      };
      const { index, end } = (await Promise.all(ways.map(probe))).reduce((best, other) =>
        best.end !== undefined && (other.end === undefined || other.end > best.end === isAscending) ? other : best,
      );
      const inStep: Condition[] = [...conditions, ["id", end, isAscending ? "<=" : ">="]];
      found = found.concat(await rows(table, index, inStep, { ...page, cursor, limit: page.limit - found.length }));
      if (end === undefined || found.length >= page.limit) return found;
      cursor = end;
      // SQLite answers on this thread, so runs and requests go on between steps.
      await setImmediate();
    }
  }

  function list<Kept>(table: Exclude<Listed, "entities">, ways: Way[], conditions: Condition[], page: Page) {
    return readRecords<Kept>(db, table, workspace, () => search(table, ways, conditions, page), page);
  }

  /** The exact bounds of time, and the range of ids that they allow, which an index can seek. */
  async function within(
    table: keyof typeof SKEWS,
    prefix: string,
    since?: string,
    until?: string,
  ): Promise<Condition[]> {
    const [skews] = await db.all<{ least: number | null; most: number | null }>(SKEWS[table], workspace);
    const bounds: Condition[] = [];
    if (since !== undefined) {
      const ms = Date.parse(since) - Math.max(skews?.most ?? 0, USUAL_SKEW_MS);
      bounds.push(["since", Date.parse(since)], ["id", firstIdAt(prefix, ms), ">="]);
    }
    if (until !== undefined) {
      const ms = Date.parse(until) - Math.min(skews?.least ?? 0, -USUAL_SKEW_MS);
      bounds.push(["until", Date.parse(until)], ["id", firstIdAt(prefix, ms), "<"]);
    }
    return bounds;
  }

  /** One page for each set of deciders that has the member, merged. */
  async function decidedBy(member: string, ways: Way[], conditions: Condition[], page: Page): Promise<RecordRow[]> {
    const sets = (await db.all<{ ids: string | null }>(DECIDERS, workspace)).flatMap(({ ids }) => ids ?? []);
    const theirs = sets.filter((ids) => ids.includes(decidersText([member])));
    const pages = await Promise.all(
      theirs.map((ids) => {
        const own: Condition = ["decided_by", ids];
        return search("actions", [...ways, ["decided_by", own]], [own, ...conditions], page);
      }),
    );
    const sign = page.order === "asc" ? 1 : -1;
    return pages
      .flat()
      .sort((a, b) => (a.id < b.id ? -sign : sign))
      .slice(0, page.limit);
  }

  /** Of actions and approvals, those of a run or a branch. */
  function branchOf({ under, is_own }: Pick<ActionFilter, "under" | "is_own">): Condition[] {
    if (!under) return [];
    const child = childIdOf(under.id, under.root_run_id);
    return [["root_run_id", under.root_run_id], is_own ? ["child_id", child] : ["in_subtree", child || undefined]];
  }

  return {
    async entities<Body>(kind: string, { parent }: { parent?: string }, page: Page) {
      const conditions: Condition[] = [
        ["kind", kind],
        ["parent", parent],
      ];
      const found = await rows<{ record: string }>(
        "entities",
        parent === undefined ? "id" : "parent",
        conditions,
        page,
      );
      return found.map(({ record }) => parseJson(record) as unknown as Entity<Body>);
    },

    async runs(filter, page) {
      const { thread_id, parent_id, opens_thread } = filter;
      const filters: Condition[] = [
        ["status", filter.status],
        ["workflow_id", filter.workflow_id],
        ["roundtable_id", filter.roundtable_id],
        ["actor_id", filter.actor],
        whoseCondition(filter.whose),
        ["agent", filter.agent],
        ["kind", filter.kind],
      ];
      const others: Condition[] = [
        ["thread_id", thread_id],
        parent_id === null ? ["is_root", ""] : ["parent_id", parent_id],
        ["opens_thread", opens_thread ? workspace : undefined],
      ];
      const ways = waysOf(filters);
      if (opens_thread || parent_id === null) ways.push([opens_thread ? "opening" : "roots"]);
      const ofRelatives = thread_id ? "thread" : parent_id ? "parent_id" : undefined;
      return list("runs", ofRelatives ? [[ofRelatives]] : ways, [...filters, ...others], page);
    },

    async actions(filter, page) {
      const { under, outside, has_lock, decided_by, since, until } = filter;
      const filters: Condition[] = [
        ["status", filter.status],
        ["actor_id", filter.actor],
        whoseCondition(filter.whose),
        ["tool", filter.tool],
        ["side_effect", filter.side_effect],
      ];
      const conditions: Condition[] = [
        ...branchOf(filter),
        ...filters,
        ["child_id", outside && childIdOf(outside, under?.root_run_id ?? ""), "<>"],
        ["repeat_key", filter.repeat_key],
        ["has_lock", has_lock && workspace],
        ...(since === undefined && until === undefined ? [] : await within("actions", "act", since, until)),
      ];
      if (under || has_lock) {
        const decider: Condition = ["has_decider", decided_by === undefined ? undefined : decidersText([decided_by])];
        return list("actions", [[under ? "root" : "lock"]], [...conditions, decider], page);
      }
      if (decided_by === undefined) return list("actions", waysOf(filters), conditions, page);
      const find = () => decidedBy(decided_by, waysOf(filters), conditions, page);
      return readRecords(db, "actions", workspace, find, page);
    },

    async approvals(filter, page) {
      const filters: Condition[] = [["status", filter.status], whoseCondition(filter.whose), ["tool", filter.tool]];
      return list("approvals", filter.under ? [["root"]] : waysOf(filters), [...branchOf(filter), ...filters], page);
    },

    async audit({ target, by, operation, since, until }, page) {
      const filters: Condition[] = [
        ["target", target],
        ["member_id", by],
        ["operation", operation],
      ];
      const bounds = since === undefined && until === undefined ? [] : await within("audit", "aud", since, until);
      return list("audit", waysOf(filters), [...filters, ...bounds], page);
    },
  };
}
