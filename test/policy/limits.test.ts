import { describe, expect, test } from "vitest";
import { ToolError } from "../../src/index.js";
import { callTool, movableClock } from "../../src/sdk/testing.js";
import { counting, desk, startOnceover } from "../support/onceover.js";
import { emptyDatabase, hasPostgres } from "../support/postgres.js";

const DAY = 86_400;
const LIMIT = { sum: "args.amount", per: "args.customer", seconds: DAY, max: 100 };
const SMALL = { tool: "refund", when: "args.amount <= 50", limit: LIMIT, then: "allow" };

const STORES = [
  { name: "SQLite", fileOf: async () => ":memory:" },
  ...(hasPostgres ? [{ name: "PostgreSQL", fileOf: emptyDatabase }] : []),
];

function execute({ fate }) {
  if (fate === "refuse") throw new ToolError("No.");
  if (fate === "vanish") throw new Error("The line went dead.");
}

async function start(rules, file = ":memory:", more = {}) {
  const [tool, calls] = counting("refund", { execute });
  const app = await startOnceover({ tools: [tool], ...more }, { file, clock: movableClock({ frozen: true }) });
  await app.policy.set({ rules });
  let n = 0;
  const refund = (amount, args = {}) => app.call("refund", { n: n++, customer: "ada", amount, ...args });
  async function statuses(...amounts) {
    const all = [];
    for (const amount of amounts) all.push((await refund(amount)).status);
    return all.join(" ");
  }
  /** What the card of a call that cannot fit says is used. */
  const used = async (args) => (await app.pending(await refund(50, args)))[0].limits[0].used;
  return { ...app, calls, refund, statuses, used };
}

describe.each(STORES)("on $name", ({ fileOf }) => {
  test("calls pass while they fit, each customer has a total, and the card says what is used", async () => {
    const app = await start([SMALL], await fileOf());
    expect(await app.statuses(49, 49, 49, 2)).toBe("done done waiting done");
    expect((await app.refund(49, { customer: "bob" })).status).toBe("done");
    const [approval] = await app.pending(await app.refund(0.5));
    expect(approval).toMatchObject({
      limits: [{ rule_id: "stored:rules[0]", per: "ada", used: 100, amount: 0.5, max: 100, seconds: DAY, fits: false }],
      reasons: [expect.stringContaining("100 of 100 is used for ada in the last day, and this call adds 0.5.")],
    });
  });

  test("the window slides to the millisecond, and its counters go once it has passed", async () => {
    const app = await start([SMALL], await fileOf(), { limits: { lease_seconds: 3 } });
    const gaps = [1, 255, 70_000, 17_000_000];
    for (const ms of gaps) {
      await app.refund(25);
      app.clock.advance(ms);
    }
    app.clock.advance(DAY * 1000 - gaps.reduce((sum, ms) => sum + ms) - 1);
    for (const ms of gaps) {
      expect(await app.statuses(1)).toBe("waiting");
      app.clock.advance(1);
      expect(await app.statuses(25)).toBe("done");
      app.clock.advance(ms - 1);
    }
    const names = () => app.store.in("default").counterNames(["limit", "limiu"], 1000);
    await expect.poll(names, { timeout: 20_000 }).not.toEqual([]);
    const later = () => {
      app.clock.advance(DAY * 1000);
      return names();
    };
    await expect.poll(later, { timeout: 20_000 }).toEqual([]);
  });

  test("a call that failed gives its share back, and one in doubt keeps it however it is settled", async () => {
    const app = await start([SMALL], await fileOf());
    expect((await app.refund(50, { fate: "refuse" })).status).toBe("failed");
    for (const outcome of ["abandon", "happened", "retry"]) {
      const [{ id, status }] = await app.actionsOf(await app.refund(20, { fate: "vanish" }));
      expect(status).toBe("uncertain");
      await app.actions.resolve(id, { outcome, attempt: 1 });
    }
    await expect.poll(() => app.calls.length).toBe(5);
    expect(await app.used()).toBe(60);
  });
});

test("sums are exact", async () => {
  const app = await start([{ ...SMALL, limit: { ...LIMIT, max: 0.3 } }]);
  expect(await app.statuses(0.1, 0.2, 0.0000001)).toBe("done done waiting");
  await app.policy.set({ rules: [{ ...SMALL, limit: { ...LIMIT, max: 1.4 } }] });
  expect(await app.statuses(...Array(11).fill(0.1), 0.01)).toBe(`${"done ".repeat(11)}waiting`);
});

test.each([
  [{ amount: -5 }, "sum is -5"],
  [{ amount: "5" }, 'sum is the text "5"'],
  [{ amount: null }, "sum is null"],
  [{ amount: undefined }, "sum failed"],
  [{ amount: 0, parts: 0 }, "NaN"],
  [{ customer: undefined }, "per failed"],
  [{ customer: null }, "per is empty"],
])("%j fails closed", async (args, cause) => {
  const limit = { ...LIMIT, sum: "has(args.parts) ? args.amount / args.parts : args.amount" };
  const app = await start([{ limit, then: "allow" }]);
  expect((await app.pending(await app.refund(5, args)))[0].reasons).toEqual([expect.stringContaining(cause)]);
  await app.policy.set({ write_policy: "allow_all", rules: [{ limit, then: "deny" }] });
  expect([(await app.refund(5, args)).error.code, app.calls]).toEqual(["policy_denied", []]);
});

