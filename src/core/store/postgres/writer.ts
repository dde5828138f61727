// Turns what a commit changed into one SQL statement.
import type { Row, Rows } from "../sql/tables.js";
import { isByContent, type Put, rowOf, trimSql, type Writes } from "../sql/writes.js";
import { binaryArray, type Connection, numberArray } from "./connection.js";

const NUMBERS = /^(\w*position|seq|turn|epoch|edited|count|lock_turn|opens_thread|was_asked|\w+_ms|\w+_tokens)$/;
const FRACTIONS = /^(cost_usd|value)$/;
/** Their `record` is JSON text. Every other table's is packed. */
const OF_JSON = /^(entities|definitions|requests)$/;

function typeOf(table: string, column: string) {
  if (/^(record|body|entries|hash)$/.test(column)) return OF_JSON.test(table) ? "text" : "bytea";
  return FRACTIONS.test(column) ? "float8" : NUMBERS.test(column) ? "bigint" : "text";
}

/**
 * A whole commit as one statement, and so one round trip. Rows are sent as an array for each column, so the text
 * depends only on which tables are written. Each of the `parts` becomes a WITH query. They write nothing unless the
 * WITH query `moved`, which the caller adds, returns a row.
 */
export class Statement {
  readonly values: unknown[] = [];
  readonly parts: string[] = [];

  parameter(value: unknown): string {
    return `$${this.values.push(value)}`;
  }

  /** Adds a part. `sqlOf` receives what follows FROM, in which the rows are a table named `given`, and its columns. */
  add({ table, rows }: Rows, sqlOf: (given: string, names: string) => string): void {
    if (!rows[0]) return;
    const names = Object.keys(rows[0]);
    const arrays = names.map((name) => {
      const [type, values] = [typeOf(table, name), rows.map((row) => row[name] ?? null)];
      const array = type === "text" || type === "bytea" ? binaryArray(values, type) : numberArray(values);
      return `${this.parameter(array)}::${type}[]`;
    });
    const given = `unnest(${arrays.join(", ")}) AS given(${names.join(", ")}) WHERE EXISTS (TABLE moved)`;
    this.parts.push(sqlOf(given, names.join(", ")));
  }

  insert({ table, rows }: Rows, onConflict = usualConflict(table)): void {
    this.add({ table, rows }, (given, names) => `INSERT INTO ${table} (${names}) SELECT * FROM ${given} ${onConflict}`);
  }

  remove({ table, rows }: Rows): void {
    this.add(
      { table, rows },
      (given, names) => `DELETE FROM ${table} WHERE (${names}) IN (SELECT given.* FROM ${given})`,
    );
  }
}

function usualConflict(table: string): string {
  if (table === "counters")
    return "ON CONFLICT (workspace_id, name) DO UPDATE SET value = counters.value + excluded.value";
  return isByContent(table) ? "ON CONFLICT DO NOTHING" : "";
}

const takingNew = (key: string, names: string[]) =>
  `ON CONFLICT (${key}) DO UPDATE SET ${names.map((name) => `${name} = excluded.${name}`).join(", ")}`;

const isOfCounters = ({ table }: Rows) => table === "counters";

/** Adds every row that a commit writes or removes to one statement. */
export function writeAll(statement: Statement, writes: Writes): void {
  for (const table of ["runs", "actions", "approvals", "threads"]) {
    const puts = writes.puts.filter((put) => put.table.name === table);
    const changing = (first: Put) => [...Object.keys(first.table.changing(first.record)), "record"];
    if (puts[0]) statement.insert({ table, rows: puts.map(rowOf) }, takingNew("workspace_id, id", changing(puts[0])));
  }
  // The order is fixed, so that few statements need to be prepared.
  const inOrder = (all: Rows[]) => all.toSorted((a, b) => (a.table < b.table ? -1 : 1));
  for (const rows of inOrder(writes.inserts)) statement.insert(rows);
  // These three are only appended to, so that commits need not wait for one another. upkeep.ts does the rest.
  const removedCounters = writes.removals.find(isOfCounters)?.rows.map((row) => ({ ...row, value: null })) ?? [];
  statement.insert({ table: "counter_deltas", rows: [...writes.counters, ...removedCounters] });
  statement.insert({ table: "unsealed_chain", rows: writes.chain });
  statement.insert({ table: "unsealed_feed", rows: writes.feed });
  const onEntity = takingNew("workspace_id, kind, id", ["parent", "due_at_ms", "record"]);
  statement.insert({ table: "entities", rows: writes.entities }, onEntity);
  for (const { table, rows } of inOrder(writes.rewrites)) {
    statement.add(
      { table, rows },
      (given) => `UPDATE ${table} SET record = given.record
        FROM ${given} AND (${table}.workspace_id, ${table}.id) = (given.workspace_id, given.id)`,
    );
  }
  for (const rows of inOrder(writes.removals)) if (!isOfCounters(rows)) statement.remove(rows);
  for (const { table, workspace_id, position } of writes.trims) {
    const trims = trimSql(table, statement.parameter(workspace_id), statement.parameter(position));
    statement.parts.push(...trims.map((sql) => `${sql} AND EXISTS (TABLE moved)`));
  }
}

const ROWS_AT_ONCE = 2000;
/** One row may be megabytes long, and PostgreSQL refuses a statement of more than a gigabyte. */
const BYTES_AT_ONCE = 16_000_000;

export function* chunksOf(rows: Iterable<Row>): Generator<Row[]> {
  let chunk: Row[] = [];
  let bytes = 0;
  for (const row of rows) {
    for (const value of Object.values(row)) bytes += typeof value === "number" ? 8 : (value?.length ?? 0);
    if (chunk.push(row) < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE) continue;
    yield chunk;
    chunk = [];
    bytes = 0;
  }
  if (chunk.length > 0) yield chunk;
}

/** Removes and then inserts any number of rows, in as many statements as that takes. Call it inside a transaction. */
export async function writeRows(
  { query }: Connection,
  removals: readonly Rows[],
  inserts: readonly Rows[],
): Promise<void> {
  for (const [verb, all] of [
    ["remove", removals],
    ["insert", inserts],
  ] as const) {
    for (const { table, rows: whole } of all) {
      for (const rows of chunksOf(whole)) {
        const statement = new Statement();
        statement[verb]({ table, rows });
        await query(`WITH moved AS (SELECT) ${statement.parts[0]}`, ...statement.values);
      }
    }
  }
}
