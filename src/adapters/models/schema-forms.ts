// Finds what a JSON Schema says of one place in a value, through its references and combinators.

import { isJsonObject, type Json, type JsonObject, memberOf } from "../../lib/json.js";

export const COMBINATORS = ["anyOf", "oneOf", "allOf"];

/** The steps of a reference within its own schema. */
export function stepsOf($ref: Json | undefined): string[] | undefined {
  if (typeof $ref !== "string" || !/^#(\/|$)/.test($ref)) return undefined;
  const plain = $ref.replaceAll(/%[2-7][\da-f]/gi, decodeURIComponent);
  return plain
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function targetOf($ref: Json | undefined, root: JsonObject): unknown {
  return stepsOf($ref)?.reduce<unknown>(memberOf, root);
}

/** These schemas, and all that they refer to or combine. */
export function formsOf(schemas: readonly unknown[], root: JsonObject): JsonObject[] {
  // The set grows while it is read.
  const forms = new Set(schemas.filter(isJsonObject));
  for (const form of forms) {
    const inner = [targetOf(form.$ref, root), form.then, form.else, ...COMBINATORS.flatMap((key) => form[key])];
    for (const one of inner) if (isJsonObject(one)) forms.add(one);
  }
  return [...forms];
}

export function declares(forms: readonly JsonObject[], key: string): boolean {
  return forms.some((form) => memberOf(form.properties, key) !== undefined);
}

/** The forms of an object's member, or of a list's item. */
export function formsAt(forms: readonly JsonObject[], key: string | number, root: JsonObject): JsonObject[] {
  const schemaIn = ({ properties, additionalProperties, prefixItems, items }: JsonObject) => {
    if (typeof key === "string") return memberOf(properties, key) ?? additionalProperties;
    return Array.isArray(items) ? items[key] : (memberOf(prefixItems, key) ?? items);
  };
  return formsOf(forms.map(schemaIn), root);
}

const HOLDS_DATA = ["const", "enum", "default", "examples", "example"];
const HOLDS_NAMED = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/** A copy with `change` made to each schema in it, the inner ones first. */
export function mapSchemas(schema: JsonObject, change: (one: JsonObject) => JsonObject): JsonObject {
  const visit = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(visit);
    return isJsonObject(value) ? mapSchemas(value, change) : value;
  };
  const inner = mapValues(schema, (value, key) => {
    if (HOLDS_DATA.includes(key)) return value;
    return HOLDS_NAMED.includes(key) && isJsonObject(value) ? mapValues(value, visit) : visit(value);
  });
  return change(inner);
}

export function mapValues(object: JsonObject, change: (value: Json, key: string) => Json): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
