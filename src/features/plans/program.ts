// A run that is one plan, with no model.

import type { Call } from "../../api/operation.js";
import type { Runtime } from "../../api/runtime.js";
import type { Program } from "../../core/engine/context.js";
import { outlineOf, problemsOf } from "../../core/gate/plans/outline.js";
import type { Confined, Pinned, Start } from "../../core/model/change.js";
import type { FactKey } from "../../core/model/fact.js";
import type { PlanInput } from "../../core/model/plan.js";
import { type Json, toJson } from "../../lib/json.js";
import { invalidRequest, under } from "../../lib/problems.js";

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "plan.input": { type: "input"; data: { plan: Json; origin?: "mcp" }; internal?: Confined };
  }
}

const INPUT_KEY: FactKey<"plan.input"> = "input";

export function planInput(plan: Json, origin?: "mcp"): Start["facts"] {
  return [{ key: INPUT_KEY, type: "input", data: { plan, ...(origin && { origin }) } }];
}

/**
 * Pins the tools that a plan names. Rejects with `invalid_request`, and every problem, if the plan is not valid. While
 * a server that it names is down, the run is left to fail or to wait, as that of a lone call is.
 */
export async function pinPlan({ catalogue }: Call<"catalogue">, plan: PlanInput): Promise<Pinned> {
  const outline = outlineOf(plan);
  const named = [...new Set(outline.steps.map(({ tool }) => tool))];
  const { tools, unavailable } = await catalogue.tools(["*"], (server) =>
    named.some((name) => name.startsWith(`${server}.`)),
  );
  const away = named.filter((name) => unavailable.some(({ server }) => name.startsWith(`${server}.`)));
  const problems = await problemsOf(outline, {
    names: [...tools.map(({ spec }) => spec.name), ...away],
    find: async (name) => tools.find(({ spec }) => spec.name === name),
    redact: catalogue.redact,
  });
  if (problems.length > 0) throw invalidRequest(under(["plan"], problems));
  return catalogue.pinTools(named);
}

export function planProgram({ gate }: Runtime): Program {
  return async (context) => {
    const { unavailable } = await gate.definitionOf(context);
    if (unavailable) return { status: "failed", error: unavailable };
    const { plan = null, origin = "api" } = context.peek(INPUT_KEY)?.data ?? {};
    const outcome = await gate.plan(context, { key: "plan", plan, origin });
    const output = toJson(outcome);
    return outcome.error ? { status: "failed", error: outcome.error, output } : { output };
  };
}
