import { describe, expect, test } from "vitest";
import { z } from "zod";
import { createClient } from "../../src/sdk/client.js";
import { createGuard, GuardError, ToolError } from "../../src/sdk/guard.js";
import { CACHE_MODES, counting, deferred } from "../support/onceover.js";
import { APPROVE, allowing, eventually, NOW, refusalOf, startGuarded } from "./fixtures.js";

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  const start = (config = {}) => startGuarded(config, { warmRuns });

  test("a write waits for a person, who sees the app and why, and then runs once in the caller", async () => {
    const app = await start();
    const [refund, effects] = app.refunding({ preview: ({ amount }) => `Refund $${amount}.` });
    const result = refund({ amount: 40 }, { key: "k", why: "It arrived broken." });
    const approval = await app.asked();
    expect(approval).toMatchObject({
      tool: "billing.refund",
      app: "billing",
      why: "It arrived broken.",
      preview: "Refund $40.",
    });
    expect(effects).toEqual([]);
    await app.approvals.decide(approval.id, APPROVE);
    expect(await result).toEqual({ ok: true });
    expect(await refund({ amount: 40 }, { key: "k" })).toEqual({ ok: true });
    expect(effects).toEqual([{ amount: 40 }]);
    expect((await app.actions.list()).actions).toMatchObject([{ origin: "guard", status: "succeeded" }]);
    expect(await refusalOf(refund({ amount: 41 }, { key: "k" }))).toMatchObject({ code: "conflict" });
  });

  test.each([{ key: "k" }, {}])(
    "of twenty callers with %j, one makes the call and all get its result",
    async (options) => {
      const app = await start();
      const [refund, effects] = app.refunding({ target_key_fields: ["order"], preview: () => "A refund." });
      const results = Array.from({ length: 20 }, () => refund({ order: 1 }, options));
      await eventually(() => expect(app.requests.filter((one) => one.startsWith("GET"))).toHaveLength(20));
      await app.approvals.decide((await app.asked()).id, APPROVE);
      expect(await Promise.all(results)).toEqual(Array(20).fill({ ok: true }));
      expect(effects).toHaveLength(1);
    },
  );

  test("the caller runs an approver's edit, unless the preview that the approver saw has changed", async () => {
    const app = await start();
    let balance = 100;
    const input_schema = z.object({ amount: z.number() });
    const [refund, effects] = app.refunding({ input_schema, preview: ({ amount }) => `${amount} of ${balance}` });
    const edit = async (amount) => app.approvals.decide((await app.asked()).id, { decision: "edit", args: { amount } });
    const first = refund({ amount: 40 });
    await expect(edit("all")).rejects.toMatchObject({ code: "invalid_arguments" });
    await edit(25);
    await first;
    const second = refund({ amount: 50 });
    await app.asked();
    balance = 75;
    await edit(30);
    const again = await app.asked();
    expect([again.preview, effects]).toEqual(["30 of 75", [{ amount: 25 }]]);
    await app.approvals.decide(again.id, APPROVE);
    await second;
    expect(effects).toEqual([{ amount: 25 }, { amount: 30 }]);
  });

  test("a call that nobody claims for days keeps no lock, and its preview is checked when somebody does", async () => {
    const app = await start();
    let balance = 100;
    const [refund, effects] = app.refunding({
      target_key_fields: ["order"],
      preview: () => `Balance ${balance}`,
      execute: ({ amount }) => {
        balance -= amount;
      },
    });
    const pending = await refusalOf(refund({ order: 1, amount: 10 }, { key: "a", ...NOW }));
    expect(pending).toBeInstanceOf(GuardError);
    expect(pending).toMatchObject({ code: "pending", url: `/approvals/${pending.approval_id}` });
    await app.approvals.decide(pending.approval_id, { ...APPROVE, wait: 60 });
    app.clock.advance(5 * 86_400_000);
    const other = refund({ order: 1, amount: 20 });
    await app.approvals.decide((await app.asked()).id, APPROVE);
    await other;
    expect(await refusalOf(refund({ order: 1, amount: 10 }, { key: "a", ...NOW }))).toMatchObject({ code: "pending" });
    await app.approvals.decide((await app.asked()).id, APPROVE);
    await refund({ order: 1, amount: 10 }, { key: "a", ...NOW });
    expect([effects.length, balance]).toEqual([2, 70]);
  });

  test("a write that queues for its target looks at it again once the write before it has ended", async () => {
    const app = await start();
    const [begun, held] = [deferred(), deferred()];
    let balance = 100;
    const [refund, effects] = app.refunding({
      target_key_fields: ["order"],
      preview: () => `Balance ${balance}`,
      async execute({ amount }) {
        begun.resolve();
        await held.promise;
        balance -= amount;
      },
    });
    const first = refund({ order: 1, amount: 10 });
    await app.approvals.decide((await app.asked()).id, APPROVE);
    await begun.promise;
    const second = refund({ order: 1, amount: 20 });
    const { id, run_id } = await app.asked();
    await app.approvals.decide(id, APPROVE);
    await eventually(async () => expect((await app.runs.get(run_id)).waiting_on).toMatchObject([{ kind: "target" }]));
    held.resolve();
    await first;
    const again = await app.asked();
    expect([again.preview, effects.length]).toEqual(["Balance 90", 1]);
    await app.approvals.decide(again.id, APPROVE);
    await second;
  });

  test("each refusal has its code, and makes no effect", async () => {
    const rules = [{ tool: "billing.refund", when: "args.amount > 100", then: "deny" }];
    const app = await start({ guarded_apps: { billing: {} }, policy: { rules } });
    const [refund, effects] = app.refunding();
    async function after(act) {
      const refusal = refusalOf(refund({ amount: 1 }));
      await act(await app.asked());
      return refusal;
    }
    expect(await refusalOf(refund({ amount: 101 }))).toMatchObject({ code: "denied" });
    const rejected = await after(({ id }) => app.approvals.decide(id, { decision: "reject", comment: "Too late" }));
    expect(rejected).toMatchObject({ code: "rejected", message: expect.stringContaining("Too late") });
    const answered = await after(({ id }) => app.approvals.decide(id, { decision: "respond", value: "By hand." }));
    expect(answered).toMatchObject({ code: "answered", value: "By hand." });
    expect(await after(({ run_id }) => app.runs.cancel(run_id))).toMatchObject({ code: "rejected" });
    expect(await after(() => app.clock.advance(60 * 86_400_000))).toMatchObject({ code: "expired" });
    expect(effects).toEqual([]);
  });
});

