import { describe, expect, test, vi } from "vitest";
import { CACHE_MODES } from "../support/onceover.js";
import { ALLOW_ALL, never, ORDER, startShop } from "./fixtures.js";

const fail = () => {
  throw new Error("The books are closed.");
};

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  test("a preview that has changed is asked about again, under a new id", async () => {
    let paid = 120;
    const app = await startShop({ tool: { preview: ({ amount }) => `Refund ${amount} of ${paid}` } }, { warmRuns });
    const run = await app.ask();
    const [first] = await app.pending(run);
    paid = 80;
    expect([(await app.decide(run)).status, app.refunds]).toEqual(["waiting", []]);
    expect((await app.approvals.list()).approvals).toMatchObject([
      { id: first.id, status: "superseded", preview: "Refund 40 of 120" },
      {
        status: "pending",
        preview: "Refund 40 of 80",
        reasons: [expect.stringMatching(/has changed/), first.reasons[0]],
      },
    ]);
    await expect(app.approvals.decide(first.id, { decision: "approve" })).rejects.toMatchObject({ status: 409 });
    await app.decide(run);
    expect(app.refunds).toEqual([ORDER]);
  });

  test("the third change fails the call unsent", async () => {
    let version = 0;
    const app = await startShop({ tool: { preview: () => `Version ${version++}` } }, { warmRuns });
    const run = await app.ask();
    const statuses = [(await app.decide(run)).status, (await app.decide(run)).status, (await app.decide(run)).status];
    expect(statuses).toEqual(["waiting", "waiting", "done"]);
    expect(await app.actionOf(run)).toMatchObject({ status: "failed", error: { code: "stale_approval" } });
    expect(app.refunds).toEqual([]);
  });

  test("an edit is previewed afresh, and asks nobody again", async () => {
    const app = await startShop({ tool: { preview: ({ amount }) => `Refund ${amount}` } }, { warmRuns });
    const args = { ...ORDER, amount: 5 };
    await app.decide(await app.ask(), { decision: "edit", args });
    expect((await app.approvals.list()).approvals).toMatchObject([{ status: "approved", preview: "Refund 5" }]);
    expect(app.refunds).toEqual([args]);
  });

  test("a preview that fails just before the call asks again", async () => {
    const app = await startShop({ tool: { preview: vi.fn(fail).mockReturnValueOnce("Refund") } }, { warmRuns });
    expect([(await app.decide(await app.ask())).status, app.refunds]).toEqual(["waiting", []]);
  });

  describe.each([
    ["throws", fail, /The books are closed/],
    ["hangs", never, /no answer in 0.05 s/],
  ])("a function that %s", (_name, hook, why) => {
    const start = (tool, policy = {}) => startShop({ tool: { timeout_seconds: 0.05, ...tool }, policy }, { warmRuns });
    const when = "args.amount < context.paid";

    test("as preview is named among the reasons, and a person may still approve", async () => {
      const app = await start({ preview: hook });
      const run = await app.ask();
      const [{ preview, reasons }] = await app.pending(run);
      expect([preview, reasons.at(-1)]).toEqual([null, expect.stringMatching(why)]);
      await app.decide(run);
      expect(app.refunds).toEqual([ORDER]);
    });

    test("as context makes an allow rule ask", async () => {
      const app = await start({ context: hook }, { ...ALLOW_ALL, rules: [{ when, then: "allow" }] });
      const run = await app.ask();
      expect([(await app.pending(run))[0].reasons, app.refunds]).toEqual([[expect.stringMatching(why)], []]);
      await app.decide(run);
      expect(app.refunds).toEqual([ORDER]);
    });

    test("as context makes a deny rule deny", async () => {
      const app = await start({ context: hook }, { ...ALLOW_ALL, rules: [{ when, then: "deny" }] });
      expect([(await app.ask()).answer, app.refunds]).toEqual([expect.stringMatching(why), []]);
    });
  });
});

test("no function of a tool can alter what was approved", async () => {
  const meddle = (args) => Object.assign(args, { amount: 9999 });
  const app = await startShop({ tool: { preview: meddle, context: meddle } });
  await app.decide(await app.ask());
  expect(app.refunds).toEqual([ORDER]);
});

test("a cancel reaches a preview", async () => {
  const preview = vi.fn(never);
  const app = await startShop({ tool: { preview } });
  const run = await app.ask({ wait: 0 });
  await expect.poll(() => preview).toHaveBeenCalled();
  await app.runs.cancel(run.id);
  await expect.poll(() => preview.mock.calls[0][1].signal.aborted).toBe(true);
  expect((await app.approvals.list()).approvals).toEqual([]);
});
