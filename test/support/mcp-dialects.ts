import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { createMcpHandler, Server, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { onTestFinished } from "vitest";
import { McpSource } from "../../src/adapters/tools/mcp/source.js";
import { configSchema } from "../../src/config.js";
import { toolContext } from "../tools/context.js";
import { testAmbient } from "./ambient.js";
import { tempFolder } from "./temp.js";

// One server of the official SDK, served on loopback in each of the ways that the protocol has had.

export const says = (text) => ({ content: [{ type: "text" as const, text }] });
export const listed = (name, more = {}) => ({ name, inputSchema: { type: "object" }, ...more });

/** Makes servers from a table of request handlers. A handler also gets its server. */
export const serverOf =
  (handlers, capabilities: object = { tools: {} }) =>
  () => {
    const server = new Server({ name: "test", version: "1" }, { capabilities });
    server.fallbackRequestHandler = async (request, context) => handlers[request.method](request.params, context);
    if (handlers.call) server.setRequestHandler("tools/call", ({ params }, ctx) => handlers.call(params, ctx, server));
    return server;
  };

export async function listenOn(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  return { config: { url }, stop, dropLinks: () => server.closeAllConnections() };
}

export const listenWith = (handle) => listenOn(getRequestListener(handle, { overrideGlobalObjects: false }));

export const SERVED = {
  /** Streamable HTTP with sessions, as up to 2025-11-25. */
  sessions(make) {
    const sessions = new Map();
    return listenWith(async (request) => {
      let transport = sessions.get(request.headers.get("mcp-session-id"));
      if (!transport) {
        transport = new WebStandardStreamableHTTPServerTransport({
          sessionIdGenerator: randomUUID,
          onsessioninitialized: (id) => void sessions.set(id, transport),
        });
        await make().connect(transport);
      }
      return transport.handleRequest(request);
    });
  },
  "2026 only"(make) {
    const handler = createMcpHandler(make, { legacy: "reject" });
    return listenWith((request) => handler.fetch(request));
  },
  "both eras, with no session"(make) {
    const handler = createMcpHandler(make);
    return listenWith((request) => handler.fetch(request));
  },
  "HTTP+SSE"(make) {
    const sessions = new Map();
    return listenOn(async (request, response) => {
      const session = sessions.get(request.url?.split("sessionId=")[1]);
      if (session) return session.handlePostMessage(request, response);
      if (request.method !== "GET") return void response.writeHead(405).end();
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, transport);
      await make().connect(transport);
    });
  },
};

/** The server as the source `s`. */
export function connect(config, { ambient = testAmbient(), baseDir = tempFolder() } = {}) {
  const { mcp_servers } = configSchema.parse({ mcp_servers: { s: config } });
  const source = new McpSource("s", mcp_servers.s, { ambient, baseDir });
  onTestFinished(() => source.close());
  const tool = async (name) => (await source.tools()).get(`s.${name}`);
  const call = async (name, args = {}, signal = undefined) => (await tool(name)).send(args, toolContext(signal));
  return { source, tool, call };
}
