import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { PlanStep, StepChange } from "../../../src/core/model/plan.ts";
import { api, stringifyJson } from "../app/api.ts";
import { isSame } from "../editor/values.ts";
import type { Reviewed } from "./queries.ts";

/** The changes with one more. What would leave a step as it was asked about is dropped. */
function withChange(steps: PlanStep[], changes: StepChange[], next: StepChange): StepChange[] {
  const step = steps.find(({ id }) => id === next.id);
  const { id, args, strike } = { ...changes.find((one) => one.id === next.id), ...next };
  const own = {
    ...(args !== undefined && !isSame(args, step?.args) && { args }),
    ...(strike !== undefined && strike !== step?.is_struck && { strike }),
  };
  return [...changes.filter((one) => one.id !== id), ...(Object.keys(own).length > 0 ? [{ id, ...own }] : [])];
}

/** The reader's changes to a plan. They are kept on the card, and count only once the plan is approved with them. */
export function usePlanEdit({ id, status, steps: asked = [] }: Reviewed) {
  const [changes, setChanges] = useState<StepChange[]>([]);
  const isChanged = changes.length > 0 && status === "pending";
  const preview = useQuery({
    queryKey: ["plan-preview", id, stringifyJson(changes)],
    queryFn: () => api.approvals.preview(id, { steps: changes }),
    enabled: isChanged,
    // What is on the screen must not change under the button. The server asks again if it is out of date.
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
    retry: false,
  });
  /** Until the server has judged it. An edited step's old evidence would be of another call. */
  function staged(step: PlanStep): PlanStep {
    const { args, strike: is_struck = step.is_struck } = changes.find((one) => one.id === step.id) ?? {};
    const edited = args && { args, original_args: step.args, preview: null, evidence: null, context: null };
    return { ...step, ...edited, is_struck };
  }
  return {
    changes,
    isChanged,
    preview,
    steps: isChanged ? (preview.data?.steps ?? asked.map(staged)) : asked,
    with: (next: StepChange) => withChange(asked, changes, next),
    change: (next: StepChange) => setChanges((before) => withChange(asked, before, next)),
  };
}

export type PlanEdit = ReturnType<typeof usePlanEdit>;
