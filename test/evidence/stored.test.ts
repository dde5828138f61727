import { expect, test } from "vitest";
import { json, receiver, serve, takes } from "../definitions/support.js";
import { counting, startOnceover } from "../support/onceover.js";
import { startTeam } from "../support/team.js";
import { storedAction } from "./fixtures.js";

const GET = { tool: "get_order", args: { id: "{{ id }}" } };

test("an HTTP tool's templates check, show, undo and reconcile", async () => {
  const orders = { A: { state: "open" }, B: { state: "shipped" } };
  const shop = await receiver(({ method, url, body }, response) => {
    const order = orders[url.slice(1)];
    if (method === "PUT") Object.assign(order, JSON.parse(body));
    if (method === "PUT" && order.state === "lost") response.destroy();
    else json(response, order ?? {}, order ? 200 : 404);
  });
  const app = await serve({ allowed_hosts: [shop.host] });
  const url = `${shop.url}/{{id}}`;
  await app.define("tools", "get_order", { method: "GET", url, input_schema: takes("id") });
  await app.define("tools", "set_order", {
    method: "PUT",
    url,
    input_schema: takes("id", "state", "note"),
    check: { ...GET, when: "result.body.state != 'shipped'" },
    before: GET,
    preview: {
      title: "{{ before.body.state }} to {{ state }}{{ note }}",
      links: [{ label: "Order", url: "https://shop.example/{{ id }}" }],
    },
    undo: { tool: "set_order", args: { id: "{{ id }}", state: "{{ before.body.state }}", note: "{{ note }}" } },
    reconcile: { ...GET, when: "result.body.state == args.state" },
  });
  expect((await app.act("set_order", { id: "C", state: "x" })).error).toMatchObject({
    code: "check_failed",
    message: expect.stringContaining("404"),
  });
  expect((await app.act("set_order", { id: "B", state: "x" })).error.code).toBe("check_failed");

  const run = await app.call("set_order", { id: "A", state: "held" });
  expect((await app.pending(run))[0]).toMatchObject({
    preview: "open to held",
    evidence: {
      fields: { Request: expect.stringContaining(`PUT ${shop.url}/A`) },
      links: [{ url: "https://shop.example/A" }],
    },
  });
  expect((await storedAction(app, await app.decide(run))).undo).toEqual({
    tool: "set_order",
    args: { id: "A", state: "open" },
  });
  const lost = await app.decide(await app.call("set_order", { id: "A", state: "lost" }));
  expect(await storedAction(app, lost)).toMatchObject({ status: "succeeded", attempt_count: 1 });
  expect(shop.requests.filter(({ method }) => method === "PUT")).toHaveLength(2);
});

test.each([
  [{ id: 7 }, "succeeded"],
  [[{ id: 7 }], "succeeded"],
  [[], "uncertain"],
  [{ items: [] }, "uncertain"],
  [{ found: false }, "uncertain"],
  ["No results", "uncertain"],
])("with no condition, reconcile takes the answer %j to mean %s", async (answer, status) => {
  const [find] = counting("find", { side_effect: "read", execute: () => answer });
  const [pay] = counting("pay", { reconcile: { tool: "find" }, execute: () => Promise.reject(new Error("Lost.")) });
  const app = await startOnceover({ tools: [find, pay], policy: { write_policy: "allow_all" } });
  expect((await storedAction(app, await app.call("pay"))).status).toBe(status);
});

test.each([
  [[{ id: 7 }], "succeeded"],
  [[], "uncertain"],
])("reconcile goes by the body %j of a response that also has headers", async (found, status) => {
  const shop = await receiver(({ method }, response) =>
    method === "GET" ? json(response.setHeader("etag", '"1"'), found) : response.destroy(),
  );
  const app = await serve({ allowed_hosts: [shop.host], policy: { write_policy: "allow_all" } });
  await app.define("tools", "find", { method: "GET", url: shop.url });
  await app.define("tools", "pay", { method: "POST", url: shop.url, reconcile: { tool: "find" } });
  expect((await app.act("pay")).status).toBe(status);
  expect(shop.requests.map(({ method }) => method)).toEqual(["POST", "GET"]);
});

test("a builder's hooks name only what builders define", async () => {
  const [payroll] = counting("payroll", { side_effect: "read" });
  const team = await startTeam({ tools: [payroll] }, { bob: "builder", root: "admin" });
  const url = "https://shop.example/orders";
  const tool = (who, name, hooks) => team[who].tools.create({ name, config: { method: "POST", url, ...hooks } });
  const server = (hooks) => team.bob.mcpServers.create({ name: "shop", config: { url, tools: { pay: hooks } } });
  await team.bob.tools.create({ name: "mine", config: { method: "GET", url } });
  for (const hooks of [
    { before: { tool: "payroll" } },
    { check: { tool: "later", args: {} }, undo: { tool: "fs.write_file" } },
    { context: { tool: "mine" } },
    { reconcile: { tool: "mine" } },
  ]) {
    await expect(tool("bob", "pay", hooks)).rejects.toMatchObject({ code: "forbidden" });
    await expect(server(hooks)).rejects.toMatchObject({ code: "forbidden" });
  }
  await tool("bob", "pay", { before: { tool: "mine" } });
  await tool("root", "pay2", { before: { tool: "payroll" } });
});

test.each([
  [{ preview: "{{ amuont }}" }, /preview: \{\{ amuont \}\} has no value here.*amount/],
  [{ preview: "{{ args.amuont }}" }, /no argument "amuont"/],
  [{ preview: "{{ before.x }}" }, /before \}\} has no value/],
  [{ before: { tool: "gte" } }, /before.tool: "gte" matches no tool/],
  [{ check: { tool: "pay" } }, /"pay" is a write/],
  [{ check: { tool: "get", when: "reslt" } }, /check.when: unknown name/],
  [{ check: { tool: "get", arguments: {} } }, /arguments/],
  [{ side_effect: "read", undo: () => null }, /only a write takes undo/],
])("%j is refused at the start", async (hooks, problem) => {
  const tools = [
    counting("get", { side_effect: "read" })[0],
    counting("pay", { input_schema: takes("amount"), ...hooks })[0],
  ];
  await expect(startOnceover({ tools })).rejects.toThrow(problem);
});
