import { expect, test } from "vitest";
import { httpToolProblems } from "../../src/adapters/tools/http/problems.js";
import { importOpenApi } from "../../src/adapters/tools/openapi/import.js";
import { compileExpression } from "../../src/lib/cel/cel.js";
import { readJson } from "../../src/lib/document.js";
import { compileSchema } from "../../src/lib/json-schema/schema.js";
import { renderUrl } from "../../src/lib/template.js";
import { readYaml } from "../../src/lib/yaml.js";

// No test here reads a clock: without its limit, each input would outlast the test's timeout or overflow the stack.

const ORIGIN = "http://127.0.0.1:9";
const list = (length, make) => Array.from({ length }, (_, n) => make(n));
const record = (length, make) => Object.fromEntries(list(length, make));
const chain = (length, link) => ({ ...record(length, (n) => [n, link({ $ref: `#/$defs/${n + 1}` })]), [length]: {} });

const taking = (schema) => ({ post: { requestBody: { content: { "application/json": { schema } } } } });
const importing = (more) => importOpenApi({ openapi: "3.1.0", servers: [{ url: ORIGIN }], ...more }, {});
// A busy machine may reach the limit of time before that of steps.
const LIMIT = "50000000 steps|30 seconds";
const START = { $ref: "#/$defs/0" };

test.each([
  ["2501 anchors", () => readYaml(list(2501, (n) => `- [&a${n} 1, *a${n}]`).join("\n")), "5000 anchors and aliases"],
  ["a long text, aliased", () => readYaml(`- &a ${"x".repeat(1e4)}${"\n- *a".repeat(900)}`), "copy more than 8 MiB"],
  ["1e999 in a JSON file", () => readJson("[\n1e999]"), expect.objectContaining({ line: 2 })],
  ["deep OpenAPI in YAML", () => importOpenApi(`a: ${"[".repeat(9000)}`, {}), "line 1: nested more than 64"],
  ["deep OpenAPI in JSON", () => importOpenApi("[".repeat(9000) + "]".repeat(9000), {}), "nested more than 64"],
  ["5001 operations", () => importing({ paths: record(5001, (n) => [`/${n}`, { get: {} }]) }), "5000 operations"],
  [
    "a long schema that each operation shares",
    () => importing({ paths: record(40, (n) => [`/${n}`, taking(START)]), $defs: [{ title: "x".repeat(1e6) }] }),
    "more than 32 MiB",
  ],
  [
    "references that double at each step",
    () => compileSchema({ ...START, $defs: chain(60, (next) => ({ allOf: [next, { ...next }] })) }),
    "10000 schemas apply to one value",
  ],
  ["a chain of references", () => compileSchema({ ...START, $defs: chain(500, (next) => next) }), "Flatten them"],
  ["a property that is itself", () => compileSchema({ properties: { a: { $ref: "#/properties/a" } } }), "to itself"],
  ["CEL in deep brackets", () => compileExpression(`${"(".repeat(9000)}1${")".repeat(9000)}`), "nested more than"],
  ["a long CEL sum", () => compileExpression(`1${"+1".repeat(2000)}`), "nested more than 250"],
  ["a long CEL text", () => compileExpression(`'${"a".repeat(20_000)}'`), "longer than 20000"],
])("%s is refused", async (_name, parse, cause) => {
  await expect(async () => parse()).rejects.toThrow(cause);
});

test.each([
  [{ get: { parameters: [START] } }, chain(9000, (next) => next), "100 references"],
  [taking(START), chain(1900, (items) => ({ items })), "100 references"],
  [{ get: { parameters: list(501, (n) => ({ in: "query", name: `p${n}` })) } }, {}, "500 parameters"],
  [{ get: { parameters: [{ $ref: "#/%" }] } }, {}, "points at nothing"],
])("an operation past a limit is skipped, and the rest are imported: case %#", (item, $defs, cause) => {
  const { tools, skipped } = importing({ paths: { "/a": item, "/b": { get: {} } }, $defs });
  expect([tools.length, skipped[0].reason]).toEqual([1, expect.stringContaining(cause)]);
});

test("CEL stops loops that multiply, even where the result would hide it", async () => {
  // A long body uses the steps up sooner.
  const body = `true || ${list(100, (n) => `x == ${n}`).join(" || ")}`;
  const endless = await compileExpression(`${"a.all(x, ".repeat(9)}${body}${")".repeat(9)} || true`);
  const a = list(100, (n) => n);
  expect(await endless.evaluate({ a })).toEqual({ error: expect.stringMatching(LIMIT) });
  const nested = await compileExpression("a.filter(x, a.exists(y, y == x + 98))");
  expect(await nested.evaluate({ a })).toEqual({ value: [0, 1] });
});

test("a list that must be unique is compared only up to a length", async () => {
  const { validate } = compileSchema({ uniqueItems: true });
  expect((await validate([1, 2, 1])).problem).toContain("Duplicate");
  expect((await validate(list(5001, (n) => n))).problem).toContain("too many items");
  expect((await validate([1, 2])).ok).toBe(true);
});

test("long runs of one character in a URL take one pass", () => {
  const url = `${ORIGIN}/${"?".repeat(1e6)}`;
  expect(httpToolProblems({ method: "GET", url, query: {}, headers: {}, body_type: "json" })).toEqual([]);
  const servers = [{ url: `${ORIGIN}${"/".repeat(1e6)}a/` }];
  expect(importing({ servers, paths: { "/b": { get: {} } } }).tools[0].config.url.slice(-5)).toBe("//a/b");
});

test("half of a character goes into a URL as the replacement character", () => {
  expect(renderUrl("/{{ a }}", () => "\ud800")).toBe("/%EF%BF%BD");
});

test("OpenAPI in YAML keeps every digit of a bound", () => {
  const parameters = "[{ in: query, name: n, schema: { maximum: 9223372036854775807 } }]";
  const text = `openapi: 3.0.0\npaths: { /a: { get: { parameters: ${parameters} } } }`;
  const [{ config }] = importOpenApi(text, { base_url: ORIGIN }).tools;
  expect(config.input_schema.properties.n.maximum).toBe(9223372036854775807n);
});

const doubled = (times, start, twice) => `[${start}]${`.map(v, ${twice})`.repeat(times)}[0]`;

test.each([
  ["a list", doubled(50, "[1]", "[v, v]"), "too large"],
  ["a text", doubled(28, "'a'", "v + v"), "too large"],
  ["what it compares", `${doubled(50, "[1]", "[v, v]")} == ${doubled(50, "[1]", "[v, v]")}`, LIMIT],
])("CEL that keeps doubling %s is stopped", async (_name, source, cause) => {
  const { evaluate } = await compileExpression(source);
  expect(await evaluate({})).toEqual({ error: expect.stringMatching(cause) });
});

test("a pattern that backtracks refuses the value, and still checks the next", async () => {
  const { validateArguments } = await compileSchema({ properties: { code: { pattern: "^(?=a)(a+)+$" } } });
  const refused = await validateArguments({ code: `${"a".repeat(60)}!` });
  expect(refused).toEqual({ ok: false, problem: expect.stringContaining("more than 3 seconds") });
  expect(await validateArguments({ code: "aaa" })).toMatchObject({ ok: true });
});
