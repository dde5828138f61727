import fc from "fast-check";
import { expect, test } from "vitest";
import { buildRequest } from "../../src/adapters/tools/http/request.js";
import { STORED_SCHEMAS } from "../../src/catalogue/stored-definitions.js";
import { allowing, json, pathsOf, receiver, serve, takes } from "./support.js";

async function withTool(tool, answer, config = {}) {
  const target = await receiver(answer);
  const app = await serve({ ...allowing(target), ...config });
  const definition = { method: "POST", ...tool, url: target.url + (tool.url ?? "/") };
  await app.define("tools", "it", definition);
  return { app, target, definition };
}

test("each argument lands in its place, and a write carries our key", async () => {
  const { app, target } = await withTool({
    url: "/orders/{{ id }}/refunds?note={{note}}",
    query: { tag: "{{ tags }}", page: "{{ page }}" },
    headers: { "x-who": "agent {{ who.name }}", "x-page": "{{ page }}", cookie: "who={{ note }}" },
    body: { amount: "{{ amount }}", memo: "for {{ note }}", page: "{{ page }}" },
    input_schema: takes("id", "note", "tags", "page", "who", "amount"),
  });
  const args = { id: "a/b?c#d", note: 'x&y=";z', tags: [1, "b c"], who: { name: "Al" }, amount: 2n ** 64n };
  expect(await app.act("it", args)).toMatchObject({
    side_effect: "write",
    result: { status: 200, body: { ok: true } },
  });
  const [{ url, headers, body }] = target.requests;
  expect(url).toBe("/orders/a%2Fb%3Fc%23d/refunds?note=x%26y%3D%22%3Bz&tag=1&tag=b%20c");
  expect(body).toBe('{"amount":18446744073709551616,"memo":"for x&y=\\";z"}');
  expect(headers).toMatchObject({ "x-who": "agent Al", cookie: "who=x%26y%3D%22%3Bz" });
  expect(headers["idempotency-key"]).toMatch(/^\w{32}$/);
  expect(headers).not.toHaveProperty("x-page");
});

