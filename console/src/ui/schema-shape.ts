import { isJsonObject, type Json, type JsonObject } from "../app/api.ts";
import { objectIn } from "../editor/values.ts";

/** The schema with a local `$ref` followed, and "or null" taken out. */
export function plainSchema(given: Json | undefined, root: JsonObject): JsonObject {
  const schema = objectIn(given);
  const { $ref, anyOf, oneOf } = schema;
  if (typeof $ref === "string" && $ref.startsWith("#/")) {
    const steps = $ref.split("/").slice(1);
    return { ...steps.reduce((inner, step) => objectIn(inner[step]), root), ...schema };
  }
  const branches = [anyOf ?? oneOf ?? []].flat().filter((branch) => objectIn(branch).type !== "null");
  if (branches.length === 1) return { ...plainSchema(branches[0], root), ...schema };
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  return types.length === 1 ? { ...schema, type: types[0] ?? null } : schema;
}

type Control = "choice" | "text" | "number" | "object" | "list" | "json";

const LONGEST_LIST = 50;

const hasMixedLineEnds = (text: string) => text.includes("\r") && /[\r\n]/.test(text.replaceAll("\r\n", ""));

/** What no simpler control could hold without changing it is edited as JSON. */
export function controlFor(schema: JsonObject, value: Json | undefined): Control {
  const isUnset = value === undefined || value === null;
  const type = schema.type ?? (schema.anyOf || schema.oneOf ? "mixed" : typeof value);
  if (Array.isArray(schema.enum) || type === "boolean") return "choice";
  if (type === "string" && (isUnset || (typeof value === "string" && !hasMixedLineEnds(value)))) return "text";
  if (type === "number" || type === "integer" || type === "bigint") return "number";
  if (type === "object" && (isJsonObject(value) || (isUnset && schema.properties))) {
    return Object.keys({ ...objectIn(schema.properties), ...objectIn(value) }).length > 0 ? "object" : "json";
  }
  const isShortList = isUnset || (Array.isArray(value) && value.length <= LONGEST_LIST);
  return type === "array" && isJsonObject(schema.items) && isShortList ? "list" : "json";
}

/** What a new item of a list starts as. */
export function blankOf(schema: JsonObject): Json {
  return schema.default ?? (schema.type === "string" ? "" : schema.type === "object" ? {} : null);
}
