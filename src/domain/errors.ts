import type { JsonObject } from "./json.js";

/** Every error code, with the HTTP status that carries it. */
const STATUS_BY_CODE = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  already_decided: 409,
  approval_expired: 409,
  conflict: 409,
  events_expired: 409,
  idempotency_conflict: 409,
  run_ended: 409,
  thread_busy: 409,
  too_large: 413,
  invalid_definition: 422,
  invalid_answer: 422,
  invalid_arguments: 422,
  invalid_config: 422,
  policy_denied: 422,
  rate_limited: 429,
  internal_error: 500,
  invalid_output: 500,
  limit_exceeded: 500,
  model_error: 502,
  plugin_failed: 502,
  data_in_use: 503,
  data_unreadable: 503,
  plugin_unavailable: 503,
  resource_unavailable: 503,
  server_unreachable: 503,
  stopping: 503,
  store_unavailable: 503,
  tool_unavailable: 503,
} as const;

export type ErrorCode = keyof typeof STATUS_BY_CODE;

/** Programs read `code` and `details`; people read `message`, which names the cause and the fix. */
export class OnceoverError extends Error {
  override readonly name = "OnceoverError";
  readonly code: ErrorCode;
  /** The HTTP status of this error, whichever door it came through. */
  readonly status: number;
  readonly details: JsonObject;

  constructor(code: ErrorCode, message: string, details: JsonObject = {}) {
    super(message);
    this.code = code;
    this.status = STATUS_BY_CODE[code] ?? 500;
    this.details = details;
  }
}

/** Throw it from a tool to say that the call was refused and changed nothing. Any other throw proves nothing. */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  if (typeof error !== "object" || error === null) return String(error);
  return "message" in error && typeof error.message === "string" ? error.message : "an object with no message";
}

/** Bad input earns an `OnceoverError`. This is for what must never happen: it stops the run. */
export function invariant(condition: unknown, broken: string): asserts condition {
  if (!condition) throw new OnceoverError("internal_error", `Broken invariant: ${broken}.`);
}
