import { UrlElicitationRequiredError } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import { callTool, callTools } from "../../src/sdk/testing.js";
import { ALLOW_ALL, echo } from "../gate/fixtures.js";
import { askingShop, PAGE } from "../support/mcp-asking.js";
import { listed, SERVED, says, serverOf } from "../support/mcp-dialects.js";
import { everythingServer } from "../support/mcp-servers.js";
import { collect, desk, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { project } from "../support/server.js";

const OSLO = { decision: "respond", value: { city: "Oslo" } } as const;
const ACCEPTED = { action: "accept", content: { city: "Oslo", floor: 0 } };

const configOf = (shop, ship = {}) => ({
  mcp_servers: { shop: { ...shop.config, tools: { ship } } },
  policy: ALLOW_ALL,
});
const inbox = async (app) => (await app.approvals.list({ status: "pending" })).approvals;
const ended = (app, run) => expect.poll(async () => (await app.runs.get(run.id)).status);

async function asked(way, args = {}, ship = {}) {
  const shop = await askingShop(way);
  const app = await startOnceover(configOf(shop, ship));
  const run = await app.call("shop.ship", args);
  return { shop, app, run, question: (await inbox(app))[0] };
}

describe.each(["sessions", "HTTP+SSE", "2026 only"])("a question from a server with %s", (way) => {
  test.each(["write", "read"])("makes the run of a %s wait, and a fitting answer goes back", async (side_effect) => {
    const { shop, app, run, question } = await asked(way, { order: "o-1" }, { side_effect });
    expect(run).toMatchObject({ status: "waiting", waiting_on: [{ kind: "approval", id: question.id }] });
    expect(question).toMatchObject({ kind: "question", tool: "shop.ship", args: { order: "o-1" } });
    expect(question.preview).toMatch(/^The MCP server "shop" asks.*shop\.ship.*Where should it go\?/s);
    for (const value of [{}, { city: "Oslo", speed: "now" }, { city: "Oslo", pet: 1 }, "Oslo"]) {
      await expect(app.decide(run, { decision: "respond", value })).rejects.toMatchObject({ code: "invalid_answer" });
    }
    expect(JSON.parse(String((await app.decide(run, OSLO)).output))).toEqual(ACCEPTED);
    expect(shop.answers).toHaveLength(1);
    expect(await app.actionsOf(run)).toMatchObject([{ status: "succeeded", attempt_count: 1 }]);
  });

  test("may name a page to open", async () => {
    const { app, run, question } = await asked(way, { ask: PAGE });
    expect([question.preview, question.evidence.links]).toMatchObject([
      expect.stringContaining(PAGE.url),
      [{ url: PAGE.url }],
    ]);
    expect((await app.decide(run, { decision: "respond", value: "done" })).output).toBe('{"action":"accept"}');
  });

  test("is declined by a rejection", async () => {
    const { app, run } = await asked(way);
    expect((await app.decide(run, { decision: "reject" })).output).toBe('{"action":"decline"}');
  });

  test("stops the call's timeout, which then runs on", async () => {
    const { shop, app, run, question } = await asked(way, { then: "hang" }, { timeout_seconds: 30 });
    app.clock.advance(600_000);
    await app.approvals.decide(question.id, OSLO);
    await expect.poll(() => shop.answers).toMatchObject([ACCEPTED]);
    expect([(await app.runs.get(run.id)).status, await app.actionsOf(run)]).toMatchObject([
      "running",
      [{ status: "dispatched" }],
    ]);
    app.clock.advance(30_000);
    await expect.poll(() => app.actionsOf(run)).toMatchObject([{ status: "uncertain" }]);
  });

  test("is cancelled when it expires, and the run goes on", async () => {
    const { shop, app, run, question } = await asked(way);
    app.clock.advance(Date.parse(question.expires_at) - app.clock.now());
    await ended(app, run).toBe("done");
    expect([shop.answers, await app.approvals.get(question.id)]).toMatchObject([
      [{ action: "cancel" }],
      { status: "expired" },
    ]);
  });

  test("leaves the inbox with its run", async () => {
    const { shop, app, run } = await asked(way);
    await app.runs.cancel(run.id);
    await expect.poll(async () => (await app.actionsOf(run))[0].status).not.toBe("dispatched");
    expect([await inbox(app), shop.answers.filter(({ action }) => action !== "cancel")]).toEqual([[], []]);
  });
});

test.each(["stopAsking", "stop"])("a question leaves the inbox after the server's %s", async (event) => {
  const { shop, app, run, question } = await asked(event === "stop" ? "HTTP+SSE" : "sessions");
  shop[event]();
  await expect.poll(async () => (await app.actionsOf(run))[0].status).toBe("uncertain");
  expect([(await app.approvals.get(question.id)).status, shop.calls.length]).toEqual(["cancelled", 1]);
});

test("a call whose server is gone after the answer is not taken for one that was never sent", async () => {
  const { shop, app, run } = await asked("2026 only");
  shop.stop();
  await app.decide(run, OSLO);
  const [{ error, attempt_count }] = await app.actionsOf(run);
  expect([attempt_count, error?.code]).toEqual([1, expect.stringMatching(/^(unconfirmed_error|outcome_unknown)$/)]);
});

test("a page that is no http URL is never shown", async () => {
  const { app, run } = await asked("2026 only", { ask: { ...PAGE, url: "javascript:alert(1)" } });
  expect([run.status, (await app.approvals.list({})).approvals]).toEqual(["failed", []]);
});

test.each([
  [{ decision: "respond", value: "done" }, "done", 2],
  [{ decision: "reject" }, "failed", 1],
] as const)("a call that is turned away for a page, after %j, is %s", async (choice, status, sends) => {
  let calls = 0;
  function call() {
    if (++calls === 1) throw new UrlElicitationRequiredError([{ ...PAGE, mode: "url", elicitationId: "e" }]);
    return says("Shipped.");
  }
  const shop = await SERVED.sessions(serverOf({ "tools/list": () => ({ tools: [listed("ship")] }), call }));
  const app = await startOnceover(configOf(shop));
  const run = await app.call("shop.ship");
  expect((await inbox(app))[0].preview).toContain("sends the call again");
  expect([(await app.decide(run, choice)).status, calls]).toEqual([status, sends]);
});

test("an agent's stream stops at the question, and the approved call is sent once", async () => {
  const shop = await askingShop();
  const config = { agent: { tools: ["shop.*"] }, mcp_servers: { shop: shop.config } };
  const app = await startOnceover(desk([], [callTool("shop.ship"), echo], config));
  const run = await app.decide(await app.ask());
  const [question] = await inbox(app);
  expect((await collect(await app.runs.events(run.id))).at(-1)).toMatchObject({
    type: "interrupt",
    data: { waiting_on: [{ id: question.id }] },
  });
  expect([JSON.parse(String((await app.decide(run, OSLO)).answer)), shop.calls.length]).toEqual([ACCEPTED, 1]);
});

test("the official server asks from inside a task", async () => {
  const app = await startOnceover({ mcp_servers: { all: everythingServer().config }, policy: ALLOW_ALL });
  const run = await app.call("all.simulate-research-query", { topic: "python", ambiguous: true });
  const done = await app.decide(run, { decision: "respond", value: { interpretation: "snake" } });
  expect(done.output).toContain("python (snake)");
});

describe("two calls that ask at once", () => {
  const forTwo = (app) =>
    Promise.all(["ada", "bob"].map((id) => app.call("shop.ship", { order: id, after: 2 }, { actor: { id } })));

  test.each(["sessions", "2026 only"])("each get their own question, with %s", async (way) => {
    const shop = await askingShop(way);
    const app = await startOnceover(configOf(shop));
    for (const run of (await forTwo(app)).reverse()) await app.decide(run, { ...OSLO, value: { city: run.actor.id } });
    expect(shop.answers).toMatchObject(["bob", "ada"].map((id) => ({ order: id, content: { city: id } })));
  });

  test("for two people are refused on one shared stream", async () => {
    const app = await startOnceover(configOf(await askingShop("HTTP+SSE")));
    expect(await forTwo(app)).toMatchObject([{ status: "failed" }, { status: "failed" }]);
    expect((await app.approvals.list({})).approvals).toEqual([]);
  });

  test("for one person are both asked there, with no claim of which is which", async () => {
    const shop = await askingShop("HTTP+SSE");
    const steps = [
      callTools(["shop.ship", { order: "a", after: 2 }], ["shop.ship", { order: "b", after: 2 }]),
      "Done.",
    ];
    const app = await startOnceover(
      desk([], steps, { agent: { tools: ["shop.*"] }, ...configOf(shop, { side_effect: "read" }) }),
    );
    const run = await app.ask();
    await expect.poll(() => inbox(app)).toHaveLength(2);
    expect((await inbox(app)).some(({ args, preview }) => args === null && preview.includes("one of several"))).toBe(
      true,
    );
    for (const { id } of await inbox(app)) await app.approvals.decide(id, OSLO);
    await ended(app, run).toBe("done");
    expect(shop.answers).toMatchObject([ACCEPTED, ACCEPTED]);
  });
});

describe.each(["sessions", "2026 only"])("a restart during a question, with %s", (way) => {
  test.each([
    ["SIGKILL", "uncertain", []],
    ["SIGTERM", "succeeded", [{ action: "cancel" }]],
  ] as const)("by %s empties the inbox, and leaves the write %s", async (signal, status, answers) => {
    const shop = await askingShop(way);
    const first = await project(configOf(shop)).serve();
    const run = await first.api.runs.create({ tool: "shop.ship", args: {}, wait: 60 });
    const [question] = await inbox(first.api);
    const { api } = await first.restart(signal);
    await expect
      .poll(async () => (await api.runs.actions(run.id)).actions)
      .toMatchObject([{ status, attempt_count: 1 }]);
    expect([await inbox(api), shop.answers]).toMatchObject([[], answers]);
    await expect(api.approvals.decide(question.id, OSLO)).rejects.toMatchObject({ code: "already_decided" });
  });
});

test("the command line shows the form, and answers it", async () => {
  const shop = await askingShop();
  const home = project(configOf(shop));
  const { api } = await home.serve();
  const run = await api.runs.create({ tool: "shop.ship", args: {}, wait: 60 });
  expect((await home.cli(["inbox"])).stdout).toMatch(/Where should it go\?.*city: string.*Next day/s);
  expect((await home.cli(["approve", run.id, "--value", '{"city": "Oslo"}'])).code).toBe(0);
  await expect.poll(() => shop.answers).toMatchObject([ACCEPTED]);
});

test.skipIf(!hasPostgres)("any node takes the answer to a question of another's", async () => {
  const shop = await askingShop();
  const file = await emptyDatabase();
  const start = (role) => startOnceover(configOf(shop), { file, role });
  const [one, other] = [await start("both"), await start("both")];
  const run = await one.call("shop.ship");
  expect(await other.runs.get(run.id)).toMatchObject({ status: "waiting", waiting_on: [{ kind: "approval" }] });
  expect(await other.decide(run, OSLO)).toMatchObject({ status: "done" });
  const second = await other.call("shop.ship", { order: "o-2" });
  expect(await one.decide(second, OSLO)).toMatchObject({ status: "done" });
  expect([shop.calls.length, shop.answers]).toMatchObject([2, [ACCEPTED, ACCEPTED]]);
});
