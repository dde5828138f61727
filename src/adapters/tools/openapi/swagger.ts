// Says in OpenAPI 3's words what Swagger 2 says of a request. It works on one operation at a time, once references have
// been followed, so that a document in several files is read like any other.

import type { Json, JsonObject } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { listOf, objectOf, textOf } from "./document.js";

const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data";
const STYLES: Record<string, string> = {
  csv: "form",
  multi: "form",
  ssv: "spaceDelimited",
  tsv: "tabDelimited",
  pipes: "pipeDelimited",
};

/** HTTPS, unless the document offers only HTTP. */
export function swaggerServer({ host, basePath, schemes }: JsonObject, operation: JsonObject = {}): JsonObject {
  const offered = listOf(operation.schemes ?? schemes);
  const scheme = offered.includes("http") && !offered.includes("https") ? "http" : "https";
  return { url: (host ? `${scheme}://${textOf(host)}` : "") + textOf(basePath).replace(/^(?=[^/])/, "/") };
}

export function swaggerRequest(root: JsonObject, operation: JsonObject, listed: JsonObject[]) {
  const types = listOf(operation.consumes ?? root.consumes).map(textOf);
  const body = listed.findLast((one) => one.in === "body");
  const fields = listed.filter((one) => one.in === "formData");
  const parameters = listed
    .filter((one) => one.in !== "body" && one.in !== "formData")
    .map((one): JsonObject => ({ ...one, schema: schemaOf(one), ...styleOf(one) }));
  if (!body) return { parameters, body: fields.length > 0 ? formOf(fields, types) : undefined };
  const content = (types.length > 0 ? types : ["application/json"]).map((type) => [
    type,
    { schema: body.schema ?? {} },
  ]);
  return { parameters, body: { ...body, content: Object.fromEntries(content) } };
}

function formOf(fields: JsonObject[], types: string[]): JsonObject {
  const takes = (type: string) => types.some((one) => one.toLowerCase().startsWith(type));
  const isMultipart = !takes(FORM) && (takes(MULTIPART) || fields.some(({ type }) => type === "file"));
  const byName = (read: (field: JsonObject) => Json, some = fields) =>
    Object.fromEntries(some.map((field) => [textOf(field.name), read(field)]));
  const required = fields.filter((field) => field.required === true).map(({ name }) => textOf(name));
  const schema = { type: "object", properties: byName(schemaOf), required, additionalProperties: false };
  const encoding = byName(
    styleOf,
    fields.filter(({ type }) => type === "array"),
  );
  return { required: required.length > 0, content: { [isMultipart ? MULTIPART : FORM]: { schema, encoding } } };
}

/** A parameter is its own schema. */
function schemaOf({ required: _required, schema, ...own }: JsonObject): JsonObject {
  return own.type === "file" ? { type: "string", format: "binary" } : { ...own, ...objectOf(schema) };
}

function styleOf({ type, collectionFormat = "csv", in: place }: JsonObject): JsonObject {
  if (type !== "array") return {};
  const format = textOf(collectionFormat);
  if (!Object.hasOwn(STYLES, format)) throw new Error(`${quote(format)} is not a collectionFormat.`);
  const isSimple = format === "csv" && (place === "path" || place === "header");
  return { style: isSimple ? "simple" : (STYLES[format] ?? ""), explode: format === "multi" };
}