test("an allowed write costs two requests, with or without a target, and so does a read", async () => {
  const app = await startGuarded(allowing());
  for (const more of [{}, { target_key_fields: ["order"], preview: () => "A refund." }, { side_effect: "read" }]) {
    const [refund, effects] = app.refunding(more);
    await refund({ order: 1 }, { key: crypto.randomUUID(), session: crypto.randomUUID() });
    expect([effects.length, app.requests.splice(0)]).toEqual([
      1,
      ["POST /v1/guard/calls", "POST /v1/guard/calls/ID/report"],
    ]);
  }
});

test("rules read the caller's context, and needs_approval asks where they would allow", async () => {
  const rules = [{ tool: "billing.refund", when: "context.is_vip", then: "allow" }];
  const app = await startGuarded({ guarded_apps: { billing: {} }, policy: { rules } });
  const [refund, effects] = app.refunding({
    context: ({ who }) => ({ is_vip: who === "ada" }),
    needs_approval: ({ amount }) => amount > 10,
  });
  await refund({ who: "ada", amount: 1 });
  expect(await refusalOf(refund({ who: "bob", amount: 1 }, NOW))).toMatchObject({ code: "pending" });
  expect(await refusalOf(refund({ who: "ada", amount: 11 }, NOW))).toMatchObject({ code: "pending" });
  expect(effects).toHaveLength(1);
});

test("a ToolError fails the call for good, and any other throw leaves it uncertain", async () => {
  const app = await startGuarded(allowing());
  const errors = { refused: new ToolError("No such order."), broken: new Error("Socket closed") };
  const [refund, effects] = app.refunding({ execute: ({ how }) => Promise.reject(errors[how]) });
  expect(await refusalOf(refund({ how: "refused" }, { key: "a" }))).toBe(errors.refused);
  expect(await refusalOf(refund({ how: "refused" }, { key: "a" }))).toEqual(errors.refused);
  const uncertain = await refusalOf(refund({ how: "broken" }, NOW));
  expect(uncertain).toMatchObject({ code: "uncertain", cause: errors.broken });
  expect(await refusalOf(refund({ how: "broken" }))).toMatchObject({
    code: "uncertain",
    action_id: uncertain.action_id,
  });
  expect(effects).toHaveLength(2);
});

test("arguments arrive whole, and those that JSON would change are refused", async () => {
  const app = await startGuarded(allowing());
  const [refund, effects] = app.refunding({ execute: (args) => args });
  const args = { id: 2n ** 64n + 1n, small: 5n, text: "\u0000\ud800" };
  await refund(args, { key: "k" });
  expect(effects).toEqual([args]);
  expect(await refund(args, { key: "k" })).toEqual({ ...args, small: 5 });
  expect(await refusalOf(refund({ ...args, id: 2n ** 64n }, { key: "k" }))).toMatchObject({ code: "conflict" });
  const cycle = { cycle: {} };
  cycle.cycle = cycle;
  for (const bad of [
    { a: Number.NaN },
    { a: new Map() },
    { a: new Date() },
    { a: [undefined] },
    { a() {} },
    cycle,
    "text",
    null,
  ]) {
    expect(await refusalOf(refund(bad))).toMatchObject({ code: "invalid_arguments" });
  }
  expect(effects).toHaveLength(1);
});

