import { z } from "zod";

const undoneStepSchema = z.object({
  action_id: z.string().describe("The write that was to be undone."),
  tool: z.string(),
  status: z.enum(["undone", "failed", "not_possible"]),
  undo_action_id: z.string().nullable().describe("The call that was to reverse it, if one was proposed."),
  reason: z.string().nullable().describe("Why it was not undone."),
});
export type UndoneStep = z.output<typeof undoneStepSchema>;

/** The output of an undo's run, whether that is done or failed. */
export const undoOutcomeSchema = z.object({
  summary: z.string().describe("What was undone and what was not, in plain sentences."),
  steps: z.array(undoneStepSchema).describe("The latest write first."),
});
export type UndoOutcome = z.output<typeof undoOutcomeSchema>;
