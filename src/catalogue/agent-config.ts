import { z } from "zod";
import { budgetSchema } from "../core/model/budget.js";
import { modelNameSchema, modelParamsSchema } from "../core/model/message.js";
import { policySchema } from "../core/model/rules.js";
import { anySchema, jsonObjectSchema } from "../lib/schemas.js";

const OUTPUT_SCHEMA = "The schema of its answer, which is parsed into the run's output.";

export const agentSchema = z.strictObject({
  model: modelNameSchema.describe("Written as provider:model."),
  description: z
    .string()
    .optional()
    .describe("What the agent is for. Other agents see it, and its own model does not."),
  instructions: z.string().optional().describe("The system prompt."),
  tools: z.array(z.string().min(1)).default([]).describe("The names of its tools. A * stands for any characters."),
  excluded_tools: z.array(z.string().min(1)).default([]).describe("Names to take out of its tools."),
  max_steps: z.int().positive().optional().describe("The most model calls in one run. Default: limits.max_steps."),
  model_params: modelParamsSchema
    .default({})
    .describe("Passed to the model. One that it does not support is left out, with a warning in the log."),
  fallback_models: z.array(modelNameSchema).default([]).describe("Tried in order when the model fails."),
  output_schema: anySchema.optional().describe(OUTPUT_SCHEMA),
  policy: policySchema.optional().describe("Tightens the workspace's policy for this agent."),
  agents: z.array(z.string().min(1)).optional().describe("The agents that it may hand a task to."),
  context_tokens: z
    .int()
    .min(1000)
    .optional()
    .describe("The size of the model's context. Older messages are summarised at 80% of it. Default: by provider."),
  ask_user: z.boolean().default(false).describe("Lets the model ask a person a question."),
  plans: z.boolean().optional().describe("Gives the model submit_plan, to have several calls approved at once."),
  budget: budgetSchema.optional().describe("What one run may spend before it asks to go on."),
  tool_mode: z
    .enum(["direct", "code"])
    .optional()
    .describe("In code mode, the model writes programs that call its tools. Default: direct."),
  code_language: z
    .enum(["javascript", "python"])
    .optional()
    .describe("The language of those programs. Default: javascript."),
});

/** An agent as plain data: its `output_schema` is JSON Schema, whatever the config gave. */
export const agentDefinitionSchema = agentSchema.extend({
  output_schema: jsonObjectSchema.optional().describe(OUTPUT_SCHEMA),
});
export type AgentDefinition = z.output<typeof agentDefinitionSchema>;

export function languageProblem(agent: { tool_mode?: string; code_language?: string }): string | false {
  const isUnused = agent.code_language !== undefined && agent.tool_mode !== "code";
  return isUnused && 'only an agent with tool_mode "code" takes it';
}
