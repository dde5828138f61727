import { expect, onTestFinished, test } from "vitest";
import { mayConnect, parseAllowedHost } from "../../src/adapters/tools/http/address.js";
import { AddressRefused } from "../../src/adapters/tools/http/failure.js";
import { addressGuard } from "../../src/adapters/tools/http/send.js";
import { allowing, receiver, serve } from "./support.js";

// Pure: nothing connects to these addresses.
const judge = (address, entries = [], { host = address, port = 443 } = {}) =>
  mayConnect({ host, address, port }, entries.map(parseAllowedHost));

test("only a public address is open to all", () => {
  const closed =
    `127.0.0.1 127.8.8.8 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 198.18.0.1 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 ff02::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::7f00:1 64:ff9b::a00:1
    2002:7f00:1:: 2001::1 nonsense`.split(/\s+/);
  expect(closed.filter((address) => judge(address))).toEqual([]);
  expect(["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8"].filter((address) => !judge(address))).toEqual([]);
});

test.each([
  ["10.0.0.0/8", "10.1.2.3", {}, true],
  ["10.0.0.0/8", "::ffff:10.1.2.3", {}, true],
  ["10.0.0.0/8", "192.168.0.1", {}, false],
  ["10.0.0.0/8:443", "10.1.2.3", { port: 80 }, false],
  ["fd00::/8", "fd00::5", {}, true],
  ["fd00::/8", "10.1.2.3", {}, false],
  ["[::1]:443", "::1", {}, true],
  ["::1", "::1", { port: 9 }, true],
  [" CRM.internal ", "10.1.2.3", { host: "crm.internal." }, true],
  ["crm.internal", "10.1.2.3", { host: "crm.internal.example.com" }, false],
])("the entry %s, for %s at %j, gives %s", (entry, address, where, expected) => {
  expect(judge(address, [entry], where)).toBe(expected);
});

test("a malformed entry is none", () => {
  const entries = ["http://crm.internal", "*.internal", "10.0.0.0/33", "crm:70000", "10.0.0.256", "a b"];
  expect(entries.filter(parseAllowedHost)).toEqual([]);
});

test.each(["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])(
  "a write to %s fails for certain, and no connection is made",
  async (host) => {
    const target = await receiver();
    const app = await serve(allowing());
    await app.define("tools", "poke", { method: "POST", url: `http://${host}:${target.port}/` });
    expect(await app.act("poke")).toMatchObject({
      status: "failed",
      error: { code: "check_failed", message: expect.stringContaining("allowed_hosts") },
    });
    // The connection is guarded too, since a name may resolve to another address by then.
    const guard = addressGuard([]);
    onTestFinished(guard.close);
    const sent = guard.fetch(`http://${host}:${target.port}/`, { method: "POST" });
    await expect(sent).rejects.toMatchObject({ cause: expect.any(AddressRefused) });
    expect(target.connections).toBe(0);
  },
);

test("a name is judged by its addresses, and a redirect like any request", async () => {
  const closed = await receiver();
  const open = await receiver((_, response) => response.writeHead(302, { location: closed.url }).end());
  const app = await serve(allowing(open));
  await app.define("tools", "look", { method: "GET", url: `http://localhost:${open.port}/` });
  expect((await app.act("look")).error.message).toContain(`"${closed.host}" to allowed_hosts`);
  expect([open.requests.length, closed.connections]).toEqual([1, 0]);
});

test("stored providers and MCP servers pass the guard", async () => {
  const closed = await receiver();
  const app = await serve();
  await app.define("providers", "local", { type: "openai-compatible", base_url: closed.url });
  await app.define("agents", "desk", { model: "local:any" });
  await app.define("mcp-servers", "crm", { url: closed.url });
  expect((await app.ask()).error.message).toContain("allowed_hosts");
  expect((await app.tools.list()).unavailable[0].message).toContain("allowed_hosts");
  expect(closed.connections).toBe(0);
});

test("a provider's redirect is not followed", async () => {
  const other = await receiver();
  const first = await receiver((_, response) => response.writeHead(307, { location: other.url }).end());
  const app = await serve(allowing(first, other));
  await app.define("providers", "local", { type: "openai-compatible", base_url: first.url });
  await app.define("agents", "desk", { model: "local:any" });
  expect((await app.ask()).error.message).toContain("redirect");
  expect(other.connections).toBe(0);
});