test("a schema's made-up default is no other call to its key, and execute gets what the schema parsed", async () => {
  const app = await startGuarded();
  const input_schema = z.object({ at: z.coerce.date(), id: z.string().default(() => crypto.randomUUID()) });
  const [refund, effects] = app.refunding({ input_schema });
  await refusalOf(refund({ at: new Date(0) }, { key: "k", ...NOW }));
  const { id, args } = await app.asked();
  await app.approvals.decide(id, APPROVE);
  await refund({ at: new Date(0) }, { key: "k" });
  expect(effects).toEqual([{ at: new Date(0), id: args.id }]);
});

test("a result that cannot be stored still settles the call, and its own caller gets it", async () => {
  const app = await startGuarded({ ...allowing(), limits: { request_bytes: 10_000 } });
  const cycle = { cycle: {} };
  cycle.cycle = cycle;
  for (const [key, result] of [
    ["cycle", cycle],
    ["long", "x".repeat(20_000)],
  ]) {
    const [refund] = app.refunding({ execute: () => result });
    expect(await refund({}, { key })).toBe(result);
    expect(await refund({}, { key })).toContain("could not be stored");
  }
});

test("an abort ends the wait, and leaves the call open", async () => {
  const app = await startGuarded();
  const [refund, effects] = app.refunding();
  const controller = new AbortController();
  const refusal = refusalOf(refund({}, { signal: controller.signal }));
  const { id } = await app.asked();
  controller.abort(new Error("Enough."));
  expect((await refusal).message).toBe("Enough.");
  await app.approvals.decide(id, APPROVE);
  await refund({});
  expect(effects).toHaveLength(1);
});

describe("a session", () => {
  test("is the run for a grant, and approvers see its earlier calls", async () => {
    const app = await startGuarded();
    const [refund, effects] = app.refunding();
    await app.guardWith().tool({ name: "look", side_effect: "read", execute: () => "Paid" })(
      { order: 1 },
      { session: "s" },
    );
    const first = refund({ order: 1 }, { session: "s" });
    const approval = await app.asked();
    expect(approval).toMatchObject({ session: "s", earlier_calls: [{ tool: "billing.look", result: "Paid" }] });
    await app.approvals.decide(approval.id, { ...APPROVE, grant: { calls: 5 } });
    await first;
    await refund({ order: 2 }, { session: "s", ...NOW });
    for (const other of [{ session: "t" }, {}, { session: "s", actor: { id: "eve" } }]) {
      expect(await refusalOf(refund({ other }, { ...other, ...NOW }))).toMatchObject({ code: "pending" });
    }
    expect(effects).toHaveLength(2);
    const { calls } = await app.guard.list({ app: "billing", session: "s" });
    expect(calls.map(({ status }) => status)).toEqual(["succeeded", "succeeded", "succeeded", "pending"]);
  });

  test("is the run for repeats: the very same write asks, even when it comes at the same moment", async () => {
    const app = await startGuarded(allowing());
    const [refund, effects] = app.refunding();
    const call = (session: string) => refund({ order: 1 }, { session, key: crypto.randomUUID(), ...NOW });
    const settled = await Promise.allSettled(Array.from({ length: 5 }, () => call("s")));
    expect(settled.map((one) => one.reason?.code ?? "made").sort()).toEqual(["made", ...Array(4).fill("pending")]);
    expect(await refusalOf(call("s"))).toMatchObject({ code: "pending" });
    await call("t");
    expect(effects).toHaveLength(2);
  });

  test("is not held up by a call that is under way or uncertain", async () => {
    const app = await startGuarded(allowing());
    const held = deferred();
    const slow = app.guardWith().tool({ name: "wire", execute: () => held.promise })({ order: 1 }, { session: "s" });
    await app.refunding()[0]({ order: 1 }, { session: "s", ...NOW });
    held.reject(new Error("Lost"));
    expect(await refusalOf(slow)).toMatchObject({ code: "uncertain" });
    await app.guardWith().tool({ name: "mail", execute() {} })({ order: 1 }, { session: "s", ...NOW });
  });
});

