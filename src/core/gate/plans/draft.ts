import { formatPath, type Problem } from "../../../lib/problems.js";
import type { ErrorInfo } from "../../../lib/schemas.js";
import type { Tool } from "../../model/tool.js";
import type { PolicyStack } from "../../policy/policy.js";
import type { Scope } from "../scope.js";
import { lookUpTool, noSuchTool } from "../tools.js";
import { Drafter, type PlanSource, type StepDraft } from "./drafter.js";
import { idsOf, type Outline, type Outlined, problemsOf, wordProblems } from "./outline.js";

export interface Draft {
  outline: Outline;
  /** Without those that are struck. */
  steps: StepDraft[];
  stack: PolicyStack;
}

/** Why a plan is not put to people. `outage` is there if it only waits for a tool's source. */
export class Refusal {
  constructor(
    readonly error: ErrorInfo,
    readonly outage?: Error,
  ) {}

  static of(code: string, found: readonly Problem[]): Refusal {
    const problems = found.map(({ path, message }) => ({ path: formatPath(path), message }));
    return new Refusal({ code, message: wordProblems(found), details: { problems } });
  }
}

export const INVALID_PLAN = "invalid_plan";

/** `scopeFor` gives the scope in which a step's hooks run. */
export async function draftPlan(
  scope: Scope,
  outline: Outline,
  source: PlanSource,
  scopeFor: (step: Outlined) => Scope = () => scope,
): Promise<Draft | Refusal> {
  const tools = new Map<string, Tool>();
  let unavailable: Refusal | undefined;
  async function find(name: string) {
    const tool = tools.get(name) ?? (await lookUpTool(scope, name));
    if (tool && !(tool instanceof Error)) return tools.set(name, tool).get(name);
    unavailable ??= new Refusal({ code: "tool_unavailable", message: tool?.message ?? noSuchTool(name) }, tool);
    return undefined;
  }
  const problems = await problemsOf(outline, {
    names: source.tools.map(({ name }) => name),
    find,
    redact: scope.redact,
  });
  if (problems.length > 0) return Refusal.of(INVALID_PLAN, problems);
  if (unavailable) return unavailable;

  const drafter = new Drafter(idsOf(outline), source);
  const refused: (Problem & { code: string })[] = [];
  for (const [index, step] of outline.steps.entries()) {
    const tool = tools.get(step.tool);
    const error = tool && !step.is_struck && (await drafter.add(scopeFor(step), step, tool));
    if (error)
      refused.push({ ...error, path: ["steps", index], message: `${step.id} (${step.tool}): ${error.message}` });
  }
  const worst = refused.find(({ code }) => code === "policy_denied") ?? refused[0];
  if (worst) return Refusal.of(worst.code, refused);
  return { outline, steps: drafter.steps, stack: await scope.port.policyOf(scope.run) };
}
