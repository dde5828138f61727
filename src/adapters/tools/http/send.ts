import type { Outcome, ToolContext } from "../../../core/model/tool.js";
import { messageOf } from "../../../lib/errors.js";
import { takesBody } from "../tool-config.js";
import { couldNotConnect, errorOutcome, failure, networkCauseOf } from "./failure.js";
import type { HttpRequest } from "./request.js";
import { readText, resultOf } from "./response.js";

const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/** What a tool that speaks HTTP needs of its workspace. */
export interface Outside extends Omit<Guard, "close"> {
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
    const follows = !isWrite && !takesBody(request.method);
    const response = await fetchFollowing(outside, request, follows ? MOST_REDIRECTS : 0, signal);
    const text = await readText(response, outside.mostResponseBytes, outside.redact).catch((error) => {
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

function outcomeOf(response: Response, text: string, isRepeat: boolean): Outcome {
  const { ok, status, headers } = response;
  if (ok) return { kind: "succeeded", result: resultOf(response, text) };
  if (status >= 300 && status < 400) {
    const place = headers.get("location")?.replace(/[?#].*/s, "") ?? "nowhere";
    return failure("threw", "redirected", `HTTP ${status}: a redirect to ${place}, which was not followed.`);
  }
  return errorOutcome(response, text, isRepeat);
}

/** The way out for every URL that came through the API. */
export interface Guard {
  /** Follows no redirect. Rejects with a cause of `AddressRefused` for a private address that is not allowed. */
  fetch: typeof fetch;
  /** Why `fetch` would refuse this address, if it would. It looks the host up, and makes no connection. */
  refusalOf(url: URL): Promise<string | null>;
  close(): Promise<void>;
}

/** Nothing is loaded until the first request. */
export function addressGuard(allowedHosts: readonly string[]): Guard {
  let opened: Promise<Guard> | undefined;
  function open(): Promise<Guard> {
    opened ??= import("./guarded-fetch.js").then(({ openGuard }) => openGuard(allowedHosts));
    return opened;
  }
  return {
    fetch: async (url, init) => (await open()).fetch(url, init),
    refusalOf: async (url) => (await open()).refusalOf(url),
    close: async () => (await opened)?.close(),
  };
}
