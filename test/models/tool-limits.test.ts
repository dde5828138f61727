import { describe, expect, test } from "vitest";
import { z } from "zod";
import { callTool } from "../../src/sdk/testing.js";
import { counting, desk, startOnceover } from "../support/onceover.js";
import { PROVIDER_TYPES, providerMock } from "../support/provider-mock.js";
import { askingMock, result, tool, user } from "./asking.js";

const CHAT = "openai-compatible";
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const text = { type: "string" };
const calling = (name, args) => ({ calls: [{ id: "c1", name, args: JSON.stringify(args) }] });
const schemasIn = ({ body: { tools } }) =>
  (tools[0].functionDeclarations ?? tools).map(
    (one) => one.parametersJsonSchema ?? one.input_schema ?? (one.function ?? one).parameters,
  );

test.each(PROVIDER_TYPES)("%s: a property that a provider would refuse goes by an alias, both ways", async (type) => {
  const input_schema = object(
    {
      "filter[name]": text,
      $top: { $ref: "#/properties/filter%5Bname%5D" },
      rows: { type: "array", items: { $ref: "#/$defs/row" } },
      labels: { type: "object", additionalProperties: text },
    },
    { required: ["filter[name]"], $defs: { row: object({ "@id": text }) } },
  );
  const written = { filter_name: "a", top: "b", rows: [{ id: "c" }], labels: { top: "d" } };
  const { ask, requests } = await askingMock(type, [calling("find", written), { text: "Done." }]);
  const tools = [tool("find", input_schema)];
  const { message } = await ask({ tools });
  expect(message.tool_calls[0].args).toEqual({
    "filter[name]": "a",
    $top: "b",
    rows: [{ "@id": "c" }],
    labels: { top: "d" },
  });
  expect(schemasIn(requests[0])[0]).toMatchObject({
    properties: { top: { $ref: "#/properties/filter_name" } },
    required: ["filter_name"],
  });
  await ask({ tools, messages: [user("Hi"), message, result("ok")] });
  expect(requests[1].raw.replaceAll("\\", "")).toContain(JSON.stringify(written));
});

test("aliases of properties are legal and distinct", async () => {
  const names = ["filter", "$filter", "@filter", "名前", "", "x".repeat(70), "2fa", "a-b"];
  const { ask, requests } = await askingMock("google", [{ text: "a" }]);
  await ask({ tools: [tool("find", object(Object.fromEntries(names.map((name) => [name, text]))))] });
  const sent = Object.keys(schemasIn(requests[0])[0].properties);
  expect(sent.filter((name) => /^[A-Za-z_]\w{0,63}$/.test(name))).toHaveLength(names.length);
});

test("the forms of older drafts are sent in the current one", async () => {
  const inner = object({ pair: { type: "array", items: [text, text] }, n: { minimum: 0, exclusiveMinimum: true } });
  const { ask, requests } = await askingMock("anthropic", [{ text: "a" }]);
  await ask({ tools: [tool("find", { $ref: "#/definitions/inner", definitions: { inner } })] });
  expect(schemasIn(requests[0])[0].properties).toEqual({
    pair: { type: "array", prefixItems: [text, text], items: {} },
    n: { minimum: 0, exclusiveMinimum: 0 },
  });
});

test.each([
  ["openai", 400, "Invalid schema for function 'odd': '\\p{L}' is not a 'regex'.", 1],
  ["anthropic", 400, "tools.1.custom.input_schema: JSON schema is invalid.", 1],
  ["google", 400, "* GenerateContentRequest.tools[0].function_declarations[1].parameters: unsupported", 1],
  [CHAT, 500, "JSON schema conversion failed: Pattern must start with '^' and end with '$'", 0],
])("%s: a schema that is refused is told in words instead", async (type, status, message, intact) => {
  const tools = ["fine", "odd"].map((name) => tool(name, object({ q: { ...text, pattern: "\\p{L}" } })));
  const { ask, requests, pauses } = await askingMock(type, [{ status, message }, { text: "a" }]);
  await ask({ tools });
  const schemas = schemasIn(requests[1]);
  expect(schemas.filter(({ properties }) => properties.q.pattern)).toHaveLength(intact);
  expect([schemas[1].properties, pauses]).toEqual([{ q: text }, []]);
  expect(schemas[1].description).toContain('"pattern"');
});

