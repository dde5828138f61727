import { z } from "zod";
import { ENTRY_TYPES } from "../../core/model/chain.js";
import { jsonObjectSchema, timeSchema } from "../../lib/schemas.js";

const hashSchema = z.string().regex(/^[\da-f]{64}$/);

/** One line of an export. */
export const exportedEntrySchema = z.strictObject({
  position: z.int().positive(),
  at: z.string().describe("When it was committed."),
  type: z.enum(ENTRY_TYPES),
  id: z.string().describe("The audit entry, approval or action. For retention, the time before which it removed."),
  number: z.int().describe("Which decision or attempt it is. For retention, the last position that it removed."),
  content: jsonObjectSchema.nullable().describe("Null once retention has removed it."),
  digest: z.string().describe("Of the content."),
  previous: hashSchema,
  hash: hashSchema,
});
export type ExportedEntry = z.output<typeof exportedEntrySchema>;

/** The chain's end at one time. Its hash depends on every entry before it. */
export const headSchema = z.strictObject({
  type: z.literal("head"),
  workspace_id: z.string(),
  position: z.int().nonnegative(),
  hash: hashSchema,
  at: timeSchema,
  signed_since: timeSchema.describe("Since when this key has signed heads that each follow from the last."),
  public_key: z.string().nullable().describe("Ed25519, in hex. Null if the server has no secret key."),
  signature: z.string().nullable(),
});
export type Head = z.output<typeof headSchema>;
