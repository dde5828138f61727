import { messageOf } from "./errors.js";
import type { Json } from "./json.js";
import { quote, suggest } from "./problems.js";

/** A compiled CEL condition. A value, or why there is none. */
export type Condition = (variables: Record<string, Json>) => boolean | { error: string };

export interface Expression {
  /** The variables that it reads. */
  names: readonly string[];
  evaluate(variables: Record<string, Json | undefined>): { value: Json } | { error: string };
}

type Cel = typeof import("@bufbuild/cel");
type Syntax = NonNullable<ReturnType<Cel["parse"]>["expr"]>;

// Imported on first use: it takes longer to load than the rest of the server.
async function load() {
  const [cel, { strings }, values] = await Promise.all([
    import("@bufbuild/cel"),
    import("@bufbuild/cel/ext"),
    import("./cel-values.js"),
  ]);
  const env = cel.celEnv({ funcs: [...strings, ...values.MIXED_ARITHMETIC] });
  const functions = [...env.funcs]
    .map(({ name }) => name.replace(/^strings\./, ""))
    .filter((name) => !isOperator(name));
  return { cel, env, values, functions: [...new Set(functions)] };
}
let loaded: ReturnType<typeof load> | undefined;

/**
 * Throws an error that says what is wrong with `source`, such as bad syntax or a name that is not in `variables`.
 * Without `variables`, any name may be used.
 */
export async function compileExpression(source: string, variables?: readonly string[]): Promise<Expression> {
  loaded ??= load();
  const { cel, env, values, functions } = await loaded;
  const parsed = parse(cel, source);
  const references = referencesOf(parsed.expr, new Set(TYPE_NAMES));
  for (const { kind, name } of references) {
    const known = kind === "name" ? variables : functions;
    if (known && !known.includes(name)) throw new Error(`unknown ${kind} ${quote(name)}. ${suggest(name, known)}`);
  }
  const names = [...new Set(references.flatMap(({ kind, name }) => (kind === "name" ? name : [])))];
  const run = cel.plan(env, parsed);
  const evaluate: Expression["evaluate"] = (given) => {
    // Left to the library, `has(x.y)` would be false without `x`, and a deny rule would let the call pass.
    const missing = names.find((name) => given[name] === undefined);
    if (missing) return { error: `${missing} has no value` };
    try {
      const result = run(Object.fromEntries(names.map((name) => [name, values.toCel(given[name] ?? null)])));
      return cel.isCelError(result) ? { error: result.message } : { value: values.fromCel(result) };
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

function parse(cel: Cel, source: string): ReturnType<Cel["parse"]> {
  try {
    return cel.parse(source);
  } catch (error) {
    throw new Error(
      messageOf(error).replace(
        /^<input>:(?:1:(\d+)|(\S+)):/,
        (_all, column, place) => `at ${column ? `column ${column}` : place},`,
      ),
    );
  }
}

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint", "strings"];

/** A variable or a function that an expression takes from outside itself. */
interface Reference {
  kind: "name" | "function";
  name: string;
}

function referencesOf(expression: Syntax | undefined, bound: ReadonlySet<string>): Reference[] {
  const within = (inner: (Syntax | undefined)[], names = bound) => inner.flatMap((one) => referencesOf(one, names));
  const node = expression?.exprKind;
  switch (node?.case) {
    case "identExpr":
      return bound.has(node.value.name) ? [] : [{ kind: "name", name: node.value.name }];
    case "selectExpr":
      return within([node.value.operand]);
    case "callExpr": {
      const inner = within([node.value.target, ...node.value.args]);
      return isOperator(node.value.function) ? inner : [...inner, { kind: "function", name: node.value.function }];
    }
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
