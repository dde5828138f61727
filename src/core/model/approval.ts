// An approval asks people to allow one call or a plan, or to answer a question. This file has its shape, its asks and votes, and
// the moves that change it.

import { z } from "zod";
import { jsonObjectSchema, jsonSchema, publicView, timeSchema } from "../../lib/schemas.js";
import { type Action, callSiteSchema, splitFields } from "./action.js";
import { overrunSchema } from "./budget.js";
import { type Actor, actorSchema, type Proof, type Role } from "./caller.js";
import { consequenceShape } from "./evidence.js";
import type { FactKey, NewFact } from "./fact.js";
import { type GrantRecord, type GrantTerms, grantTermsSchema } from "./grant.js";
import { onFailureSchema, planStepSchema, type StepTerms } from "./plan.js";
import type { Rule } from "./rules.js";
import { riskLevelSchema } from "./tool.js";
import { limitUseSchema } from "./total.js";

export const approvalStatusSchema = z.enum([
  "pending",
  "approved",
  "rejected",
  "answered",
  "expired",
  "cancelled",
  "superseded",
]);
export type ApprovalStatus = z.output<typeof approvalStatusSchema>;

export const decisionSchema = z.object({
  /** A member's id, or `actor:` and the id of an app's actor. */
  by: z.string(),
  via: z.string(),
  at: timeSchema,
  decision: z.enum(["approve", "reject", "edit", "respond"]),
  comment: z.string().nullable(),
  /** The digest of the arguments that the decision covers. */
  args_digest: z.string(),
  /** For an edit, the arguments before it. */
  original_args: jsonSchema,
  /** For `respond`, the answer. */
  value: jsonSchema,
  /** For `approve`, the grant that was offered. */
  grant: grantTermsSchema.optional(),
  has_lapsed: z.literal(true).optional().describe("Its maker lost the right to decide, so it does not count."),
});
export type Decision = z.output<typeof decisionSchema>;

export const approvalSchema = z.object({
  id: z.string(),
  kind: z.enum(["tool_call", "question", "plan"]),
  status: approvalStatusSchema,
  run_id: z.string(),
  root_run_id: z.string(),
  action_id: z.string().nullable(),
  /** The same action's approval before this one, if people are being asked again. */
  replaces: z.string().nullable(),
  tool: z.string().nullable(),
  tool_call_id: z.string().nullable(),
  args: jsonSchema,
  /** What the call would change, the title of a plan, or the text of a question. */
  preview: z.string().nullable(),
  ...consequenceShape,
  steps: z.array(planStepSchema).optional().describe("For a plan: its calls, in order."),
  on_failure: onFailureSchema.optional().describe("For a plan. With undo, the approval covers undoing its steps."),
  /** For a call that a cell made. */
  code: callSiteSchema.nullable(),
  /** For a question, the JSON Schema that an answer must fit. */
  answer_schema: jsonObjectSchema.nullable(),
  /** For a question whether to go on, the budget that was reached. */
  budget: overrunSchema.nullable(),
  /** The grant that its votes made. */
  grant_id: z.string().nullable(),
  risk_level: riskLevelSchema.nullable(),
  repeat_of: z.string().nullable(),
  actor: actorSchema,
  why: z.string().optional().describe("The reason that the requester gave. Nothing has checked it."),
  app: z.string().optional().describe("The guarded app that will make the call."),
  session: z.string().optional().describe("That app's name for the call's session."),
  reasons: z.array(z.string()),
  sources: z
    .record(z.string(), z.string())
    .optional()
    .describe("Where each argument first came from: user, instructions, tool:NAME or model. A lone call has none."),
  limits: z.array(limitUseSchema).optional().describe("How much of each limit was used when it was asked."),
  chain: z.array(z.string()),
  decisions: z.array(decisionSchema),
  undecidable: z.string().optional().describe("While too few people could approve it, why that is."),
  created_at: timeSchema,
  expires_at: timeSchema,
  settled_at: timeSchema.nullable(),
});
export type Approval = z.output<typeof approvalSchema>;
export const publicApproval = publicView(approvalSchema, { evidence: null, context: null, can_undo: false });

/** One demand for people's consent. An approval is given when each of its asks is met. */
export interface Ask extends Pick<Rule, "channel" | "escalate"> {
  rule_id: string;
  reason: string;
  /** Null: any approver, admin or owner. */
  approvers: string[] | null;
  quorum: number;
  allow_self: boolean;
  timeout_seconds: number | null;
  /** How long a grant to an actor may meet it. Absent: not at all. */
  max_grant_seconds?: number;
}

