import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { movableClock } from "../../src/sdk/testing/movable-clock.js";
import { testAmbient } from "../support/ambient.js";
import { LONG_NAME } from "../support/mcp-bank.mjs";
import { connect } from "../support/mcp-dialects.js";
import { everythingServer, filesystemServer, httpBank, stdioBank } from "../support/mcp-servers.js";
import { tempFolder } from "../support/temp.js";
import { toolContext } from "./context.js";

const PAYMENT = { account: "a", amount: 5 };

const script = (code) => ({ command: process.execPath, args: ["-e", code] });

// A zombie counts as gone: in a container, nothing may reap an orphan.
function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" }).includes("Z");
  } catch (error) {
    if (error.status === 1) return false;
    throw error;
  }
}

describe.each([
  { name: "stdio", open: async () => stdioBank() },
  { name: "HTTP with streamed replies", open: () => httpBank() },
  { name: "HTTP with JSON replies", open: () => httpBank({ json: true }) },
])("over $name", ({ open }) => {
  test("every page is listed under real names, and a call carries our key", async () => {
    const bank = await open();
    const { source, call } = connect(bank.config);
    const [first, second] = await Promise.all([source.tools(), source.tools()]);
    expect([...first.keys()]).toEqual(
      ["pay", "balance", LONG_NAME, "reply", "about", "change_tools"].map((n) => `s.${n}`),
    );
    expect(second).toBe(first);
    expect(await call("pay", PAYMENT)).toMatchObject({ kind: "succeeded", result: "Paid 5 to a." });
    expect(await call(LONG_NAME)).toMatchObject({ kind: "succeeded", result: "100" });
    expect(bank.payments()).toEqual([{ event: "paid", ...PAYMENT, key: "key-1" }]);
  });

  test("a write whose reply is cut off is lost and not sent again, and the next call works", async () => {
    const bank = await open();
    const { source, call } = connect(bank.config);
    const tools = await source.tools();
    expect((await call("pay", { ...PAYMENT, then: "drop" })).kind).toBe("lost");
    expect((await call("balance")).kind).toBe("succeeded");
    expect(bank.payments()).toHaveLength(1);
    expect(await source.tools()).toBe(tools);
  });

  test("an abort reaches the server", async () => {
    const bank = await open();
    const abort = new AbortController();
    const outcome = connect(bank.config).call("pay", { ...PAYMENT, then: "hang" }, abort.signal);
    await expect.poll(bank.payments).toHaveLength(1);
    abort.abort(new Error("cancelled"));
    expect((await outcome).kind).toBe("lost");
    await expect.poll(bank.cancellations).toHaveLength(1);
    if (bank.openPosts) await expect.poll(bank.openPosts).toBe(0);
  });

  test("closing loses the calls in flight, and nothing connects afterwards", async () => {
    const bank = await open();
    const { source, tool } = connect(bank.config);
    const pay = await tool("pay");
    const outcome = pay.send({ ...PAYMENT, then: "hang" }, toolContext());
    await expect.poll(bank.payments).toHaveLength(1);
    await source.close();
    expect((await outcome).kind).toBe("lost");
    expect((await pay.send(PAYMENT, toolContext())).kind).toBe("refused");
    await expect(source.tools()).rejects.toMatchObject({ code: "tool_unavailable" });
  });

  test("a result of 8 MiB arrives whole, though escaped and sent twice over", async () => {
    const { result } = await connect((await open()).config).call("reply", { bytes: 8 * 2 ** 20 });
    expect(result.length).toBe(8 * 2 ** 20);
  });
});

