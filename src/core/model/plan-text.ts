// How a plan is put into words, the same in every place that shows it. This file imports only types, so the console
// loads no schemas with it.

import type { PlanInput, PlanStep } from "./plan.js";

interface Asked {
  steps?: PlanStep[] | undefined;
  on_failure?: PlanInput["on_failure"];
}

/** What becomes of the earlier steps if one fails. */
export function failureLine({ steps = [], on_failure }: Asked): string {
  if (on_failure !== "undo") return "If a step fails, the plan stops. The steps before it are not undone.";
  const kept = steps.filter(({ is_struck }) => !is_struck);
  // No step comes after the last, so it is never undone.
  const lasting = kept.slice(0, -1).filter(({ side_effect, can_undo }) => side_effect === "write" && !can_undo);
  const except = lasting.length > 0 ? ` These cannot be undone: ${lasting.map(({ id }) => id).join(", ")}.` : "";
  return `If a step fails, the plan stops, and the steps before it are undone. Your approval covers that.${except}`;
}

/** A sentence for each argument that takes a value from an earlier step. */
export function referenceLines({ references }: PlanStep): string[] {
  return references.map(({ path, step }) => `${path} takes a value from step ${step}, which is not known yet.`);
}

/** The step's reasons that are not the whole plan's too. */
export function ownReasons({ reasons }: PlanStep, plan: { reasons: string[] }): string[] {
  return reasons.filter((reason) => !plan.reasons.includes(reason));
}
