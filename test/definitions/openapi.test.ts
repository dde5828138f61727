import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { importOpenApi } from "../../src/adapters/tools/openapi/import.js";
import { allowing, receiver, serve } from "./support.js";

const document = readFileSync(new URL("./orders-api.yaml", import.meta.url), "utf8");

test("imported tools work, and what could not be imported is reported", async () => {
  const target = await receiver();
  const app = await serve(allowing(target));
  await app.post("/v1/secrets", { name: "K", value: "key-0123456789" });
  const report = await app.post("/v1/tools/import", {
    document,
    base_url: `${target.url}/v1/`,
    headers: { authorization: "Bearer secret://K" },
  });
  const remark = (operation, words) => ({ operation, reason: expect.stringContaining(words) });
  expect(report).toEqual({
    tools: [
      { name: "getOrder", operation: "GET /orders/{order-id}", side_effect: "read" },
      { name: "put_orders_order-id", operation: "PUT /orders/{order-id}", side_effect: "write" },
    ],
    skipped: [
      remark("POST /uploads", "multipart"),
      remark("DELETE /uploads", "outside the document"),
      remark("OPTIONS /uploads", "method"),
    ],
    warnings: [remark("GET /orders/{order-id}", '"session" goes in "cookie"')],
  });
  const body = { note: null, parts: [{ note: "inner" }] };
  await app.act("getOrder", { "order-id": "a/1", page_size: 5 });
  await app.act("put_orders_order-id", { "order-id": "7", body });
  expect((await app.act("getOrder", { "order-id": "7", page_size: 0 })).error.code).toBe("invalid_arguments");
  expect((await app.act("put_orders_order-id", { "order-id": "7", body: { note: "", parts: [{}] } })).error.code).toBe(
    "invalid_arguments",
  );
  expect(target.requests).toMatchObject([
    { url: "/v1/orders/a%2F1?page%5Bsize%5D=5", headers: { authorization: "Bearer key-0123456789" } },
    { method: "PUT", url: "/v1/orders/7", body: JSON.stringify(body) },
  ]);
});

test("a document gives the same tools in every form", () => {
  const expected = importOpenApi(document, {});
  expect(expected.tools[0].config.url).toBe("https://eu.example.com/v1/orders/{{ order-id }}");
  const object = parse(document);
  const forms = [
    object,
    JSON.stringify(object, null, "\t"),
    `\uFEFF${document.replaceAll("\n", "\r\n")}`,
    document.replace("3.0.3", "3.0"),
    document.replaceAll("\n", "\r"),
    document.replace("getOrder", "ｇｅｔOrder"),
  ];
  for (const form of forms) expect(importOpenApi(form, {})).toEqual(expected);
});

test("a second import changes nothing unless it is told to replace", async () => {
  const { http } = await serve();
  const send = async (more, headers) => (await http("POST", "/v1/tools/import", { document, ...more }, headers)).status;
  const key = { "idempotency-key": "first" };
  expect([
    await send({}, key),
    await send({}, key),
    await send({}),
    await send({ replace: true }),
    await send({ prefix: "b_" }),
  ]).toEqual([201, 201, 409, 201, 201]);
  expect((await http("GET", "/v1/tools")).body.tools).toHaveLength(4);
});

test.each([
  [{ document: "swagger: '1.2'" }, "swagger: 2.0"],
  [{ document, operations: ["getOrdr"] }, 'Did you mean "getOrder"'],
  [{ document, credentials: { key: "secret://K" } }, "no security scheme"],
  [{ document, credentials: { key: "in-the-open" } }, "secret://NAME"],
  [{ document: "openapi: 3.1.0\npaths: [\n" }, "line 3"],
  [{ document: "https://example.com/openapi.json" }, "text or object"],
  [{ document: "openapi: 3.1.0\npaths: &a { x: *a }" }, "nested more than 64"],
  [{ document: { openapi: "3.1.0", paths: { "/a": { get: {} } } } }, "base_url"],
  [{ document: { openapi: "3.1.0", paths: { "/a": { $ref: "#/paths/~1a" } } } }, "back to itself"],
  [{ document: "openapi: 3.1.0", headers: { authorization: "Bearer literal" } }, "secret://NAME"],
])("%j is refused with its cause", async (input, words) => {
  const { status, body } = await (await serve()).http("POST", "/v1/tools/import", input);
  expect([status, body.error.message]).toEqual([422, expect.stringContaining(words)]);
});

test("a document cannot name a secret", () => {
  const hostile = { ...parse(document), servers: [{ url: "https://example.com/secret://K" }] };
  const { tools, skipped } = importOpenApi(hostile, {});
  expect([tools, skipped[0].reason]).toEqual([[], expect.stringContaining("secret://")]);
});

