// A plan is a list of calls that people approve at once, and that are made in order. This file has its shapes: as it is
// given, as an approval shows it, as a decision changes it, and as it ended.

import { z } from "zod";
import { errorInfoSchema, jsonObjectSchema, jsonSchema } from "../../lib/schemas.js";
import { actionStatusSchema } from "./action.js";
import { consequenceShape } from "./evidence.js";
import { riskLevelSchema, sideEffectSchema } from "./tool.js";
import { limitUseSchema } from "./total.js";

/** The name under which a model, a cell or an MCP client hands in a plan. It is the `tool` of a plan's approval. */
export const SUBMIT_PLAN = "submit_plan";

export const MOST_STEPS = 200;

export const onFailureSchema = z.enum(["stop", "undo"]);

export const planSchema = z.strictObject({
  title: z.string().max(500).optional().describe("What the plan is for, in a few words. Approvers see it."),
  steps: z
    .array(
      z.strictObject({
        id: z
          .string()
          .regex(/^[\w-]{1,64}$/, "expected up to 64 letters, digits, _ or -")
          .optional()
          .describe("Names the step for later ones. Default: step1, step2 and so on."),
        tool: z.string(),
        args: jsonObjectSchema
          .optional()
          .describe("In any text, {{ steps.ID.field }} stands for a part of an earlier step's result."),
      }),
    )
    .min(1)
    .describe(`Up to ${MOST_STEPS} calls, which are made in order. The first that does not succeed stops the plan.`),
  on_failure: onFailureSchema.optional().describe("With undo, a plan that stops undoes its steps. Default: stop."),
});
export type PlanInput = z.output<typeof planSchema>;

export const planStepSchema = z.object({
  id: z.string(),
  tool: z.string(),
  args: jsonSchema,
  original_args: jsonSchema.describe("What was first proposed, if a person edited the step."),
  is_struck: z.boolean().describe("A person struck it out, so it is not made."),
  action_id: z.string().nullable().describe("Its action, which exists once the plan has begun."),
  side_effect: sideEffectSchema,
  risk_level: riskLevelSchema,
  preview: z.string().nullable(),
  ...consequenceShape,
  references: z
    .array(z.object({ path: z.string(), step: z.string(), placeholder: z.string() }))
    .describe("The arguments that take a value from an earlier step. Policy judges the real value before the send."),
  follows: z.string().nullable().describe("The last earlier step that changes what this one's preview shows."),
  repeat_of: z.string().nullable(),
  reasons: z.array(z.string()).describe("Why it asks, and what could not be found out."),
  sources: z.record(z.string(), z.string()).optional(),
  limits: z.array(limitUseSchema).optional().describe("`used` includes the earlier steps."),
});
export type PlanStep = z.output<typeof planStepSchema>;

/** What exactly people agreed to of a step. It is private, since a digest of evidence may give away a secret. */
export interface StepTerms {
  /** These two are of the target as it was before the plan, whatever was shown of it after earlier steps. */
  preview: string | null;
  evidence_digest: string | null;
  /** Of the arguments, and of the tool's schema and meaning. */
  call_digest: string;
  /** The fingerprints of the step's own asks. */
  asks: string[];
}

export const stepChangeSchema = z
  .strictObject({
    id: z.string(),
    args: jsonObjectSchema.optional().describe("The step's whole new arguments."),
    strike: z.boolean().optional().describe("True leaves the step out, and false puts it back."),
  })
  .refine(({ args, strike }) => args !== undefined || strike !== undefined, 'expected "args" or "strike"');
export type StepChange = z.output<typeof stepChangeSchema>;

const stepOutcomeSchema = z.object({
  id: z.string(),
  tool: z.string(),
  args: jsonSchema.describe("As they were sent, with any edit and any value from an earlier step."),
  is_edited: z.literal(true).optional(),
  action_id: z.string().nullable(),
  status: z.enum([...actionStatusSchema.options, "struck", "not_run"]),
  result: jsonSchema,
  error: errorInfoSchema.nullable(),
  undo: z
    .object({
      status: z.enum(["undone", "failed", "not_possible"]),
      action_id: z.string().nullable(),
      reason: z.string().nullable(),
    })
    .optional()
    .describe("For a write that may have happened, if the plan stopped and its `on_failure` is undo."),
});
export type StepOutcome = z.output<typeof stepOutcomeSchema>;

/** The output of a plan's run, and the result of `submit_plan`. */
export const planOutcomeSchema = z.object({
  title: z.string(),
  status: z.enum(["done", "stopped", "not_started"]),
  summary: z.string().describe("What ran and what did not, in plain sentences."),
  error: errorInfoSchema.nullable(),
  steps: z.array(stepOutcomeSchema),
});
export type PlanOutcome = z.output<typeof planOutcomeSchema>;

interface Shown {
  preview: string | null;
  steps?: PlanStep[] | undefined;
  on_failure?: PlanInput["on_failure"];
}

/** The plan that an approval would carry out. It is the approval's `args`. */
export function planIn({ preview, steps = [], on_failure = "stop" }: Shown) {
  const kept = steps.filter(({ is_struck }) => !is_struck);
  return { title: preview, steps: kept.map(({ id, tool, args }) => ({ id, tool, args })), on_failure };
}
