// Writes lists and objects as text, in the styles that OpenAPI names.

import { z } from "zod";
import { isJsonObject, type Json, type JsonObject, stringifyJson, toText } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { percentEncode } from "../../../lib/text.js";

export const FIELD_STYLES = ["form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject", "json"] as const;
export const PATH_STYLES = ["simple", "label", "matrix", "json"] as const;
export const HEADER_STYLES = ["simple", "json"] as const;

const stylesOf = <const Names extends readonly [string, ...string[]]>(names: Names) =>
  z
    .record(
      z.string(),
      z.strictObject({ style: z.enum(names), explode: z.boolean().optional(), allow_reserved: z.boolean().optional() }),
    )
    .optional();

export const encodingSchema = z.strictObject({
  path: stylesOf(PATH_STYLES),
  query: stylesOf(FIELD_STYLES),
  headers: stylesOf(HEADER_STYLES),
  body: stylesOf(FIELD_STYLES),
});
export type Encoding = z.output<typeof encodingSchema>;
export type Style = NonNullable<Encoding[keyof Encoding]>[string];
type Styles = Readonly<Record<string, Style>> | undefined;

export const styleOf = (styles: Styles, name: string) =>
  styles && Object.hasOwn(styles, name) ? styles[name] : undefined;

/** One name of a query or a form. Its texts are joined by `delimiter`. */
export interface Field {
  name: string;
  texts: string[];
  delimiter?: string;
  allow_reserved?: boolean | undefined;
  isJson?: boolean;
}

const DELIMITERS: Record<string, string> = { form: ",", spaceDelimited: " ", pipeDelimited: "|", tabDelimited: "\t" };

const isNested = (value: Json) => typeof value === "object" && value !== null;

function membersOf(value: Json[] | JsonObject): [string, Json][] {
  return Object.entries(Array.isArray(value) ? value.filter((item) => item !== null) : value).filter(
    ([, inner]) => inner !== null,
  );
}

/** Null is left out. `taken` has the names that the request has already. */
export function fieldsOf(values: Json, styles: Styles, taken: Iterable<string> = []): Field[] {
  if (!isJsonObject(values)) throw new Error("a form's body must be an object");
  const names = new Set([...taken, ...Object.keys(values)]);
  return membersOf(values).flatMap(([name, value]) => {
    const isFlat = Array.isArray(value) && !value.some(isNested);
    const style = styleOf(styles, name) ?? { style: isFlat ? "form" : "deepObject" };
    return written(name, value, style, names).map((field) => ({ ...field, allow_reserved: style.allow_reserved }));
  });
}

function written(name: string, value: Json, { style, explode = style === "form" }: Style, names: Set<string>): Field[] {
  if (style === "json") return [{ name, texts: [stringifyJson(value)], isJson: true }];
  if (style === "deepObject" || !isNested(value)) return inBrackets(name, value);
  const members = membersOf(value);
  if (explode && Array.isArray(value))
    return members.map(([, item]) => ({ name, texts: [toText(item)], isJson: isNested(item) }));
  if (explode) {
    // Each member becomes a field of its own, and must not stand in for one that the definition sets.
    const [twin] = members.find(([key]) => key !== name && names.has(key)) ?? [];
    if (twin !== undefined) throw new Error(`${name} cannot have the key ${quote(twin)}, which names another field`);
    return members.flatMap(([key, inner]) => [inner].flat().flatMap((item) => inBrackets(key, item)));
  }
  const delimiter = DELIMITERS[style] ?? ",";
  const texts = members.flatMap(([key, inner]) => (Array.isArray(value) ? [] : [key]).concat(toText(inner)));
  // Only a comma is written one way as a delimiter, and another way inside a value.
  if (delimiter !== "," && texts.some((text) => text.includes(delimiter)))
    throw new Error(`an item of ${name} cannot hold ${quote(delimiter)}, which separates its items`);
  return texts.length > 0 ? [{ name, texts, delimiter }] : [];
}

/** As Stripe, Rails and PHP read them: `lines[0][sku]`. */
function inBrackets(name: string, value: Json): Field[] {
  if (!isNested(value)) return value === null ? [] : [{ name, texts: [toText(value)] }];
  return membersOf(value).flatMap(([key, inner]) => {
    if (/^$|[[\]]/.test(key)) throw new Error(`a key of ${name} cannot be empty or hold a square bracket`);
    return inBrackets(`${name}[${key}]`, inner);
  });
}

/** The reserved characters that cannot change the shape of a query. */
const HARMLESS = /%(3A|2F|3F|40|24|2C)/g;

export function urlEncoded(fields: Field[], encodeName = percentEncode): string {
  const pairs = fields.map(({ name, texts, delimiter = ",", allow_reserved }) => {
    const value = texts.map(percentEncode).join(delimiter === "," ? delimiter : percentEncode(delimiter));
    return `${encodeName(name)}=${allow_reserved ? value.replaceAll(HARMLESS, decodeURIComponent) : value}`;
  });
  return pairs.join("&");
}

export function multipart(fields: Field[], boundary: string): string {
  const parts = fields.map(({ name, texts, delimiter, isJson }) => {
    const disposition = `Content-Disposition: form-data; name="${name.replaceAll(/["\\\r\n]/g, percentEncode)}"\r\n`;
    const type = isJson ? "Content-Type: application/json\r\n" : "";
    return `--${boundary}\r\n${disposition}${type}\r\n${texts.join(delimiter)}\r\n`;
  });
  return `${parts.join("")}--${boundary}--\r\n`;
}

/** A value as one text, for a path or a header. */
export function joined(name: string, value: Json, { style, explode }: Style, encode: (text: string) => string): string {
  if (style === "json") return encode(stringifyJson(value));
  const isObject = isJsonObject(value);
  const items = membersOf(isNested(value) ? value : [value]).map(([key, inner]) =>
    [...(isObject ? [key] : []), toText(inner)].map(encode).join(explode ? "=" : ","),
  );
  if (style === "label") return `.${items.join(explode ? "." : ",")}`;
  if (style !== "matrix") return items.join(",");
  if (!explode) return `;${name}=${items.join(",")}`;
  return items.map((item) => (isObject ? `;${item}` : `;${name}=${item}`)).join("");
}
