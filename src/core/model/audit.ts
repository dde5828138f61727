// The audit log says who changed or decided what. Each of its entries also has a place in the chain (chain.ts).

import { z } from "zod";
import type { Json } from "../../lib/json.js";
import { jsonObjectSchema, timeSchema } from "../../lib/schemas.js";

export const auditEntrySchema = z.object({
  id: z.string(),
  at: timeSchema,
  /** As in the OpenAPI document's `operationId`. */
  operation: z.string(),
  /** The id of what was made, changed or decided. */
  target: z.string(),
  /** A member's id. */
  by: z.string(),
  email: z.string().nullable().describe("Null for the server's own key and the library, which are no one person."),
  via: z.string(),
  api_key_id: z.string().nullable(),
  /** The app's user for whom the member acted. */
  actor_id: z.string().nullable(),
  details: jsonObjectSchema,
});
export type AuditEntry = z.output<typeof auditEntrySchema>;

/** One item of an entry's `details.changes`. Null is for no value. Without `from` and `to`, the values are not logged. */
export type SettingChange = { what: string; from?: Json; to?: Json };

/** The `by` of an entry that no member caused. */
export const BY_CONFIG = "config";

export interface AuditRecord extends AuditEntry {
  workspace_id: string;
}

export interface AuditFilter extends Partial<Pick<AuditEntry, "by" | "operation" | "target">> {
  since?: string;
  until?: string;
}
