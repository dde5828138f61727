import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify as toYaml } from "yaml";
import { manifestSchema } from "../../src/adapters/plugins/manifest.js";
import { BadMessage, LimitExceeded, MessageReader } from "../../src/adapters/sandbox/messages.js";
import { parseAllowedHost } from "../../src/adapters/tools/http/address.js";
import { httpToolProblems } from "../../src/adapters/tools/http/problems.js";
import { buildRequest } from "../../src/adapters/tools/http/request.js";
import { importOpenApi } from "../../src/adapters/tools/openapi/import.js";
import { expandVariables } from "../../src/catalogue/config-variables.js";
import { STORED_SCHEMAS } from "../../src/catalogue/stored-definitions.js";
import { jsonOrText } from "../../src/cli/arguments.js";
import { checkConfig } from "../../src/config.js";
import { canMatchUnder, matchesGlob } from "../../src/core/policy/policy.js";
import { execOptionsOf } from "../../src/features/code-mode/contract.js";
import { compileExpression } from "../../src/lib/cel/cel.js";
import { DocumentFault, readJson } from "../../src/lib/document.js";
import { OnceoverError } from "../../src/lib/errors.js";
import { canonicalJson, parseJson, stringifyJson, toJson } from "../../src/lib/json.js";
import { compileSchema } from "../../src/lib/json-schema/schema.js";
import { openWire } from "../../src/lib/plugin-wire.js";
import { check } from "../../src/lib/problems.js";
import { renderJson, renderText, renderUrl } from "../../src/lib/template.js";
import { readYaml } from "../../src/lib/yaml.js";
import { AGENT, ARGS, httpTool, openApi, POLICY, SCHEMA, workflows } from "./examples.js";
import { mistyped, nearly, oddJson, oddText, SEED, soup, TIMEOUT, tries } from "./values.js";

// Nothing in this file opens a connection or starts a program.
const ORIGIN = "http://127.0.0.1:9";

/** What the engine says when our code trips, however it has been wrapped since. */
const TRIPPED =
  /Cannot (read|convert|use|mix)|is not (a function|iterable)|call stack|URI malformed|Invalid URL|\[object Object\]/;

const SYNTAX = [
  ..."{}[],:\"'#&*!|>?-\t\n\r ",
  "\r\n",
  "<<: ",
  "&a ",
  "*a",
  "---\n",
  "//",
  "/*",
  "1e999",
  "\\u",
  "!!set",
];
const CEL = [
  ...["a", "a.id", "a.tags", "1", "1.5", "1u", "'x'", "b'x'", "null", "true", "9223372036854775807", "x", "r'''"],
  ...[..."()[]{}.,:?!-+*/%<", " in ", "==", "&&", "||", "has(", "int(", "size(", "timestamp(", "duration(", "type("],
  ...[".map(x,", ".all(x,", ".matches(", ".split(", ".format(", ".substring(", "A{", "//"],
];
const TEMPLATE = ["{{", "}}", "\\", " ", "a", "{{ a }}", "{{ a.id }}", "{{a.tags[0]}}", ".", "[", "]", "-1", "/"];
const ADDRESS = [..."[]:./%-", "::", "10.0.0.1", "::ffff:", "fe80", "0x7f", "80", "65536", "/8", "/129", "crm"];

const CONFIG = {
  providers: { local: { type: "openai-compatible", base_url: ORIGIN, api_key: "${KEY}", headers: { a: "$${b}" } } },
  mcp_servers: { files: { command: "files", args: ["--token", "${KEY}"], tools: { read: { input_schema: SCHEMA } } } },
  agents: { desk: { ...AGENT, tools: ["files.*"], policy: {}, agents: ["desk"] } },
  roundtables: { panel: { task_text: "Talk.", seat_agent_ids: ["desk"] } },
  channels: { ops: { type: "webhook", url: ORIGIN, secret: `whsec_${btoa("a key of twenty-four bytes")}` } },
  policy: POLICY,
  gateway: { tools: ["files.*"], wrappers: ["git"] },
  allowed_hosts: ["10.0.0.0/8"],
  retention_days: 3,
  audit_retention_days: 9,
  public_url: ORIGIN,
};
const TOOLS = ["lookup", "refund"].map((name) => ({ name, execute() {} }));
const MANIFEST = {
  ...{ author: "a", name: "b", version: "1.0", command: ["b"] },
  runners: [
    { name: "c", config_schema: [{ name: "d", type: "select", options: ["e", { value: "f" }], default: "e" }] },
  ],
};
const CELL = { tools: ["find"], limits: { calls: 9, output_bytes: 99, value_bytes: 99 } };
const FROM_CELL = [
  { kind: "call", id: 1, name: "find", args: ARGS, line: 1 },
  { kind: "sleep", id: 1, ms: 5 },
  { kind: "store", key: "k", value: ARGS },
  { kind: "end", value: 1, error: { kind: "execution_error", message: "No." } },
];

const checkWith = (input) => checkConfig({ tools: TOOLS, ...input }, { env: { KEY: "a key of some length" } });

function useHttpTool([given, args]) {
  const tool = STORED_SCHEMAS.tool.safeParse(given).data;
  if (!tool || httpToolProblems(tool).length > 0) return "refused";
  expect(buildRequest(tool, { args, secrets: new Map() }).url.origin).toBe(new URL(tool.url).origin);
}

