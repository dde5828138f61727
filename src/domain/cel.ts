import { lookalikeHint } from "./document.js";
import { messageOf } from "./errors.js";
import type { Json } from "./json.js";
import { quote, suggest } from "./problems.js";
import { withinTime } from "./time-limit.js";

/** A compiled CEL condition. A value, or why there is none. */
export type Condition = (variables: Record<string, Json>) => boolean | { error: string };

export interface Expression {
  /** The variables that it reads. */
  names: readonly string[];
  evaluate(variables: Record<string, Json | undefined>): { value: Json } | { error: string };
}

type Cel = typeof import("@bufbuild/cel");
type Syntax = NonNullable<ReturnType<Cel["parse"]>["expr"]>;

const MOST_CHARACTERS = 20_000;
const MOST_DEPTH = 250;
const FEW_PARTS = 50;

const tooDeep = () => new Error(`it is nested more than ${MOST_DEPTH} deep. Split it up.`);

// Imported on first use: it takes longer to load than the rest of the server.
async function load() {
  const [cel, { strings }, values, steps] = await Promise.all([
    import("@bufbuild/cel"),
    import("@bufbuild/cel/ext"),
    import("./cel-values.js"),
    import("./cel-steps.js"),
  ]);
  const env = cel.celEnv({ funcs: [...strings, ...values.MIXED_ARITHMETIC, steps.STEP] });
  const functions = [...env.funcs]
    .map(({ name }) => name.replace(/^strings\./, ""))
    .filter((name) => !isOperator(name));
  return { cel, env, values, steps, functions: [...new Set(functions)] };
}
let loaded: ReturnType<typeof load> | undefined;

/**
 * Throws an error that says what is wrong with `source`, such as bad syntax or a name that is not in `variables`.
 * Without `variables`, any name may be used.
 */
export async function compileExpression(source: string, variables?: readonly string[]): Promise<Expression> {
  loaded ??= load();
  const { cel, env, values, steps, functions } = await loaded;
  const parsed = parse(cel, source);
  const nodes = nodesOf(parsed.expr);
  const references = nodes.flatMap(referenceOf);
  for (const { kind, name } of references) {
    const known = kind === "name" ? variables : functions;
    if (known && !known.includes(name)) throw new Error(`unknown ${kind} ${quote(name)}. ${suggest(name, known)}`);
  }
  const names = [...new Set(references.flatMap(({ kind, name }) => (kind === "name" ? name : [])))];
  for (const [node] of nodes) steps.countSteps(node);
  const run = cel.plan(env, parsed);
  // Steps are counted, but one step may double a value, or compare two that have been doubled.
  const mayBeSlow = nodes.length > FEW_PARTS || nodes.some(([node]) => node.exprKind.case === "comprehensionExpr");
  const evaluate: Expression["evaluate"] = (given) => {
    // Left to the library, `has(x.y)` would be false without `x`, and a deny rule would let the call pass.
    const missing = names.find((name) => given[name] === undefined);
    if (missing) return { error: `${missing} has no value` };
    try {
      const bound = Object.fromEntries(names.map((name) => [name, values.toCel(given[name] ?? null)]));
      const work = () => {
        const result = steps.withinSteps(() => run(bound));
        return cel.isCelError(result) ? { error: result.message } : { value: values.toResult(result) };
      };
      return mayBeSlow ? withinTime(work) : work();
    } catch (error) {
      return { error: messageOf(error) };
    }
  };
  return { names, evaluate };
}

/** Throws as `compileExpression` does. */
export async function compileCondition(source: string, variables: readonly string[]): Promise<Condition> {
  const { evaluate } = await compileExpression(source, variables);
  return (given) => {
    const result = evaluate(given);
    if ("error" in result) return result;
    return typeof result.value === "boolean" ? result.value : { error: "it is neither true nor false" };
  };
}

/** A variable or a field of one, such as `actor.id`, and the literal that it is compared with for equality, if any. */
export interface Use {
  path: string[];
  literal?: Json;
}

export async function usesOf(source: string): Promise<Use[]> {
  loaded ??= load();
  const nodes = nodesOf(parse((await loaded).cel, source).expr);
  return nodes.flatMap(([node, bound]) => {
    const uses = [{ path: pathOf(node) }, ...comparisonsIn(node)];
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

/** Empty for anything but a name and its fields. */
function pathOf(expression: Syntax | undefined): string[] {
  const node = expression?.exprKind;
  if (node?.case === "identExpr") return [node.value.name];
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

function parse(cel: Cel, source: string): ReturnType<Cel["parse"]> {
  if (source.length > MOST_CHARACTERS) throw new Error(`it is longer than ${MOST_CHARACTERS} characters. Shorten it.`);
  try {
    return cel.parse(source);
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

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint", "strings"];

/** A variable or a function that an expression takes from outside itself. */
interface Reference {
  kind: "name" | "function";
  name: string;
}

function referenceOf([{ exprKind: node }, bound]: Scoped): Reference[] {
  if (node.case === "identExpr" && !bound.has(node.value.name)) return [{ kind: "name", name: node.value.name }];
  if (node.case !== "callExpr" || isOperator(node.value.function)) return [];
  return [{ kind: "function", name: node.value.function }];
}

/** A part of an expression, with the names that are bound around it. */
type Scoped = [Syntax, ReadonlySet<string>];

/** Every part, innermost first. */
function nodesOf(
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
function isOperator(name: string): boolean {
  return !/^[a-z]\w*$/i.test(name);
}
