// A grant lets further calls of one tool go ahead without asking, within terms that approvers set.

import { z } from "zod";
import { publicView, secondsSchema, timeSchema } from "../../lib/schemas.js";
import { grantCounter } from "./counter.js";
import type { WorkspaceReader } from "./reader.js";

const scopeSchema = z.enum(["run", "actor"]);

/** What an approver offers beyond the call in hand. */
export const grantTermsSchema = z.strictObject({
  calls: z.int().min(1).max(1_000_000).describe("How many further calls of this tool."),
  when: z
    .string()
    .min(1)
    .max(4096)
    .optional()
    .describe("A condition, as in a rule. A call on which it cannot be evaluated is not covered."),
  scope: scopeSchema.optional().describe("The root run and all under it, or any run for the same actor. Default: run."),
  seconds: secondsSchema
    .optional()
    .describe("How long it lasts. An actor's grant lasts for max_grant_seconds at most, and by default."),
});
export type GrantTerms = z.output<typeof grantTermsSchema>;

export const grantSchema = z.object({
  id: z.string(),
  approval_id: z.string(),
  tool: z.string(),
  scope: scopeSchema,
  /** The root of the run that it was given in. */
  run_id: z.string(),
  actor_id: z.string(),
  when: z.string().nullable(),
  calls: z.int(),
  calls_left: z.int(),
  granted_by: z.array(z.string()),
  created_at: timeSchema,
  expires_at: timeSchema.nullable(),
});
export type Grant = z.output<typeof grantSchema>;
export const publicGrant = publicView(grantSchema);

export interface GrantRecord extends Omit<Grant, "calls_left"> {
  /** An app's actor and a member are different people, whatever their ids. */
  acts_for: boolean;
  /** The thread of the session that stands for its run, if it was given in one. */
  session?: string;
  /** Each voter's `when`. All must be true. */
  conditions: string[];
  /** Fingerprints of the asks that it meets. */
  asks: string[];
  /** The digests of the tool as it was when the grant was given. Storage format 1 has neither. */
  schema_digest?: string | null;
  meaning_digest?: string | undefined;
}

/**
 * A grant is an entity, listed under its run or under `OF_ACTORS`. A spent grant is kept, because a re-send still needs
 * it.
 */
export const GRANT_KIND = "grant";
export const OF_ACTORS = "actors";

export function hasLapsed({ expires_at }: GrantRecord, nowMs: number): boolean {
  return expires_at !== null && nowMs >= Date.parse(expires_at);
}

/** Those of the grants that have not lapsed and have a call left, each with how many. */
export async function usableOf(reader: WorkspaceReader, grants: GrantRecord[], nowMs: number) {
  const used = await reader.counters(grants.map(({ id }) => grantCounter(id)));
  return grants
    .map((grant, index) => ({ ...grant, calls_left: grant.calls - (used[index] ?? 0) }))
    .filter((grant) => grant.calls_left > 0 && !hasLapsed(grant, nowMs));
}
