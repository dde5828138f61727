// Chooses how an operation's body is sent, and how its parameters and fields are written.

import { messageOf } from "../../../lib/errors.js";
import type { Json, JsonObject } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { FIELD_STYLES, HEADER_STYLES, PATH_STYLES } from "../http/styles.js";
import type { HttpToolConfig } from "../tool-config.js";
import { type ApiDocument, listOf, objectOf, textOf } from "./document.js";
import { partsOf } from "./schemas.js";

export const JSON_TYPE = /^(application|text)\/([\w.*-]+\+)?json\s*(;|$)/i;
export const FORM_TYPE = /^application\/x-www-form-urlencoded/i;

/** In order of preference. */
const BODY_TYPES: [RegExp, HttpToolConfig["body_type"]][] = [
  [/^application\/json\s*(;|$)/i, "json"],
  [JSON_TYPE, "json"],
  [FORM_TYPE, "form"],
  [/^(\*|application)\/\*$/, "json"],
  [/^multipart\/form-data/i, "multipart"],
  [/^text\/|[/+-](xml|yaml|ndjson|graphql|sql)\s*(;|$)/i, "text"],
];
const STYLES = { path: PATH_STYLES, query: FIELD_STYLES, header: HEADER_STYLES };

/** An entry of a tool's `encoding`. Throws if the place has no such style. */
export function styleIn(place: keyof typeof STYLES, { style, explode, allowReserved }: JsonObject): JsonObject {
  const known: readonly Json[] = STYLES[place];
  const name = style ?? STYLES[place][0];
  if (!known.includes(name)) throw new Error(`has the style ${quote(textOf(name))}, which does not fit its place`);
  if (explode !== undefined && typeof explode !== "boolean")
    throw new Error('has an "explode" that is not true or false');
  return {
    style: name,
    ...(explode !== undefined && name !== "deepObject" && { explode }),
    ...(allowReserved === true && place === "query" && { allow_reserved: true }),
  };
}

/** What a schema's values may be. An untyped schema may be anything. */
export function shapeOf(document: ApiDocument, schema: Json | undefined) {
  const parts = partsOf(document, schema);
  const has = (type: string) => parts.some((part) => [part.type].flat().includes(type));
  const isObject = has("object") || parts.some((part) => part.properties);
  const isList = has("array") || parts.some((part) => part.items);
  const isText = has("string");
  const isBinary = (part: JsonObject) => part.format === "binary" || (part.contentMediaType && !part.type);
  return {
    isObject,
    isList,
    isText,
    isScalar: !isObject && !isList && parts.some((part) => part.type),
    isFile: parts.some((part) => isBinary(part) || isBinary(document.follow(part.items))),
    properties: parts.flatMap((part) => Object.entries(objectOf(part.properties))),
    required: parts.flatMap((part) => listOf(part.required)),
  };
}

export interface Body {
  body_type: HttpToolConfig["body_type"];
  /** Only where the body's type does not imply it. */
  contentType: string | undefined;
  schema: Json | undefined;
  styles: JsonObject;
  /** The fields that are files, which a tool cannot send. */
  files: string[];
}

/** Throws, with the reason, if it cannot be sent. */
export function bodyOf(document: ApiDocument, content: JsonObject): Body {
  const types = Object.keys(content);
  const [chosen] = BODY_TYPES.flatMap(([pattern, body_type]) =>
    types.filter((type) => pattern.test(type)).map((type) => ({ type, body_type })),
  );
  const unfit = new Error(
    `The body is ${types.join(" or ") || "of no type"}, and a tool can send only JSON, text or a form of text.`,
  );
  if (!chosen) throw unfit;
  const { type, body_type } = chosen;
  const { schema, encoding } = document.follow(content[type]);
  const shape = shapeOf(document, schema);
  const isImplied = type.includes("*") || type === "application/json";
  const body = { body_type, contentType: isImplied ? undefined : type, schema, styles: {}, files: [] };
  if (body_type === "text" && (shape.isObject || shape.isList)) throw unfit;
  if (body_type === "text") return { ...body, schema: schema ?? { type: "string" } };
  if (body_type === "json" && shape.isFile) throw unfit;
  if (body_type === "json") return body;

  const fields = new Map(shape.properties.map(([name, property]) => [name, shapeOf(document, property)]));
  const files = [...fields].filter(([, { isFile }]) => isFile).map(([name]) => name);
  const needed = files.find((name) => shape.required.includes(name));
  if (needed) throw new Error(`The body is ${type} with the file ${quote(needed)}, and a tool cannot send a file.`);
  if (body_type === "multipart" && files.length === fields.size) throw unfit;
  const given = new Map(Object.entries(objectOf(encoding)));
  const styles = [...new Set([...fields.keys(), ...given.keys()])].flatMap((name) => {
    try {
      const style = fieldStyle(objectOf(given.get(name)), fields.get(name));
      return style ? [[name, style]] : [];
    } catch (error) {
      throw new Error(`The field ${quote(name)} ${messageOf(error)}.`);
    }
  });
  return { ...body, contentType: undefined, styles: Object.fromEntries(styles), files };
}

/** With no style, OpenAPI sends an object as JSON, and a list as a field for each item. */
function fieldStyle(encoding: JsonObject, shape?: ReturnType<typeof shapeOf>): JsonObject | undefined {
  if (["style", "explode", "allowReserved"].some((key) => key in encoding)) return styleIn("query", encoding);
  if (shape?.isText) return undefined;
  if (shape?.isObject || JSON_TYPE.test(textOf(encoding.contentType))) return { style: "json" };
  return shape?.isList ? { style: "form" } : undefined;
}
