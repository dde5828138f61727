import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { finished } from "node:stream/promises";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { messageOf, OnceoverError } from "../../lib/errors.js";
import { CHALLENGE_HEADER, PROOF_HEADER, proofOf } from "../../lib/local-server.js";

/** Longer than proxies commonly keep an idle connection, so that they close it first. */
const KEEP_ALIVE_MS = 75_000;
const DISCARD_MS = 30_000;
const LAST_REPLIES_MS = 1000;

export interface Listener {
  /** Where this machine reaches it. */
  origin: string;
  port: number;
  close(): Promise<void>;
}

interface Options {
  host: string;
  port: number;
  secret: string;
  handle(request: Request, connection: { client_address: string | undefined }): Promise<Response>;
}

/** Node's time limits cover only receiving a request and idling between two, so a stream or a wait is never cut. */
export async function listen({ host, port, secret, handle }: Options): Promise<Listener> {
  const respond = getRequestListener(
    async (request, bindings) => {
      const { incoming, outgoing } = bindings as HttpBindings;
      const response = await handle(request, { client_address: incoming.socket.remoteAddress });
      return response.status < 400 || incoming.complete ? response : refuseEarly(response, incoming, outgoing);
    },
    // Users' tools share this process, and expect the standard `Request` and `Response`.
    { overrideGlobalObjects: false, autoCleanupIncoming: false },
  );
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (incoming, outgoing) => {
    const challenge = incoming.headers[CHALLENGE_HEADER];
    if (typeof challenge === "string") outgoing.setHeader(PROOF_HEADER, proofOf(secret, challenge));
    void respond(incoming, outgoing);
  });
  await once(server.listen(port, host), "listening").catch((error) => Promise.reject(explain(error, host, port)));
  const bound = server.address() as AddressInfo;
  const address = { "0.0.0.0": "127.0.0.1", "::": "::1" }[bound.address] ?? bound.address;
  const origin = `http://${bound.family === "IPv6" ? `[${address}]` : address}:${bound.port}`;
  return { origin, port: bound.port, close: () => close(server) };
}

/** Answers at once, but takes the rest of the upload: closing on a client that is still sending loses the answer. */
async function refuseEarly(response: Response, incoming: IncomingMessage, outgoing: ServerResponse): Promise<Response> {
  const body = Buffer.from(await response.arrayBuffer());
  outgoing.writeHead(response.status, { ...Object.fromEntries(response.headers), "content-length": body.length });
  outgoing.write(body);
  incoming.removeAllListeners("data").resume();
  await finished(incoming, { signal: AbortSignal.timeout(DISCARD_MS) }).then(
    () => outgoing.end(),
    () => outgoing.destroy(),
  );
  return RESPONSE_ALREADY_SENT;
}

async function close(server: Server): Promise<void> {
  const closed = new Promise((resolve) => server.close(resolve));
  const timer = setTimeout(() => server.closeAllConnections(), LAST_REPLIES_MS);
  await closed;
  clearTimeout(timer);
}

function explain(error: NodeJS.ErrnoException, host: string, port: number): OnceoverError {
  if (error.code === "EADDRINUSE") {
    const fix = "Stop what is listening there, or choose another with --port (0 picks a free one).";
    return new OnceoverError("conflict", `Port ${port} on ${host} is in use. ${fix}`);
  }
  const message = `Cannot listen on ${host}, port ${port} (${messageOf(error)}). Check --host and --port.`;
  return new OnceoverError("invalid_request", message);
}
