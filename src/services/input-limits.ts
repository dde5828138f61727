import { messageOf, OnceoverError } from "../domain/errors.js";
import { isNestedDeeperThan, type Json, parseJson } from "../domain/json.js";
import type { Limits } from "../domain/limits.js";

export function tooLarge({ request_bytes }: Limits): OnceoverError {
  return new OnceoverError("too_large", `A request may be ${request_bytes} bytes (limits.request_bytes). Send less.`);
}

function tooDeep({ json_depth }: Limits): OnceoverError {
  return new OnceoverError(
    "invalid_request",
    `A request may be nested ${json_depth} deep (limits.json_depth). Flatten it.`,
  );
}

export function checkDepth(input: unknown, limits: Limits): void {
  if (isNestedDeeperThan(input, limits.json_depth)) throw tooDeep(limits);
}

/** Undefined for a blank body. JSON on the wire is always UTF-8. */
export function parseBody(bytes: Uint8Array, limits: Limits, { anyDepth = false } = {}): Json | undefined {
  let body: Json | undefined;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    body = text.trim() === "" ? undefined : parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep(limits);
    throw new OnceoverError("invalid_request", `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (!anyDepth) checkDepth(body, limits);
  return body;
}
