import type { Transform } from "node:stream";
import { stringify } from "csv-stringify";
import { visible, visibleJson } from "./visible.js";

export type Row = Record<string, unknown>;

export const COLUMNS = {
  actions: [
    "id",
    "created_at",
    "run_id",
    "root_run_id",
    "tool",
    "origin",
    "side_effect",
    "risk_level",
    "status",
    "actor.id",
    "actor.email",
    "args",
    "original_args",
    "authorized_by.rule_id",
    "authorized_by.policy_version",
    "authorized_by.approval_id",
    "authorized_by.grant_id",
    "decisions",
    "resolution.outcome",
    "resolution.by",
    "resolution.at",
    "resolution.comment",
    "repeat_of",
    "attempt_count",
    "sent_at",
    "settled_at",
    "error.code",
    "error.message",
    "result",
  ],
  decisions: [
    "at",
    "approval_id",
    "action_id",
    "run_id",
    "tool",
    "actor.id",
    "actor.email",
    "decision",
    "by",
    "by_email",
    "via",
    "comment",
    "args_digest",
    "original_args",
    "value",
    "grant",
  ],
};

/** The library guards a formula only at the very start of a cell, and some spreadsheets trim a cell first. */
const guardBlankStart = (text: string) => (/^\s/.test(text) ? `'${text}` : text);

/** Where the list separator is a semicolon, Excel splits a line there and at each line break, whatever our quotes. */
const guardSplits = (text: string) => text.replace(/[;\n\t][ "]*(?=[-=+@])/g, "$&'");

/** Excel needs the byte-order mark to read UTF-8. */
export function csvWriter(what: keyof typeof COLUMNS): Transform {
  return stringify({
    columns: COLUMNS[what],
    header: true,
    bom: true,
    record_delimiter: "windows",
    quoted: true,
    escape_formulas: true,
    cast: {
      string: (text) => guardBlankStart(guardSplits(visible(text))),
      boolean: String,
      object: (value) => guardSplits(visibleJson(value)),
    },
  });
}
