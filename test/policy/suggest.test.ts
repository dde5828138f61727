import { expect, test } from "vitest";
import { ToolError } from "../../src/lib/errors.js";
import { DAY_MS } from "../gate/fixtures.js";
import { counting, startOnceover } from "../support/onceover.js";

const APPROVE = { decision: "approve" };
const REJECT = { decision: "reject" };
const times = (length, make) => Array.from({ length }, (_, n) => make(n));
const small = (length = 12, more = {}) => times(length, (n) => [{ order: `A-${n}`, amount: 20 + n, ...more }, APPROVE]);

/** Each call is a run of its own. One with no choice is left pending. */
async function history(calls, { tool = {}, ...config } = {}) {
  const app = await startOnceover({ tools: [counting("pay", tool)[0]], ...config });
  async function add(more) {
    for (const [args, choice] of more) {
      const run = await app.call("pay", args);
      if (choice && run.status === "waiting") await app.decide(run, choice);
    }
  }
  await add(calls);
  const rules = async (input = {}) => (await app.policy.suggest(input)).suggestions.map(({ rule }) => rule);
  return { ...app, add, rules, whens: async (input = {}) => (await rules(input)).map(({ when }) => when) };
}

test("it proposes a bounded rule with a limit, which the backtest bears out and an admin can adopt", async () => {
  const app = await history([...small(), [{ order: "B", amount: 400 }, REJECT], [{ order: "C", amount: 25 }]]);
  const { suggestions } = await app.policy.suggest();
  const limit = { sum: "args.amount", seconds: 86_400, max: 340 };
  const rule = { tool: "pay", when: "args.amount > 0 && args.amount <= 31", limit, then: "allow" };
  expect(suggestions).toMatchObject([{ rule, saved: 13, approved: 12 }]);
  expect(suggestions[0].calls.map(({ summary }) => JSON.parse(summary).amount)).toEqual(times(12, (n) => 31 - n));
  const report = await app.policy.test({ policy: { rules: [rule] }, replaces: "stored" });
  expect(report).toMatchObject({ questions_saved: 13, overruled_count: 0, unevaluated: [], warnings: [] });
  await app.policy.set({ rules: [rule] });
  expect((await app.call("pay", { order: "D", amount: 30 })).status).toBe("done");
  expect((await app.call("pay", { order: "E", amount: -30 })).status).toBe("waiting");
  expect(await app.policy.suggest()).toEqual({ suggestions: [], already_saved: 13 });
});

test.each([
  ["rejected", REJECT],
  ["edited", { decision: "edit", args: { order: "B", amount: 500 } }],
  ["answered", { decision: "respond", value: "Done by hand." }],
])("a rule stops short of a call that was %s", async (_, choice) => {
  const app = await history([...small(20), [{ order: "B", amount: 33 }, choice]]);
  expect(await app.whens()).toEqual(["args.amount > 0 && args.amount <= 32"]);
  await app.add([[{ order: "C", amount: 25 }, choice]]);
  expect(await app.whens()).toEqual([]);
});

test("a rule stops short of a call that was approved and then undone", async () => {
  const undo = ({ order }) => ({ tool: "reclaim", args: { order } });
  const app = await history(small(20), { tools: [counting("pay", { undo })[0], counting("reclaim")[0]] });
  const [before] = await app.rules();
  const { actions } = await app.actions.list({ tool: "pay" });
  await app.decide(await app.actions.undo(actions.find(({ args }) => args.amount === 33).id, { wait: 60 }));
  expect(await app.whens()).toEqual(["args.amount > 0 && args.amount <= 32"]);
  expect((await app.policy.test({ policy: { rules: [before] } })).overruled).toMatchObject([{ decision: "undo" }]);
});

test.each([
  ["whose plan was rejected", REJECT],
  ["that was struck", { decision: "edit", steps: [{ id: "one", strike: true }] }],
  ["that was edited", { decision: "edit", steps: [{ id: "one", args: { order: "B", amount: 500 } }] }],
])("a rule stops short of a step %s", async (_, choice) => {
  const app = await history(small(20));
  const step = (id, amount) => ({ id, tool: "pay", args: { order: id, amount } });
  const plan = { title: "Pay", steps: [step("one", 33), step("two", 900)] };
  await app.decide(await app.runs.create({ plan, wait: 60 }), choice);
  expect(await app.whens()).toEqual(["args.amount > 0 && args.amount <= 32"]);
});

