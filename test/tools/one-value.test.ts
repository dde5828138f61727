import { expect, test } from "vitest";
import { z } from "zod";
import { dataFile } from "../gate/fixtures.js";
import { counting, startOnceover } from "../support/onceover.js";

const scaled = (factor) => z.object({ n: z.number().transform((n) => n * factor()) });

test.each([
  [100, "succeeded", undefined, [{ n: 200 }]],
  [1000, "failed", "tool_changed", []],
])(
  "a call proposed at a scale of 100 and approved after a restart at %i has %s",
  async (after, status, code, calls) => {
    const file = dataFile();
    const old = await startOnceover({ tools: [counting("pay", { input_schema: scaled(() => 100) })[0]] }, { file });
    const run = await old.call("pay", { n: 2 });
    await old.close();
    const [pay, sent] = counting("pay", { input_schema: scaled(() => after) });
    const app = await startOnceover({ tools: [pay] }, { file });
    const [action] = await app.actionsOf(await app.decide(run));
    expect([action.status, action.error?.code, sent]).toEqual([status, code, calls]);
  },
);

test("an edited call is held to the edited value", async () => {
  const [pay, sent] = counting("pay", { input_schema: scaled(() => 100) });
  const app = await startOnceover({ tools: [pay] });
  await app.decide(await app.call("pay", { n: 2 }), { decision: "edit", args: { n: 3 } });
  expect(sent).toEqual([{ n: 300 }]);
});

test("a transform that changes after the last check sends nothing", async () => {
  let [factor, checks] = [100, 0];
  const context = () => {
    if (++checks === 2) factor = 1000;
    return {};
  };
  const [pay, sent] = counting("pay", { input_schema: scaled(() => factor), context });
  const app = await startOnceover({ tools: [pay] });
  const [action] = await app.actionsOf(await app.decide(await app.call("pay", { n: 2 })));
  expect([action.status, action.error.message, sent]).toEqual(["failed", expect.stringContaining("no longer"), []]);
});

test("reconcile cannot tell once a transform has changed", async () => {
  let factor = 100;
  const [pay, sent] = counting("pay", {
    input_schema: scaled(() => factor),
    settles_within_seconds: 0,
    execute() {
      factor = 1000;
      throw new Error("lost");
    },
    reconcile: ({ n }) => ({ happened: sent.some((one) => one.n === n) }),
  });
  const app = await startOnceover({ tools: [pay] });
  const [action] = await app.actionsOf(await app.decide(await app.call("pay", { n: 2 })));
  expect([action.status, sent]).toEqual(["uncertain", [{ n: 200 }]]);
});
