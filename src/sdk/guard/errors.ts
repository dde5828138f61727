import type { GuardedCall } from "../../features/guard/contract.js";
import { OnceoverError, ToolError } from "../../lib/errors.js";
import { type Json, toText } from "../../lib/json.js";

export type GuardErrorCode = "rejected" | "denied" | "expired" | "answered" | "uncertain" | "pending";

/** A guarded call gave no result. The message is worded so that a model can be given it as it is. */
export class GuardError extends Error {
  override readonly name = "GuardError";
  readonly action_id: string;
  readonly approval_id: string | null;
  /** Where a person can decide or resolve the call, if it waits for one. */
  readonly url: string | null;
  /** For `answered`: what a person gave in place of a result. */
  readonly value: Json;

  constructor(
    readonly code: GuardErrorCode,
    readonly call: GuardedCall,
  ) {
    super(refusalText(code, call));
    this.action_id = call.id;
    this.approval_id = call.approval_id;
    this.url = call.url;
    this.value = call.result;
  }
}

function refusalText(code: GuardErrorCode, { tool, status, error, result, url }: GuardedCall): string {
  const cause = error?.message.replace(/\.?$/, ".") ?? "";
  if (code === "answered") return `${tool} was not called. A person answered in its place: ${toText(result)}`;
  if (code === "uncertain") return `${tool} may or may not have happened, so do not call it again. ${cause}`;
  if (code !== "pending") return `${tool} was not called. ${cause}`;
  const state = status === "pending" ? "waits for a person's approval" : "has not finished";
  return `${tool} ${state}. Make the same call again later to get its result.${url ? ` It is at ${url}` : ""}`;
}

const CODES: Partial<Record<GuardedCall["status"], GuardErrorCode>> = {
  rejected: "rejected",
  cancelled: "rejected",
  denied: "denied",
  expired: "expired",
  answered: "answered",
  uncertain: "uncertain",
  abandoned: "uncertain",
};

/** The error for a call that is done and did not succeed. */
export function errorFor(call: GuardedCall): Error {
  const code = CODES[call.status];
  if (code) return new GuardError(code, call);
  const message = call.error?.message ?? `${call.tool} failed.`;
  return call.error?.code === "invalid_arguments"
    ? new OnceoverError("invalid_arguments", message)
    : new ToolError(message);
}
