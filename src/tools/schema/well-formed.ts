import { dereference, type Schema, schemaArrayKeyword, schemaKeyword, schemaMapKeyword } from "@cfworker/json-schema";
import { z } from "zod";
import { messageOf } from "../../domain/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../domain/json.js";
import { check, formatProblem, type Problem, quote } from "../../domain/problems.js";
import { type Lookup, referenceChecker } from "./references.js";

type Path = Problem["path"];

/** The validator compares each item with every other. */
const MOST_UNIQUE_ITEMS = 5000;

const typeName = z.enum(["object", "array", "string", "number", "integer", "boolean", "null"]);
const count = z.number().nonnegative();
const names = z.array(z.string());
const list = z.array(z.unknown());
const map = z.record(z.string(), z.unknown());

// The validator trusts its schema: a keyword of the wrong shape would be skipped, or would refuse every value.
const keywordsSchema = z
  .object({
    required: names,
    dependentRequired: z.record(z.string(), names),
    enum: list,
    allOf: list,
    anyOf: list,
    oneOf: list,
    prefixItems: list,
    properties: map,
    patternProperties: map,
    minimum: z.number(),
    maximum: z.number(),
    exclusiveMinimum: z.union([z.number(), z.boolean()]),
    exclusiveMaximum: z.union([z.number(), z.boolean()]),
    multipleOf: z.number().positive(),
    minLength: count,
    maxLength: count,
    minItems: count,
    maxItems: count,
    minProperties: count,
    maxProperties: count,
    uniqueItems: z.boolean(),
    pattern: z.string(),
    format: z.string(),
    dependencies: map,
    dependentSchemas: map,
    $schema: z.string(),
    $id: z.string(),
    $anchor: z.string(),
    $ref: z.string(),
    $dynamicRef: z.never("is not supported: use $ref"),
  })
  .partial();
const oneTypeSchema = keywordsSchema.extend({ type: typeName.optional() });
const manyTypesSchema = keywordsSchema.extend({ type: z.array(typeName).min(1) });

/** Checks a private copy of a schema and rewrites it, in place, as the validator needs it. Throws if it is malformed. */
export function prepare(root: JsonObject): Lookup {
  const nodes = [...subschemasOf(root, [])];
  for (const [node, path] of nodes) {
    const checked = check(Array.isArray(node.type) ? manyTypesSchema : oneTypeSchema, node);
    const [problem] = checked.ok ? [] : checked.problems;
    if (problem) throw malformed([...path, ...problem.path], problem.message);
    adapt(node, path);
  }
  const lookup = lookupOf(root);
  const faultOf = referenceChecker(lookup);
  for (const [node, path] of nodes) {
    const fault = faultOf(node as Schema);
    if (fault) throw malformed(path, fault);
    if (typeof node.$ref !== "string" || (node as Schema).__absolute_ref__ === undefined) continue;
    if (lookup[node.__absolute_ref__ as string] === undefined) {
      throw malformed([...path, "$ref"], `${quote(node.$ref)} points to nothing in this schema`);
    }
  }
  return lookup;
}

function lookupOf(root: JsonObject): Lookup {
  try {
    return dereference(root as Schema);
  } catch (error) {
    const isOfUrl = error instanceof TypeError || error instanceof URIError;
    throw malformed([], isOfUrl ? "an $id, a $ref or a key cannot be written as a URL" : messageOf(error));
  }
}

export function* subschemasOf(node: Json, path: Path): Generator<[JsonObject, Path]> {
  if (typeof node === "boolean") return;
  if (!isJsonObject(node)) throw malformed(path, 'expected a schema, such as {"type": "string"}');
  yield [node, path];
  for (const [keyword, inner] of Object.entries(node)) {
    if (inner === undefined) continue;
    if (schemaArrayKeyword[keyword] === true && Array.isArray(inner)) {
      for (const [index, item] of inner.entries()) yield* subschemasOf(item, [...path, keyword, index]);
    } else if (schemaMapKeyword[keyword] === true && isJsonObject(inner)) {
      for (const [name, item] of Object.entries(inner)) yield* subschemasOf(item, [...path, keyword, name]);
    } else if (schemaKeyword[keyword] === true) yield* subschemasOf(inner, [...path, keyword]);
  }
}

function adapt(node: JsonObject, path: Path): void {
  if (typeof node.pattern === "string") node.pattern = unicodePattern(node.pattern, [...path, "pattern"]);
  if (isJsonObject(node.patternProperties)) {
    const entries = Object.entries(node.patternProperties);
    node.patternProperties = Object.fromEntries(
      entries.map(([pattern, inner]) => [unicodePattern(pattern, [...path, "patternProperties"]), inner]),
    );
  }
  // Draft 4 and OpenAPI 3.0 write an exclusive bound as a flag beside the bound.
  for (const [flag, bound] of [
    ["exclusiveMinimum", node.minimum],
    ["exclusiveMaximum", node.maximum],
  ] as const) {
    if (node[flag] === true && bound !== undefined) node[flag] = bound;
    else if (typeof node[flag] === "boolean") delete node[flag];
  }
  // No draft defines this format, and the validator's idea of it refuses private addresses.
  if (node.format === "url") node.format = "uri";
  // The validator would find a member of every object under such a name.
  if (typeof node.format === "string" && node.format in Object.prototype) delete node.format;
  if (node.uniqueItems === true) {
    const short = { maxItems: MOST_UNIQUE_ITEMS };
    const unique = { if: short, then: { uniqueItems: true }, else: { ...short } };
    node.allOf = [...(Array.isArray(node.allOf) ? node.allOf : []), unique];
    delete node.uniqueItems;
  }
}

/** The validator compiles patterns with the `u` flag, which forbids `\_`, `\:` and `[\w-.]`. Other dialects allow them. */
function unicodePattern(pattern: string, path: Path): string {
  const strict = pattern.replaceAll(/(\\[dsw])-|\\(.)/gis, (whole, set?: string, escaped = "") => {
    if (set) return `${set}\\x2d`;
    return /[ !"#%&',:;<=>@_`~-]/.test(escaped) ? `\\x${escaped.charCodeAt(0).toString(16)}` : whole;
  });
  try {
    new RegExp(strict, "u");
  } catch (error) {
    throw malformed(path, messageOf(error));
  }
  return strict;
}

function malformed(path: Path, message: string): Error {
  return new Error(`Not a valid JSON Schema: ${formatProblem({ path, message })}`);
}
