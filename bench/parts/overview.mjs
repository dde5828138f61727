import assert from "node:assert/strict";
import { join } from "node:path";
import { createOnceover } from "../../dist/bundle/index.js";
import { movableClock } from "../../dist/bundle/testing.js";
import { figure, medianAndRange, table } from "../report.mjs";

const DAY_MS = 86_400_000;
const AT_ONCE = 100;

async function addDecidedRuns(onceover, count) {
  async function addOne() {
    const { waiting_on } = await onceover.runs.create({ tool: "order", wait: 60 });
    await onceover.approvals.decide(waiting_on[0].id, { decision: "reject", wait: 60 });
  }
  for (let made = 0; made < count; made += AT_ONCE) await Promise.all(Array.from({ length: AT_ONCE }, addOne));
}

export async function overview({ folder, quick }) {
  const [few, many] = [AT_ONCE, quick ? 1000 : 10_000];
  const clock = movableClock();
  const tools = [{ name: "order", execute: () => ({}) }];
  const onceover = await createOnceover({ data: join(folder, "overview"), tools, clock });
  const rows = [];
  async function measure(inPeriod, before) {
    const times = [];
    for (let round = 0; round < 9; round++) {
      const start = performance.now();
      assert.equal((await onceover.overview()).decisions.count, inPeriod);
      times.push(performance.now() - start);
    }
    rows.push([figure(inPeriod), figure(before), medianAndRange(times, 1)]);
  }
  await addDecidedRuns(onceover, few);
  await measure(few, 0);
  await addDecidedRuns(onceover, many - few);
  await measure(many, 0);
  clock.advance(8 * DAY_MS);
  await addDecidedRuns(onceover, few);
  await measure(few, many);
  await onceover.close();
  return [
    "### Overview",
    "One call of `overview` for seven days. Each run has one decided approval.",
    table(["Runs in the period", "Runs before it", "ms"], rows),
  ].join("\n\n");
}
