import { createHmac } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringifyJson } from "../../src/lib/json.js";
import { ARGS, SCHEMA } from "./examples.js";
import { asHeader, faultLog, STORES, send } from "./send.js";
import { SLACK_SECRET, startSite } from "./site.js";
import { nearly, objectOf, oddText, SEED, TIMEOUT, tries } from "./values.js";

const rpc = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
const MCP = [
  rpc("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "a", version: "1" } }),
  rpc("tools/list", { cursor: "a" }),
  rpc("tools/call", { name: "lookup", arguments: ARGS, _meta: { progressToken: 1 } }),
  rpc("tools/call", { name: "refund", arguments: ARGS }),
  rpc("tools/call", { name: "onceover_wait", arguments: { action_id: "@@action@@" } }),
  { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } },
];
const LENT = { name: "find", description: "Finds.", inputSchema: SCHEMA, annotations: { readOnlyHint: true } };
const LOAN = { about: "A server", trust_annotations: true, tools: [LENT] };
const REPLY = { id: "1", reply: { kind: "answered", result: { content: [{ type: "text", text: "Found." }] } } };
const CLICK = {
  ...{ type: "block_actions", user: { id: "U1" }, channel: { id: "C1" } },
  actions: [{ action_id: "approve", value: "@@approval@@" }],
};

const AS_CLIENT = { accept: "application/json, text/event-stream" };
const AS_WRAPPER = { ...AS_CLIENT, "onceover-lender": "files/1" };
const HEADERS = ["mcp-session-id", "mcp-protocol-version", "mcp-method", "origin", "accept", "onceover-lender"];

function fromSlack(json) {
  const [body, at] = [`${new URLSearchParams({ payload: json })}`, Math.floor(Date.now() / 1000)];
  const signature = createHmac("sha256", SLACK_SECRET).update(`v0:${at}:${body}`).digest("hex");
  return { body, headers: { "x-slack-request-timestamp": at, "x-slack-signature": `v0=${signature}` } };
}

/** What the OpenAPI document does not describe: a path, valid bodies, how many odd ones, and how they are sent. */
const DOORS = [
  ["/mcp/loan", [LOAN], 15, (body) => ({ body, headers: AS_WRAPPER })],
  ["/mcp/replies", [REPLY], 10, (body) => ({ body, headers: AS_WRAPPER })],
  ["/mcp", MCP, 50, (body) => ({ body, headers: AS_CLIENT })],
  ["/mcp", MCP.slice(1, 3), 10, (body) => ({ body, headers: AS_WRAPPER })],
  ["/v1/channels/slack/callback", [CLICK], 10, fromSlack],
  ["/v1/backup", [{}], 2, (body) => ({ body, headers: {} })],
];

test.each(STORES)(
  `no MCP message, Slack click or backup fails on $store (seed ${SEED})`,
  TIMEOUT,
  async ({ open, salt }) => {
    const site = await startSite(await open());
    const faults = faultLog(site);
    const oddHeaders = objectOf(fc.constantFrom(...HEADERS), oddText.map(asHeader), 1);
    for (const [path, examples, count, wrap] of DOORS) {
      const odd = fc.tuple(nearly(...examples), fc.oneof({ arbitrary: fc.constant({}), weight: 3 }, oddHeaders));
      for (const [given, more] of [...examples.map((one) => [one]), ...fc.sample(odd, tries(count, salt))]) {
        const { body, headers } = wrap(await site.fill(stringifyJson(given)));
        const sent = { method: "POST", path, body, headers: { ...headers, ...more } };
        const reply = await send(site, sent);
        if (!more) expect(reply.status, `${body} ${reply.text}`).toBeLessThan(300);
        faults.check(path, sent, reply, reply.status >= 400 && !reply.text.includes('"error"') && "names no error");
      }
    }
    faults.expectNone();
  },
);