test("Mistral gets ids of its own form for another provider's calls, under any name", async () => {
  const refusal = { status: 400, message: "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9." };
  const { ask, requests } = await askingMock(CHAT, [{ text: "a" }, refusal, { text: "b" }]);
  const called = { role: "assistant", content: "", tool_calls: [{ id: "call_1", name: "find", args: {} }] };
  for (const model of ["mock:mistral-large", "mock:mine"])
    await ask({ models: [model], messages: [user("Hi"), called, result("ok")] });
  expect(requests.map(({ body }) => /^[a-z\d]{9}$/i.test(body.messages[2].tool_call_id))).toEqual([true, false, true]);
});

test("past a provider's count of tools, the model searches for the rest, and a write still asks", async () => {
  const made = Array.from({ length: 200 }, (_, n) =>
    counting(`shop.t${n}`, { description: n === 190 ? "Refund an order." : "Other.", side_effect: "write" }),
  );
  const down = { status: 401 };
  const first = await providerMock("anthropic", down, down, down);
  const replies = [calling("search_tools", { query: "refund" }), calling("shop__t190", {}), { text: "Done." }];
  const second = await providerMock(CHAT, ...replies);
  const providers = { test: first.provider, spare: second.provider };
  const config = desk(
    made.map(([one]) => one),
    [],
    { providers, agent: { fallback_models: ["spare:m"] } },
  );
  const app = await startOnceover(config, { warmRuns: 0 });
  const paused = await app.ask();
  expect([paused.status, made[190][1]]).toEqual(["waiting", []]);
  expect([(await app.decide(paused)).answer, made[190][1]]).toEqual(["Done.", [{}]]);
  expect(first.requests[0].body.tools).toHaveLength(200);
  const shown = second.requests.map(({ body }) => body.tools.map((one) => one.function.name));
  expect(shown.map((names) => [names.length, names.includes("shop__t190")])).toEqual([
    [128, false],
    [128, true],
    [128, true],
  ]);
});

describe("a model's slips", () => {
  const schema = object(
    {
      id: text,
      note: text,
      maybe: { type: ["string", "null"] },
      any: {},
      n: { type: "number" },
      on: { type: "boolean" },
      either: { anyOf: [text, { type: "number" }] },
      rows: { type: "array", items: { anyOf: [object({ qty: { type: "integer" }, kind: { enum: ["a"] } })] } },
    },
    { required: ["id"] },
  );
  const mended = async (args, input_schema = schema) => {
    const { ask } = await askingMock(CHAT, [calling("save", args)]);
    return (await ask({ tools: [tool("save", input_schema)] })).message.tool_calls[0].args;
  };

  test.each([
    [
      { id: "1", note: null, maybe: null, any: null },
      { id: "1", maybe: null, any: null },
    ],
    [
      { id: "1", n: "12.50", on: "false", either: "5" },
      { id: "1", n: 12.5, on: false, either: "5" },
    ],
    [
      { id: "1", rows: '[{"qty":"2","kind":null}]' },
      { id: "1", rows: [{ qty: 2 }] },
    ],
    ['{"id":"1"}', { id: "1" }],
  ])("are mended where they have one meaning: %j", async (args, expected) => {
    expect(await mended(args)).toEqual(expected);
  });

  test.each([{ id: null }, { id: 1 }, ...["1,000", "007", "", "0.1234567890123456789"].map((n) => ({ id: "1", n }))])(
    "are left where they have not: %j",
    async (args) => expect(await mended(args)).toEqual(args),
  );

  test("arguments that the schema accepts are never changed", async () => {
    const loose = { anyOf: [object({ n: { type: "number" } }), { type: "object" }] };
    expect(await mended({ n: "5" }, loose)).toEqual({ n: "5" });
  });

  test("are mended before policy and the approver see them", async () => {
    const input_schema = z.object({ amount: z.number(), note: z.string().optional() });
    const [pay, paid] = counting("pay", { input_schema, side_effect: "write" });
    const policy = { rules: [{ tool: "pay", when: "args.amount > 100", then: "deny" }] };
    const steps = [callTool("pay", { amount: "500" }), callTool("pay", { amount: "5", note: null }), "Done."];
    const app = await startOnceover(desk([pay], steps, { policy }));
    const run = await app.ask();
    expect((await app.pending(run))[0].args).toEqual({ amount: 5 });
    await app.decide(run);
    expect((await app.actionsOf(run)).map(({ status }) => status).sort()).toEqual(["denied", "succeeded"]);
    expect(paid).toEqual([{ amount: 5 }]);
  });
});
