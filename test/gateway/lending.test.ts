import { join } from "node:path";
import { expect, test } from "vitest";
import { eventsOf } from "../../src/cli/mcp/remote.js";
import { digest } from "../../src/lib/digest.js";
import { API_KEY, CACHE_MODES, counting, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { project } from "../support/server.js";
import { startTeam } from "../support/team.js";
import { tempFolder } from "../support/temp.js";
import { factsOf, inProcess, textOf } from "./clients.js";
import { example } from "./processes.js";

const TOOLS = [
  { name: "pay", inputSchema: { type: "object" } },
  { name: "balance", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } },
];

/** A wrapper's side of the connection, by hand. */
async function lend(onceover, { about = "A bank", key = API_KEY, id = "1", destination = undefined } = {}) {
  const leaving = new AbortController();
  const headers = { authorization: `Bearer ${key}`, "onceover-lender": `bank/${id}` };
  const post = (part, body) => {
    const init = { method: "POST", headers, body: JSON.stringify(body), signal: leaving.signal };
    // Kept, since a request that is collected stops following its signal.
    requests.push(new Request(`http://onceover.test/mcp/${part}`, init));
    return onceover.fetch(requests.at(-1));
  };
  const requests = [];
  const offered = await post("loan", { about, destination, trust_annotations: true, tools: TOOLS });
  if (!offered.ok) throw new Error(await offered.text());
  const orders = eventsOf(await post("orders", { about_digest: digest(about), destination }));
  const next = async () => (await orders.next()).value;
  expect((await next()).type).toBe("ready");
  const claim = ({ data }) => onceover.guard.claim(data.id, { claim_id: `claim-of-${id}` });
  const report = ({ data }) => onceover.guard.report(data.id, { outcome: "succeeded", result: "Paid." });
  return { next, claim, leave: () => leaving.abort(), reply: (order) => claim(order).then(() => report(order)) };
}

test.each(CACHE_MODES)("a write waits for its lender, and a read does not ($mode)", async ({ warmRuns }) => {
  const onceover = await startOnceover({}, { warmRuns });
  (await lend(onceover)).leave();
  expect((await onceover.call("bank.balance")).error.message).toContain("is away");
  const run = await onceover.decide(await onceover.call("bank.pay"));
  expect(run.waiting_on.map(({ kind }) => kind)).toEqual(["tool"]);

  const bank = await lend(onceover);
  await bank.reply(await bank.next());
  expect((await onceover.runs.wait(run.id)).output).toBe("Paid.");
});

test("a call that was approved for one command is asked about again for another", async () => {
  const onceover = await startOnceover({});
  (await lend(onceover)).leave();
  const run = await onceover.decide(await onceover.call("bank.pay"));
  const other = await lend(onceover, { about: "Another bank" });
  expect(await other.claim(await other.next())).toMatchObject({ next: "wait", status: "pending" });
  expect((await onceover.pending(run)).map(({ preview }) => preview)).toEqual(["Another bank"]);
  await expect(lend(onceover)).rejects.toThrow("taken by a wrapper with another command");
});

test("a call that was approved for one folder or environment is asked about again for another", async () => {
  const onceover = await startOnceover({});
  (await lend(onceover, { destination: "staging" })).leave();
  const run = await onceover.decide(await onceover.call("bank.pay"));
  const live = await lend(onceover, { destination: "live" });
  const order = await live.next();
  expect(order).toMatchObject({ type: "claim", data: { was_approved: true } });
  await live.claim(order);
  await expect.poll(() => onceover.pending(run)).toHaveLength(1);
  expect(await onceover.actionsOf(run)).toMatchObject([{ attempt_count: 0 }]);
});

test("a call that a connected wrapper does not claim is never sent: a read fails, and a write waits", async () => {
  const onceover = await startOnceover({ policy: { write_policy: "allow_all" } });
  const bank = await lend(onceover);
  const read = await onceover.call("bank.balance", {}, { wait: 0 });
  await bank.next();
  const write = await onceover.call("bank.pay", {}, { wait: 0 });
  const order = await bank.next();
  await expect
    .poll(() => onceover.runs.journal(write.id).then(({ facts }) => facts.at(-1).type))
    .toBe("action.caller_wanted");
  onceover.clock.advance(11_000);
  expect((await onceover.runs.wait(read.id)).error.code).toBe("tool_unavailable");
  expect((await onceover.runs.wait(write.id)).waiting_on).toMatchObject([{ kind: "tool" }]);
  await bank.reply(order);
  expect((await onceover.runs.wait(write.id)).output).toBe("Paid.");
});

test("a run's metadata does not choose among lenders", async () => {
  const onceover = await startOnceover({ policy: { write_policy: "allow_all" } });
  const lenders = [await lend(onceover, { id: "first" }), await lend(onceover, { id: "latest" })];
  await onceover.call("bank.pay", {}, { wait: 0, metadata: { wrapper: "first" } });
  const [nth, order] = await Promise.race(lenders.map(async ({ next }, nth) => [nth, await next()]));
  await lenders[nth].reply(order);
  expect(nth).toBe(1);
});

