// `submit_plan`, as a model sees it.

import { toolNamesOf } from "../../adapters/models/tool-calls.js";
import type { ModelTool } from "../../core/model/message.js";
import { type PlanOutcome, planSchema, SUBMIT_PLAN } from "../../core/model/plan.js";
import { stringifyJson } from "../../lib/json.js";
import { clip, onOneLine } from "../../lib/text.js";
import { type BuiltIn, jsonSchemaOf, type Told } from "../agents/index.js";

export const PLAN_TOOL: ModelTool = {
  name: SUBMIT_PLAN,
  description:
    "Hand in several calls of your other tools as one plan. A person approves the whole plan once, and may edit or " +
    "strike a step. The steps are then made in order, and the first that does not succeed stops the plan. Use it for " +
    "a change that takes several writes. The result says what was made.",
  input_schema: jsonSchemaOf(planSchema),
};

export const submitPlan: BuiltIn = {
  tools: ({ agent }) => (agent.plans ? [PLAN_TOOL] : []),
  async answer({ runtime, context, definition, key, call }) {
    const nameOf = toolNamesOf(definition.tools).realNameOf;
    const outcome = await runtime.gate.plan(context, {
      key,
      plan: call.args,
      origin: "agent",
      tool_call_id: call.id,
      nameOf,
    });
    return tellPlan(outcome, runtime.limits.tool_result_characters);
  },
};

const LEAST_ROOM = 40;

/** The summary comes first, and each step has an equal share of the room, so that a cut hides no step. */
export function tellPlan({ status, summary, steps }: PlanOutcome, mostCharacters: number): Told {
  const made = steps.filter((step) => step.status === "succeeded" || step.status === "answered" || step.is_edited);
  const share = Math.max(LEAST_ROOM, Math.floor((mostCharacters - summary.length) / made.length) - 150);
  const lines = made.flatMap(({ id, tool, args, is_edited, status, result }) => {
    const part = (text: string) => onOneLine(clip(text, is_edited ? share / 2 : share));
    const edit = is_edited ? `, with its arguments changed by a person to ${part(stringifyJson(args))},` : "";
    const fate = status === "succeeded" ? "gave" : status === "answered" ? "was answered with" : undefined;
    return status === "struck"
      ? []
      : `- ${id} (${tool})${edit} ${fate ? `${fate} ${part(stringifyJson(result))}` : "did not succeed"}`;
  });
  const text =
    status === "not_started" || lines.length === 0 ? summary : `${summary}\n\nThe steps:\n${lines.join("\n")}`;
  return { text, isError: status !== "done" };
}
