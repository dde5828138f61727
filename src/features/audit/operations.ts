import { z } from "zod";
import { ADMINS, nextCursorSchema, operation } from "../../api/operation.js";
import { OnceoverError } from "../../lib/errors.js";
import { exportedEntrySchema, headSchema } from "./contract.js";
import { entriesAfter } from "./entries.js";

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
