import type { CelInput } from "@bufbuild/cel";
import { messageOf } from "./errors.js";
import { isJsonObject, type Json } from "./json.js";
import { quote, suggest } from "./problems.js";

/** A compiled CEL condition. A value, or why there is none. */
export type Condition = (variables: Record<string, Json>) => boolean | { error: string };

type Cel = typeof import("@bufbuild/cel");
type Expression = NonNullable<ReturnType<Cel["parse"]>["expr"]>;

// Imported on first use: it takes longer to load than the rest of the server.
async function load() {
  const [cel, { strings }] = await Promise.all([import("@bufbuild/cel"), import("@bufbuild/cel/ext")]);
  const env = cel.celEnv({ funcs: strings });
  const functions = [...env.funcs]
    .map(({ name }) => name.replace(/^strings\./, ""))
    .filter((name) => !isOperator(name));
  return { cel, env, functions: [...new Set(functions)] };
}
let loaded: ReturnType<typeof load> | undefined;

/** Throws an error that says what is wrong with `source`, such as bad syntax or a name that is not in `variables`. */
export async function compileCondition(source: string, variables: readonly string[]): Promise<Condition> {
  loaded ??= load();
  const { cel, env, functions } = await loaded;
  const parsed = parse(cel, source);
  const references = referencesOf(parsed.expr, new Set(TYPE_NAMES));
  for (const { kind, name } of references) {
    const known = kind === "name" ? variables : functions;
    if (!known.includes(name)) throw new Error(`unknown ${kind} ${quote(name)}. ${suggest(name, known)}`);
  }
  const evaluate = cel.plan(env, parsed);
  return (values) => {
    // Left to the library, `has(x.y)` would be false without `x`, and a deny rule would let the call pass.
    const missing = references.find(({ kind, name }) => kind === "name" && values[name] === undefined);
    if (missing) return { error: `${missing.name} has no value` };
    try {
      const result = evaluate(Object.fromEntries(Object.entries(values).map(([name, value]) => [name, toCel(value)])));
      if (typeof result === "boolean") return result;
      return { error: cel.isCelError(result) ? result.message : "it is neither true nor false" };
    } catch (error) {
      return { error: messageOf(error) };
    }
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

// Objects go in as maps: given a plain one, the library would read a `$typeName` key as a protobuf type.
function toCel(value: Json): CelInput {
  if (Array.isArray(value)) return value.map(toCel);
  return isJsonObject(value) ? new Map(Object.entries(value).map(([key, inner]) => [key, toCel(inner)])) : value;
}

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint", "strings"];

/** A variable or a function that an expression takes from outside itself. */
interface Reference {
  kind: "name" | "function";
  name: string;
}

function referencesOf(expression: Expression | undefined, bound: ReadonlySet<string>): Reference[] {
  const within = (inner: (Expression | undefined)[], names = bound) => inner.flatMap((one) => referencesOf(one, names));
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
