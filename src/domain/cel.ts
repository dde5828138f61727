import type { CelInput } from "@bufbuild/cel";
import { messageOf } from "./errors.js";
import { isJsonObject, type Json } from "./json.js";
import { suggest } from "./problems.js";

/** A compiled CEL condition. A value, or why there is none. */
export type Condition = (variables: Record<string, Json>) => boolean | { error: string };

type Cel = typeof import("@bufbuild/cel");
type Expression = NonNullable<ReturnType<Cel["parse"]>["expr"]>;

// Imported on first use: it takes longer to load than the rest of the server.
async function load() {
  const [cel, { strings }] = await Promise.all([import("@bufbuild/cel"), import("@bufbuild/cel/ext")]);
  return { cel, env: cel.celEnv({ funcs: strings }) };
}
let loaded: ReturnType<typeof load> | undefined;

/** Throws an error that says what is wrong with `source`, such as bad syntax or a name that is not in `variables`. */
export async function compileCondition(source: string, variables: readonly string[]): Promise<Condition> {
  loaded ??= load();
  const { cel, env } = await loaded;
  const parsed = cel.parse(source);
  const [stranger] = freeNames(parsed.expr, new Set([...variables, ...TYPE_NAMES]));
  if (stranger) throw new Error(`unknown name "${stranger}". ${suggest(stranger, variables)}`);
  const evaluate = cel.plan(env, parsed);
  return (values) => {
    try {
      const result = evaluate(Object.fromEntries(Object.entries(values).map(([name, value]) => [name, toCel(value)])));
      if (typeof result === "boolean") return result;
      return { error: cel.isCelError(result) ? result.message : "it is neither true nor false" };
    } catch (error) {
      return { error: messageOf(error) };
    }
  };
}

// Objects go in as maps: given a plain one, the library would read a `$typeName` key as a protobuf type.
function toCel(value: Json): CelInput {
  if (Array.isArray(value)) return value.map(toCel);
  return isJsonObject(value) ? new Map(Object.entries(value).map(([key, inner]) => [key, toCel(inner)])) : value;
}

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint", "strings"];

function freeNames(expression: Expression | undefined, bound: ReadonlySet<string>): string[] {
  const within = (inner: (Expression | undefined)[], names = bound) => inner.flatMap((one) => freeNames(one, names));
  const node = expression?.exprKind;
  switch (node?.case) {
    case "identExpr":
      return bound.has(node.value.name) ? [] : [node.value.name];
    case "selectExpr":
      return within([node.value.operand]);
    case "callExpr":
      return within([node.value.target, ...node.value.args]);
    case "listExpr":
      return within(node.value.elements);
    case "structExpr":
      return within(node.value.entries.map((entry) => entry.value));
    case "comprehensionExpr": {
      const { iterRange, iterVar, iterVar2, accuVar, loopStep } = node.value;
      return [...within([iterRange]), ...within([loopStep], new Set([...bound, iterVar, iterVar2, accuVar]))];
    }
    default:
      return [];
  }
}
