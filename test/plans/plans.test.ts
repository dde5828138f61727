import { describe, expect, test, vi } from "vitest";
import { decisionContent } from "../../src/core/model/chain.js";
import { checkChain } from "../../src/features/audit/index.js";
import { ToolError } from "../../src/index.js";
import { CACHE_MODES, deferred } from "../support/onceover.js";
import { set, startPlans, statusesOf, step } from "./fixtures.js";

const UNDO = { on_failure: "undo" };
const edit = (...steps) => ({ decision: "edit", steps });

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  const start = (config = {}) => startPlans(config, { warmRuns });

  test("one approval shows every step, and authorises each, in order", async () => {
    const app = await start();
    const run = await app.plan([set("b", "b1"), step("book"), step("mail", { text: "It is {{ steps.book.id }}." })]);
    const approval = await app.approvalOf(run);
    expect(run.waiting_on).toEqual([{ kind: "approval", id: approval.id }]);
    expect(approval).toMatchObject({ kind: "plan", preview: "A change", reasons: ["Every write needs approval."] });
    expect(approval.steps).toMatchObject([
      { id: "b", preview: "Set b", can_undo: true, evidence: { diffs: [{ before: "b0", after: "b1" }] } },
      { id: "book", references: [] },
      { references: [{ path: "text", step: "book", placeholder: "{{ steps.book.id }}" }] },
    ]);
    expect(app.made).toEqual([]);

    const done = await app.decide(run);
    expect([done.status, app.made]).toEqual(["done", ["set b b1", "book", "mail It is B7."]]);
    expect(await app.actionsOf(run)).toMatchObject(
      approval.steps.map(({ id, action_id }) => ({
        id: action_id,
        step: id,
        authorized_by: { approval_id: approval.id },
      })),
    );
    expect((await app.approvals.list()).approvals).toHaveLength(1);
  });

  test("a rejected or expired plan makes nothing", async () => {
    const app = await start();
    const rejected = await app.decide(await app.plan([set("a", "a1")]), { decision: "reject", comment: "No." });
    expect(rejected).toMatchObject({
      status: "failed",
      error: { code: "rejected", message: expect.stringContaining("No.") },
    });
    const late = await app.plan([set("a", "a1")]);
    app.clock.advance(4 * 86_400_000);
    expect((await app.runs.wait(late.id, { until: "ended" })).error.code).toBe("approval_expired");
    expect(app.made).toEqual([]);
  });

  test("a plan whose steps are all allowed asks nobody", async () => {
    const app = await start({ policy: { write_policy: "allow_all" } });
    const run = await app.plan([set("a", "a1"), step("book"), step("pay", { amount: "{{ steps.book.price }}" })]);
    expect([run.status, app.made, (await app.approvals.list()).approvals]).toEqual([
      "done",
      ["set a a1", "book", "pay 500"],
      [],
    ]);
  });

  test("it stops at the first step that does not succeed, and frees its targets", async () => {
    const app = await start();
    const run = await app.decide(await app.plan([set("a", "a1"), step("fail"), set("b", "b1")]));
    expect([run.status, statusesOf(run), app.made]).toEqual([
      "failed",
      ["succeeded", "failed", "not_run"],
      ["set a a1"],
    ]);
    expect(run.error.message).toBe(
      'The plan stopped at step "fail" (fail), which failed: It broke.\nMade, and not undone: a.\nNot made: b.',
    );
    expect((await app.decide(await app.call("set", { id: "b", text: "b2" }))).status).toBe("done");
  });

  test("an approver edits one step and strikes another, and the chain covers what was decided", async () => {
    const app = await start();
    const run = await app.plan([set("a", "a1"), set("b", "b1"), set("c", "c1")]);
    const { id } = await app.approvalOf(run);
    const { steps } = edit({ id: "a", args: { id: "a", text: "a2" } }, { id: "b", strike: true });
    expect(await app.approvals.preview(id, { steps })).toMatchObject({
      is_enough: true,
      steps: [{ evidence: { diffs: [{ after: "a2" }] } }, { is_struck: true }, { is_struck: false }],
    });
    const done = await app.decide(run, edit(...steps));
    expect([statusesOf(done), app.made]).toEqual([
      ["succeeded", "struck", "succeeded"],
      ["set a a2", "set c c1"],
    ]);
    expect((await app.actionsOf(run))[0].original_args).toEqual({ id: "a", text: "a1" });
    expect((await app.approvals.get(id)).args.steps).toEqual([set("a", "a2"), set("c", "c1")]);
    expect(await checkChain(app.store.in("default"))).toEqual([]);
    const stored = await app.store.in("default").approval(id);
    const unstruck = { ...stored, steps: stored.steps.map((one) => ({ ...one, is_struck: false })) };
    expect(decisionContent(unstruck, 1)).not.toEqual(decisionContent(stored, 1));
  });

  test("a target that changed while the plan waited asks again, before any step is made", async () => {
    const app = await start();
    const run = await app.plan([set("a", "a1"), set("b", "b1")]);
    const first = await app.approvalOf(run);
    app.notes.b = "theirs";
    await app.decide(run);
    const second = await app.approvalOf(run);
    expect(second).toMatchObject({
      kind: "plan",
      replaces: first.id,
      steps: [{}, { evidence: { diffs: [{ before: "theirs" }] } }],
    });
    expect([app.made, (await app.approvals.get(first.id)).status]).toEqual([[], "superseded"]);
    expect((await app.decide(run)).status).toBe("done");
  });

  test("so does one that changed while the plan waited for its lock", async () => {
    const [entered, go] = [deferred(), deferred()];
    const execute = ({ text }) => text === "slow" && (entered.resolve() ?? go.promise);
    const app = await start({ overrides: { set: { execute } } });
    const [other, run] = [
      await app.call("set", { id: "b", text: "slow" }),
      await app.plan([set("a", "a1"), set("b", "b1")]),
    ];
    const slow = app.decide(other);
    await entered.promise;
    expect((await app.decide(run)).waiting_on).toMatchObject([{ kind: "target" }]);
    go.resolve();
    await slow;
    await vi.waitUntil(() => app.approvalOf(run), 30_000);
    expect(app.made).toEqual(["set b slow"]);
    expect([(await app.decide(run)).status, app.made.slice(1)]).toEqual(["done", ["set a a1", "set b b1"]]);
  });

  test("a preview that the plan's own step changes does not ask again, but another's change does", async () => {
    const app = await start({ overrides: { mail: { execute: () => Object.assign(app.notes, { b: "theirs" }) } } });
    const run = await app.plan([set("a", "a1"), set("a", "a2", "again"), step("mail"), set("b", "b1"), set("c", "c1")]);
    const plan = await app.approvalOf(run);
    expect(plan.steps.map(({ follows }) => follows)).toEqual([null, "a", null, null, null]);
    await app.decide(run);
    expect(app.made).toEqual(["set a a1", "set a a2", "mail"]);
    expect(await app.approvalOf(run)).toMatchObject({ kind: "tool_call", evidence: { diffs: [{ before: "theirs" }] } });
    // It holds no target while it waits for people.
    expect((await app.decide(await app.call("set", { id: "c", text: "c0" }))).status).toBe("done");
    expect([(await app.decide(run)).status, (await app.approvals.get(plan.id)).status]).toEqual(["done", "approved"]);
  });

  test("policy judges the real value of an earlier step before the send", async () => {
    const steps = [step("book"), step("pay", { amount: "{{ steps.book.price }}" })];
    const ruled = (then, most) => start({ policy: { rules: [{ tool: "pay", when: `args.amount > ${most}`, then }] } });
    const denying = await ruled("deny", 100);
    expect(statusesOf(await denying.decide(await denying.plan(steps)))).toEqual(["succeeded", "denied"]);
    const passing = await ruled("deny", 1000);
    expect(statusesOf(await passing.decide(await passing.plan(steps)))).toEqual(["succeeded", "succeeded"]);
    const asking = await ruled("ask", 100);
    const run = await asking.decide(await asking.plan(steps));
    expect([asking.made, (await asking.approvalOf(run)).args]).toEqual([["book"], { amount: 500 }]);
    expect((await asking.decide(run)).status).toBe("done");
  });

  test("with on_failure undo, the one approval undoes the steps last first, and lists what it cannot", async () => {
    const app = await start();
    const run = await app.plan(
      [set("a", "a1"), step("mail"), step("book"), set("a", "a2", "again"), step("fail"), set("b", "b1")],
      UNDO,
    );
    expect((await app.approvalOf(run)).reasons.join(" ")).toMatch(
      /approval covers that.*cannot be undone: "mail", "fail"/,
    );
    const { status, output } = await app.decide(run);
    expect([status, app.made.slice(4), app.notes.a]).toEqual(["failed", ["set a a1", "cancel B7", "set a a0"], "a0"]);
    expect(output.summary).toContain("Undone: a, book, again.\nCould not be undone: mail. mail has no undo.");
    expect((await app.approvals.list()).approvals).toHaveLength(1);
    const [first] = await app.actionsOf(run);
    expect(first.undone_by).toBe(output.steps[0].undo.action_id);
  });

  test("nothing is undone past an uncertain step until it is settled", async () => {
    const lost = () => Promise.reject(new Error("The line went dead."));
    const app = await start({ overrides: { mail: { execute: lost } } });
    const run = await app.decide(await app.plan([set("a", "a1"), step("mail"), set("b", "b1")], UNDO));
    expect([run.waiting_on[0].kind, app.made]).toEqual(["resolution", ["set a a1"]]);
    await app.actions.resolve(run.waiting_on[0].id, { outcome: "abandon" });
    const { output } = await app.runs.wait(run.id);
    expect(output.steps.map(({ undo }) => undo?.status)).toEqual(["undone", "not_possible", undefined]);
    expect(app.made).toEqual(["set a a1", "set a a0"]);
  });
});