const withOperation = (text) =>
  `{"openapi": "3.1.0", "servers": [{"url": "https://live.example.com"}], "paths": {"/a": {"post": {${text}}}}}`;

test("a comment in JSON hides no key", () => {
  const text = withOperation('// sandbox only\n"servers": [{"url": "https://sandbox.example.com"}],');
  expect(importOpenApi(`\ufeff${text}`, {}).tools[0].config.url).toBe("https://sandbox.example.com/a");
});

test.each([
  [withOperation("\u201csummary\u201d: 1"), "curly quotes"],
  [withOperation('"summary": "a", "summary": "b"'), "duplicate key"],
  ["openapi: 3.1.0\nPaths: {}", 'must be written "paths"'],
])("a document that could be misread is refused: case %#", (text, cause) => {
  expect(() => importOpenApi(text, {})).toThrow(cause);
});

test.each([
  ['"Servers": []', 'must be written "servers"'],
  ['"parameters": [{"name": "a", "in": "query", "Required": true}]', 'must be written "required"'],
  ['"requestBody": {"required": "yes"}', "must be true or false"],
])("an operation with %s is skipped", (text, cause) => {
  expect(importOpenApi(withOperation(text), {})).toMatchObject({
    tools: [],
    skipped: [{ reason: expect.stringContaining(cause) }],
  });
});

test("a preview stores nothing, and shows which server would get which secret", async () => {
  const { http, post } = await serve();
  await post("/v1/tools/import", { document, operations: ["get  /orders/*"] });
  const headers = { authorization: "Bearer secret://K" };
  const { body } = await http("POST", "/v1/tools/import/preview", { document, headers });
  expect(body).toMatchObject({
    tools: [
      { name: "getOrder", summary: "Read an order from the café.", exists: true, secrets: ["secret://K"] },
      { name: "put_orders_order-id", exists: false, url: "https://eu.example.com/v1/orders/{{ order-id }}" },
    ],
    destinations: [{ origin: "https://eu.example.com", secrets: ["secret://K"] }],
  });
  expect((await http("GET", "/v1/tools")).body.tools).toHaveLength(1);
});

const servers = [{ url: "https://example.com" }];

test.each([
  [["a"], ["x_a"]],
  [
    ["x_b", "tag:One"],
    ["x_a", "x_b"],
  ],
  [["DELETE *"], ["x_b"]],
])("the choice %j gives %j", (operations, names) => {
  const paths = { "/a": { get: { operationId: "a", tags: ["One"] }, delete: { operationId: "b" }, put: {} } };
  const { tools } = importOpenApi({ openapi: "3.1.0", servers, paths }, { operations, prefix: "x_" });
  expect(tools.map(({ name }) => name)).toEqual(names);
});

test("a secret goes to one origin, even if the document lists no server of its own", () => {
  const at = (url) => ({ get: { servers: [{ url }] } });
  const paths = { "/a": at("https://a.example.com"), "/b": at("https://b.example.com") };
  expect(importOpenApi({ openapi: "3.1.0", paths }, { headers: { "x-key": "secret://K" } })).toMatchObject({
    tools: [{ name: "get_a" }],
    skipped: [{ reason: expect.stringContaining("https://b.example.com, would get your secret") }],
  });
});

test("an operation in another file is followed if the file is given, and is otherwise skipped", () => {
  const main = {
    openapi: "3.0.0",
    servers,
    paths: {
      "/a": { delete: { $ref: "ops/drop%20a.yml" }, put: { $ref: "ops/bad.yml" }, post: { $ref: "ops/empty.yml" } },
    },
    components: { schemas: { $ref: "schemas.yml" } },
  };
  const files = {
    "./ops/drop a.yml": "operationId: drop\nparameters: [$ref: '../shared.yml#/tag']",
    "shared.yml":
      "tag: { name: tag, in: query, required: true, schema: { $ref: '#/Tag' } }\nTag: { $ref: 'main.json#/components/schemas/Word' }",
    "main.json": main,
    "schemas.yml": "Word: { type: string }",
    "ops/bad.yml": "a: [\n",
    "ops/empty.yml": "",
  };
  const reasons = (...words) => words.map((word) => ({ reason: expect.stringContaining(word) }));
  expect(importOpenApi(main, {})).toMatchObject({ tools: [], skipped: reasons("outside", "outside", "outside") });
  expect(importOpenApi(main, { files })).toMatchObject({
    tools: [{ name: "drop", config: { input_schema: { required: ["tag"], $defs: { Word: { type: "string" } } } } }],
    skipped: reasons("ops/bad.yml: line 2", "ops/empty.yml"),
  });
});
