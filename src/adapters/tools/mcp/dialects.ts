// Servers write their schemas for the validators of their own languages. This file rewrites the habits that have one
// meaning. A schema that needs nothing comes back equal, so the approvals that cover it still do.

import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../../lib/json.js";
import { isKeyword, isPattern, subschemasOf } from "../../../lib/json-schema/well-formed.js";

const TYPE_NAMES = new Map(
  Object.entries({
    string: "str text",
    integer: "int long int32 int64",
    number: "float double decimal",
    boolean: "bool",
    array: "list tuple",
    object: "dict map",
    null: "none",
  }).flatMap(([type, others]) => [type, ...others.split(" ")].map((name) => [name, type] as const)),
);
const TAKES_NULL = ["const", "default"];
const MAPS = ["properties", "patternProperties", "$defs", "definitions"];
const NUMERIC = /^(m(in|ax)(imum|Length|Items|Properties)|multipleOf)$/;

/** Throws if a part of it is no schema at all. */
export function inOurDialect(schema: JsonObject): JsonObject {
  return rewritten(schema, (node) => {
    for (const [keyword, value] of Object.entries(node)) {
      // Go and Python write what is absent as null, and PHP writes an empty map as a list.
      if (value === null && isKeyword(keyword) && !TAKES_NULL.includes(keyword)) delete node[keyword];
      else if (MAPS.includes(keyword) && isEmptyList(value)) node[keyword] = {};
      else if (NUMERIC.test(keyword) && typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value)) {
        node[keyword] = Number(value);
      }
    }
    mendType(node);
    mendProperties(node);
    mendPatterns(node);
  });
}

/** By JSON Schema's own default, a format only annotates. The server knows what it takes for a date or a URL. */
export function withoutFormats(schema: JsonObject): JsonObject {
  return rewritten(schema, (node) => void delete node.format);
}

function rewritten(schema: JsonObject, change: (node: JsonObject) => void): JsonObject {
  const copy = parseJson(stringifyJson(schema)) as JsonObject;
  for (const [node] of subschemasOf(copy, [])) change(node);
  return copy;
}

const isEmptyList = (value: Json) => Array.isArray(value) && value.length === 0;

function mendType(node: JsonObject): void {
  if (node.type === undefined) return;
  const written = [node.type].flat();
  if (written.length === 0 || written.some((name) => /^(any)?$/i.test(String(name)))) return void delete node.type;
  const names = written.map((name) => TYPE_NAMES.get(String(name).toLowerCase()) ?? name);
  // OpenAPI 3.0's way.
  if (node.nullable === true && !names.includes("null")) names.push("null");
  node.type = Array.isArray(node.type) || names.length > 1 ? names : (names[0] ?? null);
}

function mendProperties(node: JsonObject): void {
  // Draft 3 marks each property, and the node's parent has read that by now.
  if (typeof node.required === "boolean") delete node.required;
  const { properties } = node;
  if (!isJsonObject(properties)) return;
  for (const [name, inner] of Object.entries(properties)) {
    if (isEmptyList(inner)) properties[name] = {};
    if (!isJsonObject(inner) || inner.required !== true) continue;
    node.required = [...new Set([...(Array.isArray(node.required) ? node.required : []), name])];
  }
}

/** A pattern that JavaScript cannot express is left to the server, which checks it anyway. */
function mendPatterns(node: JsonObject): void {
  if (typeof node.pattern === "string") {
    const pattern = translated(node.pattern);
    if (pattern === undefined) delete node.pattern;
    else node.pattern = pattern;
  }
  if (!isJsonObject(node.patternProperties)) return;
  const entries = Object.entries(node.patternProperties).map(([pattern, inner]) => [translated(pattern), inner]);
  node.patternProperties = Object.fromEntries(entries.filter(([pattern]) => pattern !== undefined));
  if (entries.some(([pattern]) => pattern === undefined)) delete node.additionalProperties;
}

const SPELLINGS: Record<string, string> = { "\\A": "^", "\\Z": "$", "\\z": "$", "(?P<": "(?<" };

function translated(pattern: string): string | undefined {
  if (isPattern(pattern)) return pattern;
  const ours = pattern.replaceAll(/\\.|\(\?P</gs, (token) => SPELLINGS[token] ?? token);
  return isPattern(ours) ? ours : undefined;
}
