import type { OutputUnit, Schema } from "@cfworker/json-schema";
import { type Json, type JsonObject, stringifyJson } from "../../domain/json.js";
import { type Problem, quote, suggest } from "../../domain/problems.js";
import { DIVISOR } from "./big-integers.js";
import type { Lookup } from "./references.js";
import { memberOf } from "./values.js";

/** These say only that a part failed. The part's own fault follows them. */
const WRAPPERS = new Set([
  ...["$ref", "$recursiveRef", "allOf", "if", "dependentSchemas", "propertyNames"],
  ...["properties", "patternProperties", "additionalProperties", "unevaluatedProperties"],
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems"],
]);

/** Words the validator's faults so that each gives a place and what was expected there. */
export function problemsOf(faults: OutputUnit[], schema: JsonObject, lookup: Lookup, value: Json): Problem[] {
  return faults.flatMap((fault, index): Problem[] => {
    if (WRAPPERS.has(fault.keyword)) return [];
    const { path, found } = locate(value, fault.instanceLocation);
    // A `false` schema has no location of its own: the wrapper before it does.
    const source = fault.keyword === "false" ? faults[index - 1] : fault;
    const node = source ? schemaAt(schema, lookup, source.keywordLocation) : {};
    if (fault.keyword === "false") {
      const key = path.at(-1);
      const known = Object.keys(node.properties ?? {});
      const isUnknownKey = source?.keyword === "additionalProperties" && typeof key === "string" && known.length > 0;
      return [{ path, message: isUnknownKey ? `is not a known key. ${suggest(key, known)}` : "is not allowed" }];
    }
    if (fault.keyword === "required") {
      const key = fault.error.slice(fault.error.indexOf('"') + 1, -2);
      return [{ path: [...path, key], message: "is required" }];
    }
    return [{ path, message: expectationOf(fault, node, found) }];
  });
}

function expectationOf({ keyword, error }: OutputUnit, node: Schema, found: unknown): string {
  switch (keyword) {
    case "type":
      return `expected ${[node.type].flat().join(" or ")}, received ${describe(found)}`;
    case "const":
      return `expected ${stringifyJson(node.const)}`;
    case "enum":
      return DIVISOR in node
        ? `expected a multiple of ${node[DIVISOR]}`
        : `expected one of ${stringifyJson(node.enum)}`;
    case "pattern":
      return `expected text that matches /${node.pattern}/`;
    case "minimum":
      return `expected at least ${node.minimum}`;
    case "maximum":
      return `expected at most ${node.maximum}`;
    case "maxProperties":
      return `expected at most ${node.maxProperties} keys`;
    case "anyOf":
      return "fits none of the allowed forms, so correct one of the following";
    default:
      return error.replace(/^Instance /, "");
  }
}

function describe(found: unknown): string {
  if (typeof found === "string") return `the string ${quote(found)}`;
  if (typeof found !== "object" || found === null) return String(found);
  return Array.isArray(found) ? "an array" : "an object";
}

function stepsOf(pointer: string): string[] {
  const [, ...steps] = pointer.split("/");
  return steps.map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"));
}

function locate(value: Json, pointer: string) {
  let found: unknown = value;
  const path = stepsOf(pointer).map((step) => {
    const key = Array.isArray(found) ? Number(step) : step;
    found = memberOf(found, key);
    return key;
  });
  return { path, found };
}

/** The schema that holds the keyword which `pointer` ends in. */
function schemaAt(root: JsonObject, lookup: Lookup, pointer: string): Schema {
  let node: unknown = root;
  for (const step of stepsOf(pointer).slice(0, -1)) {
    const target = step === "$ref" ? memberOf(node, "__absolute_ref__") : undefined;
    node = typeof target === "string" ? lookup[target] : memberOf(node, step);
  }
  return typeof node === "object" && node !== null ? node : {};
}