/** One person's approval, with all that is needed to tell later whether they could still give it. */
export interface Vote {
  /** An actor's vote is under the member whose key carried it, so that one key is one vote. */
  member_id: string;
  /** The role that it was cast with. Format 1 did not store it. */
  role?: Role;
  proof?: Proof["kind"];
  /** The vote is the first owner's, cast before anyone had signed up as that owner. */
  has_no_account?: boolean;
  actor?: Pick<Actor, "id" | "email">;
  /** The voter may be the run's actor, as a member or through an app. */
  is_actors?: boolean;
  grant?: GrantTerms | undefined;
}

/** An ask, with the votes that it has so far. Read them through a `Tally`, which knows those that still count. */
export interface Ballot extends Ask {
  votes: Vote[];
  /** The ask has escalated, so its further approvers may decide too. `asOf` sets this. */
  is_escalated?: boolean;
}

export interface ApprovalRecord extends Approval {
  workspace_id: string;
  version: number;
  /** The journal key of a question or a plan. A tool call's approval has none: its run waits on the action. */
  key: string | null;
  ballots: Ballot[];
  /** The digest of the whole evidence, and of the target as it was read. It is private, since those may hold secrets. */
  evidence_digest?: string | null | undefined;
  /** For a plan: the terms of its steps by their ids, and the origin of their calls. */
  step_terms?: Record<string, StepTerms>;
  origin?: Action["origin"] | undefined;
  /** Copied from the run. */
  acts_for: boolean;
  /** This and `author` are copied from the run. A `Tally` adds `started_by` to an approval of storage format 1. */
  started_by?: string;
  author?: string | undefined;
  /** How many of its first decisions were made on the approval that it replaces. */
  inherited?: number;
  /** The approval collects the further votes that a retry of an uncertain call needs. */
  is_retry?: boolean;
  /** A question that names nobody, and so goes by the policy's default approvers. */
  is_for_usual_answerers?: boolean;
  /** Admins have been told that too few could carry it. */
  is_raised?: boolean;
  /** The grant as it was made. The store keeps a copy that counts down. */
  grant?: GrantRecord;
  on_expiry: "cancel" | "reject";
  /** The version of the workspace's policy that asked. */
  policy_version: string;
}

/** Names a change that leaves the approval pending. */
type ApprovalVerb = "voted" | "reassigned";

declare module "./fact.js" {
  interface FactTypes {
    "approval.requested": { data: Approval };
    /** This fact has only the fields that changed. */
    "approval.changed": {
      type: `approval.${ApprovalStatus | ApprovalVerb}`;
      data: Partial<Approval> & Pick<Approval, "id">;
    };
  }
}

export interface ApprovalMove {
  approval: ApprovalRecord;
  fact: NewFact;
}

/** How long people took to settle it. Null if they have not. */
export function decidedAfterMs({ status, created_at, settled_at }: Approval): number | null {
  const isDecided = status === "approved" || status === "rejected" || status === "answered";
  return isDecided && settled_at ? Math.max(0, Date.parse(settled_at) - Date.parse(created_at)) : null;
}

/** The keys of a question's first and last facts. */
export const askedKey = (key: string): FactKey<"approval.requested"> => `${key}#0`;
export const settledKey = (key: string): FactKey<"approval.changed"> => `${key}#1`;

export function openApproval(approval: ApprovalRecord): ApprovalMove {
  const [data] = splitFields(approval, approvalSchema.shape);
  const key = approval.key === null ? undefined : askedKey(approval.key);
  return { approval, fact: { run_id: approval.run_id, key, type: "approval.requested", data } };
}

/** A patch with no status leaves the approval pending, and `verb` names its fact. */
export function moveApproval(
  before: ApprovalRecord,
  patch: Partial<ApprovalRecord>,
  at: string,
  verb: ApprovalVerb = "voted",
): ApprovalMove {
  const change = { id: before.id, ...patch, ...(patch.status && { settled_at: before.settled_at ?? at }) };
  const approval = { ...before, ...change, version: before.version + 1 };
  const [data] = splitFields(change, approvalSchema.shape);
  const key = approval.key === null || !patch.status ? undefined : settledKey(approval.key);
  return { approval, fact: { run_id: approval.run_id, key, type: `approval.${patch.status ?? verb}`, data } };
}

/**
 * Whether the approval needs a value. A question about a budget does not, since it is approved or rejected like a call.
 */
export const wantsAnswer = ({ kind, budget }: Pick<Approval, "kind" | "budget">) => kind === "question" && !budget;