test("an undo that would lose a later change asks, and one that fails does not stop the others", async () => {
  const refuse = () => Promise.reject(new ToolError("Too late."));
  const overrides = { cancel: { execute: refuse }, fail: { execute: () => Object.assign(app.notes, { b: "theirs" }) } };
  const app = await startPlans({ overrides });
  const run = await app.decide(await app.plan([set("a", "a1"), step("book"), set("b", "b1"), step("fail")], UNDO));
  expect((await app.approvalOf(run)).reasons.join()).toContain("The target has changed");
  const { output } = await app.decide(run, { decision: "reject" });
  expect(output.steps.map(({ undo }) => undo?.status)).toEqual(["undone", "failed", "failed", undefined]);
  expect([app.notes, output.summary]).toEqual([
    { a: "a0", b: "theirs", c: "c0" },
    expect.stringContaining("Too late."),
  ]);
});

test("a bad plan is refused whole, with every problem", async () => {
  const app = await startPlans();
  const steps = [
    step("mail", { text: "{{ steps.book.id }} {{ steps.bok.id }} {{ steps.book.id" }),
    step("boook", {}, "book"),
    step("pay", { amount: "ten" }, "mail"),
    ...Array.from({ length: 198 }, (_, n) => step("mail", {}, `m${n}`)),
  ];
  const error = await app.plan(steps).catch((thrown) => thrown);
  expect(error.code).toBe("invalid_request");
  expect(error.details.problems.map(({ path, message }) => `${path}: ${message}`)).toEqual(
    [
      /^plan.steps: .*at most 200 steps/,
      /^plan.steps\[0\].args.text: .*does not come before/,
      /no such step. Did you mean "book"/,
      /expected \{\{ steps.ID.field/,
      /^plan.steps\[1\].tool: .*Did you mean "book"/,
      /^plan.steps\[2\].id: an earlier step/,
      /^plan.steps\[2\].args: .*amount/,
    ].map((words) => expect.stringMatching(words)),
  );
  expect((await app.runs.list()).runs).toEqual([]);
});

test("200 steps on one target take one approval", async () => {
  const app = await startPlans();
  const run = await app.decide(await app.plan(Array.from({ length: 200 }, (_, n) => set("a", `a${n + 1}`, `s${n}`))));
  expect([run.status, app.made.length, app.notes.a]).toEqual(["done", 200, "a200"]);
});

test("a denied step, or a failed check, refuses the plan before anyone is asked", async () => {
  const check = ({ id }) => app.notes[id] !== undefined;
  const app = await startPlans({
    policy: { rules: [{ tool: "pay", then: "deny" }] },
    overrides: { cancel: { check } },
  });
  const denied = await app.plan([set("a", "a1"), step("pay", { amount: 1 }), step("cancel", { id: "z" })]);
  expect(denied.error).toMatchObject({
    code: "policy_denied",
    details: { problems: [{ path: "steps[1]" }, { path: "steps[2]" }] },
  });
  expect((await app.plan([set("a", "a1"), step("cancel", { id: "z" })])).error.code).toBe("check_failed");
  expect([app.made, (await app.approvals.list()).approvals]).toEqual([[], []]);
  // Here an earlier step makes what the check looks for.
  expect((await app.decide(await app.plan([set("z", "z1"), step("cancel", { id: "z" })]))).status).toBe("done");
});

test("only placeholders of steps are filled in, once, and a missing value stops the plan", async () => {
  const app = await startPlans();
  const text =
    "{{ name }} $\u007b{ steps.build.outputs.x }} \\{{ steps.book.id }} {{steps.book.note}} $\u007b{ steps.book.price }}";
  const run = await app.decide(
    await app.plan([step("book"), set("a", text), step("mail", { to: "{{ steps.book.idd }}" })]),
  );
  expect(app.notes.a).toBe("{{ name }} $\u007b{ steps.build.outputs.x }} {{ steps.book.id }} {{ steps.book.id }} $500");
  expect(run.error).toMatchObject({ code: "missing_value", message: expect.stringContaining('Did you mean "id"?') });
});

test("a step with a placeholder still has its target checked, and may take its target from an earlier step", async () => {
  const app = await startPlans({ overrides: { mail: { execute: () => Object.assign(app.notes, { a: "theirs" }) } } });
  const run = await app.plan([
    step("book"),
    set("{{ steps.book.id }}", "new", "late"),
    step("mail"),
    set("a", "{{ steps.book.id }}"),
  ]);
  expect((await app.approvalOf(run)).steps.map(({ preview }) => preview)).toEqual([null, null, null, "Set a"]);
  await app.decide(run);
  expect([app.notes.B7, (await app.approvalOf(run)).evidence.diffs]).toMatchObject([
    "new",
    [{ before: "theirs", after: "B7" }],
  ]);
});

test("limits are summed over the steps", async () => {
  const limit = { sum: "args.amount", seconds: 3600, max: 100 };
  const pays = (...amounts) => amounts.map((amount, n) => step("pay", { amount }, `p${n}`));
  const app = await startPlans({ policy: { rules: [{ tool: "pay", limit, then: "allow" }] } });
  const run = await app.plan(pays(40, 41, 42));
  expect((await app.approvalOf(run)).steps.map(({ limits: [{ used, fits }] }) => [used, fits])).toEqual([
    [0, true],
    [40, true],
    [81, false],
  ]);
  expect([app.made.length, (await app.decide(run)).status]).toEqual([0, "done"]);
  const strict = await startPlans({
    policy: { write_policy: "allow_all", rules: [{ tool: "pay", limit, then: "deny" }] },
  });
  expect([(await strict.plan(pays(60, 61))).error.code, strict.made]).toEqual(["policy_denied", []]);
});

describe("with several approvers", () => {
  const finance = { role: "approver", groups: ["finance"] };
  const members = { ana: finance, ben: finance, cy: "approver" };
  const PAY = { tool: "pay", then: "ask", approvers: ["group:finance"], quorum: 2 };
  const vote = async (app, name, run, choice = { decision: "approve" }) =>
    (await app[name].approvals.decide((await app.approvalOf(run)).id, { ...choice, wait: 60 })).status;

  test("the approval needs every step's asks, and an edit drops the votes", async () => {
    const app = await startPlans({ members, policy: { rules: [PAY] } });
    const run = await app.plan([set("a", "a1"), step("pay", { amount: 5 })]);
    expect([await vote(app, "cy", run), await vote(app, "ana", run)]).toEqual(["pending", "pending"]);
    expect(await vote(app, "ben", run, edit({ id: "pay", args: { amount: 6 } }))).toBe("superseded");
    expect([app.made.length, await vote(app, "ana", run), app.made]).toEqual([0, "approved", ["set a a1", "pay 6"]]);
    expect(await checkChain(app.store.in("default"))).toEqual([]);
  });

  test("a bad edit leaves the approval pending", async () => {
    const app = await startPlans({ policy: { rules: [{ tool: "pay", when: "args.amount > 9", then: "deny" }] } });
    const run = await app.plan([step("book"), step("mail", { to: "{{ steps.book.id }}" }), step("pay", { amount: 5 })]);
    const { id, args } = await app.approvalOf(run);
    for (const [choice, code, words] of [
      [edit({ id: "book", strike: true }), "invalid_arguments", "that step is struck"],
      [edit({ id: "pay", args: { amount: 10 } }), "policy_denied", "Denied"],
      [edit({ id: "pay", args: {} }), "invalid_arguments", "amount"],
      [edit({ id: "pai", strike: true }), "invalid_request", 'Did you mean "pay"'],
      [edit(...args.steps.map((one) => ({ id: one.id, strike: true }))), "invalid_request", "every step"],
      [{ decision: "edit", args: { steps: args.steps.toReversed() } }, "invalid_request", "nothing else"],
      [{ decision: "respond", value: 1 }, "invalid_request", "is a plan"],
    ]) {
      await expect(app.approvals.decide(id, choice)).rejects.toMatchObject({
        code,
        message: expect.stringContaining(words),
      });
    }
    await app.decide(run, { decision: "edit", args: { ...args, steps: args.steps.slice(2) } });
    expect(app.made).toEqual(["pay 5"]);
  });

  test("the approval covers no undo that a rule keeps for others", async () => {
    const rules = [{ tool: "cancel", then: "ask", approvers: ["group:finance"] }];
    const app = await startPlans({ members, policy: { rules } });
    const [ours, theirs] = [
      await app.plan([step("book"), step("fail")], UNDO),
      await app.plan([step("book"), step("fail")], UNDO),
    ];
    await vote(app, "ana", ours);
    await vote(app, "cy", theirs);
    expect([app.made, (await app.approvalOf(theirs)).tool]).toEqual([["book", "cancel B7", "book"], "cancel"]);
  });

  test("an approval that nobody could give follows a corrected policy", async () => {
    const app = await startPlans({ members });
    await app.policy.set({ rules: [{ ...PAY, quorum: 3 }] });
    const run = await app.plan([step("pay", { amount: 5 })]);
    const { id } = await app.approvalOf(run);
    await app.policy.set({ rules: [{ ...PAY, quorum: 1 }] });
    await vi.waitUntil(async () => (await app.approvalOf(run))?.replaces === id, 30_000);
    expect([await vote(app, "ana", run), app.made]).toEqual(["approved", ["pay 5"]]);
  });
});
