import type { Ambient } from "../domain/ambient.js";
import { messageOf, OnceoverError } from "../domain/errors.js";
import type { Ending } from "../domain/run.js";

/** How a run ends if its program throws. An error that was not meant for users is logged with its stack. */
export function failureOf({ log, redact }: Ambient, run_id: string, thrown: unknown): Ending {
  const message = redact(messageOf(thrown));
  if (thrown instanceof OnceoverError && thrown.code !== "internal_error") {
    return { status: "failed", error: { code: thrown.code, message } };
  }
  log.error({ run_id, stack: redact((thrown as Error)?.stack ?? message) }, "A run failed unexpectedly");
  return { status: "failed", error: { code: "internal_error", message: `The run failed inside Onceover: ${message}` } };
}
