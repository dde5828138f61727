import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { filesystemServer, stdioBank } from "../support/mcp-servers.js";
import { providerMock } from "../support/provider-mock.js";
import { project } from "../support/server.js";
import { desk } from "./desk.js";

/** Some other program, on loopback. */
async function stranger(port = 0) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.headers);
    response.end('{"status":"ok"}');
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { requests, port: server.address().port };
}

test("an edit through MCP, approved after a SIGKILL, is in the file once", async () => {
  const { config, folder } = filesystemServer();
  const path = join(folder, "list.txt");
  writeFileSync(path, "milk\n");
  const edits = [{ oldText: "milk", newText: "milk\neggs" }];
  const { provider, requests } = await providerMock(
    "anthropic",
    { calls: [{ id: "a", name: "files__read_text_file", args: JSON.stringify({ path }) }] },
    { calls: [{ id: "b", name: "files__edit_file", args: JSON.stringify({ path, edits }) }] },
    { text: "Eggs are on the list." },
  );
  const { cli, json, serve } = project({
    providers: { mock: provider },
    mcp_servers: { files: { ...config, trust_annotations: true } },
    agents: { clerk: { model: "mock:claude-sonnet-4-5", tools: ["files.*"] } },
  });
  const first = await serve();
  const run = await json(["run", "Add eggs"]);
  expect(run).toMatchObject({ exit: 3, approvals: [{ tool: "files.edit_file" }] });
  expect(JSON.stringify(requests[1].body.messages.at(-1))).toContain("milk");

  const second = await first.restart("SIGKILL");
  expect(readFileSync(path, "utf8")).toBe("milk\n");
  expect(await cli(["approve", run.id])).toMatchObject({ code: 0, stdout: expect.stringContaining("Eggs are on") });
  await second.restart("SIGKILL");
  expect(await json(["approve", run.approvals[0].id])).toMatchObject({ exit: 1 });
  expect(readFileSync(path, "utf8")).toBe("milk\neggs\n");
  expect(requests).toHaveLength(3);
});

test("SIGTERM lets a dispatched write settle, exits 0, and leaves no MCP server", async () => {
  const bank = stdioBank();
  const shop = desk({ more: `mcp_servers: { bank: ${JSON.stringify(bank.config)} }` });
  const server = await shop.serve();
  await server.api.tools.list();
  const { id } = await shop.json(["run", "pay 99"]);
  await shop.json(["approve", id, "--no-wait"]);
  await expect.poll(() => shop.lines("paid.txt")).toEqual(["99"]);

  server.child.kill("SIGTERM");
  await expect.poll(async () => (await fetch(`${server.url}/readyz`)).status).toBe(503);
  server.child.kill("SIGINT");
  shop.touch("release");
  expect(await server.ended).toBe(0);
  expect(() => process.kill(bank.starts()[0].pid, 0)).toThrow("ESRCH");
  expect(existsSync(shop.path(".onceover/server.json"))).toBe(false);

  const { api } = await shop.serve();
  expect(await api.runs.wait(id)).toMatchObject({ status: "done", answer: "Closing words: paid 99" });
  expect(shop.lines("paid.txt")).toEqual(["99"]);
});

test("Ctrl-C on a command that holds the data lets its write settle", async () => {
  const shop = desk();
  const { id } = await shop.json(["run", "pay 99"]);
  const approving = shop.start(["approve", id]);
  await expect.poll(() => shop.lines("paid.txt")).toEqual(["99"]);
  expect((await shop.json(["inbox"])).error.code).toBe("data_in_use");
  approving.child.kill("SIGINT");
  await expect.poll(() => approving.stderr).toContain("goes on when");
  shop.touch("release");
  await approving.ended;
  expect((await shop.json(["show", id])).facts.map(({ type }) => type)).toContain("action.succeeded");
});

test("a second server on the same data is refused, and the first is still found", async () => {
  const { json, serve } = desk();
  const { url } = await serve();
  const second = await json(["serve", "--port", "0"]);
  expect(second).toMatchObject({ exit: 1, error: { code: "data_in_use", message: expect.stringContaining(url) } });
  expect(await json(["run", "hello"])).toMatchObject({ exit: 0 });
});

