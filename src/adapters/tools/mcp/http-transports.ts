// The two transports over HTTP. `httpTransport` is the only place where either is made.

import {
  type JSONRPCMessage,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import { loadUndici } from "../http/undici.js";
import { KEY_META } from "./send.js";

export type HttpKind = "http" | "sse";

export function httpTransport(kind: HttpKind, url: string, headers: Record<string, string>, send = fetch): Transport {
  const options: Options = {
    requestInit: { headers },
    fetch: async (to, init) => send(to, { ...init, dispatcher: await patientDispatcher() } as RequestInit),
  };
  return kind === "sse" ? new SseTransport(new URL(url), options) : new StreamableTransport(new URL(url), options);
}

type Options = NonNullable<ConstructorParameters<typeof StreamableHTTPClientTransport>[1]>;
type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];
type Request = Extract<JSONRPCMessage, { method: string; id: unknown }>;

/** `fetch` drops a request after 300 s of silence. Here a call's own timeout is the only one. */
async function patientDispatcher(): Promise<Pick<Dispatcher, "dispatch">> {
  const usual = (await loadUndici()).getGlobalDispatcher();
  return { dispatch: (options, handler) => usual.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler) };
}

/**
 * The SDK's transport lets a request wait for its timeout after the reply stream has broken, keeps the stream of a
 * cancelled request open, and does not say on which stream a message came. So each call gets a transport of its own.
 */
export class StreamableTransport extends StreamableHTTPClientTransport {
  private readonly unanswered = new Map<unknown, AbortController>();

  constructor(
    private readonly url: URL,
    private readonly options: Options,
  ) {
    super(url, options);
    // The client calls this before its own handler.
    this.onmessage = (message) => {
      if (!("method" in message)) this.unanswered.delete(message.id);
    };
  }

  override async send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    // The SDK itself watches the stream of a subscription.
    if (!("method" in message) || options?.onRequestStreamEnd) return super.send(message, options);
    if ("id" in message) return this.request(message, options);
    try {
      await super.send(message, options);
    } finally {
      if (message.method === "notifications/cancelled") this.unanswered.get(message.params?.requestId)?.abort();
    }
  }

  override async close(): Promise<void> {
    await super.close();
    for (const stream of this.unanswered.values()) stream.abort();
  }

  private request(message: Request, options: SendOptions): Promise<void> {
    const stream = new AbortController();
    this.unanswered.set(message.id, stream);
    options?.requestSignal?.addEventListener("abort", () => stream.abort());
    return new Promise((_, reject) => {
      const fail = (error: unknown) => this.unanswered.delete(message.id) && reject(error);
      stream.signal.addEventListener("abort", () => fail(stream.signal.reason));
      const onRequestStreamEnd = () => fail(new Error("the link dropped before the reply"));
      const watched = { ...options, requestSignal: stream.signal, onRequestStreamEnd };
      const key = message.params?._meta?.[KEY_META];
      (key === undefined ? super.send(message, watched) : this.sendApart(message, watched, key)).catch(fail);
    });
  }

  /** Marks what the server asks on a call's stream with that call's key. */
  private async sendApart(call: Request, options: SendOptions, key: unknown): Promise<void> {
    const { sessionId, protocolVersion } = this;
    const own = new StreamableHTTPClientTransport(this.url, { ...this.options, sessionId, protocolVersion });
    own.onerror = (error) => this.onerror?.(error);
    own.onmessage = (message) => {
      if ("method" in message && "id" in message && message.params) {
        message.params._meta = { ...message.params._meta, [KEY_META]: key };
      }
      this.onmessage?.(message);
    };
    await own.start();
    return own.send(call, options);
  }
}

/** HTTP+SSE, of the revision 2024-11-05. Its session is its one stream. */
class SseTransport extends SSEClientTransport {
  override async start(): Promise<void> {
    await super.start();
    const report = this.onerror;
    this.onerror = (error) => {
      report?.(error);
      // The stream would be reopened as a new session, which was never initialised and owes us no reply.
      if (error instanceof SseError) queueMicrotask(() => void this.close());
    };
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    await super.send(message).catch((error) => {
      // The SDK gives the status only in words.
      const [, status, text = ""] = /^Error POSTing to endpoint \(HTTP (\d+)\): (.*)/s.exec(error?.message) ?? [];
      throw status ? new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, text, { status: Number(status) }) : error;
    });
  }
}
