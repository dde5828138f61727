import { z } from "zod";
import { ROLES } from "./caller.js";
import { secondsSchema } from "./schemas.js";

const APPROVER = new RegExp(`^(requester|group:.+|role:(${ROLES.join("|")})|[^\\s@:]+@[^\\s@]+)$`);

const approversSchema = z
  .array(z.string().regex(APPROVER, `expected an email, group:NAME, role:(${ROLES.join("|")}) or requester`))
  .min(1);

const ASK_ONLY_KEYS = [
  "approvers",
  "quorum",
  "allow_self",
  "timeout_seconds",
  "max_grant_seconds",
  "channel",
  "escalate",
] as const;

const ruleSchema = z
  .strictObject({
    id: z.string().min(1).optional(),
    /** A glob over tool names. Default: every tool. */
    tool: z.string().min(1).optional(),
    when: z.string().min(1).max(4096).optional(),
    then: z.enum(["allow", "ask", "deny"]),
    reason: z.string().optional(),
    approvers: approversSchema.optional(),
    quorum: z.int().positive().optional(),
    allow_self: z.boolean().optional(),
    timeout_seconds: secondsSchema.optional(),
    max_grant_seconds: secondsSchema.optional(),
    /** The one channel that is told. */
    channel: z.string().min(1).optional(),
    /** Who may decide too, once nobody has for this long. */
    escalate: z.strictObject({ after_seconds: secondsSchema, approvers: approversSchema }).optional(),
  })
  .superRefine((rule, context) => {
    if (rule.escalate && rule.escalate.after_seconds >= (rule.timeout_seconds ?? Number.POSITIVE_INFINITY)) {
      const message = "expected less than timeout_seconds, or the approval expires first";
      context.addIssue({ code: "custom", path: ["escalate", "after_seconds"], message });
    }
    if (rule.then === "ask") return;
    for (const key of ASK_ONLY_KEYS.filter((name) => rule[name] !== undefined)) {
      context.addIssue({ code: "custom", path: [key], message: `only a rule with "then: ask" takes ${key}` });
    }
  });
export type Rule = z.output<typeof ruleSchema>;

/** No defaults here: an agent's or a run's policy tightens only what it names. */
export const policySchema = z.strictObject({
  write_policy: z.enum(["read_only", "confirm_all_writes", "confirm_risky", "allow_all"]).optional(),
  approval_timeout_seconds: secondsSchema.optional(),
  on_expiry: z.enum(["cancel", "reject"]).optional(),
  default_approvers: approversSchema.optional(),
  max_grant_seconds: secondsSchema.optional(),
  rules: z.array(ruleSchema).optional(),
});
export type Policy = z.output<typeof policySchema>;