describe("outcomes", () => {
  test("no JSON-RPC error proves that the call did not run", async () => {
    const { call } = connect((await httpBank()).config);
    const kindOf = async (code, message = "No.") => (await call("reply", { error: { code, message } })).kind;
    expect(await kindOf(-32602)).toBe("unconfirmed");
    expect(await kindOf(-32601)).toBe("unconfirmed");
    expect(await kindOf(-32603)).toBe("lost");
    expect(await kindOf(-32602, "Output validation error: Invalid structured content")).toBe("unconfirmed");
    expect((await call("reply", { result: { content: [{ type: "nonsense" }] } })).kind).toBe("unconfirmed");
    expect((await call("pay", { ...PAYMENT, then: "throw" })).kind).toBe("lost");
  });

  test.each([
    [false, "The upstream timed out.", "unconfirmed"],
    [true, "No such account.", "refused"],
    [true, "Output validation error: Invalid structured content for tool reply", "unconfirmed"],
  ])("with definite_errors %s, the error result %j is %s", async (definite_errors, text, kind) => {
    const { call } = connect({ ...(await httpBank()).config, definite_errors });
    const result = { content: [{ type: "text", text }], isError: true };
    expect(await call("reply", { result })).toEqual({ kind, error: { code: "tool_error", message: text } });
  });

  test("an output that misfits its schema is still a success", async () => {
    const { call } = connect((await httpBank()).config);
    const result = { content: [], structuredContent: { n: "seven" } };
    expect(await call("reply", { result })).toMatchObject({ kind: "succeeded", result: { n: "seven" } });
  });

  test("an integer beyond 2^53 is never rounded in silence", async () => {
    const bank = await httpBank();
    const { tool, call } = connect(bank.config);
    const args = { account: "a", amount: 9007199254740993n };
    expect((await (await tool("pay")).validate(args)).problem).toContain("beyond 2^53");
    expect((await call("pay", args)).kind).toBe("refused");
    expect(bank.payments()).toEqual([]);

    const text = '{"n":9007199254740993}';
    const structuredContent = JSON.parse(text);
    expect((await call("reply", { result: { content: [{ type: "text", text }], structuredContent } })).result).toBe(
      text,
    );
    expect((await call("reply", { result: { content: [], structuredContent } })).result).toEqual({
      n: "about 9007199254740992",
    });
  });

  test("a call that is aborted beforehand is not sent", async () => {
    const bank = await httpBank();
    expect((await connect(bank.config).call("pay", PAYMENT, AbortSignal.abort())).kind).toBe("refused");
    expect(bank.requests("tools/call")).toEqual([]);
  });

  test("a call outlasts the SDK's own timeout", async () => {
    const bank = stdioBank();
    const pay = await connect(bank.config).tool("pay");
    const abort = new AbortController();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const outcome = pay.send({ ...PAYMENT, then: "hang" }, toolContext(abort.signal));
    await vi.advanceTimersByTimeAsync(3_600_000).finally(vi.useRealTimers);
    abort.abort("the caller's own abort");
    expect((await outcome).error.message).toContain("the caller's own abort");
  });
});

describe("HTTP", () => {
  test.each([
    [400, "unconfirmed"],
    [401, "unconfirmed"],
    [429, "unconfirmed"],
    [408, "lost"],
    [500, "lost"],
    [503, "lost"],
  ])("status %i for a call alone is %s, and is not retried", async (status, kind) => {
    const bank = await httpBank();
    bank.answerCallsWith(status);
    const { call } = connect(bank.config);
    expect(await call("pay", PAYMENT)).toMatchObject({
      kind,
      error: { message: expect.stringContaining(`HTTP ${status}`) },
    });
    expect(bank.requests("tools/call")).toHaveLength(1);
    expect((await call("balance")).kind).toBe("succeeded");
  });

  test("calls that meet a forgotten session share one new session, and each runs once", async () => {
    const bank = await httpBank();
    const pay = await connect(bank.config).tool("pay");
    bank.forgetSessions();
    const outcomes = await Promise.all([1, 2, 3].map((amount) => pay.send({ account: "a", amount }, toolContext())));
    expect(outcomes.map(({ kind }) => kind)).toEqual(["succeeded", "succeeded", "succeeded"]);
    expect(
      bank
        .payments()
        .map(({ amount }) => amount)
        .sort(),
    ).toEqual([1, 2, 3]);
    expect(bank.requests("initialize")).toHaveLength(2);
  });

  test.each([400, 401, 403, 429])("status %i for every request is a refusal", async (status) => {
    const bank = await httpBank();
    const pay = await connect(bank.config).tool("pay");
    bank.answerAllWith(status);
    expect(await pay.send(PAYMENT, toolContext())).toMatchObject({ kind: "refused", error: { code: "tool_error" } });
    expect(bank.requests("tools/call")).toHaveLength(1);
  });

  test("a 404 for the new session too is a refusal", async () => {
    const bank = await httpBank();
    const pay = await connect(bank.config).tool("pay");
    bank.answerAllWith(404);
    expect((await pay.send(PAYMENT, toolContext())).kind).toBe("refused");
    expect(bank.requests("tools/call")).toHaveLength(1);
  });

  test("a server that is down refuses, and is used again once it is back", async () => {
    const bank = await httpBank();
    const { source, tool, call } = connect(bank.config);
    const pay = await tool("pay");
    await bank.stop();
    expect(await pay.send(PAYMENT, toolContext())).toMatchObject({
      kind: "refused",
      error: { code: "tool_unavailable", message: expect.stringContaining("ECONNREFUSED") },
    });
    await expect(source.tools()).rejects.toThrow(/"s" is unavailable: connect ECONNREFUSED/);
    await bank.start();
    expect((await call("pay", PAYMENT)).kind).toBe("succeeded");
    expect(bank.payments()).toHaveLength(1);
  });

  test("a restart is noticed with no call being made", async () => {
    const bank = await httpBank();
    const { source } = connect(bank.config);
    await source.tools();
    await expect.poll(() => bank.requests("GET")).toHaveLength(1);
    await bank.stop();
    await bank.start();
    await expect.poll(() => source.tools().then(() => bank.requests("initialize"))).toHaveLength(2);
  });

  test("headers are sent, a cached list costs no request, and closing ends the session", async () => {
    const bank = await httpBank();
    const { source, call } = connect({ ...bank.config, headers: { Authorization: "Bearer t" } });
    await call("balance");
    await source.tools();
    await source.close();
    expect(bank.requests("tools/call")[0].headers.authorization).toBe("Bearer t");
    expect(bank.requests("tools/list")).toHaveLength(2); // Two pages.
    expect(bank.requests("DELETE")).toHaveLength(1);
  });
});

