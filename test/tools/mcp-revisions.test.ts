import { setTimeout as delay } from "node:timers/promises";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { connect, listed, listenWith, SERVED, says, serverOf } from "../support/mcp-dialects.js";
import { everythingServer, stdioBank } from "../support/mcp-servers.js";

const listing = (...tools) => ({ "tools/list": () => ({ tools }) });

describe.each([
  ["sessions", "http", "2025-11-25"],
  ["2026 only", "http", "2026-07-28"],
  ["both eras, with no session", "http", "2026-07-28"],
  ["HTTP+SSE", "sse", "2025-11-25"],
])("a server with %s", (way, transport, protocol_version) => {
  const serve = (call) => SERVED[way](serverOf({ ...listing(listed("pay")), call }));

  test.each([undefined, "http", "sse"])("is found with the type %s, and a call carries our key", async (type) => {
    const { config } = await serve(({ _meta }) => says(_meta["onceover/idempotency_key"]));
    const { source, call } = connect({ ...config, type });
    expect(await source.examine()).toEqual({ tools: ["s.pay"], left_out: [], transport, protocol_version });
    expect(await call("pay")).toMatchObject({ kind: "succeeded", result: "key-1" });
  });

  test("loses a write whose link drops, does not send it again, and takes the next", async () => {
    const paid = vi.fn(() => says("Paid."));
    const served = await serve(paid);
    paid.mockImplementationOnce(() => new Promise(() => served.dropLinks()) as never);
    const { call } = connect(served.config);
    expect((await call("pay")).kind).toBe("lost");
    expect(paid).toHaveBeenCalledOnce();
    expect((await call("pay")).kind).toBe("succeeded");
  });

  test("hears of a cancel", async () => {
    const signals: AbortSignal[] = [];
    const { config } = await serve((_, { mcpReq }) => new Promise(() => signals.push(mcpReq.signal)));
    const abort = new AbortController();
    const outcome = connect(config).call("pay", {}, abort.signal);
    await expect.poll(() => signals).toHaveLength(1);
    abort.abort();
    expect((await outcome).kind).toBe("lost");
    await expect.poll(() => signals[0].aborted).toBe(true);
  });
});

test.each([{}, { inputRequests: {} }])(
  "a call is not sent again if its server wants input and gives %j",
  async (more) => {
    let calls = 0;
    const handler = createMcpHandler(serverOf(listing(listed("pay"))), { legacy: "reject" });
    const { config } = await listenWith(async (request) => {
      if (request.headers.get("mcp-method") !== "tools/call") return handler.fetch(request);
      calls++;
      const { id } = await request.json();
      return Response.json({ jsonrpc: "2.0", id, result: { resultType: "input_required", ...more } });
    });
    expect([(await connect(config).call("pay")).kind, calls]).toEqual(["unconfirmed", 1]);
  },
);

test("a process that speaks only 2026-07-28 works", async () => {
  const bank = stdioBank();
  const { source, call } = connect({ ...bank.config, env: { BANK_ONLY_2026: "1" } });
  expect(await source.examine()).toMatchObject({ transport: "stdio", protocol_version: "2026-07-28" });
  expect((await call("pay", { account: "a", amount: 5 })).result).toBe("Paid 5 to a.");
  expect(bank.payments()).toHaveLength(1);
});

test("a URL that is no MCP server is reported by its first answer", async () => {
  const { config } = await listenWith(() => new Response("No such page.", { status: 404 }));
  await expect(connect(config).source.tools()).rejects.toThrow("it answered HTTP 404: No such page.");
});

test("a call may be silent for longer than fetch allows", async () => {
  const ways = Object.values(SERVED).map(async (serve) => {
    const call = () => delay(2500, says("Late."));
    return (await serve(serverOf({ ...listing(listed("slow")), call }))).config;
  });
  const configs = await Promise.all(ways);
  const usual = getGlobalDispatcher();
  onTestFinished(() => setGlobalDispatcher(usual));
  // In place of 300 s.
  setGlobalDispatcher(new Agent({ headersTimeout: 500, bodyTimeout: 500 }));
  const outcomes = await Promise.all(configs.map((config) => connect(config).call("slow")));
  expect(outcomes).toMatchObject(configs.map(() => ({ result: "Late." })));
});

describe("the revision 2026-07-28", () => {
  test.each(["eu-west", " Zürich ", ""])("gets the argument %j in its header too", async (region) => {
    const { config } = await SERVED["2026 only"](() => {
      const server = new McpServer({ name: "test", version: "1" });
      const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
      server.registerTool("where", { inputSchema }, ({ region }) => says(`[${region}]`));
      return server;
    });
    expect(await connect(config).call("where", { region })).toMatchObject({ result: `[${region}]` });
  });

  test("keeps the other tools of a list that has an odd one", async () => {
    const { config } = await SERVED["2026 only"](serverOf(listing(listed("fine"), { name: "bare" }, { title: "?" })));
    expect((await connect(config).source.examine()).tools).toEqual(["s.fine", "s.bare"]);
  });
});

describe("tasks", () => {
  const TASK_ONLY = listed("build", { execution: { taskSupport: "required" } });

  test("a tool that requires one runs as one", async () => {
    const outcome = await connect(everythingServer().config).call("simulate-research-query", { topic: "owls" });
    expect(outcome).toMatchObject({ kind: "succeeded", result: expect.stringContaining("Research Report: owls") });
  });

  test("such a tool is not offered by a server that has no tasks", async () => {
    const { config } = await SERVED.sessions(serverOf(listing(TASK_ONLY)));
    expect(await connect(config).source.examine()).toMatchObject({ tools: [], left_out: [{ tool: "build" }] });
  });

  /** The SDK's server has no tasks of 2026, so these requests are answered in front of it. */
  async function withTasks(get) {
    const handler = createMcpHandler(serverOf(listing(listed("build"))), { legacy: "reject" });
    const methods: string[] = [];
    const { config } = await listenWith(async (request) => {
      const { id, method } = await request.clone().json();
      if (!/^(tasks\/|tools\/call)/.test(method)) return handler.fetch(request);
      methods.push(method);
      const task = method === "tools/call" ? { resultType: "task", status: "working" } : get(methods);
      if (task instanceof Response) return task;
      return Response.json({ jsonrpc: "2.0", id, result: { resultType: "complete", taskId: "t", ...task } });
    });
    return { methods, ...connect(config) };
  }
  const WORKING = { status: "working", pollIntervalMs: 1 };

  test("one of 2026 is followed to its result", async () => {
    const done = { status: "completed", result: says("Built.") };
    const { call, methods } = await withTasks(({ length }) => (length < 3 ? WORKING : done));
    expect(await call("build")).toMatchObject({ kind: "succeeded", result: "Built." });
    expect(methods).toEqual(["tools/call", "tasks/get", "tasks/get"]);
  });

  test("one that the server forgets is lost, and not started again", async () => {
    const { call, methods } = await withTasks(() => new Response("Gone.", { status: 404 }));
    expect((await call("build")).kind).toBe("lost");
    expect(methods).toEqual(["tools/call", "tasks/get"]);
  });

  test("one is cancelled with its call", async () => {
    const abort = new AbortController();
    const { call, methods } = await withTasks(({ length }) => void (length === 3 && abort.abort()) ?? WORKING);
    expect((await call("build", {}, abort.signal)).kind).toBe("lost");
    await expect.poll(() => methods.at(-1)).toBe("tasks/cancel");
  });
});
