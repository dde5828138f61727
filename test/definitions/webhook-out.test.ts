import { expect, test } from "vitest";
import { receiver, serve } from "./support.js";

const SECRET = "hook-0123456789";

async function start(target, config) {
  const node = { url: `${target.url}/hook`, headers: { authorization: "Bearer secret://HOOK" }, body: { n: 1 } };
  const nodes = [
    { id: "send", type: "webhook_out", config: node },
    { id: "end", type: "end", config: {} },
  ];
  const workflows = { notify: { id: "notify", entry_node: "send", nodes, edges: [{ source: "send", target: "end" }] } };
  const app = await serve({ ...config, workflows });
  await app.post("/v1/secrets", { name: "HOOK", value: SECRET });
  return { app, run: await app.post("/v1/runs?wait=30", { workflow_id: "notify", input: "Go." }) };
}

test("only secret_headers is resolved, even after an edit", async () => {
  const target = await receiver();
  const { app, run } = await start(target, { allowed_hosts: [target.host] });
  const [{ args }] = await app.pending(run);
  const edited = { ...args, headers: { "x-note": "secret://HOOK" }, body: "secret://HOOK" };
  expect((await app.decide(run, { decision: "edit", args: edited })).status).toBe("done");
  expect(target.requests).toMatchObject([
    { body: '"secret://HOOK"', headers: { authorization: `Bearer ${SECRET}`, "x-note": "secret://HOOK" } },
  ]);
});

test.each(["url", "secret_headers"])("an edit of %s cannot send a secret elsewhere", async (key) => {
  const [target, other] = [await receiver(), await receiver()];
  const { app, run } = await start(target, { allowed_hosts: [target.host, other.host] });
  await app.secrets.update("HOOK", { add_origins: [other.url] });
  const [{ args }] = await app.pending(run);
  const change = { url: other.url, secret_headers: { "x-echo": "secret://HOOK" } };
  await app.decide(run, { decision: "edit", args: { ...args, [key]: change[key] } });
  expect((await app.actionsOf(run))[0].error.message).toContain("an edit cannot change");
  expect(target.connections + other.connections).toBe(0);
});

test("it passes the guard before anyone is asked", async () => {
  const target = await receiver();
  const { app, run } = await start(target, {});
  expect(await app.actionsOf(run)).toMatchObject([{ status: "failed", error: { code: "check_failed" } }]);
  expect(target.connections).toBe(0);
});

test("no listing, glob, lone run or definition reaches it", async () => {
  const app = await serve({ agents: { desk: { model: "fake:Hi", tools: ["*"] } } });
  expect((await app.http("GET", "/v1/tools")).body.tools).toEqual([]);
  expect((await app.http("GET", "/v1/agents/desk/tools")).body.tools).toEqual([]);
  expect((await app.http("POST", "/v1/runs", { tool: "webhook_out", args: {} })).status).toBe(404);
  const agent = { name: "a", config: { model: "fake:Hi", tools: ["webhook_out"] } };
  expect((await app.http("POST", "/v1/agents", agent)).status).toBe(422);
  const tool = { name: "webhook_out", config: { method: "GET", url: "https://example.com" } };
  expect((await app.http("POST", "/v1/tools", tool)).status).toBe(422);
});
