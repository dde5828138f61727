import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../src/cli/reach/listener.js";
import { everythingServer, stdioBank } from "../support/mcp-servers.js";
import { API_KEY, startOnceover } from "../support/onceover.js";
import { tempFolder } from "../support/temp.js";
import { factsOf, overStdio, textOf } from "./clients.js";
import { approveAll, PATIENCE } from "./processes.js";

const NEWEST = fileURLToPath(new URL("../support/mcp-newest.mjs", import.meta.url));
const ALLOW_ALL = { policy: { write_policy: "allow_all" } };

async function wrapped(kind, { command, args }, config = {}, options = {}) {
  const onceover = await startOnceover({ gateway: { hold_seconds: 0.1 }, ...config });
  const handle = (request) => onceover.fetch(request);
  const { origin, close } = await listen({ host: "127.0.0.1", port: 0, secret: "", handle });
  onTestFinished(close);
  const env = { ONCEOVER_API_KEY: API_KEY, BANK_ONLY_2026: "1" };
  const wrapper = await overStdio(kind, ["--url", origin, "--", command, ...args], { env, ...options });
  async function finish(name, given = {}) {
    const result = await wrapper.call(name, given);
    return result.isError ? wrapper.outcome(result) : result;
  }
  return { onceover, finish, ...wrapper };
}

test("a server that speaks only 2026-07-28 is gated, and gets each write once", async () => {
  const bank = stdioBank();
  const { onceover, client, call, finish, outcome, errors } = await wrapped("v2 (2026)", bank.config);
  expect(client.getServerVersion().name).toBe("bank");
  await client.ping();
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["pay", "change_tools", "onceover_wait"]),
  );

  const pending = await call("pay", { account: "A", amount: 1 });
  expect(bank.payments()).toEqual([]);
  await approveAll(onceover, 1);
  expect(textOf(await outcome(pending))).toBe("Paid 1 to A.");

  const failing = { account: "B", amount: 2, then: "throw" };
  const thrown = await call("pay", failing);
  await approveAll(onceover, 1);
  expect(factsOf(await outcome(thrown)).status).toBe("uncertain");
  expect(factsOf(await call("pay", failing)).status).toBe("uncertain");
  expect(textOf(await finish("balance"))).toBe("100");
  expect(bank.payments()).toMatchObject(["A", "B"].map((account) => ({ account, key: expect.any(String) })));

  let notices = 0;
  client.setNotificationHandler("notifications/tools/list_changed", () => void notices++);
  await call("change_tools", { remove: "pay" });
  await approveAll(onceover, 1);
  await expect.poll(() => notices, PATIENCE).toBe(1);
  expect(errors).toEqual([]);
}, 60_000);

test("such a server's questions reach an older client, and its tasks are followed", async () => {
  const ledger = join(tempFolder(), "calls");
  const answers = ["Oslo", "Bergen"];
  function answer() {
    if (answers.length === 0) throw new Error("Nobody is here.");
    return { action: "accept", content: { city: answers.shift() } };
  }
  const { client, finish, errors } = await wrapped(
    "v1",
    { command: process.execPath, args: [NEWEST, ledger] },
    ALLOW_ALL,
    {
      capabilities: { elicitation: {} },
      prepare: (client) => client.setRequestHandler(ElicitRequestSchema, answer),
    },
  );
  expect(client.getInstructions()).toBe("Ship with care.");
  expect((await client.listTools()).tools).toHaveLength(4);
  expect((await finish("sizes")).structuredContent).toEqual({ result: [1, 2] });
  expect(textOf(await finish("ship"))).toBe("Shipped to Oslo.");
  expect((await client.getPrompt({ name: "label" })).messages[0].content.text).toBe("Bergen");
  expect(factsOf(await finish("ship", { order: 2 })).status).toBe("uncertain");
  expect(textOf(await finish("build", { task: "t" }))).toBe("Built.");
  expect(factsOf(await finish("build", { task: "forgotten" })).status).toBe("uncertain");
  // Only the answer to its question brought a second request for a call.
  expect(readFileSync(ledger, "utf8")).toBe("sizes\nship\nship\nship\nbuild\nbuild\n");
  expect(errors).toEqual([]);
}, 60_000);

test("the client gets the refusal of a server that speaks neither revision", async () => {
  const refuse = `require("node:readline").createInterface(process.stdin).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    console.log(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32603, message: "No licence for " + method } }));
  })`;
  await expect(wrapped("v1", { command: process.execPath, args: ["-e", refuse] })).rejects.toThrow(
    "No licence for initialize",
  );
}, 60_000);

test("an older server's tool that requires a task is not listed", async () => {
  const { client } = await wrapped("v1", everythingServer().config);
  const names = (await client.listTools()).tools.map(({ name }) => name);
  expect(names).toContain("echo");
  expect(names).not.toContain("simulate-research-query");
}, 60_000);
