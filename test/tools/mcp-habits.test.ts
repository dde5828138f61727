// What real servers send, as opposed to what the protocol's examples show.
import { describe, expect, test } from "vitest";
import { movableClock } from "../../src/sdk/testing/movable-clock.js";
import { testAmbient } from "../support/ambient.js";
import { connect, listed, SERVED, says, serverOf } from "../support/mcp-dialects.js";

async function serving(list, { capabilities = undefined, way = "sessions", more = {}, options = {} } = {}) {
  const handlers = { "tools/list": list, "tools/call": ({ arguments: { result } }) => result ?? says("Done.") };
  const { config } = await SERVED[way](serverOf(handlers, capabilities));
  return connect({ ...config, ...more }, options);
}
const offering = (tools, settings = {}) => serving(() => ({ tools }), settings);

const PAGE = "# Owls\nThey hunt at night.";
const IMAGE = { type: "image", data: "AAAA", mimeType: "image/png" };
const IMAGE_IN_WORDS = "[image, image/png, 3 bytes, not shown]";

test.each([
  ["a page and its metadata", says(PAGE).content, { status: 200 }, { status: 200, text: PAGE }],
  ["a key named text", says(PAGE).content, { text: "html" }, { text: "html", _text: PAGE }],
  ["the same JSON twice", says('{\n "b": 2, "a": 1 }').content, { a: 1, b: 2 }, { a: 1, b: 2 }],
  ["the text under a key", says(PAGE).content, { page: PAGE, n: 1 }, { page: PAGE, n: 1 }],
  ["Python's list", [...says("a").content, ...says("b").content], { result: ["a", "b"] }, { result: ["a", "b"] }],
  ["Python's number", says("7").content, { result: 7 }, { result: 7 }],
  ["an image and its size", [IMAGE], { width: 9 }, { width: 9, text: IMAGE_IN_WORDS }],
  ["an image twice", [IMAGE], { content: [IMAGE] }, IMAGE_IN_WORDS],
])("a result with %s says all of it once", async (_, content, structuredContent, expected) => {
  const { call } = await offering([listed("get")]);
  expect((await call("get", { result: { content, structuredContent } })).result).toEqual(expected);
});

test("an error result keeps its details", async () => {
  const { call } = await offering([listed("get")]);
  const { error } = await call("get", { result: { ...says("No."), structuredContent: { code: 7 }, isError: true } });
  expect(JSON.parse(error.message)).toEqual({ code: 7, text: "No." });
});

test.each([
  [undefined, "R3"],
  [{ readOnlyHint: false }, "R3"],
  [{ destructiveHint: null }, "R3"],
  [{ destructiveHint: false }, "R2"],
  [{ readOnlyHint: true, destructiveHint: true }, "R0"],
])("the trusted annotations %j mean %s", async (annotations, risk) => {
  const { tool } = await offering([listed("t", { annotations })], { more: { trust_annotations: true } });
  expect((await tool("t")).spec.risk_level).toBe(risk);
});

describe("a tool that comes with no notice", () => {
  test("is seen, though calls keep the server busy", async () => {
    const clock = movableClock();
    const tools = [listed("old")];
    const { source, tool } = await offering(tools, { options: { ambient: { ...testAmbient(), clock } } });
    const old = await tool("old");
    tools.push(listed("new"));
    const context = { idempotency_key: "k", signal: new AbortController().signal };
    for (let second = 0; second < 60; second += 3) {
      clock.advance(3000);
      expect((await old.send({}, context)).kind).toBe("succeeded");
    }
    expect([...(await source.tools()).keys()]).toEqual(["s.old", "s.new"]);
  });

  test("is found at once by its name", async () => {
    const tools = [listed("old")];
    const { source } = await offering(tools);
    await source.tools();
    tools.push(listed("new"));
    expect((await source.tools(["s.new"])).has("s.new")).toBe(true);
  });
});

const [A, B] = [listed("a"), listed("b")];
test.each([
  ["ignores the cursor", () => ({ tools: [A, B], nextCursor: "more" })],
  ["goes round", (cursor) => (cursor === "2" ? { tools: [B], nextCursor: "1" } : { tools: [A], nextCursor: "2" })],
  ["never stops", (cursor = "") => ({ tools: cursor ? [] : [A, B], nextCursor: `${cursor}x` })],
  ["ends with an empty cursor", () => ({ tools: [A, B], nextCursor: "" })],
  ["counts in numbers", (cursor) => (cursor === 0 ? { tools: [B], nextCursor: null } : { tools: [A], nextCursor: 0 })],
  ["has an empty page", (cursor) => (cursor ? { tools: [A, B] } : { tools: null, nextCursor: "1" })],
])("a list that %s is read whole", async (_, page) => {
  const { source } = await serving(({ cursor }) => page(cursor));
  expect([...(await source.tools()).keys()]).toEqual(["s.a", "s.b"]);
});

test("tools that the server does not declare are listed", async () => {
  expect((await (await offering([A], { capabilities: {} })).source.tools()).size).toBe(1);
});

test.each([
  [{ type: "string", format: "date-time" }, "2026-03-01T09:00:00", 7],
  [{ type: "array", items: { type: "string", format: "uri" } }, ["notes/a.md"], [7]],
  [{ type: "string", pattern: "\\A(?P<id>\\d+)\\Z" }, "12", "12a"],
  [{ type: "string", pattern: "(?i)^[a-z]++$" }, "Ab", 7],
  [{ type: "string", pattern: "^[[:alpha:]]+$" }, "Ab", 7],
  [{ type: "str", enum: null, description: null }, "a", 7],
  [{ type: "INTEGER", minimum: "1" }, 1, 0],
  [{ type: "string", nullable: true }, null, 7],
  [{ type: "object", properties: [], required: null }, {}, 7],
  [{ type: "dict", properties: { b: { type: "any", required: true } } }, { b: 1 }, {}],
])("the schema %j takes %j and refuses %j", async (a, good, bad) => {
  const { tool } = await offering([listed("t", { inputSchema: { type: "object", properties: { a } } })]);
  const { validate } = await tool("t");
  expect([(await validate({ a: good })).ok, (await validate({ a: bad })).ok]).toEqual([true, false]);
});

test("the model still sees a format, and one in an override is checked", async () => {
  const input_schema = { type: "object", properties: { format: { type: "string", format: "date" } } };
  const tools = ["theirs", "ours"].map((name) => listed(name, { inputSchema: input_schema }));
  const { tool } = await offering(tools, { more: { tools: { ours: { input_schema } } } });
  expect((await tool("theirs")).spec.input_schema).toEqual(input_schema);
  expect((await (await tool("theirs")).validate({ format: 7 })).ok).toBe(false);
  expect((await (await tool("ours")).validate({ format: "today" })).ok).toBe(false);
});
