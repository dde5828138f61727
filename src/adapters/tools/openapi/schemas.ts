import { schemaArrayKeyword, schemaKeyword, schemaMapKeyword } from "@cfworker/json-schema";
import { isJsonObject, type Json, type JsonObject } from "../../../lib/json.js";
import { isKeyword } from "../../../lib/json-schema/well-formed.js";
import { type ApiDocument, chainTooLong, LONGEST_CHAIN, listOf, objectOf, textOf } from "./document.js";

const NOT_FOR_A_TOOL = ["$id", "$schema", "$defs", "definitions"];
const MOST_SCHEMAS = 2000;

const tooManySchemas = () => new Error(`Its arguments take more than ${MOST_SCHEMAS} schemas to describe.`);

/** Turns the schemas of one operation into JSON Schema. What they refer to is gathered in `definitions`, once each. */
export class SchemaCopier {
  readonly definitions: JsonObject = {};
  private readonly names = new Map<string, string>();
  private copied = 0;
  private depth = 0;

  constructor(private readonly document: ApiDocument) {}

  copy(schema: Json): Json {
    if (!isJsonObject(schema)) return schema;
    if (++this.copied > MOST_SCHEMAS) throw tooManySchemas();
    const kept = Object.entries(schema).filter(([key]) => isKeyword(key) && !NOT_FOR_A_TOOL.includes(key));
    const copy = Object.fromEntries(kept.map(([key, value]) => [key, this.copyKeyword(key, value)]));
    this.dropReadOnly(schema, copy);
    return withModernKeywords(schema, copy);
  }

  private copyKeyword(key: string, value: Json): Json {
    if (key === "$ref" && typeof value === "string") return `#/$defs/${this.define(value)}`;
    if (schemaKeyword[key] && !Array.isArray(value)) return this.copy(value);
    if (schemaKeyword[key] || schemaArrayKeyword[key]) return listOf(value).map((inner) => this.copy(inner));
    if (!schemaMapKeyword[key]) return value;
    return Object.fromEntries(Object.entries(objectOf(value)).map(([name, inner]) => [name, this.copy(inner)]));
  }

  private define(reference: string): string {
    const known = this.names.get(reference);
    if (known) return known;
    let name =
      reference
        .slice(reference.lastIndexOf("/") + 1)
        .replace(/\.(json|ya?ml)#?$/i, "")
        .replaceAll(/[^A-Za-z\d.-]/g, "-") || "schema";
    if ([...this.names.values()].includes(name)) name += `_${this.names.size}`;
    // Named before it is copied, so that a cycle ends here.
    this.names.set(reference, name);
    if (++this.depth > LONGEST_CHAIN) throw chainTooLong(reference);
    this.definitions[name] = this.copy(this.document.targetOf(reference));
    this.depth--;
    return name;
  }

  /** A read-only property is for responses, even where it is required, and by another part of an `allOf`. */
  private dropReadOnly(schema: JsonObject, copy: JsonObject): void {
    if (!schema.properties && !schema.allOf && !schema.required) return;
    const properties = partsOf(this.document, schema, ["allOf"]).flatMap((part) =>
      Object.entries(objectOf(part.properties)),
    );
    const isReadOnly = (property: Json) =>
      partsOf(this.document, property, ["allOf"]).some((part) => part.readOnly === true);
    const names = new Set(properties.filter(([, property]) => isReadOnly(property)).map(([name]): Json => name));
    for (const name of names) delete objectOf(copy.properties)[textOf(name)];
    for (const part of [copy, ...listOf(copy.allOf).map(objectOf)])
      if (Array.isArray(part.required)) part.required = part.required.filter((name) => !names.has(name));
  }
}

/** A schema and all that it is composed of, each with its reference followed. */
export function partsOf(document: ApiDocument, schema: Json | undefined, through = ["allOf", "anyOf", "oneOf"]) {
  const parts: JsonObject[] = [];
  const waiting = new Set([schema]);
  for (const one of waiting) {
    if (parts.length === MOST_SCHEMAS) throw tooManySchemas();
    const part = document.follow(one);
    parts.push(part);
    for (const inner of through.flatMap((key) => listOf(part[key]))) waiting.add(inner);
  }
  return parts;
}

/** Swagger and OpenAPI 3.0 have their own words for null, for open bounds and for a choice. */
function withModernKeywords(schema: JsonObject, copy: JsonObject): JsonObject {
  // Draft 3 put this on the property, and generators still do.
  if (typeof copy.required === "boolean") delete copy.required;
  // The discriminator picks the branch, so a value may well fit several.
  if (schema.discriminator && copy.oneOf && !copy.anyOf) {
    copy.anyOf = copy.oneOf;
    delete copy.oneOf;
  }
  for (const [open, closed] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof copy[open] !== "boolean") continue;
    const bound = copy[open] ? copy[closed] : undefined;
    delete copy[open];
    if (bound === undefined) continue;
    copy[open] = bound;
    delete copy[closed];
  }
  if (schema.nullable !== true && schema["x-nullable"] !== true) return copy;
  if (copy.$ref || copy.allOf || copy.anyOf || copy.oneOf) return { anyOf: [copy, { type: "null" }] };
  if (typeof copy.type === "string") copy.type = [copy.type, "null"];
  if (Array.isArray(copy.enum) && !copy.enum.includes(null)) copy.enum = [...copy.enum, null];
  return copy;
}
