import type { Outcome, ToolContext } from "../../../core/model/tool.js";
import { messageOf } from "../../../lib/errors.js";
import { type Json, parseJson } from "../../../lib/json.js";
import { isSafeMethod } from "../tool-config.js";
import { couldNotConnect, errorOutcome, failure, networkCauseOf } from "./failure.js";
import type { HttpRequest } from "./request.js";

const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Read past the limit and then dropped, so that a secret which spans the cut is seen whole. */
const OVERLAP_BYTES = 64 * 1024;
const ROOM_FOR_NOTE = 128;

/** What a tool that speaks HTTP needs of its workspace. */
export interface Outside {
  fetch: typeof fetch;
  /** For a request to `url`. Rejects if the secret is not set, may not go there, or is not for this run. */
  secret(reference: string, url: string | URL, call?: ToolContext): Promise<string>;
  redact(text: string): string;
  mostResponseBytes: number;
}

/** Sends one request, and says what its answer proves. Never rejects. */
export async function sendRequest(
  outside: Outside,
  build: () => Promise<HttpRequest>,
  isWrite: boolean,
  { idempotency_key, signal, attempt }: ToolContext,
): Promise<Outcome> {
  let request: HttpRequest;
  try {
    request = await build();
    signal.throwIfAborted();
  } catch (error) {
    return failure("refused", "not_sent", `The request was not sent: ${messageOf(error)}`);
  }
  if (isWrite) request.headers.set("idempotency-key", idempotency_key);
  try {
    const follows = !isWrite && isSafeMethod(request.method);
    const response = await fetchFollowing(outside, request, follows ? MOST_REDIRECTS : 0, signal);
    const text = await readText(response, outside).catch((error) => {
      if (!isWrite) throw error;
      // The status has already said what became of the write.
      return `[The response broke off: ${networkCauseOf(error)}]`;
    });
    return outcomeOf(response, text, attempt > 1);
  } catch (error) {
    if (couldNotConnect(error)) return failure("refused", "not_sent", `Could not connect: ${networkCauseOf(error)}`);
    return failure("lost", "no_reply", `${request.url.host} gave no answer: ${networkCauseOf(error)}`);
  }
}

async function fetchFollowing(outside: Outside, request: HttpRequest, hops: number, signal: AbortSignal) {
  const { method, body } = request;
  let { url, headers } = request;
  for (let hop = 0; ; hop++) {
    const response = await outside.fetch(url, { method, headers, body, signal });
    const location = REDIRECTS.includes(response.status) && response.headers.get("location");
    const next = location && URL.canParse(location, url.href) ? new URL(location, url) : undefined;
    if (!next || hop === hops || !/^https?:$/.test(next.protocol)) return response;
    const isElsewhere = next.origin !== url.origin;
    // A receiver that passes its query on would carry a secret to an origin that nobody agreed to.
    if (isElsewhere && outside.redact(next.href) !== next.href) return response;
    await response.body?.cancel();
    // Any header may be a credential, so another origin gets none.
    if (isElsewhere) headers = new Headers();
    url = next;
  }
}

async function readText({ body }: Response, { mostResponseBytes: limit, redact }: Outside): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit + OVERLAP_BYTES) break;
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  if (size <= limit + OVERLAP_BYTES) return text;
  const kept = Buffer.from(redact(text))
    .subarray(0, -OVERLAP_BYTES)
    .toString("utf8", 0, limit - ROOM_FOR_NOTE);
  return `${kept}\n[Cut: the response is longer than limits.tool_result_bytes.]`;
}

function outcomeOf(response: Response, text: string, isRepeat: boolean): Outcome {
  const { ok, status, headers } = response;
  if (ok) return { kind: "succeeded", result: { status, body: bodyOf(text, headers.get("content-type") ?? "") } };
  if (status >= 300 && status < 400) {
    const place = headers.get("location")?.replace(/[?#].*/s, "") ?? "nowhere";
    return failure("threw", "redirected", `HTTP ${status}: a redirect to ${place}, which was not followed.`);
  }
  return errorOutcome(response, text, isRepeat);
}

function bodyOf(text: string, mediaType: string): Json {
  if (text === "") return null;
  try {
    return /json/i.test(mediaType) ? parseJson(text) : text;
  } catch {
    return text;
  }
}

/** The way out for every URL that came through the API. */
export interface Guard {
  /** Follows no redirect. Rejects with a cause of `AddressRefused` for a private address that is not allowed. */
  fetch: typeof fetch;
  close(): Promise<void>;
}

/** Nothing is loaded until the first request. */
export function addressGuard(allowedHosts: readonly string[]): Guard {
  let opened: Promise<Guard> | undefined;
  return {
    async fetch(url, init) {
      opened ??= import("./guarded-fetch.js").then(({ openGuard }) => openGuard(allowedHosts));
      return (await opened).fetch(url, init);
    },
    close: async () => (await opened)?.close(),
  };
}
