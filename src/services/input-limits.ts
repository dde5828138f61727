import { OnceoverError } from "../domain/errors.js";
import { isNestedDeeperThan } from "../domain/json.js";
import type { Limits } from "../domain/limits.js";

export function tooLarge({ request_bytes }: Limits): OnceoverError {
  return new OnceoverError("too_large", `A request may be ${request_bytes} bytes (limits.request_bytes). Send less.`);
}

export function tooDeep({ json_depth }: Limits): OnceoverError {
  return new OnceoverError(
    "invalid_request",
    `A request may be nested ${json_depth} deep (limits.json_depth). Flatten it.`,
  );
}

export function checkDepth(input: unknown, limits: Limits): void {
  if (isNestedDeeperThan(input, limits.json_depth)) throw tooDeep(limits);
}
