// Reads what the packages throw: the cause, whether it may pass, and how long the provider asks us to wait.

import { messageOf } from "../../../lib/errors.js";
import { isJsonObject, type Json, stringifyJson, toText } from "../../../lib/json.js";
import { AttemptFailure } from "../providers.js";

/** The packages throw their own errors, and pass on the providers' plain objects. Any field may be missing. */
interface ProviderError {
  statusCode?: unknown;
  code?: unknown;
  type?: unknown;
  isRetryable?: unknown;
  responseHeaders?: Record<string, string | undefined>;
  responseBody?: string;
  data?: unknown;
  cause?: unknown;
}

/** An error that came inside a 200 stream, whole, in the form that the packages give one that came with a status. */
export function streamedError(error: Json): Error {
  const { message, code, type } = isJsonObject(error) ? error : { message: error, code: null, type: null };
  const fields: ProviderError = { code, type, data: error, responseBody: stringifyJson({ error }) };
  return Object.assign(new Error(toText(message ?? error)), fields);
}

/** With no status to go by, an error is worth a retry only if the request was sent. Before that, it is ours. */
export function failureOf(error: unknown, wasSent: boolean, nowMs: number): AttemptFailure {
  if (error instanceof AttemptFailure) return error;
  const fields: ProviderError = Object(error);
  // A package wraps whatever breaks its stream, and so also an error that we found in it.
  if (Object(fields.cause).responseBody) return failureOf(fields.cause, wasSent, nowMs);
  const status = statusOf(fields);
  const isPassing =
    status === undefined ? wasSent || fields.isRetryable === true : status >= 500 || [408, 409, 429].includes(status);
  // OpenAI answers 429 for an empty account, too, which no wait cures.
  const isOutOfCredit = `${fields.code} ${fields.responseBody}`.includes("insufficient_quota");
  const cause = causeOf(error, fields);
  const retryAfterMs = waitInFields(fields, nowMs) ?? waitInWords(cause);
  return new AttemptFailure(cause, { status, retryable: isPassing && !isOutOfCredit, retryAfterMs });
}

function statusOf({ statusCode, code, type }: ProviderError): number | undefined {
  const given = [statusCode, code].map(Number).find((one) => one >= 400 && one <= 599);
  return given ?? (/rate_?limit|too_many_requests/i.test(`${code} ${type}`) ? 429 : undefined);
}

function causeOf(error: unknown, { responseBody, data, cause }: ProviderError): string {
  const message = messageOf(error);
  // Where the package could not read the body, its message is only the status line.
  const unread = data === undefined && responseBody ? responseBody.trim() : undefined;
  const detail = unread ?? upstreamCause(responseBody) ?? (cause ? messageOf(cause) : "");
  if (message.includes(detail)) return message;
  return detail.includes(message) ? detail : `${message}: ${detail}`;
}

/** OpenRouter says only "Provider returned error", and puts that provider's own words beside it. */
function upstreamCause(body = ""): string | undefined {
  try {
    const raw = JSON.parse(body).error.metadata.raw;
    return raw ? toText(raw).replaceAll(/\s+/g, " ").trim() : undefined;
  } catch {
    return undefined;
  }
}

function waitInFields({ responseHeaders = {}, responseBody = "" }: ProviderError, nowMs: number): number | undefined {
  const retryAfter = responseHeaders["retry-after"] ?? "";
  const readings = [
    Number.parseFloat(responseHeaders["retry-after-ms"] ?? ""),
    Number.parseFloat(retryAfter) * 1000,
    Date.parse(retryAfter) - nowMs,
    // Gemini puts it in the body.
    Number(/"retryDelay\\?":\s*\\?"([\d.]+)s/.exec(responseBody)?.[1]) * 1000,
  ];
  return readings.find(Number.isFinite);
}

const SPAN = /(\d{1,9}(?:\.\d{1,12})?) ?(ms|milli|s|m|h)[a-z]*/gi;
const WAIT = new RegExp(`(?:try again|retry|wait)(?: in| after| for)?(?: about)? ((?:${SPAN.source} ?)+)`, "i");
const MS_IN: Record<string, number> = { ms: 1, milli: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Such as OpenAI's "try again in 1m3.5s", and Azure's "retry after 6 seconds". */
function waitInWords(message: string): number | undefined {
  const spans = WAIT.exec(message)?.[1]?.matchAll(SPAN);
  if (!spans) return undefined;
  return [...spans].reduce((sum, [, count, unit = ""]) => sum + Number(count) * (MS_IN[unit.toLowerCase()] ?? 0), 0);
}
