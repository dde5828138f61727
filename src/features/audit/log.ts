// Reads the audit log for people: by an email as well as an id, and with the calls that its decisions were about.

import { z } from "zod";
import { ADMINS, boundSchema, nextCursorSchema, operation, pageShape, READERS, readPage } from "../../api/operation.js";
import { type AuditEntry, auditEntrySchema } from "../../core/model/audit.js";
import type { Member } from "../../core/model/caller.js";
import { EVERYTHING, type WorkspaceReader } from "../../core/model/reader.js";
import { pagesOf } from "../../lib/clock.js";
import { ignoring } from "../../lib/errors.js";
import { isJsonObject, weightOf } from "../../lib/json.js";
import { jsonSchema, timeSchema } from "../../lib/schemas.js";
import { clip } from "../../lib/text.js";

const REMOVALS = { operation: "members.delete" };
const MOST_CALLS = 10;
const HEAVIEST_ARGS = 2048;
const LONGEST_PREVIEW = 500;

const callSchema = z.object({
  action_id: z.string(),
  tool: z.string(),
  preview: z.string().nullable(),
  args: jsonSchema.optional().describe("Left out if they are long."),
});

/** An entry does not copy its call, so a decision stores it once. */
async function callsOf(reader: WorkspaceReader, { operation, target, details }: AuditEntry) {
  const decided = [
    ...(operation === "approvals.decide" ? [target] : []),
    ...(isJsonObject(details.approvals) ? Object.keys(details.approvals) : []),
  ];
  const calls: z.output<typeof callSchema>[] = [];
  function add(action_id: string, tool: string, preview: string | null, args: z.output<typeof jsonSchema>): void {
    const shown = weightOf(args) <= HEAVIEST_ARGS && { args };
    calls.push({ action_id, tool, preview: preview && clip(preview, LONGEST_PREVIEW), ...shown });
  }
  for (const id of decided.slice(0, MOST_CALLS)) {
    const one = await reader.approval(id).catch(ignoring("data_unreadable"));
    if (one?.action_id && one.tool) add(one.action_id, one.tool, one.preview, one.args);
  }
  const action = operation.startsWith("actions.") && (await reader.action(target).catch(ignoring("data_unreadable")));
  if (action) add(action.id, action.tool, action.consent?.preview ?? null, action.args);
  return calls;
}

async function idOfEmail(reader: WorkspaceReader, email: string): Promise<string | undefined> {
  const member = (await reader.entities<Member>("member", {}, EVERYTHING)).find(({ body }) => body.email === email);
  if (member) return member.id;
  for await (const removals of pagesOf((page) => reader.audit(REMOVALS, page))) {
    const removal = removals.find(({ details }) => details.email === email);
    if (removal) return removal.target;
  }
  return undefined;
}

export const listAudit = operation("GET", "/v1/audit", {
  summary: "List who changed or decided what, newest first",
  roles: ADMINS,
  input: z.strictObject({
    by: z.string().trim().optional().describe("A member's id or email, even if they have been removed."),
    operation: z.string().optional().describe('Such as "approvals.decide".'),
    target: z.string().trim().optional().describe("An id or a name, or a member's email."),
    since: boundSchema.optional().describe("At or after this time."),
    until: boundSchema.optional().describe("Before this time."),
    ...pageShape("desc"),
  }),
  output: z.object({
    entries: z.array(
      auditEntrySchema.extend({
        calls: z.array(callSchema).optional().describe("What was decided: the first ten calls, as they are stored."),
      }),
    ),
    next_cursor: nextCursorSchema,
  }),
  async handle({ reader }, input) {
    const idOf = async (given?: string) =>
      (given?.includes("@") && (await idOfEmail(reader, given.toLowerCase()))) || given;
    const filter = { ...input, by: await idOf(input.by), target: await idOf(input.target) };
    const entries: (AuditEntry & { calls?: z.output<typeof callSchema>[] })[] = [];
    let cursor = input.cursor;
    // The first owner shares an id with the server's key, whose entries have no email. A whole page may be the key's.
    do {
      const page = await readPage({ ...input, cursor }, (asked) => reader.audit(filter, asked));
      for (const { workspace_id: _, ...entry } of page.rows) {
        if (filter.by !== input.by && entry.email === null) continue;
        const calls = await callsOf(reader, entry);
        entries.push(calls.length > 0 ? { ...entry, calls } : entry);
      }
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined && entries.length === 0);
    return { entries, next_cursor: cursor ?? null };
  },
});

export const listFormerMembers = operation("GET", "/v1/former-members", {
  summary: "List the removals of members, to tell whose an id was",
  roles: READERS,
  input: z.strictObject(pageShape("desc")),
  output: z.object({
    members: z.array(z.object({ id: z.string(), email: z.string(), removed_at: timeSchema })),
    next_cursor: nextCursorSchema,
  }),
  async handle({ reader }, input) {
    const { rows, next_cursor } = await readPage(input, (page) => reader.audit(REMOVALS, page));
    const members = rows.flatMap(({ target: id, at: removed_at, details: { email } }) =>
      typeof email === "string" ? { id, email, removed_at } : [],
    );
    return { members, next_cursor };
  },
});
