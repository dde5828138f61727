import { expect, test } from "vitest";
import { ALLOW_ALL } from "../gate/fixtures.js";
import { counting, startOnceover } from "../support/onceover.js";
import { CLIENT_KINDS, inProcess } from "./clients.js";

const gatewayOf = (tools) => startOnceover({ tools, gateway: { tools: ["*"] }, policy: ALLOW_ALL });

test("long names fit behind a client's prefix, stay apart, and can be called by old names too", async () => {
  const names = ["a", "b"].map((middle) => `crm.${"x".repeat(28)}${middle}${"y".repeat(30)}`);
  const tools = names.map((name) => ({ name, execute: () => name }));
  const { client, call } = await inProcess(await gatewayOf(tools));
  const listed = (await client.listTools()).tools.slice(0, 2).map(({ name }) => name);
  for (const name of listed) expect(`mcp__onceover__${name}`).toMatch(/^[\w-]{1,64}$/);
  const results = await Promise.all([...listed, names[0].replace(".", "__")].map((name) => call(name, { name })));
  expect(results.map(({ content }) => content[0].text)).toEqual([...names, names[0]]);
});

test.each(CLIENT_KINDS)("%s gets a plain object at the root, and the real schema still decides", async (kind) => {
  const by = (key) => ({ properties: { [key]: { type: "string" } }, required: [key] });
  const input_schema = { properties: { note: true, "filter[name]": {} }, oneOf: [by("id"), by("email")] };
  const [find, calls] = counting("find", { input_schema });
  const { client, call } = await inProcess(await gatewayOf([find]), { kind });
  const [{ inputSchema }] = (await client.listTools()).tools;
  expect(inputSchema).not.toHaveProperty("oneOf");
  expect(Object.keys(inputSchema.properties).sort()).toEqual(["email", "filter_name", "id", "note"]);
  expect((await call("find", { id: "1", email: "a@example.com" })).isError).toBe(true);
  await call("find", { id: "1", filter_name: "Ada" });
  expect(calls).toEqual([{ id: "1", "filter[name]": "Ada" }]);
});

test("a client's slips are mended before policy sees them", async () => {
  const input_schema = { properties: { amount: { type: "number" }, note: { type: "string" } } };
  const [pay, calls] = counting("pay", { input_schema });
  const policy = { ...ALLOW_ALL, rules: [{ tool: "pay", when: "args.amount > 5", then: "deny" }] };
  const { call } = await inProcess(await startOnceover({ tools: [pay], gateway: { tools: ["*"] }, policy }));
  await call("pay", { amount: "9", note: null });
  await call("pay", { amount: "2", note: null });
  expect(calls).toEqual([{ amount: 2 }]);
});
