import { parseJson } from "../../domain/json.js";
import type { Queries, SqlValue } from "../sql/queries.js";
import type { RecentRows } from "../sql/recent-rows.js";
import type { Query } from "./connection.js";

const translated = new Map<string, string>();

/** Drops the hints for SQLite's planner, and numbers the parameters as SQLite does. */
function translate(sql: string): string {
  let highest = 0;
  const text =
    translated.get(sql) ??
    sql.replaceAll(/ INDEXED BY \w+/g, "").replaceAll(/\+?\?(\d*)/g, (_whole, given) => {
      const number = Number(given) || highest + 1;
      highest = Math.max(highest, number);
      return `$${number}`;
    });
  translated.set(sql, text);
  return text;
}

export function queriesOf(query: Query, recent: RecentRows): Queries {
  return {
    all: (sql, ...values) => query(translate(sql), ...values),
    // Not from memory: another node's commit may be in the table before its notice is here.
    records: async <Row>(_table: string, sql: string, ...values: SqlValue[]) =>
      (await query<{ record: string }>(translate(sql), ...values)).map(({ record }) => parseJson(record) as Row),
    recent: (table, workspace, id) => recent.get(table, workspace, id),
    dialect: {
      bodyField: (name) => `(fields::json ->> '${name}') COLLATE "C"`,
      isDecidedBy: "jsonb_exists(decided_by::jsonb, ?)",
      insertion: "id",
    },
  };
}
