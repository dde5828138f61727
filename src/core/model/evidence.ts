// Evidence is what an approver is shown of a call's consequence, besides the text of its preview. This file has the
// shape that a tool gives, and the bounded one that is stored and shown.

import { z } from "zod";
import type { Json } from "../../lib/json.js";
import { jsonObjectSchema, jsonSchema } from "../../lib/schemas.js";

const labelledSchema = z.object({ label: z.string(), value: jsonSchema });

/** What a tool's `preview` may give in place of text. A side of a diff that is absent or null does not exist. */
export const previewSchema = z.strictObject({
  title: z.string().nullish(),
  fields: z.union([z.array(labelledSchema), jsonObjectSchema]).nullish(),
  diffs: z.array(z.object({ path: z.string(), before: jsonSchema.optional(), after: jsonSchema.optional() })).nullish(),
  links: z.array(z.object({ label: z.string().nullish(), url: z.string() })).nullish(),
  files: z.array(z.string()).nullish(),
});
export type Preview = z.output<typeof previewSchema>;

export function fieldsIn(fields: Preview["fields"]): [label: string, value: Json][] {
  return Array.isArray(fields)
    ? fields.map(({ label, value }) => [label, value ?? null])
    : Object.entries(fields ?? {});
}

const sideSchema = z.string().nullable().optional();

const diffSchema = z.object({
  path: z.string(),
  before: sideSchema.describe("Null if it does not exist yet. Absent if it is long."),
  after: sideSchema.describe("Null if it is removed. Absent if it is long."),
  patch: z.string().describe("The hunks of a unified diff."),
  added: z.int().describe("Lines, including any that the patch leaves out."),
  removed: z.int(),
  notes: z.array(z.string()).describe("What the patch does not show, such as a change of line endings."),
});
export type Diff = z.output<typeof diffSchema>;

export const evidenceSchema = z.object({
  fields: jsonObjectSchema.describe("Values, by label."),
  diffs: z.array(diffSchema),
  links: z.array(z.object({ label: z.string(), url: z.string().describe("Always http or https.") })),
  files: z.array(z.string()),
  notes: z.array(z.string()).describe("What was left out, and why."),
  is_cut: z.boolean().describe("True if some of it was too long to keep."),
});
export type Evidence = z.output<typeof evidenceSchema>;

/** What an approval says of its call's consequence. Each is stored only if it has something to say. */
export const consequenceShape = {
  evidence: evidenceSchema.nullable().optional().describe("The preview's fields, diffs, links and files."),
  context: jsonObjectSchema.nullable().optional().describe("What the tool's `context` gave the rules."),
  can_undo: z.boolean().optional().describe("Whether the call can be undone, as far as is known before it is made."),
  no_undo_reason: z.string().nullable().optional().describe("Why not, if its tool can undo other calls."),
  undoes: z.string().nullable().optional().describe("The action that the call reverses, if it is an undo."),
};
export type Consequence = z.output<z.ZodObject<typeof consequenceShape>>;