/** A name, how many inputs, the inputs, the parser, and the classes of error that it may throw. */
const PARSERS = [
  ["YAML", 150, mistyped(toYaml(POLICY), SYNTAX), (text) => readYaml(text).lineOf(["rules", 1]), [DocumentFault]],
  ["a JSON file", 200, mistyped(stringifyJson(POLICY), SYNTAX), (text) => readJson(text).input, [DocumentFault]],
  ["a JSON argument", 200, soup([...SYNTAX, "9".repeat(17)]), (text) => jsonOrText("--args", text), [OnceoverError]],
  ["a config", 100, nearly(CONFIG), checkWith, [OnceoverError]],
  ["a workflow", 150, nearly(...workflows(ORIGIN)), (flow) => checkWith({ workflows: { flow } }), [OnceoverError]],
  ["a manifest", 100, nearly(MANIFEST), (input) => check(manifestSchema, input).problems, []],
  ["an OpenAPI document", 300, nearly(openApi(ORIGIN)), (input) => importOpenApi(input, {}).skipped, [OnceoverError]],
  ["OpenAPI text", 40, mistyped(toYaml(openApi(ORIGIN)), SYNTAX), (text) => importOpenApi(text, {}), [OnceoverError]],
  ["an HTTP tool", 200, fc.tuple(nearly(httpTool(ORIGIN)), fc.constant(ARGS)), useHttpTool],
  ["an HTTP tool's arguments", 200, fc.tuple(fc.constant(httpTool(ORIGIN)), nearly(ARGS)), useHttpTool],
  ["a JSON Schema", 200, nearly(SCHEMA), (schema) => compileSchema({ ...schema }).validate(ARGS)],
  ["a value for a schema", 200, nearly(ARGS), compileSchema(SCHEMA).validate, []],
  ["CEL", 300, soup(CEL, 6), async (source) => (await compileExpression(source)).evaluate({ a: ARGS })],
  ["a template", 200, fc.tuple(soup(TEMPLATE, 4), nearly(ARGS)), ([text, a]) => renderJson([text], () => a)],
  ["a URL template", 200, fc.tuple(soup(TEMPLATE, 3), oddText), ([text, a]) => renderUrl(`/${text}`, () => a)],
  ["an allowed host", 300, soup(ADDRESS, 5), (entry) => parseAllowedHost(entry)?.port, []],
  ["an @exec line", 100, mistyped('# @exec: {"yield_time_ms": 1}', SYNTAX), execOptionsOf, []],
  [
    "a cell's message",
    200,
    nearly(...FROM_CELL),
    (message) => new MessageReader(CELL).read(stringifyJson(message)),
    [BadMessage, LimitExceeded],
  ],
];

describe(`seed ${SEED}`, TIMEOUT, () => {
  test.each(PARSERS)("%s gives a value or a clear error", async (_name, count, inputs, parse, classes = [Error]) => {
    const faults = new Map();
    for (const input of fc.sample(inputs, tries(count))) {
      const given = stringifyJson(input).replaceAll(/(\w{40})\w+/g, "$1…");
      try {
        const said = stringifyJson(await parse(input));
        if (TRIPPED.test(said)) faults.set(said.slice(0, 200), given);
      } catch (error) {
        if (!classes.includes(error.constructor) || TRIPPED.test(error.message)) faults.set(`${error}`, given);
      }
    }
    expect(Object.fromEntries(faults)).toEqual({});
  });

  const text = fc.oneof(oddText, soup([...SYNTAX, ...TEMPLATE, "${", "$"], 5));
  const values = oddJson.map(toJson);
  const same = (got, wanted) => void expect(canonicalJson(got)).toBe(canonicalJson(wanted));
  const holds = (inputs, claim) => fc.assert(fc.asyncProperty(inputs, claim), tries(100));

  test("JSON reads the same as a request, a JSON file and a YAML file", () =>
    holds(values, async (value) => {
      const written = stringifyJson([value], 2);
      for (const got of [parseJson(written), readJson(written).input, readYaml(written).input]) same(got, [value]);
    }));

  test("a value passes through CEL unchanged", async () => {
    const { evaluate } = await compileExpression("[a].map(x, x)[0]");
    await holds(values, async (a) => same(await evaluate({ a }), { value: a }));
  });

  test("a value passes through the plugin wire unchanged, on one line", () =>
    holds(values, async (value) => {
      const lines = [];
      openWire((line) => lines.push(line)).notify("event", { value });
      expect(lines.join("")).toMatch(/^[^\n\r\x85\u2028\u2029]+\n$/);
      same(parseJson(lines[0]).params, { value });
    }));

  test("what fills a template or a variable is never read again", () =>
    holds(text, async (value) => {
      expect(renderText("<{{ a }}>", () => value)).toBe(`<${value}>`);
      const { input } = expandVariables({ providers: { p: { api_key: "<${A}>" } } }, { A: value });
      expect(input.providers.p.api_key).toBe(`<${value}>`);
    }));

  test("a glob matches whatever stands for its stars", () =>
    holds(fc.tuple(text, text, text), async ([head, middle, tail]) => {
      expect(matchesGlob(`${head}*${tail}`, head + middle + tail)).toBe(true);
      expect(canMatchUnder(`${head}*${tail}`, head + middle)).toBe(true);
    }));
});
