import { parseJson } from "../../domain/json.js";
import type { Queries, SqlValue } from "../sql/queries.js";
import type { RecentRows } from "../sql/recent-rows.js";
import type { Query } from "./connection.js";

const translated = new Map<string, string>();

const BY_RELATIVE = /INDEXED BY (runs|actions|approvals)_by_(tree|thread|parent)\b/;

/**
 * PostgreSQL takes no hint. Without statistics it would as soon walk a whole workspace or status as one tree or
 * thread, so those two conditions are written in a form that no index can serve.
 */
function steer(sql: string): string {
  if (!BY_RELATIVE.test(sql)) return sql;
  return sql.replace("workspace_id = ", "workspace_id || '' = ").replace(/\bstatus (?==|IN)/, "status || '' ");
}

/** Drops the hints for SQLite's planner, and numbers the parameters as SQLite does. */
function translate(sql: string): string {
  let highest = 0;
  const text =
    translated.get(sql) ??
    steer(sql)
      .replaceAll(/ INDEXED BY \w+/g, "")
      .replaceAll(/\+?\?(\d*)/g, (_whole, given) => {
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
