// What imported tools put on the wire.

import { expect, test } from "vitest";
import { allowing, receiver, serve } from "./support.js";

const FORM = "application/x-www-form-urlencoded";
const TEXT = { type: "string" };
const LIST = { type: "array", items: TEXT };
const MAP = { type: "object" };

/** Imports a document, and gives a way to see the request that each call makes, or else why it failed. */
async function imported(documentFor, settings = {}) {
  const target = await receiver(({ headers }, response) => response.end(headers.authorization));
  const app = await serve(allowing(target));
  await app.post("/v1/secrets", { name: "K", value: "key-0123456789" });
  const document = { servers: [{ url: target.url }], ...documentFor(target) };
  const report = await app.post("/v1/tools/import", { document, ...settings });
  async function send(tool, args) {
    const { error, result } = await app.act(tool, args);
    return error ? { error: error.message } : { ...target.requests.at(-1), result };
  }
  return { report, send };
}

const posting = (operation, version = "3.1.0") =>
  imported(() => ({ openapi: version, paths: { "/": { post: { operationId: "it", ...operation } } } }));
const bodyOf = (type, properties, encoding) => ({
  requestBody: { content: { [type]: { schema: { ...MAP, properties }, encoding } } },
});

test("each parameter is sent in its style", async () => {
  const [list, map] = [["a", "b,c"], { x: 1, y: "é" }];
  const cases = [
    ["query", {}, list, "?v=a&v=b%2Cc"],
    ["query", {}, map, "?x=1&y=%C3%A9"],
    ["query", { explode: false }, list, "?v=a,b%2Cc"],
    ["query", { explode: false }, map, "?v=x,1,y,%C3%A9"],
    ["query", { explode: false }, [], ""],
    ["query", { style: "spaceDelimited" }, list, "?v=a%20b%2Cc"],
    ["query", { style: "pipeDelimited" }, list, "?v=a%7Cb%2Cc"],
    ["query", { style: "pipeDelimited", explode: true }, list, "?v=a&v=b%2Cc"],
    ["query", { style: "deepObject" }, { gt: 5, in: ["a"] }, "?v%5Bgt%5D=5&v%5Bin%5D%5B0%5D=a"],
    ["query", { style: "deepObject" }, 5, "?v=5"],
    ["query", { allowReserved: true }, "a/b:c&d=e", "?v=a/b:c%26d%3De"],
    ["query", { content: { "application/json": {} } }, [1, 2], "?v=%5B1%2C2%5D"],
    ["querystring", { content: { [FORM]: { schema: MAP } } }, { x: [1, 2] }, "?x=1&x=2"],
    ["path", {}, list, "a,b%2Cc"],
    ["path", { explode: true }, map, "x=1,y=%C3%A9"],
    ["path", { style: "label", explode: true }, list, ".a.b%2Cc"],
    ["path", { style: "matrix" }, 5, ";v=5"],
    ["path", { style: "matrix", explode: true }, list, ";v=a;v=b%2Cc"],
    ["header", {}, { x: 1, y: 2 }, "x,1,y,2"],
    ["header", { explode: true }, { x: 1, y: 2 }, "x=1,y=2"],
    ["cookie", { required: true, schema: TEXT }, "a;b", "v=a%3Bb"],
  ];
  const paths = cases.map(([place, more], at) => [
    `/${at}/${place === "path" ? "{v}" : ""}`,
    { get: { operationId: `t${at}`, parameters: [{ name: "v", in: place, ...more }] } },
  ]);
  const { report, send } = await imported(() => ({ openapi: "3.2.0", paths: Object.fromEntries(paths) }));
  expect([report.skipped, report.warnings]).toEqual([[], []]);
  for (const [at, [, , v, expected]] of cases.entries()) {
    const { url, headers } = await send(`t${at}`, { v });
    expect([at, headers.v ?? headers.cookie ?? url.replace(`/${at}/`, "")]).toEqual([at, expected]);
  }
  expect((await send("t6", { v: ["a|b"] })).error).toContain("separates its items");
  expect((await send("t8", { v: { "a][b": 1 } })).error).toContain("square bracket");
  for (const v of [[], [".."]]) expect((await send("t13", { v })).error).toContain("URL's path");
});

test("a form's fields follow its encoding, and an object that has none is JSON", async () => {
  const deep = { style: "deepObject", explode: true };
  const properties = { metadata: MAP, lines: { type: "array" }, ids: LIST, tags: LIST, note: MAP, more: MAP };
  const encoding = { metadata: deep, lines: deep, ids: { explode: false }, more: { style: "form" } };
  const { send } = await posting(bodyOf(FORM, properties, encoding));
  const body = {
    metadata: { order: "7" },
    lines: [{ sku: "a" }, { sku: "b&" }],
    ids: ["1", "2"],
    tags: ["x", "y"],
    note: { a: 1 },
  };
  expect((await send("it", { body })).body).toBe(
    "metadata[order]=7&lines[0][sku]=a&lines[1][sku]=b%26&ids=1,2&tags=x&tags=y&note=%7B%22a%22%3A1%7D",
  );
  expect((await send("it", { body: { amount: 1, more: { amount: 9 } } })).error).toContain("names another field");
});

test("a multipart form sends its text, and takes no file", async () => {
  const file = { ...TEXT, format: "binary" };
  const { report, send } = await posting(bodyOf("multipart/form-data", { to: LIST, file, data: MAP }));
  const { headers, body } = await send("it", { body: { to: ["a\r\n--x", "é"], data: { a: 1 } } });
  expect([...(await new Response(body, { headers }).formData())].flat()).toEqual([
    "to",
    "a\r\n--x",
    "to",
    "é",
    "data",
    '{"a":1}',
  ]);
  expect(report.warnings[0].reason).toContain('"file" is a file');
  expect((await send("it", { body: { file: "x" } })).error).toContain("file");
});

