import { z } from "zod";
import { ADMINS, boundSchema, nextCursorSchema, operation, pageShape, readPage } from "../../api/operation.js";
import { auditEntrySchema } from "../../core/model/audit.js";
import { OnceoverError } from "../../lib/errors.js";
import { exportedEntrySchema, headSchema } from "./contract.js";
import { entriesAfter } from "./entries.js";

export const listAudit = operation("GET", "/v1/audit", {
  summary: "List who changed or decided what, newest first",
  roles: ADMINS,
  input: z.strictObject({
    by: z.string().optional().describe("A member's id."),
    operation: z.string().optional().describe('Such as "approvals.decide".'),
    target: z.string().optional(),
    since: boundSchema.optional().describe("At or after this time."),
    until: boundSchema.optional().describe("Before this time."),
    ...pageShape("desc"),
  }),
  output: z.object({ entries: z.array(auditEntrySchema), next_cursor: nextCursorSchema }),
  async handle({ reader }, input) {
    const { rows, next_cursor } = await readPage(input, (page) => reader.audit(input, page));
    return { entries: rows.map(({ workspace_id: _, ...entry }) => entry), next_cursor };
  },
});

export const getHead = operation("GET", "/v1/audit/head", {
  summary: "Sign the end of the record's hash chain, to note it somewhere else",
  roles: ADMINS,
  uses: ["heads"],
  output: headSchema,
  handle: ({ heads, caller }) => heads.latest(caller.workspace_id),
});

export const exportChain = operation("GET", "/v1/audit/export", {
  summary: "Read the record's hash chain, oldest first. The last page has its head",
  roles: ADMINS,
  uses: ["heads"],
  input: z.strictObject({
    cursor: z
      .string()
      .regex(/^\d{1,15}$/, "expected the next_cursor of an earlier page")
      .optional(),
  }),
  output: z.object({
    entries: z.array(exportedEntrySchema),
    head: headSchema.nullable(),
    next_cursor: nextCursorSchema,
  }),
  async handle({ reader, heads, caller }, { cursor = "0" }) {
    const page = await entriesAfter(reader, Number(cursor));
    if (!page) {
      const message = "No page ends at that cursor, perhaps because retention has removed it. Start the export again.";
      throw new OnceoverError("conflict", message);
    }
    const { entries, end, isLast } = page;
    if (!isLast) return { entries, head: null, next_cursor: String(end.position) };
    return { entries, head: (await heads.at(caller.workspace_id, end)).head, next_cursor: null };
  },
});
