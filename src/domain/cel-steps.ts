import { CelScalar, celFunc, type parse } from "@bufbuild/cel";

type Syntax = NonNullable<ReturnType<typeof parse>["expr"]>;

/** Loops inside loops multiply, so a short expression could otherwise hold the server for hours. */
const MOST_STEPS = 1_000_000;
const TOO_MANY = `its loops take more than ${MOST_STEPS} steps, which is the limit`;

// An evaluation is synchronous, so one count serves them all.
let steps = 0;

/** No expression can write this name. */
export const STEP = celFunc("@step", [CelScalar.BOOL], CelScalar.BOOL, (goesOn) => ++steps <= MOST_STEPS && goesOn);

/** If this part of an expression is a loop, makes it count its steps. */
export function countSteps({ exprKind: node }: Syntax): void {
  if (node.case !== "comprehensionExpr" || !node.value.loopCondition) return;
  const condition = node.value.loopCondition;
  const call = { $typeName: "cel.expr.Expr.Call" as const, function: STEP.name, args: [condition] };
  node.value.loopCondition = { ...condition, exprKind: { case: "callExpr", value: call } };
}

/** Throws if a loop was cut short. */
export function withinSteps<Result>(evaluate: () => Result): Result {
  steps = 0;
  const result = evaluate();
  if (steps > MOST_STEPS) throw new Error(TOO_MANY);
  return result;
}
