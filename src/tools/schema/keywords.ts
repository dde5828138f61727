import type { StandardSchema } from "../../domain/config-values.js";
import { isJsonObject, type Json, type JsonObject } from "../../domain/json.js";
import { formatProblem, quote, suggest } from "../../domain/problems.js";
import { isStandardSchema } from "./standard-schema.js";
import { subschemasOf } from "./well-formed.js";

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
