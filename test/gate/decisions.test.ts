import { describe, expect, test } from "vitest";
import { CACHE_MODES } from "../support/onceover.js";
import { ORDER, startShop } from "./fixtures.js";

const SMALLER = { ...ORDER, amount: 25 };

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  async function paused(config = {}) {
    const app = await startShop(config, { warmRuns });
    const run = await app.ask();
    const [approval] = await app.pending(run);
    return { app, run, approval, send: (choice) => app.approvals.decide(approval.id, choice) };
  }

  test("an approved call runs once, with the arguments that were shown", async () => {
    const { app, run, approval } = await paused();
    expect(run.waiting_on).toEqual([{ kind: "approval", id: approval.id }]);
    expect(approval).toMatchObject({ tool: "refund", tool_call_id: "call_1", args: ORDER, chain: ["desk"] });
    expect(app.refunds).toEqual([]);
    expect(await app.decide(run)).toMatchObject({ status: "done", answer: '{"ok":true}' });
    expect(await app.actionOf(run)).toMatchObject({ status: "succeeded", attempt_count: 1, decided_by: ["owner"] });
    expect(app.refunds).toEqual([ORDER]);
  });

  test.each([
    [{ decision: "reject", comment: "Too much." }, "rejected", /rejected this call: Too much.\nThe call was not made/],
    [{ decision: "respond", value: { credit: 40 } }, "answered", /in place of the tool: {"credit":40}/],
  ])("%j runs nothing, and the model is told", async (choice, status, told) => {
    const { app, run, approval } = await paused();
    expect((await app.decide(run, choice)).answer).toMatch(told);
    expect([(await app.actionOf(run)).status, (await app.approvals.get(approval.id)).status]).toEqual([status, status]);
    expect(app.refunds).toEqual([]);
  });

  test("an edit runs, the model is told what ran, and its own message is intact", async () => {
    const { app, run, approval } = await paused();
    const { answer } = await app.decide(run, { decision: "edit", args: SMALLER });
    expect(answer).toContain(`changed this call's arguments to ${JSON.stringify(SMALLER)}`);
    expect((await app.messagesOf(run))[1].tool_calls).toEqual([{ id: "call_1", name: "refund", args: ORDER }]);
    expect(await app.actionOf(run)).toMatchObject({ args: SMALLER, original_args: ORDER });
    expect((await app.approvals.get(approval.id)).decisions).toMatchObject([
      { decision: "edit", original_args: ORDER },
    ]);
    expect(app.refunds).toEqual([SMALLER]);
  });

  test("an edit that changes nothing is not reported as a change", async () => {
    const { app, run } = await paused();
    expect((await app.decide(run, { decision: "edit", args: ORDER })).answer).toBe('{"ok":true}');
  });

  test.each([
    [{ order: "A-1" }, "invalid_arguments"],
    ["text", "invalid_arguments"],
    [{ ...ORDER, amount: 900 }, "policy_denied"],
  ])("the edit %j is refused as %s, and the approval stays pending", async (args, code) => {
    const policy = { rules: [{ tool: "refund", when: "args.amount > 500", then: "deny" }] };
    const { app, run, approval, send } = await paused({ policy });
    await expect(send({ decision: "edit", args })).rejects.toMatchObject({ code, status: 422 });
    expect(await app.pending(run)).toEqual([approval]);
    await app.decide(run);
    expect(app.refunds).toEqual([ORDER]);
  });

  test("an edit that needs other approvers becomes a new approval", async () => {
    const policy = {
      rules: [{ tool: "refund", when: "args.amount > 500", then: "ask", approvers: ["group:finance"] }],
    };
    const { app, run, send } = await paused({ policy });
    const args = { ...ORDER, amount: 900 };
    expect((await send({ decision: "edit", args })).status).toBe("superseded");
    const [next] = await app.pending(run);
    expect(next.args).toEqual(args);
    await expect.poll(async () => (await app.runs.get(run.id)).waiting_on).toEqual([{ kind: "approval", id: next.id }]);
    await expect(send({ decision: "approve" })).rejects.toMatchObject({ status: 409 });
    await expect(app.decide(run)).rejects.toMatchObject({ code: "forbidden" });
    expect(app.refunds).toEqual([]);
  });

  test.each([
    ["approvals", () => ({ decision: "approve" })],
    ["edits", (index) => ({ decision: "edit", args: { ...ORDER, amount: index } })],
    ["mixed decisions", (index) => ({ decision: index % 2 ? "reject" : "approve" })],
  ])("of fifty simultaneous %s one lands, and the rest are shown it", async (_name, choiceAt) => {
    const { app, run, send } = await paused();
    const tries = await Promise.allSettled(Array.from({ length: 50 }, (_, index) => send(choiceAt(index))));
    const won = tries.filter(({ status }) => status === "fulfilled").map(({ value }) => value);
    expect(won).toHaveLength(1);
    for (const { reason } of tries.filter(({ status }) => status === "rejected")) {
      expect(reason).toMatchObject({ status: 409, details: { decision: won[0].decisions[0] } });
    }
    expect((await app.runs.wait(run.id)).status).toBe("done");
    expect(app.refunds).toEqual(won[0].status === "approved" ? [won[0].args] : []);
  });

  test("a cancel withdraws the approval", async () => {
    const { app, run, send } = await paused();
    await app.runs.cancel(run.id);
    await expect(send({ decision: "approve" })).rejects.toMatchObject({ details: { status: "cancelled" } });
    expect([(await app.actionOf(run)).status, app.refunds]).toEqual(["cancelled", []]);
  });
});
