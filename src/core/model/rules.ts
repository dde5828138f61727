// The schema of a policy and its rules, as users write them.

import { z } from "zod";
import { secondsSchema } from "../../lib/schemas.js";
import { ASK_ONLY_KEYS } from "./ask-keys.js";
import { GROUP_NAME, ROLES } from "./caller.js";

const FIXED_APPROVERS = ["requester", ...ROLES.map((role) => `role:${role}`)];

/** Accepts only a name that some member could have, so that a stray quote or space cannot shut the right person out. */
function isApprover(text: string): boolean {
  if (text.startsWith("group:")) return GROUP_NAME.test(text.slice("group:".length));
  return FIXED_APPROVERS.includes(text) || z.regexes.html5Email.test(text);
}

const approversSchema = z
  .array(z.string().refine(isApprover, `expected an email, group:NAME, role:(${ROLES.join("|")}) or requester`))
  .min(1);

const expressionSchema = z.string().min(1).max(4096);

const limitSchema = z.strictObject({
  sum: z
    .union([expressionSchema, z.number().positive()], "expected an expression in CEL, such as args.amount")
    .optional()
    .describe("What a call adds to the total, in CEL. Default: 1."),
  per: expressionSchema
    .optional()
    .describe("Whose total it is, in CEL, such as args.customer. Default: one total for the whole workspace."),
  seconds: secondsSchema.describe("The length of the window, which slides."),
  max: z.number().min(0).max(1e18).describe("The most that the total may reach."),
});

const ruleSchema = z
  .strictObject({
    id: z
      .string()
      .min(1)
      .optional()
      .describe("Names the rule in reasons and in an action's authorized_by. Default: rules[N]."),
    tool: z
      .string()
      .min(1)
      .optional()
      .describe("A tool's name, in which * stands for any characters. Case matters. Default: every tool."),
    when: expressionSchema.optional().describe("A condition in CEL. Default: always."),
    limit: limitSchema
      .optional()
      .describe("An allow rule matches only while the call fits under it, and any other rule only when it does not."),
    then: z.enum(["allow", "ask", "deny"]).describe("The verdict. Deny wins over ask, and ask over allow."),
    reason: z.string().optional().describe("Why it asks or denies. On a denial the model is told this."),
    approvers: approversSchema
      .optional()
      .describe(
        "For ask: emails, group:NAME, role:NAME, or requester for the run's actor. Default: default_approvers.",
      ),
    quorum: z.int().positive().optional().describe("For ask: how many people must approve. Default: 1."),
    allow_self: z
      .boolean()
      .optional()
      .describe("For ask: whether the run's actor, and whoever started it, may approve. Default: true."),
    timeout_seconds: secondsSchema
      .optional()
      .describe("For ask: how long the approval stays open. Default: approval_timeout_seconds."),
    max_grant_seconds: secondsSchema
      .optional()
      .describe("For ask: how long a grant to an actor may satisfy this rule. Default: the policy's."),
    channel: z.string().min(1).optional().describe("For ask: the one channel that is told."),
    escalate: z
      .strictObject({ after_seconds: secondsSchema, approvers: approversSchema })
      .optional()
      .describe("For ask: who may decide too, once nobody has for that long."),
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

/** The schema fills in no defaults, because an agent's or a run's policy tightens only what it names. */
export const policySchema = z.strictObject({
  write_policy: z
    .enum(["read_only", "confirm_all_writes", "confirm_risky", "allow_all"])
    .optional()
    .describe(
      "The verdict for a write that no rule matches. With confirm_risky, only those of risk R2 or R3 ask. Default: confirm_all_writes.",
    ),
  approval_timeout_seconds: secondsSchema
    .optional()
    .describe("How long an approval stays open, which is three days unless set. Default: 259200."),
  on_expiry: z
    .enum(["cancel", "reject"])
    .optional()
    .describe("Whether an expired approval ends the run, or counts as a rejection. Default: cancel."),
  default_approvers: approversSchema
    .optional()
    .describe("Who decides when a rule names nobody. Default: any approver, admin or owner."),
  max_grant_seconds: secondsSchema
    .optional()
    .describe("How long a grant to an actor may last. Without it, there are no such grants."),
  rules: z.array(ruleSchema).optional().describe("They override the default, whatever their order."),
});
export type Policy = z.output<typeof policySchema>;
