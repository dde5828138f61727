// Text and JSON, in the form that the packages can write and the providers accept.

import { randomUUID } from "node:crypto";
import type { JSONObject } from "@ai-sdk/provider";
import { type Json, type JsonObject, mapLeaves } from "../../../lib/json.js";

// The packages cannot write a bigint, so it passes through them as a marked string. No text can guess the mark.
const MARK = randomUUID();
// Its quotes are escaped where a protocol holds arguments as JSON text.
const MARKED_INTEGER = new RegExp(`\\\\?"${MARK}(-?\\d+)\\\\?"`, "g");

/** Providers refuse a lone surrogate as invalid JSON, and some servers refuse NUL. */
export function wireText(text: string): string {
  return text.replaceAll(/[\0\p{Surrogate}]/gu, "\uFFFD");
}

/** A copy that the packages can serialise. The request's body must then pass through `restoreIntegers`. */
export function wireObject(object: JsonObject): JSONObject {
  const wireLeaf = (leaf: Json) =>
    typeof leaf === "string" ? wireText(leaf) : typeof leaf === "bigint" ? `${MARK}${leaf}` : leaf;
  return mapLeaves(object, wireLeaf, wireText) as JSONObject;
}

export function restoreIntegers(body: string): string {
  return body.includes(MARK) ? body.replaceAll(MARKED_INTEGER, "$1") : body;
}

/** For a package whose requests cannot be mended on their way out. It gets each integer's digits as text. */
export function withIntegersAsText<Value>(value: Value): Value {
  const text = JSON.stringify(value);
  return text.includes(MARK) ? JSON.parse(text.replaceAll(MARK, "")) : value;
}