describe("bad input", () => {
  test("with the server unreachable, the write is not made", async () => {
    const refused = Object.assign(new Error("connect ECONNREFUSED"), { syscall: "connect" });
    const fetch = () => Promise.reject(new TypeError("fetch failed", { cause: refused }));
    const [tool, effects] = counting("refund");
    const refund = createGuard({ url: "http://localhost", api_key: "key", app: "billing", fetch }).tool(tool);
    expect([await refusalOf(refund({})), effects]).toMatchObject([{ code: "server_unreachable" }, []]);
  });

  test("an app's key acts only as that app, sees no other's calls, and can do nothing else", async () => {
    const app = await startGuarded();
    const keyOf = async (more) => (await app.apiKeys.create({ name: "A key", ...more })).key;
    const [billing, mail] = [await keyOf({ app: "billing" }), await keyOf({ app: "mail", role: "owner" })];
    const call = (key, name, args = {}) =>
      refusalOf(app.refunding({}, app.guardWith(key, name))[0](args, { key: "k", session: "s", ...NOW }));
    const theirs = await call(billing, "billing");
    const own = await call(mail, "mail", { other: true });
    expect([theirs.code, own.code]).toEqual(["pending", "pending"]);
    expect(await call(mail, "billing")).toMatchObject({ code: "forbidden" });
    expect(await call(await keyOf({ role: "caller" }), "billing")).toMatchObject({ code: "forbidden" });

    const client = createClient({ url: "http://localhost", api_key: mail, fetch: app.fetchOver });
    const attempts = {
      not_found: [
        client.guard.get(theirs.action_id),
        client.guard.claim(theirs.action_id, { claim_id: "a-claim-id" }),
        client.guard.report(theirs.action_id, { outcome: "succeeded" }),
      ],
      forbidden: [
        client.guard.list({ app: "billing", key: "k" }),
        client.approvals.decide(own.approval_id, APPROVE),
        client.runs.list(),
        client.actions.get(theirs.action_id),
        client.apiKeys.create({ name: "Another" }),
      ],
      conflict: [client.guard.report(own.action_id, { outcome: "succeeded" })],
    };
    const codes = await Promise.all(
      Object.values(attempts)
        .flat()
        .map(async (one) => (await refusalOf(one)).code),
    );
    expect(codes).toEqual(Object.entries(attempts).flatMap(([code, some]) => some.map(() => code)));
    expect((await client.guard.list({ app: "mail", session: "s" })).calls).toMatchObject([{ id: own.action_id }]);
    const builder = createClient({
      url: "http://localhost",
      api_key: await keyOf({ role: "builder" }),
      fetch: app.fetchOver,
    });
    expect(await refusalOf(builder.apiKeys.create({ name: "x", app: "billing" }))).toMatchObject({ code: "forbidden" });
  });

  test.each([{ side_effect: "write" }, { risk_level: "R3" }, { target_key_fields: ["order"] }])(
    "an app cannot call a tool a harmless read when the config says %j",
    async (refund) => {
      const app = await startGuarded({ guarded_apps: { billing: { tools: { refund } } } });
      const { call } = await refusalOf(app.refunding({ side_effect: "read", risk_level: "R0" })[0]({ order: 1 }, NOW));
      expect(call).toMatchObject({ status: "pending", side_effect: "write", risk_level: refund.risk_level ?? "R2" });
    },
  );

  test("an app cannot take the name of a workspace's tool, and no agent or lone call can reach its own", async () => {
    const app = await startGuarded({ tools: [counting("billing.refund")[0]] });
    expect(await refusalOf(app.refunding()[0]({}))).toMatchObject({ code: "conflict" });
    await app.refunding({ name: "look", side_effect: "read" })[0]({});
    expect(await refusalOf(app.call("billing.look"))).toMatchObject({ code: "not_found" });
  });

  test("a mistyped option or key is named", async () => {
    const app = await startGuarded();
    expect(() => createGuard({ app: "billing", url: undefined })).toThrow("url and an api_key");
    expect(() => createGuard({ app: "bill.ing" })).toThrow("app");
    expect(() => app.refunding({ target_key_field: ["a"] })).toThrow("target_key_fields");
    expect((await refusalOf(app.refunding()[0]({}, { wait: 1 }))).message).toContain("wait");
  });
});

test("a guard takes an instance in its own process", async () => {
  const app = await startGuarded(allowing());
  const [refund, effects] = app.refunding({}, createGuard({ onceover: app, app: "billing" }));
  expect([await refund({}), effects, app.requests]).toEqual([{ ok: true }, [{}], []]);
});

test("a lone call says why, and runs.wait can wait through its approval", async () => {
  const app = await startGuarded({ tools: [counting("refund")[0]] });
  const run = await app.call("refund", {}, { why: "It arrived broken." });
  const ended = app.runs.wait(run.id, { until: "ended" });
  const approval = await app.asked();
  expect(approval.why).toBe("It arrived broken.");
  await app.approvals.decide(approval.id, APPROVE);
  expect(await ended).toMatchObject({ status: "done", output: { ok: true } });
});
