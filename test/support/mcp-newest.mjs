// A stdio server that speaks only the revision 2026-07-28, and notes each call in a file: node mcp-newest.mjs LEDGER
import { appendFileSync } from "node:fs";
import { inputRequired, Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";

const says = (text) => ({ content: [{ type: "text", text }] });
const listed = (name, more) => ({ name, inputSchema: { type: "object" }, ...more });
const requestedSchema = { type: "object", properties: { city: { type: "string" } } };
const where = { method: "elicitation/create", params: { message: "Where to?", requestedSchema } };
const asking = ({ inputResponses }, then) =>
  inputResponses ? then(inputResponses.where.content.city) : inputRequired({ inputRequests: { where } });

function create() {
  const options = { capabilities: { tools: {}, prompts: {} }, instructions: "Ship with care." };
  const server = new Server({ name: "shop", version: "1" }, options);
  const tools = [listed("ship"), listed("build"), listed("sizes", { outputSchema: { type: "array" } })];
  server.setRequestHandler("tools/list", () => ({ tools }));
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) =>
    params.name === "ship"
      ? asking(mcpReq, (city) => says(`Shipped to ${city}.`))
      : { ...says("[1,2]"), structuredContent: [1, 2] },
  );
  server.setRequestHandler("prompts/get", (_, { mcpReq }) =>
    asking(mcpReq, (text) => ({ messages: [{ role: "user", content: { type: "text", text } }] })),
  );
  return server;
}

const transport = new StdioServerTransport();
serveStdio(create, { legacy: "reject", transport });

// The SDK's server has no tasks of 2026, so these requests are answered in front of it.
const serve = transport.onmessage;
transport.onmessage = (message) => {
  const { id, method, params } = message;
  const reply = (body) => transport.send({ jsonrpc: "2.0", id, ...body });
  if (method === "tools/call") appendFileSync(process.argv[2], `${params.name}\n`);
  if (method === "tools/call" && params.name === "build") {
    return reply({ result: { resultType: "task", taskId: params.arguments.task, status: "working" } });
  }
  if (method !== "tasks/get") return serve(message);
  if (params.taskId === "forgotten") return reply({ error: { code: -32_602, message: "No such task." } });
  reply({ result: { resultType: "complete", taskId: params.taskId, status: "completed", result: says("Built.") } });
};
