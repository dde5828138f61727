import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { CACHE_MODES, counting, deferred } from "../support/onceover.js";
import { ALLOW_ALL, ORDER, startShop, untilStatus } from "./fixtures.js";

const ON_ORDER = { target_key_namespace: "orders", target_key_fields: ["order"] };

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  const start = (tool, more = {}) =>
    startShop({ tool: { ...ON_ORDER, ...tool }, policy: ALLOW_ALL, ...more }, { warmRuns });
  const amounts = (app) => app.refunds.map(({ amount }) => amount);

  /** A refund of 0 is in flight on the order, until `gate` is settled. */
  async function held(tool = {}) {
    const gate = deferred();
    const app = await start({ execute: ({ amount }) => (amount === 0 ? gate.promise : "ok"), ...tool });
    const refund = (amount, more = {}) => app.call("refund", { ...ORDER, amount }, more);
    const holder = await refund(0, { wait: 0 });
    await expect.poll(() => app.refunds).toHaveLength(1);
    return { app, gate, holder, refund };
  }

  test("writes to one target never overlap, across runs and tools", async () => {
    const steps = [];
    async function execute() {
      steps.push("in");
      for (let turn = 0; turn < 5; turn++) await setImmediate();
      steps.push("out");
    }
    const [ship] = counting("ship", { ...ON_ORDER, execute });
    const app = await start({ execute }, { others: [ship] });
    const calls = Array.from({ length: 20 }, (_, amount) =>
      amount % 2 ? app.call("refund", { order: "1042", amount }) : app.call("ship", { order: 1042 }),
    );
    for (const run of await Promise.all(calls)) await untilStatus(app, run, "done");
    expect(steps).toEqual(Array(20).fill(["in", "out"]).flat());
  });

  test.each([
    ["another target", {}, "B-2"],
    ["a tool with no key fields", { target_key_fields: [] }, ORDER.order],
  ])("%s does not wait", async (_name, tool, order) => {
    const { app, gate } = await held(tool);
    expect((await app.call("refund", { order, amount: 1 })).status).toBe("done");
    gate.resolve();
  });

  test("waiters park, and take over in order, but for one that was cancelled", async () => {
    const { app, gate, refund } = await held();
    const waiters = [await refund(1), await refund(2), await refund(3), await refund(4)];
    for (const run of waiters) expect(run).toMatchObject({ status: "waiting", waiting_on: [{ kind: "target" }] });
    await app.runs.cancel(waiters[1].id);
    expect(amounts(app)).toEqual([0]);
    gate.resolve();
    await untilStatus(app, waiters[3], "done");
    expect(amounts(app)).toEqual([0, 1, 3, 4]);
  });

  test("an uncertain write keeps the lock until it is resolved, even once its run has ended", async () => {
    const { app, gate, holder, refund } = await held();
    gate.reject(new Error("The link dropped."));
    await app.runs.wait(holder.id);
    await app.runs.cancel(holder.id);
    const waiter = await refund(1);
    expect([waiter.status, amounts(app)]).toEqual(["waiting", [0]]);
    await app.actions.resolve((await app.actionOf(holder)).id, { outcome: "abandon" });
    expect([(await app.runs.wait(waiter.id)).status, amounts(app)]).toEqual(["done", [0, 1]]);
  });

  test("the preview is checked under the lock, and asking again lets go of it", async () => {
    let refunded = 0;
    const { app, gate, refund } = await held({ preview: () => `${refunded} refunded so far` });
    const asker = await app.decide(await refund(1, { policy: { write_policy: "confirm_all_writes" } }));
    expect(asker.waiting_on).toMatchObject([{ kind: "target" }]);
    const next = await refund(2);
    refunded = 30;
    gate.resolve();
    await untilStatus(app, next, "done");
    expect([(await app.pending(asker))[0].preview, amounts(app)]).toEqual(["30 refunded so far", [0, 2]]);
    await app.decide(asker);
    expect(amounts(app)).toEqual([0, 2, 1]);
  });

  test("an edit moves the write to its new target", async () => {
    const { app, gate } = await held();
    const run = await app.call(
      "refund",
      { order: "B-2", amount: 1 },
      { policy: { write_policy: "confirm_all_writes" } },
    );
    expect((await app.decide(run, { decision: "edit", args: ORDER })).waiting_on).toMatchObject([{ kind: "target" }]);
    gate.resolve();
    await untilStatus(app, run, "done");
    expect(amounts(app)).toEqual([0, 40]);
  });
});
