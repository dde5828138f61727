// Reads a plan as it was handed in, and finds what is wrong with it that needs no policy to tell.

import { isNestedDeeperThan, type Json } from "../../../lib/json.js";
import { at, check, formatProblem, MOST_PROBLEMS, type Problem, quote, suggest, under } from "../../../lib/problems.js";
import { MOST_STEPS, type PlanInput, type PlanStep, planSchema } from "../../model/plan.js";
import type { ToolView } from "../../model/tool.js";
import { referenceProblems, referencesIn } from "./references.js";

export type Outlined = Pick<PlanStep, "id" | "tool" | "args" | "original_args" | "is_struck" | "action_id">;

/** What a plan would do, with nothing yet found out about it. */
export interface Outline {
  title: string;
  on_failure: NonNullable<PlanInput["on_failure"]>;
  steps: Outlined[];
}

export const idsOf = ({ steps }: { steps: readonly { id: string }[] }) => steps.map(({ id }) => id);

export function outlineOf({ title, steps, on_failure = "stop" }: PlanInput): Outline {
  return {
    title: title?.trim() || `A plan of ${steps.length} ${steps.length === 1 ? "step" : "steps"}`,
    on_failure,
    steps: steps.map(({ id, tool, args = {} }, index) => ({
      id: id ?? `step${index + 1}`,
      tool,
      args,
      original_args: null,
      is_struck: false,
      action_id: null,
    })),
  };
}

export function readPlan(given: Json, mostDepth: number): Outline | Problem[] {
  // The plan, its list and a step are three levels above the arguments.
  if (isNestedDeeperThan(given, mostDepth + 3))
    return at([], `it is nested more than ${mostDepth} deep (limits.json_depth)`);
  const plan = check(planSchema, given);
  return plan.ok ? outlineOf(plan.value) : plan.problems;
}

export interface PlanTools {
  names: readonly string[];
  /** Undefined if it cannot be had just now. */
  find(name: string): Promise<Pick<ToolView, "validate"> | undefined>;
  redact(text: string): string;
}

/** Every problem of the plan's size, ids, tools, references and arguments. */
export async function problemsOf(outline: Outline, tools: PlanTools): Promise<Problem[]> {
  const { length } = outline.steps;
  const tooMany = `a plan has at most ${MOST_STEPS} steps, and this has ${length}. Split it into several plans.`;
  const problems = at(["steps"], length > MOST_STEPS && tooMany);
  // Enough to find the problems of a plan that is a little too long, and no more work for one that is huge.
  const steps = outline.steps.slice(0, 2 * MOST_STEPS);
  const ids = idsOf({ steps });
  const struck = idsOf({ steps: steps.filter(({ is_struck }) => is_struck) });
  const earlier: string[] = [];
  for (const [index, { id, tool, args, is_struck }] of steps.entries()) {
    if (is_struck) continue;
    const isKnown = tools.names.includes(tool);
    const found = [
      ...at(["id"], earlier.includes(id) && `an earlier step has the id ${quote(id)}. Give each its own.`),
      ...at(["tool"], !isKnown && `there is no tool ${quote(tool)}. ${suggest(tool, tools.names)}`),
      ...under(["args"], referenceProblems(args, ids, earlier, struck)),
      ...at(["args"], isKnown && (await misfitOf(tool, args, ids, tools))),
    ];
    problems.push(...under(["steps", index], found.slice(0, MOST_PROBLEMS)));
    earlier.push(id);
  }
  return problems;
}

/** A placeholder need not fit the schema. Its real value must, and is validated once it is known. */
async function misfitOf(name: string, args: Json, ids: string[], { find, redact }: PlanTools) {
  const validation = await (await find(name))?.validate(args);
  if (!validation || validation.ok) return undefined;
  const paths = referencesIn(args, ids).map(({ path }) => path);
  const isOpen = (path: string) =>
    paths.some((one) => path === "" || one === path || one.startsWith(`${path}.`) || one.startsWith(`${path}[`));
  const left = validation.problems?.filter(({ path }) => !isOpen(path)) ?? [];
  if (paths.length > 0 && left.length === 0) return undefined;
  const words =
    paths.length > 0 ? left.map(({ path, message }) => `${path}: ${message}`).join("; ") : validation.problem;
  return `they are not valid for ${name}: ${redact(words)}`;
}

export const wordProblems = (problems: readonly Problem[]) =>
  problems.map((one) => `- ${formatProblem(one)}`).join("\n");
