// The reads of counters by ranges of their names, for both backends.

import type { Tables } from "../../commit/batch.js";
import { either, limit, type Queries, sql } from "./tables.js";

/** On PostgreSQL a commit appends its deltas, so a sum has those too. One statement sees each delta once. */
const sumIn = (table: string, from: string, until: string) =>
  sql`(SELECT coalesce(sum(value), 0) FROM ${table} WHERE workspace_id = ${1} AND name >= ${from} AND name < ${until})`;

const [FROM, UNTIL] = ["ranges.value ->> 0", "ranges.value ->> 1"].map((part) => `(${part})`) as [string, string];

const SUMS = either(
  sql`SELECT ${sumIn("counters", FROM, UNTIL)} AS n FROM json_each(${2}) AS ranges ORDER BY ranges.key`,
  sql`SELECT ${sumIn("counters", FROM, UNTIL)} + ${sumIn("counter_deltas", FROM, UNTIL)} AS n
    FROM json_array_elements(${2}::json) WITH ORDINALITY AS ranges (value, place) ORDER BY place`,
);

const namesIn = (table: string) => sql`SELECT DISTINCT name FROM ${table}
  WHERE workspace_id = ${1} AND name >= ${2} AND name < ${3} ORDER BY name LIMIT ${limit(4)}`;

const NAMES = either(
  namesIn("counters"),
  sql`(${namesIn("counters")}) UNION (${namesIn("counter_deltas")}) ORDER BY name LIMIT ${4}`,
);

export function counterRanges(db: Queries, workspace: string): Pick<Tables, "counterSums" | "counterNames"> {
  return {
    counterSums: async (ranges) =>
      (await db.all<{ n: number }>(SUMS, workspace, JSON.stringify(ranges))).map(({ n }) => n),
    counterNames: async ([from, until], most) =>
      (await db.all<{ name: string }>(NAMES, workspace, from, until, most)).map(({ name }) => name),
  };
}
