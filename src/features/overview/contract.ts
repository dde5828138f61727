import { z } from "zod";
import { runStatusSchema, usageSchema } from "../../core/model/run.js";
import { timeSchema } from "../../lib/schemas.js";

const figuresSchema = z.object({
  since: timeSchema,
  until: timeSchema,
  /** Root runs, by their status now. */
  runs: z.record(runStatusSchema, z.int()),
  rejected_runs: z.int().describe("Those of the failed runs that a person's rejection ended."),
  usage: usageSchema,
  writes: z.object({
    count: z.int().describe("Those that were proposed."),
    asked: z.int(),
    questions_per_hundred: z.number().nullable(),
  }),
  /** How long people took over the approvals and questions that they settled. */
  decisions: z.object({ count: z.int(), median_seconds: z.number().nullable(), p90_seconds: z.number().nullable() }),
});
export type Figures = z.output<typeof figuresSchema>;

const toolFiguresSchema = z.object({
  tool: z.string(),
  /** As proposed. */
  approved: z.int(),
  /** Approved after an edit. */
  edited: z.int(),
  rejected: z.int(),
  answered: z.int(),
  expired: z.int(),
  pending: z.int(),
});
export type ToolFigures = z.output<typeof toolFiguresSchema>;

export const overviewSchema = figuresSchema.extend({
  buckets: z.array(figuresSchema),
  tools: z.array(toolFiguresSchema),
  has_unpriced: z.boolean().describe("The cost leaves out runs whose models have no price."),
  always_approved: z
    .array(z.object({ rule_id: z.string(), tool: z.string(), approved: z.int() }))
    .describe("The rules that asked about a tool, and got a plain yes each time: at least 10 times."),
  always_approved_since: timeSchema.describe("The period's start, or later if it has over 5,000 approvals."),
});
export type Overview = z.output<typeof overviewSchema>;
