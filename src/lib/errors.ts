import type { JsonObject } from "./json.js";

/** Every error code, with the HTTP status that carries it and what it means. */
export const ERRORS = {
  invalid_request: [400, "Malformed JSON, a wrong type, an unknown key, or nesting past the limit."],
  unauthorized: [401, "The key or token is missing, wrong or expired."],
  forbidden: [403, "The caller may not do this."],
  not_found: [404, "There is no such thing, or the caller may not see it."],
  method_not_allowed: [405, "The route takes another method."],
  already_decided: [409, "It is settled already. For an approval, details.decision is the decision that stands."],
  approval_expired: [409, "The approval's time ran out."],
  conflict: [409, "The state has moved on, or the name is taken."],
  events_expired: [409, "Retention has removed the event that the stream was to resume from."],
  idempotency_conflict: [409, "The idempotency key was used for a different request."],
  run_ended: [409, "The run has ended."],
  thread_busy: [409, "Another run has the thread."],
  too_large: [413, "The request is over a limit on size."],
  invalid_definition: [422, "The definition was not stored. See details.problems."],
  invalid_answer: [422, "The answer does not fit the question, which is still open."],
  invalid_arguments: [422, "The arguments do not fit the tool. After an edit, the approval is still pending."],
  invalid_config: [422, "The config cannot be used. Each of details.problems has a file, line, path and message."],
  policy_denied: [422, "Policy denies the call. After an edit, the approval is still pending."],
  rate_limited: [429, "A limit on load was reached. Retry-After says how long to wait."],
  internal_error: [500, "A fault in Onceover. Its log says more."],
  invalid_output: [500, "A model's answers did not fit the output_schema."],
  limit_exceeded: [500, "A run went past one of its limits."],
  model_error: [502, "No model answered. See details.failures."],
  plugin_failed: [502, "A plugin exited, fell silent or broke the protocol."],
  data_in_use: [503, "Another process has the data folder."],
  data_unreadable: [503, "The data is damaged, moved, from a newer version, or encrypted under another key."],
  plugin_unavailable: [503, "The runner is not installed, or is turned off."],
  resource_unavailable: [503, "An MCP resource cannot be read."],
  server_unreachable: [
    503,
    "The client got no answer. The change may have landed: retry with the same idempotency key.",
  ],
  stopping: [503, "The server is stopping. The change may have landed: retry with the same idempotency key."],
  store_unavailable: [
    503,
    "The database or disk failed. The change may have landed: retry with the same idempotency key.",
  ],
  tool_unavailable: [503, "The tool was removed, or its MCP server is down."],
} as const;

export type ErrorCode = keyof typeof ERRORS;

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
    this.status = ERRORS[code]?.[0] ?? 500;
    this.details = details;
  }
}

/** Throw it from a tool to say that the call was refused and changed nothing. Any other throw proves nothing. */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

/** By name, because a config may load another copy of this package. */
export const isToolError = (error: unknown) => (error as Error | null | undefined)?.name === "ToolError";

/** Whether what a tool threw proves that its call changed nothing. */
export function isDefinite(
  error: unknown,
  tool: { is_definite_error?: ((error: unknown) => boolean) | undefined },
): boolean {
  try {
    if (isToolError(error)) return true;
    const verdict: unknown = tool.is_definite_error?.(error);
    // A promise is truthy whatever it holds, and its rejection must not end the process.
    if (verdict instanceof Promise) verdict.catch(() => {});
    return verdict === true;
  } catch {
    return false;
  }
}

/** For `catch`: an error with this code becomes undefined, and any other is thrown on. */
export function ignoring(code: ErrorCode): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof OnceoverError && error.code === code)) throw error;
  };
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

const MOST_CAUSES = 4;
const LONGEST_CAUSE = 500;

/** "fetch failed" says nothing; its cause does. */
export function messageWithCauses(error: unknown): string {
  let message = messageOf(error);
  let cause = causeOf(error);
  for (let depth = 0; cause && depth < MOST_CAUSES; depth++, cause = causeOf(cause)) {
    const text = messageOf(cause);
    // Left out and not cut, since half of a secret would not be recognised and hidden.
    if (text.length <= LONGEST_CAUSE && !message.includes(text)) message = `${message.replace(/\.$/, "")}: ${text}`;
  }
  return message;
}

function causeOf(error: unknown): unknown {
  if (error instanceof AggregateError) return error.cause ?? error.errors[0];
  return (error as Error | null | undefined)?.cause;
}
