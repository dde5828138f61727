import type { Transform } from "node:stream";
import { stringify } from "csv-stringify";
import type { Api } from "../../app.js";
import { ignoring } from "../../lib/errors.js";
import { visible, visibleJson } from "../../lib/text.js";
import { EXIT, isJsonOutput, jsonLines, usageError, writeAll } from "../output.js";
import { allPages, pagesOf, wholeAction } from "../pages.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";

type Filter = NonNullable<Parameters<Api["actions"]["list"]>[0]>;

interface Options extends Place, Pick<Filter, "status" | "tool" | "actor" | "since" | "until"> {
  format: "jsonl" | "csv";
  sideEffect?: Filter["side_effect"];
  decidedBy?: string;
}

const ACTIONS_AT_ONCE = 100;

export function exportRecords(what: keyof typeof COLUMNS, options: Options): Promise<number> {
  const { format, status, tool, sideEffect: side_effect, actor, since, until } = options;
  if (format === "csv" && isJsonOutput()) throw usageError("--json and --format csv contradict. Leave one out.");
  return withConnection(options, "read", async ({ api }) => {
    const emails = await memberEmails(api);
    const decided_by = options.decidedBy && memberId(options.decidedBy, emails);
    const actions = actionsWithDecisions(api, { status, tool, side_effect, actor, decided_by, since, until }, emails);
    const rows = what === "actions" ? madeWhole(api, actions) : decisionsOf(actions);
    await writeAll(rows, format === "csv" ? csvWriter(what) : jsonLines);
    return EXIT.done;
  });
}

async function* actionsWithDecisions(api: Api, filter: Filter, emails: ReadonlyMap<string, string | null>) {
  const query = { ...filter, include: "decisions", order: "asc", limit: ACTIONS_AT_ONCE } as const;
  for await (const page of pagesOf((cursor) => api.actions.list({ ...query, cursor }))) {
    for (const { decisions = [], ...action } of page.actions) {
      yield { ...action, decisions: decisions.map((one) => ({ ...one, by_email: emails.get(one.by) ?? null })) };
    }
  }
}

async function* madeWhole(api: Api, actions: ReturnType<typeof actionsWithDecisions>): AsyncGenerator<Row> {
  for await (const { decisions, ...listed } of actions) {
    const action = await wholeAction(api, listed);
    if (action) yield { ...action, decisions };
  }
}

async function* decisionsOf(actions: ReturnType<typeof actionsWithDecisions>): AsyncGenerator<Row> {
  for await (const { id: action_id, run_id, tool, actor, decisions } of actions) {
    for (const decision of decisions) yield { action_id, run_id, tool, actor, ...decision };
  }
}

/** By member's id. A caller may export its own actions, but may not list the members. */
async function memberEmails(api: Api): Promise<Map<string, string | null>> {
  const members = await allPages("members", (page) => api.members.list(page)).catch(ignoring("forbidden"));
  return new Map(members?.map(({ id, email }) => [id, email]));
}

function memberId(given: string, emails: ReadonlyMap<string, string | null>): string {
  if (!given.includes("@") || given.startsWith("actor:")) return given;
  const [id] = [...emails].find(([, email]) => email === given.trim().toLowerCase()) ?? [];
  if (!id) throw usageError(`No member has the email ${given}. For someone who has left, give their member id.`);
  return id;
}

type Row = Record<string, unknown>;

const COLUMNS = {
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
function csvWriter(what: keyof typeof COLUMNS): Transform {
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
