// Says what became of a plan: for each step, and in a few plain sentences for the whole.

import { quote } from "../../../lib/problems.js";
import type { ErrorInfo } from "../../../lib/schemas.js";
import { clip, onOneLine } from "../../../lib/text.js";
import { type ActionRecord, mayHaveHappened } from "../../model/action.js";
import { MOST_STEPS, type PlanOutcome, type StepOutcome } from "../../model/plan.js";
import { SKIPPED } from "../order.js";
import type { Outline, Outlined } from "./outline.js";

/** By the step's id. */
export type Undos = ReadonlyMap<string, NonNullable<StepOutcome["undo"]>>;

const LONGEST_CAUSE = 500;

/** A tool may have written it, so it is kept to one line, where it cannot pass for the plan's own account. */
const causeOf = (text: string) => onOneLine(clip(text, LONGEST_CAUSE)).replace(/[.?!]?$/, (end) => end || ".");

function unmade({ id, tool, args, original_args, is_struck }: Outlined): StepOutcome {
  const call = { id, tool, args, ...(original_args !== null && { is_edited: true as const }) };
  return { ...call, action_id: null, status: is_struck ? "struck" : "not_run", result: null, error: null };
}

/** There is no outline if the plan could not be read. */
export function notStarted(outline: Outline | undefined, cause: ErrorInfo): PlanOutcome {
  const isRefused = cause.details !== undefined;
  const summary = isRefused
    ? `The plan was refused, and no step was made.\n${cause.message}`
    : `${cause.message}\nNo step was made.`;
  const steps = outline?.steps.slice(0, MOST_STEPS).map(unmade) ?? [];
  return { title: outline?.title ?? "", status: "not_started", summary, error: { ...cause, message: summary }, steps };
}

export function outcomeOf({ title, steps: outlined }: Outline, actions: ActionRecord[], undos?: Undos): PlanOutcome {
  const steps = outlined.map((step): StepOutcome => {
    const action = actions.find((one) => one.step === step.id);
    if (!action) return unmade(step);
    const { id: action_id, args, original_args, result, error } = action;
    const status = error?.code === SKIPPED ? "not_run" : action.status;
    const undo = undos?.get(step.id);
    return { ...unmade({ ...step, args, original_args }), action_id, status, result, error, ...(undo && { undo }) };
  });
  const list = (heading: string, isListed: (step: StepOutcome) => unknown) => {
    const ids = steps.filter(isListed).map(({ id }) => id);
    return ids.length > 0 ? `${heading}: ${ids.join(", ")}.` : [];
  };
  const stop = actions.find(({ status }) => status !== "succeeded");
  const summary = [
    stop ? wordStop(stop) : "The plan is done.",
    list(stop && !undos ? "Made, and not undone" : "Made", ({ status }) => status === "succeeded"),
    list("Not made", ({ status }) => status === "not_run"),
    list("Edited by a person", ({ is_edited, status }) => is_edited && status !== "struck"),
    list("Struck out by a person, and so not made", ({ status }) => status === "struck"),
    list("Undone", ({ undo }) => undo?.status === "undone"),
    steps.flatMap(({ id, undo }) => {
      if (!undo || undo.status === "undone") return [];
      return `${undo.status === "failed" ? "The undo failed for" : "Could not be undone:"} ${id}. ${causeOf(undo.reason ?? "")}`;
    }),
  ]
    .flat()
    .join("\n");
  const details = stop && { step: stop.step ?? null, action_id: stop.id };
  const error = stop ? { code: stop.error?.code ?? stop.status, message: summary, details } : null;
  return { title, status: stop ? "stopped" : "done", summary, error, steps };
}

function wordStop(action: ActionRecord): string {
  const { step = "", tool, status, error } = action;
  const fate = status === "failed" || status === "expired" ? status : `was ${status}`;
  const cause = error?.message ?? "A person answered in place of the tool.";
  const doubt = mayHaveHappened(action) ? " It may still have taken effect, so check before you repeat it." : "";
  return `The plan stopped at step ${quote(step)} (${tool}), which ${fate}: ${causeOf(cause)}${doubt}`;
}
