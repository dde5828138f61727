// Plans and undos while the things around them change: holds, grants, votes, limits and restores.

import { describe, expect, test } from "vitest";
import { newEntity } from "../../src/core/model/entity.js";
import { HOLD_ENTITY } from "../../src/core/policy/hold.js";
import { checkChain } from "../../src/features/audit/index.js";
import { ToolError } from "../../src/index.js";
import { createGuard } from "../../src/sdk/guard.js";
import { callTool } from "../../src/sdk/testing.js";
import { desk, startOnceover } from "../support/onceover.js";
import { planTools, set, startPlans, statusesOf, step } from "./fixtures.js";

const UNDO = { on_failure: "undo" };
const WAIT = { wait: 60 };
const ALLOW_ALL = { write_policy: "allow_all" };
const DAYS_MS = 4 * 86_400_000;
const lost = () => Promise.reject(new Error("The line went dead."));
const pay = (amount, id = "pay") => step("pay", { amount }, id);

describe("a hold", () => {
  test("that came before the approval is met by it, for the steps and their undos", async () => {
    const app = await startPlans({ policy: ALLOW_ALL });
    await app.hold.place({ reason: "Prices" });
    const run = await app.plan([set("a", "a1"), step("fail")], UNDO);
    expect(app.made).toEqual([]);
    expect([(await app.decide(run)).status, app.made]).toEqual(["failed", ["set a a1", "set a a0"]]);
  });

  test("that came after the card asks again, and one in mid-plan stops the next write", async () => {
    const overrides = { fail: { execute: () => app.hold.place({ reason: "Notes", tool: "set" }) } };
    const app = await startPlans({ overrides });
    const run = await app.plan([set("a", "a1"), step("fail")], UNDO);
    await app.hold.place({ reason: "Prices" });
    await app.decide(run);
    expect([(await app.approvalOf(run)).kind, app.made]).toEqual(["plan", []]);
    await app.decide(run);
    expect([(await app.approvalOf(run)).tool, app.made]).toEqual(["set", ["set a a1"]]);
  });
});

test("a grant stands in for a plan's approval only if it has a call for each step", async () => {
  const app = await startPlans({ policy: { max_grant_seconds: 3600 } });
  await app.decide(await app.call("pay", { amount: 1 }), { decision: "approve", grant: { scope: "actor", calls: 2 } });
  const long = await app.plan([pay(2, "x"), pay(3, "y"), pay(4, "z")]);
  expect([(await app.approvalOf(long)).kind, app.made]).toEqual(["plan", ["pay 1"]]);
  expect((await app.plan([pay(5, "x"), pay(6, "y")])).status).toBe("done");
});

test("a limit that others use up while a plan waits refuses it before its first step", async () => {
  const limit = { sum: "args.amount", seconds: 3600, max: 100 };
  const app = await startPlans({ policy: { rules: [{ tool: "pay", limit, then: "deny" }] } });
  const run = await app.plan([step("book"), pay(60)]);
  await app.decide(await app.call("pay", { amount: 50 }));
  expect([(await app.decide(run)).error.code, app.made]).toEqual(["policy_denied", ["pay 50"]]);
});

describe("with several approvers", () => {
  const finance = { role: "approver", groups: ["finance"] };
  const members = { ana: finance, ben: finance, cy: "approver", dan: "caller" };
  const vote = async (app, name, run) =>
    app[name].approvals.decide((await app.approvalOf(run)).id, { decision: "approve", ...WAIT });

  test("a vote that lapses in mid-plan authorises no further step", async () => {
    const overrides = { book: { execute: () => app.members.update(app.cy.id, { role: "viewer" }) } };
    const app = await startPlans({ members, overrides });
    const run = await app.plan([step("book"), pay(5)]);
    await vote(app, "cy", run);
    await app.runs.wait(run.id);
    expect([(await app.approvalOf(run)).tool, app.made]).toEqual(["pay", ["book"]]);
    await vote(app, "ana", run);
    expect([app.made, await checkChain(app.store.in("default"))]).toEqual([["book", "pay 5"], []]);
  });

  test("a say in one step gives no right to resolve or undo another", async () => {
    const rules = [{ tool: "book", then: "ask", approvers: ["group:finance"] }];
    const app = await startPlans({ members, policy: { rules }, overrides: { book: { execute: lost } } });
    const run = await app.plan([set("a", "a1"), step("book")]);
    await vote(app, "ana", run);
    const [note, booking] = await app.actionsOf(run);
    const happened = { outcome: "happened", result: { id: "B7" }, ...WAIT };
    await expect(app.cy.actions.resolve(booking.id, happened)).rejects.toMatchObject({ code: "forbidden" });
    await app.ben.actions.resolve(booking.id, happened);
    await expect(app.cy.actions.undo(booking.id)).rejects.toMatchObject({ code: "forbidden" });
    expect((await app.cy.actions.undo(note.id, WAIT)).status).toBe("waiting");
  });

  test("a plan's evidence is kept from another actor, and from a caller who did not start it", async () => {
    const app = await startPlans({ members });
    const run = await app.as({ id: "one" }).runs.create({ plan: { steps: [set("a", "a1")] }, ...WAIT });
    const { id } = await app.approvalOf(run);
    for (const other of [app.as({ id: "two" }), await app.keyOf(app.dan)]) {
      await expect(other.approvals.get(id)).rejects.toMatchObject({
        code: expect.stringMatching(/not_found|forbidden/),
      });
      await expect(other.approvals.preview(id, { steps: [{ id: "a", strike: false }] })).rejects.toThrow();
    }
  });
});