test("a start on a port in use does not open the data", async () => {
  const { json, path } = desk();
  const { port } = await stranger();
  const refused = await json(["serve", "--port", String(port)]);
  expect(refused).toMatchObject({ exit: 1, error: { message: expect.stringContaining(`Port ${port}`) } });
  expect(existsSync(path(".onceover"))).toBe(false);
});

test("the key is not sent to whatever holds a dead server's port", async () => {
  const { json, path, serve, touch } = desk();
  const server = await serve();
  await server.kill();
  const { requests } = await stranger(Number(new URL(server.url).port));
  // As if its process id had been reused too.
  const stale = JSON.parse(readFileSync(path(".onceover/server.json"), "utf8"));
  touch(".onceover/server.json", JSON.stringify({ ...stale, pid: process.pid }));

  expect(await json(["inbox", "--url", server.url])).toMatchObject({ exit: 2 });
  expect(await json(["run", "hello"])).toMatchObject({ exit: 0, status: "done" });
  expect(requests).toHaveLength(2);
  expect(JSON.stringify(requests)).not.toContain(server.key);
});

test("a server is reached by its folder, by flags or by the environment, and never prints its key", async () => {
  const shop = desk({ more: 'base_path: "/api/"' });
  const server = shop.start(["serve", "--port", "0"]);
  await expect.poll(() => server.stdout).toContain("/api/docs");
  const [url] = /http:\S+/.exec(server.stdout);
  const [key] = shop.lines(".onceover/api-key");
  expect(server.stdout).toContain(shop.path(".onceover/api-key"));

  const { cli, json } = project();
  expect(await json(["run", "hello", "--data", shop.path(".onceover")])).toMatchObject({ exit: 0 });
  expect((await json(["runs"], { env: { ONCEOVER_URL: url, ONCEOVER_API_KEY: key } })).runs).toHaveLength(1);
  const { stdout } = await cli(["run", "pay 5", "--url", url, "--api-key", key]);
  expect(stdout).toMatch(new RegExp(`approve apr_\\w+ --url ${url}\n`));
  expect(await json(["runs", "--url", url, "--api-key", "wrong"])).toMatchObject({ error: { code: "unauthorized" } });
  expect(stdout + server.stdout + server.stderr).not.toContain(key);
});

test("a tool's stray rejection is logged without secrets, and the server goes on", async () => {
  const { json, serve } = desk();
  const server = await serve([], { env: { OPENAI_API_KEY: "made-up-0123456789" } });
  await json(["approve", (await json(["run", "pay 66"])).id]);
  await expect.poll(() => server.stderr).toContain("Stray, with [redacted]");
  expect(await server.stop()).toBe(0);
});

test.each(["length", "chunks"])("a client that sends all of a large body by %s first gets its 413", async (way) => {
  const { url, key } = await desk().serve();
  const size = 80 * 2 ** 20;
  const [framing, tail] =
    way === "length"
      ? [`content-length: ${size}\r\n\r\n`, ""]
      : [`transfer-encoding: chunked\r\n\r\n${size.toString(16)}\r\n`, "\r\n0\r\n\r\n"];
  const head = `POST /v1/runs HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\nauthorization: Bearer ${key}\r\n`;
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  await new Promise((resolve, reject) => {
    socket
      .on("error", reject)
      .write(head + framing + " ".repeat(size) + tail, (error) => (error ? reject(error) : resolve()));
  });
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413.*too_large/s);
});

test("a command says when the server's config has changed since it started", async () => {
  const home = project({ agents: { desk: { model: "fake:Hello" } } });
  await home.serve();
  expect((await home.cli(["run", "Hi"])).stderr).not.toContain("has changed");
  home.touch("onceover.config.json", "{}");
  expect((await home.cli(["run", "Hi"])).stderr).toContain("onceover.config.json has changed since the server read it");
});

test("a key file that holds anything but a key is refused by name", async () => {
  const home = project({});
  mkdirSync(home.path(".onceover"));
  home.touch(".onceover/api-key", "ook_0123456789abcdef\r\n# the live key\r\n");
  const { error } = await home.json(["serve", "--port", "0"]);
  expect(error.message).toContain("api-key: expected 16 characters or more");
});

test("check accepts a rule about webhooks", async () => {
  const home = project({ policy: { rules: [{ tool: "webhook_out", then: "allow" }] } });
  expect(await home.json(["check"])).toMatchObject({ ok: true });
});
