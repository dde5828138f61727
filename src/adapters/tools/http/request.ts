import { digest } from "../../../lib/digest.js";
import { type Json, stringifyJson, toText } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { percentEncode } from "../../../lib/text.js";
import type { HttpToolConfig } from "../tool-config.js";
import { fieldsOf, joined, multipart, styleOf, urlEncoded } from "./styles.js";
import { argumentsIn, fillJson, fillText, type Values } from "./template.js";

export interface HttpRequest {
  method: string;
  url: URL;
  headers: Headers;
  body: string | undefined;
}

type BodyFormat = Partial<Pick<HttpToolConfig, "body_type" | "encoding">>;

const OUR_HEADERS = /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|idempotency-key)$/i;
const DOT_SEGMENT = /(^|[/\\])(\.|%2e){1,2}([/\\]|$)/i;

/** Throws, with words for the caller, if an argument does not fit its place. */
export function buildRequest(config: HttpToolConfig, values: Values): HttpRequest {
  const headers = Object.entries(config.headers).flatMap(([name, template]): [string, string][] => {
    // In a cookie, a semicolon would start another.
    const isCookie = name.toLowerCase() === "cookie";
    const value =
      fillJson(template, values, (text, argument) => (isCookie && argument ? percentEncode(text) : text)) ?? null;
    if (value === null) return [];
    const style = styleOf(config.encoding?.headers, name);
    const text = style ? joined(name, value, style, String) : [value].flat().map(toText).join(",");
    return [[name, name.toLowerCase() === "authorization" ? withBasicEncoded(text) : text]];
  });
  const body = config.body === undefined ? otherArguments(config, values) : fillJson(config.body, values);
  return requestOf(config.method, buildUrl(config, values), headers, body, config);
}

/** Base64 has no colon, so one shows that a user and a password are still to be encoded. */
function withBasicEncoded(authorization: string): string {
  const pair = /^basic +(.*:.*)$/i.exec(authorization)?.[1];
  return pair === undefined ? authorization : `Basic ${Buffer.from(pair).toString("base64")}`;
}

export function requestOf(
  method: string,
  url: URL,
  given: [string, string][],
  body: Json | undefined,
  format: BodyFormat = {},
): HttpRequest {
  const [type, text] = body === undefined ? [] : encodeBody(body, format);
  const headers = new Headers(type ? { "content-type": type } : {});
  for (const [name, value] of given) {
    const problem = headerProblem(name, value);
    if (problem) throw new Error(problem);
    headers.set(name, value);
  }
  // Only our own type names the boundary.
  if (type && format.body_type === "multipart") headers.set("content-type", type);
  return { method, url, headers, body: text };
}

function encodeBody(body: Json, { body_type = "json", encoding }: BodyFormat): [type: string, text: string] {
  if (body_type === "json") return ["application/json", stringifyJson(body)];
  if (body_type === "text") return ["text/plain; charset=utf-8", toText(body)];
  const fields = fieldsOf(body, encoding?.body);
  // Brackets need no escape in a body, and approvers read it.
  const encodeName = (name: string) => percentEncode(name).replaceAll(/%5[BD]/g, decodeURIComponent);
  if (body_type === "form") return ["application/x-www-form-urlencoded", urlEncoded(fields, encodeName)];
  // No text can hold its own digest, and each attempt sends the same bytes.
  const boundary = digest(body).slice(0, 32);
  return [`multipart/form-data; boundary=${boundary}`, multipart(fields, boundary)];
}

export function headerProblem(name: string, value: string): string | undefined {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return `${quote(name)} is not a valid name for a header`;
  if (OUR_HEADERS.test(name)) return `Onceover sets the header ${name} itself`;
  if (/[^\t\x20-\x7e]/.test(value)) return `the header ${name} can hold only one line of ASCII text`;
  return undefined;
}

/** With no `body`, these methods send the arguments that no template reads. */
export function sendsOtherArguments({ method, body }: HttpToolConfig): boolean {
  return body === undefined && ["POST", "PUT", "PATCH", "QUERY"].includes(method);
}

function otherArguments(config: HttpToolConfig, { args }: Values): Json | undefined {
  if (!sendsOtherArguments(config)) return undefined;
  const placed = new Set(argumentsIn([config.url, config.query, config.headers]));
  return Object.fromEntries(Object.entries(args).filter(([name]) => !placed.has(name)));
}

function buildUrl(config: HttpToolConfig, values: Values): URL {
  const [, base = "", search = ""] = /^([^?]*)(.*)$/s.exec(config.url) ?? [];
  const path = fillText(base, values, (text, argument, value = text) => {
    if (argument === undefined) return text.split("/").map(percentEncode).join("/");
    const style = styleOf(config.encoding?.path, argument);
    const encode = (part: string) => inPath(part, argument);
    // An empty list is refused, as empty text is.
    return style ? joined(argument, value, style, encode) || encode("") : encode(text);
  });
  // Two harmless values can still add up to "..".
  if (DOT_SEGMENT.test(path)) throw new Error('the arguments would put "." or ".." in the path of the URL');
  const url = new URL(path + fillText(search, values, percentEncode));
  const taken = [...url.searchParams.keys(), ...Object.keys(config.query)];
  const more = urlEncoded(fieldsOf(fillJson(config.query, values) ?? {}, config.encoding?.query, taken));
  url.search = [url.search.slice(1), more].filter(Boolean).join("&");
  return url;
}

function inPath(text: string, argument: string): string {
  // Escaping is not enough for these: "/orders/" names every order, and some servers decode before they resolve.
  if (text === "" || DOT_SEGMENT.test(text)) {
    throw new Error(`${argument} is part of the URL's path, so it cannot be empty or hold "." or ".." as a segment`);
  }
  return percentEncode(text);
}