test("a secret in a step's target is in no card, outcome or record, and is not written back hidden", async () => {
  const app = await startPlans();
  await app.secrets.create({ name: "token", value: "hunter2-hunter2" });
  app.notes.a = "token: hunter2-hunter2";
  const run = await app.plan([set("a", "a1"), set("a", "a2", "again"), step("fail")], UNDO);
  const card = await app.approvals.get((await app.approvalOf(run)).id);
  const ended = await app.decide(run);
  const reader = app.store.in("default");
  const stored = await Promise.all((await app.actionsOf(run)).map(({ id }) => reader.action(id)));
  expect(JSON.stringify([card, ended, stored, await reader.approval(card.id)])).not.toContain("hunter2");
  expect([ended.output.steps[0].undo.status, app.notes.a]).toEqual(["not_possible", "a1"]);
});

test("a change made while a step was uncertain is not overwritten unseen by the next on its target", async () => {
  const execute = ({ text }) => text === "a1" && lost();
  const app = await startPlans({ overrides: { set: { execute } } });
  const run = await app.decide(await app.plan([set("a", "a1"), set("a", "a2", "again")]));
  app.notes.a = "a1, and their change";
  await app.actions.resolve(run.waiting_on[0].id, { outcome: "happened", ...WAIT });
  expect(app.made).toEqual([]);
  expect((await app.approvalOf(run)).evidence.diffs).toMatchObject([{ before: "a1, and their change" }]);
});

test("a step is not undone by hand while its plan is under way, or past an uncertain step", async () => {
  const app = await startPlans({ policy: ALLOW_ALL, overrides: { mail: { execute: lost } } });
  const run = await app.plan([set("a", "a1"), step("mail"), set("b", "b1")]);
  const [first, mail] = await app.actionsOf(run);
  const refusal = { code: "conflict", message: expect.stringContaining(mail.id) };
  await expect(app.actions.undo(first.id, WAIT)).rejects.toMatchObject(refusal);
  await app.runs.cancel(run.id);
  await expect(app.actions.undo(first.id, WAIT)).rejects.toMatchObject(refusal);
  await app.actions.resolve(mail.id, { outcome: "abandon" });
  expect([(await app.actions.undo(first.id, WAIT)).status, app.made]).toEqual(["done", ["set a a1", "set a a0"]]);
});

test("agreeing that a step repeats a doubtful write does not cover an undo that repeats another", async () => {
  let isDown = true;
  const flaky = { execute: () => isDown && lost() };
  const app = await startPlans({ policy: ALLOW_ALL, overrides: { mail: flaky, cancel: flaky } });
  await app.call("mail");
  await app.call("cancel", { id: "B7" });
  isDown = false;
  const run = await app.decide(await app.plan([step("book"), step("mail"), step("fail")], UNDO));
  expect([app.made, (await app.approvalOf(run))?.tool]).toEqual([["book", "mail"], "cancel"]);
});

describe("a question that nobody answers", () => {
  const ended = (app, run) => {
    app.clock.advance(DAYS_MS);
    return app.runs.wait(run.id, { until: "ended" });
  };

  test("about a step leaves an account of what was made", async () => {
    const rules = [{ tool: "pay", when: "args.amount > 100", then: "ask" }];
    const app = await startPlans({ policy: { ...ALLOW_ALL, rules } });
    const run = await ended(app, await app.plan([step("book"), pay("{{ steps.book.price }}")]));
    expect([run.status, statusesOf(run)]).toEqual(["failed", ["succeeded", "expired"]]);
  });

  test("about an undo is listed, and the other undos are made", async () => {
    const app = await startPlans({ policy: { ...ALLOW_ALL, rules: [{ tool: "cancel", then: "ask" }] } });
    const run = await ended(app, await app.plan([set("a", "a1"), step("book"), step("fail")], UNDO));
    expect([run.output?.summary, app.notes.a]).toEqual([expect.stringContaining("The undo failed for book"), "a0"]);
  });
});

