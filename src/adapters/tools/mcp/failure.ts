import { INVALID_PARAMS, InsufficientScopeError, METHOD_NOT_FOUND, SdkHttpError } from "@modelcontextprotocol/client";
import { networkCauseOf } from "../http/failure.js";

const HEADER_MISMATCH = -32_020;
const MISSING_CAPABILITY = -32_021;

export function httpStatusOf(error: unknown): number | undefined {
  if (error instanceof InsufficientScopeError) return 403;
  return error instanceof SdkHttpError ? error.status : undefined;
}

/**
 * Whether a JSON-RPC error puts the fault on the request. That is no proof that the tool did not run: Python's SDK
 * answers "invalid params" for any validation error in a handler, and a proxy passes on what its own upstream said.
 */
export function blamesRequest(code: unknown): boolean {
  return [INVALID_PARAMS, METHOD_NOT_FOUND, HEADER_MISMATCH, MISSING_CAPABILITY].some((known) => known === code);
}

export function causeOf(error: unknown): string {
  if (error instanceof SdkHttpError) {
    return `it answered HTTP ${error.status}: ${error.message.replace("Error POSTing to endpoint: ", "")}`;
  }
  return networkCauseOf(error);
}