test("a write in flight outlasts a restart of the server", async () => {
  const config = { policy: { write_policy: "allow_all" } };
  const file = join(tempFolder(), "data.db");
  const first = await startOnceover(config, { file });
  const bank = await lend(first);
  const run = await first.call("bank.pay", {}, { wait: 0 });
  const order = await bank.next();
  await bank.claim(order);
  await first.close();
  const second = await startOnceover(config, { file });
  await second.guard.report(order.data.id, { outcome: "succeeded", result: "Paid." });
  expect((await second.runs.wait(run.id)).output).toBe("Paid.");
});

test("a cancelled run tells the lender, and a revoked key ends its connection", async () => {
  const team = await startTeam({ policy: { write_policy: "allow_all" } }, { ops: "admin" });
  const { token, key_id } = await team.keyOf(team.ops);
  const bank = await lend(team, { key: token });
  const run = await team.call("bank.pay", {}, { wait: 0 });
  const { id } = await bank.claim(await bank.next());
  await team.runs.cancel(run.id);
  expect(await team.guard.heartbeat(id, { claim_id: "claim-of-1" })).toMatchObject({ is_cancelled: true });
  await team.guard.report(id, { outcome: "lost" });
  await expect.poll(async () => (await team.actionsOf(run))[0].status).toBe("uncertain");
  await team.operator.http("DELETE", `/v1/api-keys/${key_id}`);
  while (await bank.next());
});

test("rules name a wrapper's tools: the config's once it is declared, and the API's once it is known", async () => {
  const rules = [{ tool: "bank.pay", when: "args.amount > 9", then: "deny" }];
  await expect(startOnceover({ policy: { rules } })).rejects.toThrow("matches no tool");
  const declared = await startOnceover({ policy: { rules }, gateway: { wrappers: ["bank", "later"] } });
  await declared.policy.set({ rules: [{ tool: "later.*", then: "deny" }] });
  const known = await startOnceover({});
  for (const onceover of [declared, known]) await lend(onceover);
  await known.policy.set({ rules });
  for (const { call } of [declared, known]) {
    expect((await call("bank.pay", { amount: 10 })).error.code).toBe("policy_denied");
    expect((await call("bank.pay", { amount: 9 })).status).toBe("waiting");
  }
});

test("the guide's rules pass the check of a config", async () => {
  const { cli, touch } = project();
  touch("wrappers.yaml", example("yml"));
  expect(await cli(["check", "--config", "wrappers.yaml"])).toMatchObject({ code: 0, stderr: "" });
});

test("only a glob that names the wrapper reaches its tools", async () => {
  const agents = { desk: { model: "fake:Hi", tools: ["*", "*.pay", "bank.bal*"] } };
  const onceover = await startOnceover({
    tools: [counting("own.pay")[0]],
    agents,
    gateway: { tools: ["*"], wrappers: ["bank"] },
  });
  await lend(onceover);
  expect((await onceover.agents.tools("desk")).tools.map(({ name }) => name)).toEqual(["own__pay", "bank__balance"]);
  const { client, call } = await inProcess(onceover);
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["own__pay", "onceover_wait"]);
  await expect(call("bank.pay")).rejects.toThrow("There is no tool");
});

test("a wrapper's client reaches only that wrapper's tools and calls", async () => {
  const onceover = await startOnceover({ tools: [counting("own.pay")[0]], gateway: { hold_seconds: 0 } });
  await lend(onceover);
  const behind = (name) => inProcess(onceover, { headers: { "onceover-lender": `${name}/1` } });
  const [bank, other] = [await behind("bank"), await behind("own")];
  const pending = await bank.call("pay");
  expect(factsOf(await bank.wait(pending)).status).toBe("pending");
  expect(textOf(await other.wait(pending))).toContain("No call of yours");
  await expect(other.call("pay")).rejects.toThrow("There is no tool");
});

test("a wrapper keeps its name until it is away and deleted, which fails the calls that waited", async () => {
  const onceover = await startOnceover({});
  const bank = await lend(onceover);
  const takeName = () => onceover.mcpServers.create({ name: "bank", config: { url: "https://mcp.example.com" } });
  await expect(onceover.wrappers.delete("bank")).rejects.toMatchObject({ status: 409 });
  bank.leave();
  await expect(takeName()).rejects.toThrow("belongs to a wrapper");
  const run = await onceover.decide(await onceover.call("bank.pay"));
  expect((await onceover.wrappers.list()).wrappers).toEqual([{ id: "bank", about: "A bank", is_connected: false }]);

  await onceover.wrappers.delete("bank");
  expect((await onceover.runs.wait(run.id)).error.message).toContain("no longer exists");
  expect((await onceover.tools.list()).tools).toEqual([]);
  await takeName();
});

test.skipIf(!hasPostgres)("on PostgreSQL, a wrapper on one node makes the calls that another drives", async () => {
  const file = await emptyDatabase();
  const [door, worker] = [await startOnceover({}, { file, role: "api" }), await startOnceover({}, { file })];
  const bank = await lend(door);
  const isConnected = async () => (await worker.wrappers.list()).wrappers[0].is_connected;
  expect(await isConnected()).toBe(true);
  const run = await worker.call("bank.pay");
  await worker.approvals.decide((await worker.pending(run))[0].id, { decision: "approve" });
  await bank.reply(await bank.next());
  expect((await worker.runs.wait(run.id, { until: "ended" })).output).toBe("Paid.");
  bank.leave();
  await expect.poll(isConnected).toBe(false);
});
