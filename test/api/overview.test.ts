import { expect, test } from "vitest";
import { callTool, turns } from "../../src/sdk/testing.js";
import { startShop } from "../gate/fixtures.js";
import { counting, desk, startOnceover } from "../support/onceover.js";

const HOUR_MS = 3_600_000;

function startDesk() {
  const script = turns(callTool("refund", { amount: 1 }), "Done.");
  const steps = async (messages) => ({ ...(await script(messages)), usage: { input_tokens: 100, output_tokens: 10 } });
  return startOnceover(
    desk([counting("refund")[0]], steps, { prices: { "test:model": { input: 1000, output: 2000 } } }),
  );
}

test("the overview sums a period's runs, spending and decisions, bucket by bucket", async () => {
  const onceover = await startDesk();
  const since = new Date(onceover.clock.now()).toISOString();
  const runs = [];
  for (const [seconds, choice] of [
    [10, { decision: "approve" }],
    [30, { decision: "edit", args: { amount: 2 } }],
    [2 * 3600, { decision: "reject" }],
  ]) {
    const run = await onceover.ask();
    onceover.clock.advance(seconds * 1000);
    runs.push(await onceover.decide(run, choice));
  }
  runs.push(await onceover.ask(), await onceover.runs.cancel((await onceover.ask()).id));

  const overview = await onceover.overview({ since, bucket_seconds: 3600 });
  const sum = (key) => runs.reduce((total, { usage }) => total + usage[key], 0);
  expect(overview).toMatchObject({
    runs: { done: 3, waiting: 1, cancelled: 1, failed: 0 },
    usage: { input_tokens: sum("input_tokens"), cost_usd: expect.closeTo(sum("cost_usd"), 6) },
    decisions: { count: 3, median_seconds: expect.closeTo(30, -1), p90_seconds: expect.closeTo(7200, -1) },
    tools: [{ tool: "refund", approved: 1, edited: 1, rejected: 1, pending: 1, answered: 0, expired: 0 }],
    buckets: [
      { since, runs: { done: 3 }, decisions: { count: 3 } },
      { runs: { done: 0 }, usage: { cost_usd: null }, decisions: { median_seconds: null } },
      { runs: { waiting: 1, cancelled: 1 } },
    ],
  });
  expect(overview.usage.cost_usd).toBeGreaterThan(0);
  onceover.clock.advance(8 * 24 * HOUR_MS);
  expect(await onceover.overview()).toMatchObject({ runs: { done: 0 }, tools: [], buckets: { length: 7 } });
});

test("each model reply in the journal says what it cost", async () => {
  const onceover = await startDesk();
  const run = await onceover.decide(await onceover.ask());
  const costs = (await onceover.runs.journal(run.id)).facts.flatMap(({ data }) => data.usage?.cost_usd ?? []);
  expect(costs).toHaveLength(2);
  expect(costs[0] + costs[1]).toBeCloseTo(run.usage.cost_usd, 6);
});

test.each([
  [{ since: "2026-02-01", until: "2026-01-01" }, /since: expected a time before until/],
  [{ since: "2024-01-01", until: "2026-01-01" }, /366 days at most/],
  [{ bucket_seconds: 60 }, /400 buckets at most. Give 1512 or more/],
  [{ since: "last week" }, /since: .*ISO/],
])("the overview refuses %o", async (input, message) => {
  await expect((await startDesk()).overview(input)).rejects.toThrow(message);
});

test("threads are listed once each, under the start of their first message", async () => {
  const onceover = await startOnceover(desk([], ["Hello."]));
  const first = await onceover.ask({ input: `a${"😀".repeat(200)}` });
  await onceover.ask({ thread_id: first.thread_id, input: "More." });
  const theirs = await onceover.ask({ actor: { id: "u1" } });
  const page = await onceover.threads.list({ limit: 1 });
  expect(page.threads).toMatchObject([{ id: theirs.thread_id, title: "Go.", agent: "desk", actor: { id: "u1" } }]);
  const rest = { threads: [{ id: first.thread_id, title: `a${"😀".repeat(99)}` }], next_cursor: null };
  expect(await onceover.threads.list({ cursor: page.next_cursor })).toMatchObject(rest);
  expect(await onceover.threads.list({ actor: "owner" })).toMatchObject(rest);
  expect((await onceover.as({ id: "u1" }).threads.list({ actor: "owner" })).threads).toEqual([]);
});

test("it counts questions per hundred writes, rejections apart from failures, and rules that always get a yes", async () => {
  const rules = [
    { id: "tiny", when: "args.amount < 5", then: "allow" },
    { id: "large", when: "args.amount > 100", then: "ask" },
    { id: "huge", when: "args.amount > 1000", then: "ask" },
  ];
  const app = await startShop({
    policy: { rules },
    steps: () => ({ text: "Hi.", usage: { input_tokens: 5, output_tokens: 1 } }),
  });
  const refund = (amount, n = 0) => app.call("refund", { order: `A-${n}`, amount });
  for (let n = 0; n < 10; n++) for (const amount of [50, 2000]) await app.decide(await refund(amount, n));
  await app.decide(await refund(200), { decision: "reject" });
  for (const amount of [1, 2, 3, "invalid"]) await refund(amount);
  const overview = await app.overview();
  expect(overview).toMatchObject({ runs: { failed: 2 }, rejected_runs: 1, has_unpriced: false });
  expect(overview.writes).toEqual({ count: 25, asked: 21, questions_per_hundred: 84 });
  expect(overview.always_approved.map(({ rule_id, approved }) => `${rule_id} ${approved}`).sort()).toEqual([
    "huge 10",
    "write_policy:confirm_all_writes 10",
  ]);
  await app.runs.create({ agent: "desk", input: "Go.", wait: 60 });
  expect((await app.overview()).has_unpriced).toBe(true);
});