test("calls that people approve count too, and no approval passes a limit that denies", async () => {
  const app = await start([{ limit: LIMIT, then: "deny", reason: "Too much today." }]);
  const [first, second] = [await app.refund(60), await app.refund(60)];
  expect((await app.decide(first)).status).toBe("done");
  expect((await app.decide(second)).error.message).toMatch(/Too much today. 60 of 100 is used/);
  expect(app.calls).toHaveLength(1);
});

test("a limit with no sum counts calls, reads too", async () => {
  const [search, calls] = counting("search", { side_effect: "read" });
  const rules = [{ tool: "search", limit: { seconds: 60, max: 3 }, then: "ask" }];
  const app = await startOnceover({ tools: [search], policy: { rules } });
  const runs = await Promise.all(Array.from({ length: 10 }, (_, n) => app.call("search", { n })));
  expect([calls.length, runs.filter(({ status }) => status === "waiting").length]).toEqual([3, 7]);
  expect((await app.decide(runs.find(({ status }) => status === "waiting"))).status).toBe("done");
});

test("a total outlasts edits of its rule, and a new place in the list", async () => {
  const app = await start([SMALL]);
  await app.statuses(40, 40);
  const limit = { ...LIMIT, seconds: 2 * DAY, max: 120 };
  await app.policy.set({
    rules: [
      { when: "false", then: "deny" },
      { ...SMALL, id: "x", when: "args.amount < 99", limit },
    ],
  });
  app.clock.advance(1.9 * DAY * 1000);
  expect([await app.used(), await app.statuses(40)]).toEqual([80, "done"]);
});

test("rules that count the same thing count a call once, and only the calls that they match", async () => {
  const inCurrency = (code) => ({ ...SMALL, when: `args.currency == '${code}'` });
  const hourly = { tool: "refund", limit: { ...LIMIT, seconds: 3600, max: 200 }, then: "deny" };
  const app = await start([inCurrency("usd"), inCurrency("eur"), hourly]);
  for (const currency of ["usd", "eur", "usd"]) expect((await app.refund(45, { currency })).status).toBe("done");
  expect(await app.used({ currency: "usd" })).toBe(90);
  expect((await app.refund(55, { currency: "eur" })).status).toBe("done");
  expect((await app.refund(11, { currency: "gbp" })).error.message).toContain("190 of 200");
});

test("each agent's policy, and a run's, has totals apart from the workspace's", async () => {
  const [refund, calls] = counting("refund");
  const policy = { rules: [{ limit: { seconds: DAY, max: 1 }, then: "deny" }] };
  const script = (messages) => (messages.length > 1 ? { text: "Done." } : callTool("refund", { n: calls.length }));
  const config = desk([refund], script, { agent: { policy }, policy: { write_policy: "allow_all" } });
  const app = await startOnceover({ ...config, agents: { ...config.agents, twin: config.agents.desk } });
  for (const agent of ["desk", "twin", "desk", "twin"]) await app.ask({ agent });
  for (const n of [8, 9]) await app.call("refund", { n }, { policy });
  expect(calls).toEqual([{ n: 0 }, { n: 1 }, { n: 8 }]);
});

test("the backtest fills its windows in order, with the calls before its period too", async () => {
  const app = await start([]);
  const began = app.clock.now();
  for (const fate of ["refuse", "", "", "", "", ""]) {
    await app.decide(await app.refund(40, { fate }));
    app.clock.advance((DAY / 4) * 1000);
  }
  const saved = async (since) => (await app.policy.test({ policy: { rules: [SMALL] }, since })).questions_saved;
  expect([await saved(), await saved(new Date(began + (DAY / 2) * 1000).toISOString())]).toEqual([3, 1]);
});

test("the backtest reports a rule that could not be evaluated, and one that a path can slip past", async () => {
  const app = await start([]);
  await app.statuses(1, 2);
  const rules = ["args.amuont < 5", "args.customer.startsWith('/a/')"].map((when) => ({ when, then: "allow" }));
  expect(await app.policy.test({ policy: { rules } })).toMatchObject({
    unevaluated: [{ rule_id: "rules[0]", count: 2, error: expect.stringContaining("amuont") }],
    warnings: [expect.stringContaining("Write: pathWithin(args.customer, '/a')")],
  });
});

test.skipIf(!hasPostgres)(
  "200 racing calls on three nodes fill a limit, and never pass it",
  async () => {
    const file = await emptyDatabase();
    const [refund, calls] = counting("refund");
    const policy = { rules: [{ ...SMALL, limit: { ...LIMIT, max: 1000 } }] };
    const nodes = await Promise.all([0, 1, 2].map(() => startOnceover({ tools: [refund], policy }, { file })));
    const runs = await Promise.all(
      Array.from({ length: 200 }, (_, n) => nodes[n % 3].call("refund", { n, customer: `c${n % 2}`, amount: 49 })),
    );
    const paid = (customer) => 49 * calls.filter((call) => call.customer === customer).length;
    expect([paid("c0"), paid("c1")]).toEqual([980, 980]);
    expect(runs.filter(({ status }) => status === "waiting")).toHaveLength(160);
  },
  120_000,
);
