import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

function notes() {
  const server = new McpServer({ name: "notes", version: "1" });
  const about = { inputSchema: z.object({ path: z.string() }), annotations: { readOnlyHint: true } };
  server.registerTool("read", about, async ({ path }) => ({
    content: [{ type: "text", text: await readFile(path, "utf8") }],
  }));
  return server;
}

/** Gives the URL of an MCP server that is built as its SDK's guide says. */
export async function listen() {
  const handler = createMcpHandler(notes);
  const server = createServer(getRequestListener((request) => handler.fetch(request)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}/mcp`;
}