describe("an undo", () => {
  test("of a write from before a restore asks, since the backup cannot know that it was made", async () => {
    const app = await startPlans({ policy: ALLOW_ALL });
    const old = await app.call("book");
    app.clock.advance(1000);
    const at = new Date(app.clock.now()).toISOString();
    const hold = newEntity({ workspace_id: "default", ...HOLD_ENTITY }, { restored_at: at, lifted_at: null });
    await app.store.commit([{ workspace_id: "default", put: [hold] }], { nowMs: app.clock.now() });
    await app.hold.lift({});
    app.clock.advance(1000);
    const undo = await app.runs.undo(old.id, WAIT);
    expect([undo.status, app.made]).toEqual(["waiting", ["book"]]);
    expect((await app.approvalOf(undo)).reasons.join()).toContain("may already have been undone");
    expect((await app.decide(undo)).status).toBe("done");
    expect((await app.runs.undo((await app.call("book", { again: true })).id, WAIT)).status).toBe("done");
  });

  test("can be undone in turn, once", async () => {
    const app = await startPlans({ policy: ALLOW_ALL });
    const run = await app.call("set", { id: "a", text: "a1" });
    const undo = await app.runs.undo(run.id, WAIT);
    await app.runs.undo(undo.id, WAIT);
    for (const { id } of [run, undo]) await expect(app.runs.undo(id)).rejects.toMatchObject({ code: "conflict" });
    expect(app.made).toEqual(["set a a1", "set a a0", "set a a1"]);
  });

  test("cannot be edited onto another target, and so pass for made", async () => {
    const app = await startPlans();
    const run = await app.decide(await app.call("set", { id: "a", text: "a1" }));
    const undo = await app.runs.undo(run.id, WAIT);
    const edit = (id) => app.decide(undo, { decision: "edit", args: { id, text: "old" } });
    await expect(edit("b")).rejects.toMatchObject({ code: "invalid_arguments" });
    expect([(await edit("a")).status, app.notes]).toMatchObject(["done", { a: "old", b: "b0" }]);
  });

  test("of a plan's steps still works once their thread is deleted", async () => {
    const { tools, made } = planTools();
    const turns = [callTool("submit_plan", { steps: [set("a", "a1"), step("book")] }), "Done."];
    const app = await startOnceover(desk(tools, turns, { agent: { plans: true }, policy: ALLOW_ALL }));
    const run = await app.ask();
    await app.threads.delete(run.thread_id);
    expect((await app.runs.undo(run.id, WAIT)).status).toBe("done");
    expect(made.slice(2)).toEqual(["cancel B7", "set a a0"]);
  });
});

test("a guarded app's tool is no step of a plan", async () => {
  const app = await startPlans();
  const refund = createGuard({ onceover: app, app: "billing" }).tool({ name: "refund", execute: () => null });
  await expect(refund({}, { wait_seconds: 0 })).rejects.toMatchObject({ code: "pending" });
  await expect(app.plan([step("billing.refund", {}, "x")])).rejects.toMatchObject({ code: "invalid_request" });
});

test("a failed undo leaves the earlier steps on its target as they are, and no others", async () => {
  function execute({ text }) {
    if (text === "a1" && app.notes.a === "a2") throw new ToolError("It is locked.");
  }
  const app = await startPlans({ overrides: { set: { execute } } });
  const steps = [set("b", "b1"), set("a", "a1", "first"), set("a", "a2", "second"), step("fail")];
  const { status, output } = await app.decide(await app.plan(steps, UNDO));
  expect([status, app.notes.a, app.notes.b]).toEqual(["failed", "a2", "b0"]);
  expect(output.steps.slice(0, 3).map(({ undo }) => undo.status)).toEqual(["undone", "not_possible", "failed"]);
});

test("an undo whose tool names no target cannot be edited into another call", async () => {
  const app = await startPlans();
  const [booked] = await app.actionsOf(await app.decide(await app.call("book", {})));
  const undo = await app.actions.undo(booked.id, WAIT);
  const edited = app.decide(undo, { decision: "edit", args: { id: "B8" } });
  await expect(edited).rejects.toMatchObject({ code: "invalid_arguments" });
  await app.decide(undo);
  expect(app.made).toEqual(["book", "cancel B7"]);
});
