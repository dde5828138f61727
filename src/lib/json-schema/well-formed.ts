// Checks a JSON Schema itself, which the validator does not do, and rewrites the parts that it would misread.
import { dereference, type Schema, schemaArrayKeyword, schemaKeyword, schemaMapKeyword } from "@cfworker/json-schema";
import { z } from "zod";
import { messageOf } from "../errors.js";
import { isJsonObject, type Json, type JsonObject } from "../json.js";
import { check, formatProblem, type Problem, quote, suggest } from "../problems.js";
import type { StandardSchema } from "../schemas.js";
import { isStandardSchema } from "./standard-schema.js";

type Path = Problem["path"];
export type Lookup = Record<string, Schema | boolean>;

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
    const { $ref, __absolute_ref__: target } = node as Schema;
    if ($ref !== undefined && target !== undefined && lookup[target] === undefined) {
      throw malformed([...path, "$ref"], `${quote($ref)} points to nothing in this schema`);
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
    } else if (keyword === "dependencies" && isJsonObject(inner)) {
      // The validator applies these, but its tables leave them out. A list here holds names.
      for (const [name, item] of Object.entries(inner)) {
        if (!Array.isArray(item)) yield* subschemasOf(item, [...path, keyword, name]);
      }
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
    replaceKeyword(node, "uniqueItems", { if: short, then: { uniqueItems: true }, else: { ...short } });
  }
}

export function replaceKeyword(node: JsonObject, keyword: string, schema: JsonObject): void {
  node.allOf = [...(Array.isArray(node.allOf) ? node.allOf : []), schema];
  delete node[keyword];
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

export function isPattern(pattern: string): boolean {
  try {
    unicodePattern(pattern, []);
    return true;
  } catch {
    return false;
  }
}

function malformed(path: Path, message: string): Error {
  return new Error(`Not a valid JSON Schema: ${formatProblem({ path, message })}`);
}

/** References can double this at each step, so a short schema could otherwise take hours over one value. */
const MOST_APPLIED = 10_000;
const LONGEST_CHAIN = 200;

/** The schemas that are held against the very same value as this one. */
function appliedWith(node: Schema, lookup: Lookup): unknown[] {
  const target = node.__absolute_ref__ && lookup[node.__absolute_ref__];
  const dependents = Object.values({ ...node.dependencies, ...node.dependentSchemas });
  return [target, node.allOf, node.anyOf, node.oneOf, node.not, node.if, node.then, node.else, dependents].flat();
}

/** Gives a function that says why checking a value against a schema would never end, or not soon. */
function referenceChecker(lookup: Lookup): (node: Schema) => string | undefined {
  const costs = new Map<unknown, { applied: number; chain: number }>();
  const open = new Set<unknown>();
  let fault: string | undefined;

  function costOf(node: unknown) {
    const known = costs.get(node);
    if (known) return known;
    const cost = { applied: 1, chain: 1 };
    if (open.has(node)) fault ??= "a $ref leads back to itself";
    if (fault || typeof node !== "object" || node === null) return cost;
    open.add(node);
    for (const inner of open.size > LONGEST_CHAIN ? [] : appliedWith(node as Schema, lookup).filter(Boolean)) {
      const { applied, chain } = costOf(inner);
      cost.applied += applied;
      cost.chain = Math.max(cost.chain, chain + 1);
    }
    open.delete(node);
    if (cost.chain > LONGEST_CHAIN) fault ??= `more than ${LONGEST_CHAIN} schemas lead one to the next. Flatten them`;
    if (cost.applied > MOST_APPLIED) fault ??= `more than ${MOST_APPLIED} schemas apply to one value. Use fewer`;
    costs.set(node, cost);
    return cost;
  }

  return (node) => {
    costOf(node);
    return fault;
  };
}

/** Those of drafts 7 to 2020-12. */
const KEYWORDS = `type properties required additionalProperties items enum const description title default examples
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern format
  minItems maxItems uniqueItems prefixItems additionalItems unevaluatedItems contains minContains maxContains
  minProperties maxProperties patternProperties propertyNames unevaluatedProperties
  dependencies dependentRequired dependentSchemas allOf anyOf oneOf not if then else
  deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema definitions
  $schema $id $ref $defs $anchor $comment $vocabulary $recursiveRef $recursiveAnchor $dynamicRef $dynamicAnchor`.split(
  /\s+/,
);

export function isKeyword(key: string): boolean {
  return KEYWORDS.includes(key);
}

/** JSON Schema skips a keyword that it does not know, so a slip in a hand-written schema would turn a check off. */
export function checkKeywords(schema: JsonObject | StandardSchema): void {
  if (isStandardSchema(schema)) return;
  for (const [node, path] of subschemasOf(schema, [])) {
    const fail = (message: string) => new Error(formatProblem({ path, message }));
    if (isLibrarySchema(node)) throw fail("a Zod or other Standard Schema cannot be a part of a JSON Schema.");
    for (const [key, value] of Object.entries(node)) {
      if (isLibrarySchema(value))
        throw fail(`${quote(key)} is a schema in a plain object. Wrap it in z.object({ … }).`);
      if (value === undefined || isKeyword(key) || key.startsWith("x-")) continue;
      const nearest = suggest(key, KEYWORDS);
      const hint = nearest.startsWith("Did") ? `${nearest} ` : "";
      const field = `{"type": "object", "properties": {${quote(key)}: {"type": "string"}}}`;
      throw fail(`unknown keyword ${quote(key)}. ${hint}A field is written ${field}, and a note of your own "x-…".`);
    }
  }
}

/** What `z.toJSONSchema` gives is a Standard Schema too, but only by a hidden key: it is plain JSON Schema. */
function isLibrarySchema(value: Json): boolean {
  if (!isJsonObject(value) || !isStandardSchema(value as JsonObject)) return false;
  return Object.getPrototypeOf(value) !== Object.prototype || Object.keys(value).includes("~standard");
}