describe("stdio", () => {
  test("one process starts, on first use, in its folder and with little of our environment", async () => {
    vi.stubEnv("OUR_SECRET", "hidden");
    const bank = stdioBank();
    const baseDir = tempFolder();
    mkdirSync(join(baseDir, "inner"));
    const { call } = connect({ ...bank.config, cwd: "inner", env: { GIVEN: "yes" } }, { baseDir });
    const [{ result }] = await Promise.all([call("about"), call("about"), call("about")]);
    const { cwd, env } = JSON.parse(result);
    expect(cwd).toBe(join(baseDir, "inner"));
    expect(env).toMatchObject({ GIVEN: "yes", PATH: process.env.PATH });
    expect(env).not.toHaveProperty("OUR_SECRET");
    expect(bank.starts()).toHaveLength(1);
  });

  test("a death in mid-call is explained, and a server that answers between deaths always restarts", async () => {
    const { call } = connect(stdioBank().config, { ambient: testAmbient({ clock: movableClock({ frozen: true }) }) });
    for (let round = 0; round < 4; round++) {
      const { error } = await call("pay", { ...PAYMENT, then: "drop" });
      expect(error.message).toMatch(/exited with code 3.*The vault is on fire/s);
      expect((await call("balance")).kind).toBe("succeeded");
    }
  });

  test("a crash loop backs off, and its error has the redacted end of stderr", async () => {
    const clock = movableClock({ frozen: true });
    const ambient = testAmbient({ clock, redact: (text) => text.replaceAll("hunter2", "[hidden]") });
    const baseDir = tempFolder();
    const crash =
      'fs.appendFileSync("starts", "x"); console.error("noise\\n".repeat(5000) + "bad token hunter2"); process.exitCode = 7';
    const { source } = connect(script(crash), { ambient, baseDir });
    const starts = () => readFileSync(join(baseDir, "starts"), "utf8").length;
    for (let use = 0; use < 6; use++) {
      const error = await source.tools().catch((error) => error);
      expect(error.code).toBe("tool_unavailable");
      expect(error.message).toMatch(/^The MCP server "s" .*exited with code 7.*bad token \[hidden\]$/s);
      expect(error.message.length).toBeLessThan(400);
    }
    expect(starts()).toBe(3);
    clock.advance(1000);
    await expect(source.tools()).rejects.toThrow("code 7");
    expect(starts()).toBe(4);
  });

  test.each([
    [{ command: "./no-such-program" }, 'the command "./no-such-program" was not found'],
    [
      { command: "no-such-program -y foo" },
      'was not found. Put only the program in "command", and its arguments in "args"',
    ],
    [{ command: process.execPath, cwd: "nowhere" }, "nowhere does not exist"],
  ])("%j names its cause", async (config, cause) => {
    await expect(connect(config).source.tools()).rejects.toThrow(cause);
  });

  test("a server that never answers is given up on and ended", async () => {
    const clock = movableClock({ frozen: true });
    const baseDir = tempFolder();
    const mute = script('fs.writeFileSync("pid", String(process.pid)); setInterval(() => {}, 1000)');
    const failure = connect(mute, { ambient: testAmbient({ clock }), baseDir })
      .source.tools()
      .catch((error) => error);
    const pid = () => readFileSync(join(baseDir, "pid"), "utf8");
    await expect.poll(pid).toMatch(/\d/);
    clock.advance(60_000);
    expect((await failure).message).toContain("did not answer within 60 s");
    await expect.poll(() => isRunning(pid())).toBe(false);
  });

  test("closing ends a stubborn server behind a launcher that chatters on stdout", async () => {
    const bank = stdioBank();
    const args = [
      "-c",
      `echo starting; echo '{"level":30}'; "$@"; true`,
      "sh",
      bank.config.command,
      ...bank.config.args,
    ];
    const { source } = connect({ command: "sh", args, env: { BANK_STUBBORN: "1" } });
    await source.tools();
    const [{ pid }] = bank.starts();
    expect(isRunning(pid)).toBe(true);
    await source.close();
    await expect.poll(() => isRunning(pid)).toBe(false);
  });

  test("closing during start-up leaves no process", async () => {
    const bank = stdioBank();
    const { source } = connect(bank.config);
    const failure = source.tools().catch((error) => error);
    await source.close();
    expect((await failure).code).toBe("tool_unavailable");
    expect(bank.starts().filter(({ pid }) => isRunning(pid))).toEqual([]);
  });
});

