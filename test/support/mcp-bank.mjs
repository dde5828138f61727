// An MCP server that appends each effect to a file, and fails on request. Run it for stdio: node mcp-bank.mjs LEDGER
import { appendFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { ProtocolError, Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";

export const LONG_NAME = `look_up_${"a_very_long_name_".repeat(4)}balance`;
const PAGE_SIZE = 3;

const object = (properties = {}, required = []) => ({ type: "object", properties, required });
const text = (value) => ({ content: [{ type: "text", text: value }] });

const TOOLS = [
  {
    name: "pay",
    description: "Pay into an account. `then` picks what goes wrong once the payment is made.",
    inputSchema: object(
      { account: { type: "string" }, amount: { type: "integer" }, then: { enum: ["drop", "hang", "error", "throw"] } },
      ["account", "amount"],
    ),
    annotations: { destructiveHint: true, idempotentHint: true },
  },
  { name: "balance", inputSchema: object({ account: { type: "string" } }), annotations: { readOnlyHint: true } },
  { name: LONG_NAME, inputSchema: object(), annotations: { readOnlyHint: true } },
  // Answers with `result`, with the JSON-RPC `error`, or with a text of `bytes` bytes. With `pays`, it pays first.
  {
    name: "reply",
    inputSchema: object(),
    outputSchema: { ...object({ n: { type: "number" } }, ["n"]), additionalProperties: false },
  },
  { name: "about", inputSchema: object() },
  // Lists the tool `add`, or withdraws the tool named `remove`. With `silently`, it sends no notice.
  { name: "change_tools", inputSchema: object() },
];

/** `drop` cuts the link to the client. */
export function createBank(ledger, drop) {
  const server = new Server({ name: "bank", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  const record = (entry) => appendFileSync(ledger, `${JSON.stringify(entry)}\n`);
  let tools = TOOLS;

  async function pay({ account, amount, then }, { signal, _meta }) {
    record({ event: "paid", account, amount, key: _meta?.["onceover/idempotency_key"] });
    if (then === "error") return { ...text("The upstream timed out."), isError: true };
    if (then === "throw") throw new Error("The database went away.");
    if (then === undefined) return text(`Paid ${amount} to ${account}.`);
    if (then === "drop") drop();
    else signal.addEventListener("abort", () => record({ event: "cancelled" }));
    return new Promise(() => {});
  }

  const handlers = {
    pay,
    balance: () => text("100"),
    [LONG_NAME]: () => text("100"),
    about: () => text(JSON.stringify({ pid: process.pid, cwd: process.cwd(), env: process.env })),
    reply({ result, error, bytes, pays }) {
      if (pays) record({ event: "paid" });
      if (error) throw new ProtocolError(error.code, error.message);
      return result ?? { ...text('"'.repeat(bytes)), structuredContent: { content: '"'.repeat(bytes) } };
    },
    async change_tools({ add, remove, silently }, request) {
      tools = [...tools.filter(({ name }) => name !== remove), ...(add ? [add] : [])];
      if (!silently) await request.notify({ method: "notifications/tools/list_changed" });
      return text("Changed.");
    },
  };

  server.setRequestHandler("tools/list", ({ params }) => {
    const start = Number(params?.cursor ?? 0);
    const end = start + PAGE_SIZE;
    return { tools: tools.slice(start, end), ...(end < tools.length && { nextCursor: `${end}` }) };
  });
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => handlers[params.name](params.arguments, mcpReq));
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const ledger = process.argv[2];
  appendFileSync(ledger, `${JSON.stringify({ event: "started", pid: process.pid })}\n`);
  if (process.env.BANK_STUBBORN) {
    process.on("SIGTERM", () => {});
    setInterval(() => {}, 1000);
  }
  const die = () => process.stderr.write("The vault is on fire.\n", () => process.exit(3));
  if (process.env.BANK_ONLY_2026) serveStdio(() => createBank(ledger, die), { legacy: "reject" });
  else await createBank(ledger, die).connect(new StdioServerTransport());
}
