import { parse } from "@bufbuild/cel";
import { lookalikeHint } from "../document.js";
import { messageOf } from "../errors.js";
import type { Json } from "../json.js";

export type Syntax = NonNullable<ReturnType<typeof parse>["expr"]>;

const MOST_DEPTH = 250;

const tooDeep = () => new Error(`it is nested more than ${MOST_DEPTH} deep. Split it up.`);

/** Throws an error that says what is wrong with the syntax. */
export function parseExpression(source: string): Syntax {
  try {
    const { expr } = parse(source);
    // Depth is checked here, since a deeper tree could not be copied between threads.
    nodesOf(expr);
    return expr as Syntax;
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep();
    throw new Error(
      messageOf(error)
        .replace("found \u00a0", "found a no-break space")
        .concat(lookalikeHint(source.replaceAll("\u00a0", "")))
        .replace(/^<input>:(?:1:(\d+)|(\S+)):/, (_all, column, place) => `at ${column ? `column ${column}` : place},`),
    );
  }
}

/**
 * A variable or a field of one, such as `actor.id`, and the literal that it is compared with for equality, if any. A
 * function's result has the path `name()`, and a literal that is given to it has `name(0)`, by its place.
 */
export interface Use {
  path: string[];
  literal?: Json;
}

export function usesIn(syntax: Syntax): Use[] {
  return nodesOf(syntax).flatMap(([node, bound]) => {
    const uses = [{ path: pathOf(node) }, ...comparisonsIn(node), ...argumentsIn(node)];
    return uses.filter(({ path: [name] }) => name !== undefined && !bound.has(name));
  });
}

function comparisonsIn({ exprKind: node }: Syntax): Use[] {
  if (node.case !== "callExpr") return [];
  const [left, right] = node.value.args;
  const compare = (side?: Syntax, other?: Syntax) => ({ path: pathOf(side), literal: literalOf(other) });
  if (["_==_", "_!=_"].includes(node.value.function)) return [compare(left, right), compare(right, left)];
  if (node.value.function !== "@in" || right?.exprKind.case !== "listExpr") return [];
  return right.exprKind.value.elements.map((element) => compare(left, element));
}

function argumentsIn({ exprKind: node }: Syntax): Use[] {
  if (node.case !== "callExpr" || isOperator(node.value.function)) return [];
  return node.value.args.map((arg, index) => ({ path: [`${node.value.function}(${index})`], literal: literalOf(arg) }));
}

/** Empty for anything but a name or a call, and its fields. */
function pathOf(expression: Syntax | undefined): string[] {
  const node = expression?.exprKind;
  if (node?.case === "identExpr") return [node.value.name];
  if (node?.case === "callExpr" && !isOperator(node.value.function)) return [`${node.value.function}()`];
  if (node?.case !== "selectExpr" || node.value.testOnly) return [];
  const holder = pathOf(node.value.operand);
  return holder.length > 0 ? [...holder, node.value.field] : [];
}

/** A list or a map is given empty: only its type is of use. */
function literalOf(expression: Syntax | undefined): Json | undefined {
  const node = expression?.exprKind;
  if (node?.case === "listExpr") return [];
  if (node?.case === "structExpr") return {};
  if (node?.case !== "constExpr") return undefined;
  const { case: kind, value } = node.value.constantKind;
  if (kind === "nullValue") return null;
  return typeof value === "object" ? undefined : value;
}

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint", "strings"];

/** The variables and functions that an expression takes from outside itself. */
export function referencesIn(syntax: Syntax) {
  return nodesOf(syntax).flatMap(([{ exprKind: node }, bound]): { kind: "name" | "function"; name: string }[] => {
    if (node.case === "identExpr" && !bound.has(node.value.name)) return [{ kind: "name", name: node.value.name }];
    if (node.case !== "callExpr" || isOperator(node.value.function)) return [];
    return [{ kind: "function", name: node.value.function }];
  });
}

/** A part of an expression, with the names that are bound around it. */
type Scoped = [Syntax, ReadonlySet<string>];

/** Every part, innermost first. */
export function nodesOf(
  expression: Syntax | undefined,
  bound: ReadonlySet<string> = new Set(TYPE_NAMES),
  depth = 0,
): Scoped[] {
  if (depth > MOST_DEPTH) throw tooDeep();
  return expression ? [...nodesWithin(expression, bound, depth + 1), [expression, bound]] : [];
}

function nodesWithin({ exprKind: node }: Syntax, bound: ReadonlySet<string>, depth: number): Scoped[] {
  const within = (inner: (Syntax | undefined)[], names = bound) => inner.flatMap((one) => nodesOf(one, names, depth));
  switch (node.case) {
    case "selectExpr":
      return within([node.value.operand]);
    case "callExpr":
      return within([node.value.target, ...node.value.args]);
    case "listExpr":
      return within(node.value.elements);
    case "structExpr":
      return within(
        node.value.entries.flatMap(({ keyKind, value }) =>
          keyKind.case === "mapKey" ? [keyKind.value, value] : value,
        ),
      );
    case "comprehensionExpr": {
      const { iterRange, iterVar, iterVar2, accuVar, loopStep } = node.value;
      return [...within([iterRange]), ...within([loopStep], new Set([...bound, iterVar, iterVar2, accuVar]))];
    }
    default:
      return [];
  }
}

/** The parser writes an operator as a call to a name such as `_>_` or `@in`. */
export function isOperator(name: string): boolean {
  return !/^[a-z]\w*$/i.test(name);
}
