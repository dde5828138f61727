import { expect, test } from "vitest";
import { counting, deferred, desk, startOnceover } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

async function refusalOf(response) {
  return [response.status, response.headers.get("retry-after"), (await response.json()).error.details.limit];
}

test("a workspace with too many streams and waits is refused more at each door, and can still read and decide", async () => {
  const gate = deferred();
  const [pay, payments] = counting("pay", { execute: () => gate.promise });
  const app = await startTeam(desk([pay], ["Hello."], { limits: { open_streams: 2 } }));
  const { send, http } = app.operator;
  const waiting = await app.call("pay");
  const feeds = [await send("GET", "/v1/events"), await send("GET", "/v1/events")];

  for (const request of [
    ["GET", "/v1/events"],
    ["GET", `/v1/runs/${waiting.id}?wait=60`],
    ["POST", "/v1/runs", { tool: "pay", stream: true }],
    ["POST", "/v1/chat/completions", { model: "desk", messages: [{ role: "user", content: "Go." }] }],
    ["POST", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "pay" } }],
  ]) {
    expect(await refusalOf(await send(...request)), request[1]).toEqual([429, "5", "open_streams"]);
  }
  expect((await http("GET", "/v1/runs")).body.runs).toHaveLength(1);
  const [{ id }] = await app.pending(waiting);
  expect((await http("POST", `/v1/approvals/${id}/decision?wait=3600`, { decision: "approve" })).status).toBe(200);
  await expect.poll(() => payments).toHaveLength(1);
  const others = await (await app.stranger()).send("GET", "/v1/events");
  expect(others.status).toBe(200);

  await feeds[0].body.cancel();
  const held = http("GET", `/v1/runs/${waiting.id}?wait=60`);
  await expect.poll(async () => (await http("GET", "/v1/runs/run_none?wait=1")).status).toBe(429);
  gate.resolve("paid");
  expect((await held).body.status).toBe("done");
  for (const _ of [1, 2]) {
    const chat = { model: "desk", stream: true, messages: [{ role: "user", content: "Go." }] };
    expect(await (await send("POST", "/v1/chat/completions", chat)).text()).toContain("Hello.");
  }
});

test("a thousand streams may be open by default", async () => {
  const { operator } = await startTeam({});
  const feeds = await Promise.all(Array.from({ length: 1000 }, () => operator.send("GET", "/v1/events")));
  expect(feeds.filter(({ ok }) => ok)).toHaveLength(1000);
});

test("while the store is slow, requests past the bound are refused, and outcomes are not", async () => {
  let stall = null;
  const wrapStore = (store) => ({
    ...store,
    async commit(...given) {
      await stall?.promise;
      return store.commit(...given);
    },
  });
  const gate = deferred();
  const [pay, payments] = counting("pay", { execute: () => gate.promise });
  const app = await startOnceover({ tools: [pay], limits: { queued_changes: 2 } }, { wrapStore });
  const runs = [];
  for (const n of [0, 1, 2, 3, 4, 5]) runs.push(await app.call("pay", { n }));
  const { approvals } = await app.approvals.list({ status: "pending" });
  const approve = ({ id }) => app.approvals.decide(id, { decision: "approve" });
  for (const approval of approvals.slice(0, 3)) await approve(approval);
  await expect.poll(() => payments).toHaveLength(3);

  stall = deferred();
  const refused = [];
  const note = ({ code, details }) => refused.push([code, details.limit]);
  const starts = [1, 2, 3].map(() => app.runs.create({ tool: "pay" }).catch(note));
  await expect.poll(() => refused).toHaveLength(1);
  const decisions = approvals.slice(3).map((approval) => approve(approval).catch(note));
  await expect.poll(() => refused).toHaveLength(2);
  gate.resolve("paid");
  stall.resolve();
  await Promise.all([...starts, ...decisions]);

  expect(refused).toEqual(Array(2).fill(["rate_limited", "queued_changes"]));
  const statuses = await Promise.all(runs.map(async ({ id }) => (await app.runs.wait(id)).status));
  expect([statuses, payments.length]).toEqual([["done", "done", "done", "done", "done", "waiting"], 5]);
  expect((await app.runs.list()).runs).toHaveLength(8);
});
