import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { checkChain } from "../../src/features/audit/index.js";
import { startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";
import { planTools, step } from "./fixtures.js";

test.skipIf(!hasPostgres)(
  "plans on two nodes that name their targets in opposite orders all end, one after another",
  async () => {
    const file = await emptyDatabase();
    const overrides = { mail: { target_key_fields: ["to"], execute: () => setImmediate() } };
    const { tools, made } = planTools(overrides);
    const nodes = [await startOnceover({ tools }, { file }), await startOnceover({ tools }, { file })];
    const orders = [0, 1, 2, 3, 4, 5].map((n) => (n % 2 ? ["x", "y", "x"] : ["y", "x", "y"]));
    const runs = await Promise.all(
      orders.map((order, n) => {
        const steps = [
          step("book", { n }),
          ...order.map((to, at) => step("mail", { to, n, at }, `s${at}`)),
          step("fail", { n }),
        ];
        return nodes[n % 2].runs.create({ plan: { steps, on_failure: "undo" }, wait: 60 });
      }),
    );
    // Each is decided on the node that did not start it.
    await Promise.all(
      runs.map((run, n) => nodes[(n + 1) % 2].approvals.decide(run.waiting_on[0].id, { decision: "approve" })),
    );
    const ended = await Promise.all(runs.map((run) => nodes[0].runs.wait(run.id, { until: "ended" })));
    expect(ended.map(({ output }) => output.steps[0].undo.status)).toEqual(Array(6).fill("undone"));
    const mails = made.filter((line) => line.startsWith("mail")).map((line) => line.split(" ").slice(2));
    const turns = [...new Set(mails.map(([n]) => n))];
    expect(mails).toEqual(turns.flatMap((n) => ["0", "1", "2"].map((at) => [n, at])));
    expect([turns.length, made.filter((line) => line === "cancel B7").length]).toEqual([6, 6]);
    expect(await checkChain(nodes[1].store.in("default"))).toEqual([]);
  },
);