test("a body of text is sent as it is", async () => {
  const { send } = await posting({ requestBody: { content: { "text/markdown": {} } } });
  expect(await send("it", { body: '# "A"' })).toMatchObject({
    body: '# "A"',
    headers: { "content-type": "text/markdown" },
  });
});

test("a schema takes what its authors meant it to", async () => {
  const properties = {
    state: { ...TEXT, enum: ["open"], nullable: true },
    owner: { nullable: true, allOf: [MAP] },
    item: { allOf: [{ properties: { id: { readOnly: true } } }, { required: ["id"] }] },
    pet: { oneOf: [MAP, { required: ["kind"] }], discriminator: { propertyName: "kind" } },
  };
  const { send } = await posting(bodyOf("application/json", properties), "3.0.3");
  const body = { state: null, owner: null, item: {}, pet: { kind: "cat" } };
  expect((await send("it", { body })).body).toBe(JSON.stringify(body));
});

test("Swagger 2 gives its server, lists, body, form and key", async () => {
  const ids = (name, more) => ({ name, in: "query", ...LIST, ...more });
  const { send } = await imported(
    ({ host }) => ({
      ...{ swagger: "2.0", host, basePath: "/v2", schemes: ["http"], security: [{ key: [] }] },
      securityDefinitions: { key: { type: "apiKey", in: "header", name: "X-Key" } },
      definitions: { Pet: { ...MAP, required: ["name"] } },
      paths: {
        "/pets": {
          get: {
            parameters: [ids("a"), ids("b", { collectionFormat: "multi" }), ids("c", { collectionFormat: "tsv" })],
          },
          put: { parameters: [{ name: "pet", in: "body", required: true, schema: { $ref: "#/definitions/Pet" } }] },
          post: {
            parameters: [ids("a", { in: "formData", required: true }), { name: "n", in: "formData", type: "integer" }],
          },
        },
      },
    }),
    { credentials: { key: "secret://K" } },
  );
  const two = ["1", "2"];
  expect(await send("get_pets", { a: two, b: two, c: two })).toMatchObject({
    url: "/v2/pets?a=1,2&b=1&b=2&c=1%092",
    headers: { "x-key": "key-0123456789" },
  });
  expect((await send("put_pets", { body: { name: "Rex" } })).body).toBe('{"name":"Rex"}');
  expect((await send("put_pets", { body: {} })).error).toContain("name");
  expect(await send("post_pets", { body: { a: two, n: 3 } })).toMatchObject({
    body: "a=1,2&n=3",
    headers: { "content-type": FORM },
  });
});

test("OpenAPI 3.2 gives QUERY and shared media types, and says which methods it cannot", async () => {
  const query = { requestBody: { content: { "application/json": { $ref: "#/components/mediaTypes/Search" } } } };
  const { report, send } = await imported(() => ({
    openapi: "3.2.0",
    components: { mediaTypes: { Search: { schema: { required: ["q"] } } } },
    paths: { "/a": { query, additionalOperations: { COPY: {} } } },
  }));
  expect(report).toMatchObject({ tools: [{ side_effect: "read" }], skipped: [{ operation: "COPY /a" }] });
  expect(await send("query_a", { body: { q: 1 } })).toMatchObject({ method: "QUERY", body: '{"q":1}' });
  expect((await send("query_a", { body: {} })).error).toContain("q");
});

test("each credential goes where its scheme says, and only with the operations that ask for it", async () => {
  const securitySchemes = {
    token: { type: "http", scheme: "Bearer" },
    oauth: { type: "oauth2" },
    basic: { type: "http", scheme: "basic" },
    query: { type: "apiKey", in: "query", name: "sig" },
    cookie: { type: "apiKey", in: "cookie", name: "sid" },
    other: { type: "apiKey", in: "header", name: "x-other" },
  };
  const needs = (...ways) => ({
    get: { security: ways.map((way) => Object.fromEntries(way.map((name) => [name, []]))) },
  });
  const paths = {
    "/usual": { get: {} },
    "/open": needs(),
    "/either": needs([], ["other"], ["oauth"]),
    "/both": { ...needs(["query", "cookie"]), parameters: [{ name: "sig", in: "query", required: true }] },
    "/basic": needs(["basic"]),
    "/lacking": needs(["other", "token"]),
  };
  const K = "secret://K";
  const { report, send } = await imported(
    () => ({ openapi: "3.1.0", security: [{ token: [] }], components: { securitySchemes }, paths }),
    { credentials: { token: K, oauth: K, basic: `al:${K}`, query: K, cookie: K } },
  );
  const sent = [];
  for (const { name } of report.tools) {
    const { url, headers, result } = await send(name, {});
    sent.push([url, headers.authorization ?? headers.cookie]);
    // The receiver echoes the header.
    if (headers.authorization) expect(result.body).toContain("[redacted]");
  }
  expect(sent).toEqual([
    ["/usual", "Bearer key-0123456789"],
    ["/open", undefined],
    ["/either", "Bearer key-0123456789"],
    ["/both?sig=key-0123456789", "sid=key-0123456789"],
    ["/basic", `Basic ${btoa("al:key-0123456789")}`],
    ["/lacking", undefined],
  ]);
  expect(report.warnings).toEqual([
    { operation: "GET /lacking", reason: expect.stringContaining('"other" with "token"') },
  ]);
});
