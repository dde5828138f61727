import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { type Answer, streams } from "./provider-mock-streams.js";

export const PROVIDER_TYPES = Object.keys(streams);

interface Reply extends Answer {
  events?: unknown[];
  end?: "cut" | "hang";
  status?: number;
  headers?: Record<string, string>;
  message?: string;
  body?: string;
}

interface Received {
  url: string | undefined;
  headers: IncomingHttpHeaders;
  raw: string;
  body: Record<string, unknown>;
  closed: boolean;
  send(event: unknown): void;
  end(): void;
}

/**
 * A loopback server that speaks one provider's protocol, and answers each request with the next of `replies`:
 * - an answer, as in `provider-mock-streams.ts`, which says "OK." if it has neither text nor calls;
 * - `{ events, end }`: these events, and then the stream is closed, or `end` is "cut" or "hang";
 * - `{ status, headers, message, body }`: an error.
 * `provider` goes in a config's `providers`.
 */
export async function providerMock(type: keyof typeof streams, ...replies: Reply[]) {
  const requests: Received[] = [];
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming);
    const send = (event: unknown) =>
      response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
    const request = {
      url: incoming.url,
      headers: incoming.headers,
      raw,
      body: JSON.parse(raw),
      send,
      closed: false,
      end: () => response.end(),
    };
    response.on("close", () => Object.assign(request, { closed: true }));
    const reply = replies[requests.push(request) - 1] ?? { status: 418, message: "The mock has no reply left." };
    if (reply.status) {
      const error = { type: "api_error", code: reply.status, status: "FAILED", message: reply.message ?? "Failed." };
      response.writeHead(reply.status, reply.headers).end(reply.body ?? JSON.stringify({ type: "error", error }));
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of reply.events ?? streams[type]({ text: reply.calls ? "" : "OK.", ...reply })) send(event);
    if (reply.end === "cut") response.write("", () => response.socket?.end());
    else if (reply.end !== "hang") response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const base_url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { requests, provider: { type, base_url, api_key: "mock-key-0123456789" } };
}
