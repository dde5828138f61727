import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { openApiDocument } from "../../src/http/openapi.js";
import { isJsonObject, stringifyJson } from "../../src/lib/json.js";
import { BODIES } from "./examples.js";
import { asHeader, faultLog, inUrl, STORES, send } from "./send.js";
import { HOOK_SECRET, startSite } from "./site.js";
import { fitting, nearly, objectOf, oddText, SEED, TIMEOUT, tries } from "./values.js";

const { paths, components } = openApiDocument("");
const OPERATIONS = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
);

/** What fills a path's parameter, by the words before it. The first that fits is taken. */
const IN_PATH = [
  [/runs\/\{id\}\/workflow/, "@@flowRun@@"],
  [/guard\/calls/, "@@guarded@@"],
  [/debug/, "@@runner@@"],
  [/projects\/\{id\}\/run/, "@@project@@"],
  [/me\/secrets/, "@@mySecrets@@"],
  [/mcp-servers|sign-ins/, "@@mcpServers@@"],
  [/api-keys/, "@@key@@"],
  [/models/, "desk"],
  [/channels/, "slack"],
  [/plugins/, "probe"],
  [/(agents|tools|providers|secrets)/, "@@$1@@"],
  [/(\w+)s\/\{/, "@@$1@@"],
];
const WORDS = {
  ...{ agent: "desk", author: "test", chat: "@@chat@@", version: "1", workflow_id: "@@workflow@@", tool: "refund" },
  ...{ run_id: "@@run@@", parent_id: "@@run@@", cursor: "@@run@@", thread_id: "@@thread@@", base_url: "@@mock@@" },
  ...{ approval_id: "@@approval@@", email: "@@email@@", name: "@@name@@", password: "a password for tests" },
  ...{ since: "2020-01-01", until: "2999-01-01T00:00:00+01:00", after: "1", api_workflow_id: "@@workflow@@" },
};
const wordsFor = (key) => fc.constant(WORDS[key] ?? "some words");

function realIdIn(path, name) {
  if (name !== "name" && WORDS[name]) return WORDS[name];
  const [pattern, id] = IN_PATH.find(([one]) => one.test(path));
  return id.replace("$1", pattern.exec(path)[1]);
}

const mostly = (usual, odd, weight = 5) => fc.oneof({ arbitrary: usual, weight }, odd);
const ACTOR = { id: "u1", email: "u1@example.com", attributes: { plan: "gold" } };
const oddHeaders = fc.oneof(
  fc.record({ "idempotency-key": fc.oneof(fc.constant("again"), oddText) }),
  fc.record({ "onceover-actor": fc.oneof(nearly(ACTOR), fc.constant(ACTOR)).map(stringifyJson) }),
  objectOf(fc.constantFrom("last-event-id", "authorization", "content-type", "x-stainless-retry-count"), oddText),
);

function bodiesOf({ operationId, requestBody }) {
  if (!requestBody) return fc.constant(undefined);
  const fromSchema = fitting(requestBody.content["application/json"].schema, wordsFor);
  const examples = BODIES[operationId];
  const bodies = (examples ? mostly(nearly(...examples), fromSchema, 3) : fromSchema).map((one) => stringifyJson(one));
  return mostly(bodies, oddText, 30);
}

function requestsOf(operation) {
  const [inPath, inQuery] = ["path", "query"].map((place) => operation.parameters.filter((one) => one.in === place));
  const properties = Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema]));
  const real = Object.fromEntries(inPath.map(({ name }) => [name, realIdIn(operation.path, name)]));
  const ids = Object.entries(real).map(([name, id]) => [name, mostly(fc.constant(id), oddText, 3)]);
  const query = fitting({ properties }, wordsFor);
  const odd = fc.record({
    ids: fc.record(Object.fromEntries(ids)),
    query: operation.requestBody ? mostly(fc.constant({}), query) : query,
    headers: mostly(fc.constant({}), oddHeaders, 3),
    body: bodiesOf(operation),
  });
  const valid = (BODIES[operation.operationId] ?? []).map((body) => [
    { ids: real, headers: {}, body: stringifyJson(body) },
  ]);
  return { odd, valid: valid.flat() };
}

async function build(site, { method, path, operationId }, { ids, query, headers, body }) {
  const search = Object.entries(isJsonObject(query) ? query : {}).map((pair) => pair.map(inUrl).join("="));
  const target = `${path.replaceAll(/\{(\w+)\}/g, (_all, name) => inUrl(ids[name]))}?${search.join("&")}`;
  // A project runs the workflow that was first saved in it.
  if (operationId === "projects.run") await site.fill("@@workflow@@");
  const sent = {
    method,
    path: await site.fill(target.slice(0, 9000)),
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, asHeader(value)])),
    body: body && (await site.fill(body)),
  };
  if (operationId !== "hooks.deliver") return sent;
  const [id, at] = [sent.headers["idempotency-key"]?.trim() ?? (await site.fill("@@name@@")), new Date()];
  const signature = new Webhook(HOOK_SECRET).sign(id, at, sent.body ?? "");
  const signed = { "webhook-id": id, "webhook-timestamp": Math.floor(at / 1000), "webhook-signature": signature };
  return { ...sent, headers: signed };
}

/** How a reply differs from what the document says of it. */
function misfitOf({ responses, path }, { status, type, text }) {
  if (status === 204 || type?.startsWith("text/event-stream")) return undefined;
  const { schema } = responses[status < 400 ? status : "default"]?.content["application/json"] ?? {};
  // An id such as ".." or "" leads to another route.
  if (!schema || type !== "application/json") return `an undocumented reply of type ${type}`;
  const { errors } = new Validator(structuredClone({ ...schema, components }), "2020-12").validate(JSON.parse(text));
  return errors.length > 0 ? `${path}: ${errors.at(-1).instanceLocation} ${errors.at(-1).error}` : undefined;
}

const leadsElsewhere = ({ ids }) => Object.values(ids).some((id) => /^\.{0,2}$/.test(id));

test.for(STORES)(
  `no request fails or hangs on $store (seed ${SEED})`,
  TIMEOUT,
  async ({ open, salt }, { annotate }) => {
    const site = await startSite(await open());
    const faults = faultLog(site);
    const [reached, refused] = [new Set(), []];
    let count = 0;
    // These two change what every later request is allowed, so they come last.
    const isLate = ({ operationId }) => Number(/^(policy|budget|plugins)\.set/.test(operationId));
    for (const [index, operation] of OPERATIONS.toSorted((a, b) => isLate(a) - isLate(b)).entries()) {
      site.renew();
      const name = operation.operationId;
      const { odd, valid } = requestsOf(operation);
      for (const given of [...valid, ...fc.sample(odd, tries(valid.length > 0 ? 12 : 4, salt + index))]) {
        const sent = await build(site, operation, given);
        const reply = await send(site, sent);
        count++;
        faults.check(name, sent, reply, reply.status < 500 && !leadsElsewhere(given) && misfitOf(operation, reply));
        if (reply.status < 300) reached.add(name);
        else if (given === valid[0]) refused.push(`${name}: ${reply.text}`);
        if (reply.status < 300 && sent.method !== "GET") site.renew();
      }
    }
    await annotate(`${count} requests, and ${reached.size} of ${OPERATIONS.length} operations succeeded at least once`);
    faults.expectNone();
    expect(refused).toEqual([]);
    expect(reached.size).toBeGreaterThan(OPERATIONS.length * 0.7);
  },
);
