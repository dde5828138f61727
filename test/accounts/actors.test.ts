import { describe, expect, test } from "vitest";
import { clientOf } from "../support/team.js";
import { ask, idsOf, startShop, statusOf } from "./fixtures.js";

const APPROVE = { decision: "approve", wait: 60 };

/** The runs that turn up in anything that this client can list or follow, once it has started the run `last`. */
async function runsSeenBy(client, last) {
  const followed = new Set();
  for await (const { type, data } of client.events()) {
    followed.add(type === "run" ? data.id : data.run_id);
    if (data.id === last.id && data.status === "waiting") break;
  }
  return [
    idsOf((await client.runs.list({ order: "asc" })).runs),
    idsOf((await client.runs.list({ order: "asc", status: "waiting" })).runs),
    (await client.actions.list({ order: "asc" })).actions.map(({ run_id }) => run_id),
    (await client.approvals.list({ status: "pending" })).approvals.map(({ run_id }) => run_id),
    [...followed],
  ];
}

async function expectApart(clients) {
  const runs = clients.map(() => []);
  for (const _round of [1, 2]) for (const [index, client] of clients.entries()) runs[index].push(await ask(client));
  for (const [index, client] of clients.entries()) {
    const [first, second] = runs[index];
    expect(await runsSeenBy(client, second)).toEqual(Array(5).fill([first.id, second.id]));
    const page = await client.runs.list({ limit: 1 });
    expect(await client.runs.list({ limit: 1, cursor: page.next_cursor })).toMatchObject({
      runs: [{ id: first.id }],
      next_cursor: null,
    });
    const [foreign] = runs.at(index - 1);
    expect((await client.runs.list({ thread_id: foreign.thread_id })).runs).toEqual([]);
    expect(await statusOf(client.approvals.list({ run_id: foreign.id }))).toBe(404);
    expect(await statusOf(ask(client, { thread_id: foreign.thread_id, if_busy: "supersede" }))).toBe(404);
  }
}

test("a caller lists and follows only the runs that it started", async () => {
  const team = await startShop({ dee: "caller", eve: "caller" });
  await expectApart([team.dee, team.eve, await team.keyOf(team.operator, { role: "caller" })]);
});

const appKey = (team) => team.keyOf(team.operator, { role: "caller", can_act_as: true });

describe.each([
  ["the library", async (team) => team.as],
  ["a mounted fetch", async (team) => (actor) => clientOf(team.as(actor))],
  ["a can_act_as key", async (team) => (await appKey(team)).as],
])("an actor, through %s,", (_door, open) => {
  test("sees only their own, even with a member's id", async () => {
    const team = await startShop({ dee: "caller" });
    const as = await open(team);
    await ask(team);
    await expectApart([as({ id: "Zoë 😀\u0000" }), team.dee, as({ id: team.dee.id }), as({ id: "owner" })]);
  });

  test("confirms their own call, and only as its requester", async () => {
    const rules = [
      { approvers: ["requester"] },
      { when: "actor.id == 'large'", approvers: ["role:owner", "boss@example.com"] },
    ];
    const team = await startShop({}, rules);
    const as = await open(team);
    const [small, large] = [as({ id: "small" }), as({ id: "large", email: "boss@example.com" })];
    const [first, second] = [await ask(small), await ask(large)];
    expect(await statusOf(large.approvals.decide(first.approval_id, APPROVE))).toBe(404);
    expect((await large.approvals.decide(second.approval_id, APPROVE)).status).toBe("pending");
    expect(team.refunds).toEqual([]);
    expect((await small.approvals.decide(first.approval_id, APPROVE)).status).toBe("approved");
    expect(team.refunds).toHaveLength(1);
    expect((await team.audit.list({ target: first.approval_id })).entries).toMatchObject([{ actor_id: "small" }]);
  });

  test("cannot name another, and shares no idempotency key with one", async () => {
    const team = await startShop();
    const as = await open(team);
    expect(await statusOf(ask(as({ id: "a" }), { actor: { id: "b" } }))).toBe(403);
    expect(await statusOf(ask(as({ id: "a" }), { actor: { id: "a", attributes: { vip: true } } }))).toBe(403);
    const runs = [];
    for (const one of [as({ id: "a" }), as({ id: "owner" }), team, as({ id: "a" })]) {
      runs.push(await ask(one, {}, { idempotency_key: "1" }));
    }
    expect([new Set(idsOf(runs)).size, runs[3].id]).toEqual([3, runs[0].id]);
  });
});

test("naming an actor takes an admin or a can_act_as key", async () => {
  const team = await startShop({ ann: "admin", bob: "builder", dee: "caller" });
  const app = await appKey(team);
  const actor = { id: "u1" };
  for (const [client, status] of [
    [team.ann, 200],
    [app, 200],
    [team.bob, 403],
    [team.dee, 403],
    [await team.keyOf(team.operator, { role: "caller" }), 403],
  ]) {
    expect([await statusOf(ask(client, { actor })), await statusOf(ask(client.as(actor)))]).toEqual([status, status]);
  }
  expect((await team.as(actor).runs.list()).runs).toHaveLength(4);
  expect(await statusOf(ask(team.dee, { actor: { id: team.dee.id } }))).toBe(200);
  expect(await statusOf(ask(team.dee, { actor: { id: team.dee.id, attributes: { vip: true } } }))).toBe(403);
  const header = { "onceover-actor": '{"id": "u2"}' };
  expect((await clientOf(team.as(actor)).http("GET", "/v1/runs", undefined, header)).status).toBe(403);
});

test("a run for an actor with a member's id is not that member's", async () => {
  const team = await startShop({ dee: "caller" }, [{ approvers: ["requester"] }]);
  const app = await appKey(team);
  const forDee = await ask(team, { actor: { id: team.dee.id } });
  expect(await statusOf(team.dee.threads.get(forDee.thread_id))).toBe(404);
  const forOwner = await ask(app, { actor: { id: "owner" } });
  expect(await statusOf(team.approvals.decide(forOwner.approval_id, APPROVE))).toBe(403);
});

test("the header is JSON in UTF-8, and a wrong one says why", async () => {
  const team = await startShop();
  const start = (header) => team.operator.http("POST", "/v1/runs", { tool: "refund" }, { "onceover-actor": header });
  expect((await start(Buffer.from('{"id": "Zoë"}').toString("latin1"))).body.actor.id).toBe("Zoë");
  for (const [header, message] of [
    ["user-7", "must be JSON"],
    ["", "must be JSON"],
    ['{"id": 7}', "id: expected"],
    ['{"id": "7", "emial": "a@b.c"}', '"email"'],
  ]) {
    expect(await start(header)).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining(message) } },
    });
  }
  expect(() => team.as(undefined)).toThrow("The actor is not valid");
});