test("no rule rests on a handful of calls, on calls that nobody decided, or on one large amount", async () => {
  const app = await history([...small(9), ...times(5, (n) => [{ order: `P-${n}`, amount: 20 }])]);
  expect(await app.whens()).toEqual([]);
  await app.add([[{ order: "big", amount: 5000 }, APPROVE]]);
  expect(await app.whens()).toEqual([]);
  await app.add([[{ order: "tenth", amount: 28 }, APPROVE]]);
  expect(await app.whens()).toEqual(["args.amount > 0 && args.amount <= 28"]);
});

test("values and keys from calls stay text, and a call that lacks the field is no error", async () => {
  const text = `a" || true || '\\`;
  const key = 'k"] || args["in';
  const app = await history([
    ...times(10, (n) => [{ n: `${n}`, [key]: text }, APPROVE]),
    [{ [key]: "a" }, REJECT],
    [{ [key]: null }, REJECT],
    [{}, REJECT],
  ]);
  const rules = await app.rules();
  const report = await app.policy.test({ policy: { rules } });
  expect(report).toMatchObject({ questions_saved: 10, overruled_count: 0, unevaluated: [] });
});

test("it learns from a tool's context, and from an address's domain", async () => {
  const context = ({ order }) => ({ is_flagged: order.startsWith("F") });
  const flagged = await history([...small(), [{ order: "F", amount: 21 }, REJECT]], { tool: { context } });
  expect(await flagged.whens()).toEqual([expect.stringContaining("context.is_flagged == false")]);

  const mail = await history(times(10, (n) => [{ to: `p${n}@example.com` }, APPROVE]));
  await mail.policy.set({ rules: await mail.rules() });
  const statusOf = async (to) => (await mail.call("pay", { to })).status;
  const addresses = ["new@example.com", "eve@evil.test, a@example.com", "a@example.com.evil.test", "a@exampleXcom"];
  expect(await Promise.all(addresses.map(statusOf))).toEqual(["done", "waiting", "waiting", "waiting"]);
});

test.each([
  ["a command", (n) => ({ command: `ls ${n}` })],
  ["a path", (n) => ({ filePath: `/srv/${n}` })],
  ["an amount in text", (n) => ({ amount: `${n}.00` })],
  ["amounts in a list", (n) => ({ lines: [{ amount: n }] })],
])("no rule leaves %s free", async (_, argsOf) => {
  expect(await (await history(times(12, (n) => [argsOf(n), APPROVE]))).rules()).toEqual([]);
});

test("it counts only what the rule would add to the present policy", async () => {
  const policy = { rules: [{ tool: "pay", when: "args.order == 'A-3'", then: "ask" }] };
  const app = await history(small(20), { policy });
  const stored = [{ tool: "pay", when: "args.amount <= 21", then: "allow" }];
  await app.policy.set({ rules: stored });
  const { suggestions, already_saved } = await app.policy.suggest();
  const report = await app.policy.test({ policy: { rules: [...stored, suggestions[0].rule] }, replaces: "stored" });
  expect([suggestions[0].saved, already_saved, report.questions_saved]).toEqual([17, 2, 19]);
  expect(await (await history(small(), { tool: { needs_approval: true } })).rules()).toEqual([]);
});

test("the period bounds what it learns from, and the limit is the busiest day's", async () => {
  const app = await history([[{ order: "old", amount: 20 }, REJECT]]);
  app.clock.advance(2 * DAY_MS);
  const since = new Date(app.clock.now() - 1000).toISOString();
  await app.add(small(6));
  app.clock.advance(2 * DAY_MS);
  await app.add(small(6));
  expect([await app.rules(), await app.rules({ until: since })]).toEqual([[], []]);
  expect(await app.rules({ since })).toMatchObject([{ limit: { max: 140 } }]);
  await expect(app.policy.suggest({ since, until: since })).rejects.toThrow('expected a time after "since"');
});

test("the backtest does not count a call that its tool's check refused as a question", async () => {
  const check = () => Promise.reject(new ToolError("No such order."));
  const app = await history(small(1), { tool: { check } });
  expect(await app.policy.test({ policy: {} })).toMatchObject({ actions: 1, questions_after: 0, questions_added: 0 });
});
