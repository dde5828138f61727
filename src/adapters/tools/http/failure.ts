import type { Outcome } from "../../../core/model/tool.js";
import { messageOf } from "../../../lib/errors.js";

export function failure(kind: "refused" | "threw" | "lost", code: string, message: string): Outcome {
  return { kind, error: { code, message } };
}

/** A request that was stopped before any connection was made for it. */
export class NotSent extends Error {}

export class AddressRefused extends NotSent {
  constructor(host: string, port: number) {
    const entry = `${host.includes(":") ? `[${host}]` : host}:${port}`;
    super(`${entry} is not a public address. To allow it, add "${entry}" to allowed_hosts in the config.`);
  }
}

// Node's codes for a certificate that fails verification, which ends the handshake before the request is written.
const BAD_CERTIFICATE = /^(CERT_|UNABLE_TO_(GET|VERIFY)_|ERR_TLS_CERT_ALTNAME_INVALID$)|SELF_SIGNED_CERT/;

/** Whether an error of `fetch` proves that the request never left. */
export function couldNotConnect(error: unknown): boolean {
  if (error instanceof NotSent) return true;
  if (error instanceof AggregateError) return error.errors.every(couldNotConnect); // One for each address of the host.
  if (!(error instanceof Error)) return false;
  const { syscall, code = "", cause } = error as NodeJS.ErrnoException;
  if (syscall === "connect" || syscall === "getaddrinfo") return true;
  return code === "UND_ERR_CONNECT_TIMEOUT" || BAD_CERTIFICATE.test(code) || couldNotConnect(cause);
}

export function networkCauseOf(error: unknown): string {
  if (error instanceof AggregateError) return networkCauseOf(error.errors[0]);
  // "fetch failed" says nothing; its cause does.
  return error instanceof TypeError && error.cause ? networkCauseOf(error.cause) : messageOf(error);
}

/** A 408 may come from a proxy that has already passed the request on. */
export function isRefusingStatus(status: number): boolean {
  return status >= 400 && status < 500 && status !== 408;
}

/** The statuses that mean "not now" with no more said: Locked, Too Early and Too Many Requests. */
const NOT_NOW = [423, 425, 429];
/** Each API has its own words for a key whose first request is still running. A 409 with no body counts too. */
const KEY_IN_USE =
  /idempoten|\bkey\b|in.?(use|progress|flight)|processing|being processed|outstanding|concurren|^\W*$/i;
const LONGEST_WAIT_MS = 7 * 86_400_000;

/** What a 4xx or a 5xx proves, and whether it asks for a later attempt. */
export function errorOutcome({ status, headers }: Response, text: string, isRepeat: boolean): Outcome {
  const toldMs = retryAfterMs(headers);
  const wait = toldMs ? ` (try again in ${Math.ceil(toldMs / 1000)} s)` : "";
  const error = { code: "http_error", message: `HTTP ${status}${wait}: ${text}`.trim() };
  const advice = headers.get("stripe-should-retry");
  // A stored answer would come back the same each time.
  const isFinal = advice === "false" || headers.get("idempotent-replayed") === "true";
  const isKeyInUse = isRepeat && status === 409 && !isFinal && (toldMs !== undefined || KEY_IN_USE.test(text));
  const kind = isRefusingStatus(status) && !isKeyInUse ? "refused" : "threw";
  const isDeferred = !isFinal && (isKeyInUse || toldMs !== undefined || NOT_NOW.includes(status) || advice === "true");
  return { kind, error, ...(isDeferred && { retry_after_ms: toldMs ?? 0 }) };
}

/** `Retry-After` is seconds or a date. A date is read against the receiver's own clock. */
function retryAfterMs(headers: Headers): number | undefined {
  const told = headers.get("retry-after") ?? "";
  const nowMs = Date.parse(headers.get("date") ?? "") || Date.now();
  const ms = /^\d+(\.\d+)?$/.test(told) ? Number(told) * 1000 : Date.parse(told) - nowMs;
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 0), LONGEST_WAIT_MS);
}