describe("specs", () => {
  test("annotations count only when trusted, and overrides beat them", async () => {
    const { config } = await httpBank();
    const specOf = async (name, more) => (await connect({ ...config, ...more }).tool(name)).spec;
    const trust_annotations = true;
    expect(await specOf("balance")).toMatchObject({
      side_effect: "write",
      risk_level: "R2",
      target_key_namespace: "s.balance",
    });
    expect(await specOf("balance", { trust_annotations })).toMatchObject({ side_effect: "read", risk_level: "R0" });
    expect(await specOf("pay", { trust_annotations })).toMatchObject({
      risk_level: "R3",
      idempotent_for_seconds: null,
    });
    expect(await specOf("balance", { trust_annotations, tools: { balance: { side_effect: "write" } } })).toMatchObject({
      side_effect: "write",
      risk_level: "R2",
    });
    const pay = {
      description: "Pay.",
      risk_level: "R1",
      target_key_fields: ["account"],
      timeout_seconds: 5,
      idempotent_for_seconds: 60,
    };
    expect(await specOf("pay", { trust_annotations, tools: { pay } })).toMatchObject(pay);
  });

  test.each([
    [
      { balanse: { side_effect: "read" } },
      'mcp_servers.s.tools.balanse: the server has no such tool. Did you mean "balance"?',
    ],
    [{ pay: { target_key_fields: ["acount"] } }, 'has no argument "acount". Did you mean "account"?'],
    [{ pay: { input_schema: { type: "objcet" } } }, "tools.pay.input_schema: Not a valid JSON Schema"],
  ])("the override %j is an error", async (tools, message) => {
    await expect(connect({ ...(await httpBank()).config, tools }).source.tools()).rejects.toThrow(message);
  });

  test("the list follows the server, and a bad or withdrawn tool takes no other down", async () => {
    const ambient = testAmbient();
    const { source, tool, call } = connect(
      { ...stdioBank().config, tools: { balance: { side_effect: "read" } } },
      { ambient },
    );
    const before = await source.tools();
    await call("change_tools", { add: { name: "new", inputSchema: { type: "object" } }, remove: "balance" });
    await call("change_tools", {
      add: { name: "bad", inputSchema: { type: "object", properties: { a: { type: "strnig" } } } },
    });
    expect(await source.tools()).not.toBe(before);
    expect(await tool("new")).toBeDefined();
    expect(await tool("balance")).toBeUndefined();
    expect(await tool("bad")).toBeUndefined();
    expect(ambient.logged).toMatchObject([{ level: "warn", tool: "bad", cause: expect.stringContaining("strnig") }]);
  });
});

describe("the official servers", () => {
  test("filesystem", async () => {
    const { config, folder } = filesystemServer();
    const ambient = testAmbient();
    const { source, tool, call } = connect({ ...config, trust_annotations: true }, { ambient });
    const path = join(folder, "note.txt");
    expect((await source.tools()).size).toBe(14);
    expect((await tool("read_text_file")).spec.side_effect).toBe("read");
    expect(await (await tool("write_file")).validate({ path })).toMatchObject({ problem: "content: is required" });
    expect((await call("write_file", { path, content: "héllo" })).kind).toBe("succeeded");
    expect(readFileSync(path, "utf8")).toBe("héllo");
    expect((await call("read_text_file", { path })).result).toBe("héllo");
    expect((await call("read_text_file", { path: join(folder, "missing") })).kind).toBe("unconfirmed");
    writeFileSync(join(folder, "a.png"), Buffer.alloc(3000));
    expect((await call("read_media_file", { path: join(folder, "a.png") })).result).toBe(
      "[image, image/png, 3000 bytes, not shown]",
    );
    expect(ambient.logged).toEqual([]);
  });

  test("everything", async () => {
    const ambient = testAmbient();
    const { call } = connect(everythingServer().config, { ambient });
    expect((await call("echo", { message: "hi" })).result).toBe("Echo: hi");
    expect((await call("get-structured-content", { location: "Chicago" })).result).toMatchObject({
      temperature: expect.any(Number),
    });
    expect((await call("get-tiny-image")).result).toMatch(/\n\[image, image\/png, \d+ bytes, not shown\]\n/);
    expect((await call("get-resource-links", { count: 1 })).result).toMatch(/\[resource_link, .*demo:\/\//);
    expect(ambient.logged).toEqual([]);
  });
});
