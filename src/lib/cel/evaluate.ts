import {
  type CelFunc,
  type CelList,
  CelScalar,
  type CelValue,
  celEnv,
  celFunc,
  celList,
  isCelError,
  isCelList,
  listType,
  plan,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { messageOf } from "../errors.js";
import type { Json, JsonObject } from "../json.js";
import { foresee, spend } from "../offload/steps.js";
import { COMPARISONS, CONVERSIONS, DISTINCT_KEYS, HAS } from "./comparisons.js";
import { answering, LOOKUPS, type Questions } from "./lookups.js";
import { pathWithin } from "./paths.js";
import { commands } from "./shell.js";
import { isOperator, nodesOf, parseExpression, type Syntax } from "./syntax.js";
import { foreseeCall, TEXT_FUNCTIONS } from "./text.js";
import { TIME_FUNCTIONS } from "./time.js";
import { allocate, MIXED_ARITHMETIC, toCel, toResult } from "./values.js";

export type Evaluation = { value: Json } | { error: string; questions?: Questions };

const { BOOL, DYN, INT, STRING } = CelScalar;
const LIST = listType(DYN);

// No expression can write a name that starts with @.
const STEP = celFunc("@step", [BOOL, INT], BOOL, (goesOn, parts) => {
  spend(Number(parts));
  // A part that fails costs more than one that does not.
  foresee(2 * Number(parts));
  return goesOn;
});

/** A loop copies its list before it starts, even if it ends at the first item. */
const RANGE = celFunc("@range", [DYN], DYN, (range) => {
  if (isCelList(range)) foresee(range.size);
  return range;
});

// The library joins lists by nesting them, so the result of `map` or `filter` over a long list overflows the stack.
const growing = new WeakMap<CelList, CelValue[]>();
const APPEND = celFunc("@append", [LIST, LIST], LIST, (result, more) => {
  const items = growing.get(result);
  items?.push(...more);
  if (items) return result;
  const first = [...result, ...more];
  const list = celList(first);
  growing.set(list, first);
  return list;
});
const CONCATENATE = celFunc("_+_", [LIST, LIST], LIST, (left, right) => {
  allocate(left.size + right.size, "items");
  return [...left, ...right];
});

const PATH_WITHIN = celFunc("pathWithin", [STRING, STRING], BOOL, pathWithin);
const COMMANDS = celFunc("commands", [STRING], LIST, (line) => {
  foresee(line.length);
  return commands(line);
});

/** Counts a call's steps before it is made. */
function counted(func: CelFunc): CelFunc {
  const types = [func.target, ...func.arguments];
  if (!types.includes(CelScalar.STRING) && !types.includes(CelScalar.BYTES) && func.name !== "join") return func;
  const call: CelFunc["call"] = (id, target, args) => {
    if (args.length === func.arguments.length) foreseeCall(func.name, target, args);
    return func.call(id, target, args);
  };
  return Object.assign(Object.create(func), { call });
}

// A function takes the place of an earlier one with the same name and types.
const { funcs } = celEnv({
  funcs: [
    ...strings,
    ...[MIXED_ARITHMETIC, COMPARISONS, CONVERSIONS, TEXT_FUNCTIONS, TIME_FUNCTIONS, LOOKUPS].flat(),
    ...[HAS, DISTINCT_KEYS, STEP, RANGE, APPEND, CONCATENATE, PATH_WITHIN, COMMANDS],
  ],
});
const ENV = celEnv({ funcs: [...funcs].map(counted) });

export const FUNCTION_NAMES = [...new Set([...funcs].map(({ name }) => name.replace(/^strings\./, "")))].filter(
  (name) => !isOperator(name) && !LOOKUPS.some((lookup) => lookup.name === name),
);

/** Takes the syntax over, and rewrites it. */
export function evaluatorOf(syntax: Syntax): (variables: JsonObject, answers?: JsonObject) => Evaluation {
  const nodes = nodesOf(syntax);
  for (const [node] of nodes) rewrite(node);
  const run = plan(ENV, syntax);
  function evaluate(variables: JsonObject): Evaluation {
    spend(nodes.length);
    try {
      const result = run(Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, toCel(value)])));
      return isCelError(result) ? { error: result.message } : { value: toResult(result) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  }
  return (variables, answers) => {
    if (!answers) return evaluate(variables);
    const [result, questions] = answering(answers, () => evaluate(variables));
    // A result that stands in spite of a failed part, as with `true || …`, does not depend on that part.
    return "error" in result && Object.keys(questions).length > 0 ? { ...result, questions } : result;
  };
}

export function evaluateExpression(source: string, variables: JsonObject, answers?: JsonObject): Evaluation {
  return evaluatorOf(parseExpression(source))(variables, answers);
}

/** Puts the functions above in the places where the library would use none. */
function rewrite(part: Syntax): void {
  const node = part.exprKind;
  const call = ({ name }: CelFunc, ...args: Syntax[]): Syntax => ({
    ...part,
    exprKind: { case: "callExpr", value: { $typeName: "cel.expr.Expr.Call", function: name, args } },
  });
  const constant = (value: string | bigint): Syntax => {
    const constantKind =
      typeof value === "string" ? { case: "stringValue" as const, value } : { case: "int64Value" as const, value };
    return { ...part, exprKind: { case: "constExpr", value: { $typeName: "cel.expr.Constant", constantKind } } };
  };

  if (node.case === "structExpr" && node.value.entries.length > 1) {
    part.exprKind = call(DISTINCT_KEYS, { ...part }).exprKind;
  } else if (node.case === "selectExpr" && node.value.testOnly && node.value.operand) {
    part.exprKind = call(HAS, node.value.operand, constant(node.value.field)).exprKind;
  } else if (node.case === "comprehensionExpr" && node.value.loopCondition && node.value.iterRange) {
    const loop = node.value;
    loop.loopCondition = call(STEP, node.value.loopCondition, constant(BigInt(partsIn(loop.loopStep))));
    loop.iterRange = call(RANGE, node.value.iterRange);
  } else if (node.case === "callExpr" && node.value.function === "_+_") {
    const [left, right] = node.value.args.map(({ exprKind }) => exprKind);
    const isResult = left?.case === "identExpr" && left.value.name === "@result";
    if (isResult && right?.case === "listExpr") node.value.function = APPEND.name;
  }
}

// Rewriting adds depth, which the author's expression is not to be refused for.
const partsIn = (syntax: Syntax | undefined) => nodesOf(syntax, undefined, Number.NEGATIVE_INFINITY).length;