test("no text changes the shape of a request", () => {
  const config = STORED_SCHEMAS.tool.parse({
    method: "POST",
    url: "https://api.example.com/a/{{x}}/b?q={{x}}",
    query: { r: "<{{x}}>" },
    body: { text: "<{{x}}>" },
  });
  const unit = fc.constantFrom(..."./\\?#&=%@:\"' é\n\0", "%2e", "..", "{{x}}", "secret://K", "$&");
  const property = fc.property(fc.string({ unit, minLength: 1 }), (x) => {
    const build = () => buildRequest(config, { args: { x }, secrets: new Map([["secret://K", "leaked"]]) });
    if (x.split(/[/\\]/).some((part) => /^(\.|%2e){1,2}$/.test(part))) return void expect(build).toThrow("path");
    const { url, body } = build();
    expect([url.origin, url.hash]).toEqual(["https://api.example.com", ""]);
    expect(url.pathname.split("/").map(decodeURIComponent)).toEqual(["", "a", x, "b"]);
    expect([...url.searchParams].flat()).toEqual(["q", x, "r", `<${x}>`]);
    expect(JSON.parse(body)).toEqual({ text: `<${x}>` });
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test.each([{ a: "..", b: "b" }, { a: "", b: "b" }, { b: "b" }, { a: "a", b: "b", h: "x\r\nx-admin: 1" }])(
  "the arguments %j are refused before anyone is asked",
  async (args) => {
    const tool = { url: "/{{a}}/{{b}}", headers: { "x-h": "{{h}}" }, input_schema: takes("a", "b", "h") };
    const { app, target } = await withTool(tool, undefined, { policy: {} });
    expect(await app.act("it", args)).toMatchObject({ status: "failed", error: { code: "invalid_arguments" } });
    expect(target.connections).toBe(0);
  },
);

test.each([
  ["a private address", { allowed_hosts: [] }, {}, "allowed_hosts"],
  ["a missing secret", {}, { authorization: "Bearer secret://ABSENT" }, "There is no secret"],
])("a call with %s fails before anyone is asked", async (_, config, headers, cause) => {
  const { app, target, definition } = await withTool({ headers }, undefined, { ...config, policy: {} });
  await app.define("tools", "named", { ...definition, url: `http://localhost:${target.port}/` });
  for (const tool of ["it", "named"])
    expect(await app.act(tool)).toMatchObject({ status: "failed", error: { message: expect.stringContaining(cause) } });
  expect([(await app.approvals.list()).approvals, target.connections]).toEqual([[], 0]);
});

test("with no body, the other arguments are sent, as JSON or as a form", async () => {
  const { app, target } = await withTool({ url: "/{{id}}", input_schema: takes("id", "n") });
  await app.act("it", { id: 1, n: "a&b" });
  await app.http("PATCH", "/v1/tools/it", { config: { body_type: "form" } });
  await app.act("it", { id: 1, n: "a&b" });
  expect(target.requests.map(({ headers, body }) => [headers["content-type"], body])).toEqual([
    ["application/json", '{"n":"a&b"}'],
    ["application/x-www-form-urlencoded", "n=a%26b"],
  ]);
});

test.each([
  [204, "succeeded"],
  [400, "failed"],
  [429, "failed"],
  [408, "uncertain"],
  [500, "uncertain"],
  [303, "uncertain"],
  [307, "uncertain"],
  ["a hang-up", "uncertain"],
])("a write that is answered with %s is %s, and was sent once", async (status, expected) => {
  const { app, target } = await withTool({}, (_, response) =>
    typeof status === "number" ? response.writeHead(status, { location: "/next" }).end() : response.destroy(),
  );
  expect((await app.act("it")).status).toBe(expected);
  expect(target.requests).toHaveLength(1);
});

test.each([
  [500, "succeeded", 2],
  [307, "uncertain", 1],
])("inside its key's window, a write that got %i ends %s after %i sends", async (status, expected, sends) => {
  const statuses = [status];
  const { app, target } = await withTool({ idempotent_for_seconds: 86_400 }, (_, response) =>
    response.writeHead(statuses.shift() ?? 200, { location: "/next" }).end(),
  );
  const { id } = await app.act("it");
  app.clock.advance(60_000);
  await expect.poll(async () => (await app.actions.get(id)).status).toBe(expected);
  expect(target.requests).toHaveLength(sends);
  expect(new Set(target.requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
});

test("a write whose response breaks off has still succeeded", async () => {
  const { app } = await withTool({}, (_, response) => response.write("par", () => response.socket.end()));
  expect(await app.act("it")).toMatchObject({
    status: "succeeded",
    result: { body: expect.stringContaining("broke off") },
  });
});

test("a read follows redirects, and its headers stay with their origin", async () => {
  const other = await receiver();
  const first = await receiver(({ url }, response) =>
    response.writeHead(302, { location: url === "/" ? "/same" : url === "/loop" ? url : other.url }).end(),
  );
  const app = await serve(allowing(first, other));
  await app.post("/v1/secrets", { name: "K", value: "key-0123456789" });
  await app.define("tools", "it", { method: "get", url: first.url, headers: { "x-custom": "secret://K" } });
  expect(await app.act("it")).toMatchObject({ side_effect: "read", status: "succeeded" });
  const seen = [...first.requests, ...other.requests].map(
    ({ headers }) => headers["x-custom"] ?? headers["idempotency-key"],
  );
  expect(seen).toEqual(["key-0123456789", "key-0123456789", undefined]);
  await app.define("tools", "loop", { method: "GET", url: `${first.url}/loop` });
  expect((await app.act("loop")).error.code).toBe("redirected");
});

test("in a form or a query, an object is written with brackets", async () => {
  const { app, target } = await withTool({
    body_type: "form",
    query: { when: "{{ when }}" },
    input_schema: takes("when", "metadata", "lines"),
  });
  await app.act("it", { when: { gt: 1 }, metadata: { order: "7" }, lines: [{ sku: "a" }] });
  expect(target.requests).toMatchObject([{ url: "/?when%5Bgt%5D=1", body: "metadata[order]=7&lines[0][sku]=a" }]);
});

test("a response is read as its Content-Type says", async () => {
  const cases = [
    ["application/pdf", "%PDF-1.4", "[Not shown: 8 bytes of application/pdf, which is not text.]"],
    ["", Buffer.from([0xff, 0xd8, 1]), "[Not shown: 3 bytes of data, which is not text.]"],
    ["application/octet-stream", "é", "é"],
    ["image/svg+xml", "<svg/>", "<svg/>"],
    ["text/csv; charset=ISO-8859-1", Buffer.from("é", "latin1"), "é"],
    ["text/plain; charset=unheard-of", "é", "é"],
    ['Application/Problem+JSON; charset="utf-16le"', Buffer.from('\ufeff["é"]', "utf16le"), ["é"]],
  ];
  const { app, target } = await withTool({ method: "GET" }, (_, response) => {
    const [type, bytes] = cases[target.requests.length - 1];
    response.writeHead(200, { "content-type": type }).end(bytes);
  });
  for (const [, , body] of cases) expect((await app.act("it")).result).toEqual({ status: 200, body });
});

test("a result has the headers that lead on, and no others", async () => {
  const headers = { link: '</?page=2>; rel="next"', location: "/orders/7", "x-next-page": "2" };
  const { app } = await withTool({}, (_, response) =>
    response.writeHead(201, { ...headers, "set-cookie": "a=b" }).end(),
  );
  expect((await app.act("it")).result).toEqual({ status: 201, headers, body: null });
});

test("an endless response is cut", async () => {
  const pour = (response) => response.write("x".repeat(8192), (error) => error || pour(response));
  const { app } = await withTool({}, (_, response) => pour(response), { limits: { tool_result_bytes: 1000 } });
  const { status, result } = await app.act("it");
  expect([status, result.body]).toEqual(["succeeded", expect.stringMatching(/^x{872}\n\[Cut: /)]);
});

test("a call that waited while its tool was edited is asked about again", async () => {
  const { app, target, definition } = await withTool({ url: "/small" }, (_, response) => json(response, {}), {
    policy: {},
  });
  const run = await app.call("it");
  expect((await app.pending(run))[0].preview).toContain(`POST ${target.url}/small`);
  await app.http("PUT", "/v1/tools/it", { config: { ...definition, headers: { "x-size": "large" } } });
  expect((await app.decide(run)).status).toBe("waiting");
  expect(target.requests).toEqual([]);
  expect((await app.decide(run)).status).toBe("done");
});

test.each([
  [{ url: "https://{{ a }}.example.com/" }, "url"],
  [{ url: "https://example.com{{ a }}" }, "url"],
  [{ url: "{{ a }}" }, "url"],
  [{ url: "file:///tmp/x" }, "url"],
  [{ url: "https://example.com/?{{ a }}" }, "url"],
  [{ url: "https://example.com/{{ b }}" }, "url"],
  [{ url: "https://example.com/{{ a" }, "url"],
  [{ headers: { Host: "{{ a }}" } }, "headers.Host"],
  [{ headers: { "x-a": `$\{HOME}` } }, "headers"],
  [{ body: '{"a": "{{ a }}"}' }, "body"],
  [{ encoding: { query: { b: { style: "form" } } } }, "encoding.query.b"],
  [{ encoding: { body: { a: { style: "form" } } } }, "encoding.body"],
  [{ method: "GET" }, "input_schema.properties.a"],
  [{ input_schema: { type: "array" } }, "input_schema"],
])("the definition %j is refused at %s", async (change, path) => {
  const config = { method: "POST", url: "https://example.com/", input_schema: takes("a"), ...change };
  expect(pathsOf(await (await serve()).http("POST", "/v1/tools", { name: "it", config }))).toEqual([`config.${path}`]);
});
