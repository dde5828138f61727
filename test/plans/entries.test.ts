// The ways in which a plan is handed in, besides `runs.create`.

import { describe, expect, test, vi } from "vitest";
import { callTool, callTools } from "../../src/sdk/testing.js";
import { chatOn, serveDesk } from "../chat/fixtures.js";
import { printed, sharedSandbox, startCells } from "../code-mode/support.js";
import { echo } from "../gate/fixtures.js";
import { factsOf, inProcess, textOf } from "../gateway/clients.js";
import { CACHE_MODES, counting, desk, startOnceover } from "../support/onceover.js";
import { planTools, set, step } from "./fixtures.js";

const submit = (steps, more = {}) => callTool("submit_plan", { title: "A change", steps, ...more }, "call_1");

async function startAgent(script, { agent = {}, extra = [], ...config } = {}, options = {}) {
  const { tools, ...truth } = planTools();
  const app = await startOnceover(
    desk([...tools, ...extra], script, { agent: { plans: true, ...agent }, ...config }),
    options,
  );
  return { ...app, ...truth };
}

describe.each(CACHE_MODES)("an agent ($mode)", ({ warmRuns }) => {
  test("corrects a bad plan, and is told exactly what ran", async () => {
    const good = [set("a", "a1"), set("b", "b1"), step("mail"), step("fail"), set("c", "c1")];
    const app = await startAgent(
      [submit([step("sett")]), submit(good, { on_failure: "undo" }), echo],
      {},
      { warmRuns },
    );
    const run = await app.ask();
    expect((await app.messagesOf(run))[2].content).toMatch(
      /no step was made.\n- steps\[0\].tool: .*Did you mean "set"/,
    );
    const steps = [
      { id: "a", args: { id: "a", text: "a2" } },
      { id: "b", strike: true },
    ];
    expect((await app.decide(run, { decision: "edit", steps })).answer.split("\n")).toEqual([
      'The plan stopped at step "fail" (fail), which failed: It broke.',
      "Made: a, mail.",
      "Not made: c.",
      "Edited by a person: a.",
      "Struck out by a person, and so not made: b.",
      "Undone: a.",
      "Could not be undone: mail. mail has no undo.",
      "",
      "The steps:",
      '- a (set), with its arguments changed by a person to {"id":"a","text":"a2"}, gave {"id":"a"}',
      '- mail (mail) gave "sent"',
    ]);
    expect(app.made).toEqual(["set a a2", "mail", "set a a0"]);
  });

  test("has a write that follows its plan wait for it", async () => {
    const reply = callTools(["submit_plan", { steps: [step("book"), step("fail")] }], ["mail", {}]);
    const app = await startAgent([reply, echo], { policy: { rules: [{ tool: "mail", then: "allow" }] } }, { warmRuns });
    const run = await app.decide(await app.ask());
    expect([app.made, run.answer]).toEqual([["book"], expect.stringContaining("skipped")]);
  });
});

test("an agent's plan has only its tools, under the names that its model knows, and its rules", async () => {
  const [dotted, calls] = counting("crm.add");
  const script = [submit([step("pay", { amount: 1 })]), submit([step("mail")]), submit([step("crm__add")]), echo];
  const policy = {
    write_policy: "allow_all",
    rules: [{ tool: "mail", when: 'agent == "desk" && origin == "agent"', then: "deny" }],
  };
  const app = await startAgent(script, { extra: [dotted], agent: { excluded_tools: ["pay"] }, policy });
  const told = (await app.messagesOf(await app.ask())).filter(({ role }) => role === "tool");
  expect(told.map(({ content }) => content)).toEqual(
    [/no tool "pay"/, /Denied/, /is done/].map((words) => expect.stringMatching(words)),
  );
  expect([app.made, calls]).toEqual([[], [{}]]);
  const without = await startAgent([submit([step("mail")]), echo], { agent: { plans: false } });
  expect((await without.ask()).answer).toContain('There is no tool "submit_plan"');
});

test("a model whose run was cancelled halfway through a plan is told on its next turn what was made", async () => {
  const steps = [step("book"), step("pay", { amount: "{{ steps.book.price }}" })];
  const script = (messages) => (messages.length === 1 ? submit(steps) : { text: messages.at(-2).content });
  const policy = { write_policy: "allow_all", rules: [{ tool: "pay", when: "args.amount > 100", then: "ask" }] };
  const app = await startAgent(script, { policy });
  const { id, thread_id } = await app.ask();
  await app.runs.cancel(id);
  expect((await app.ask({ thread_id })).answer).toMatch(/Do not repeat these:\n- book .*\nNot done:\n- pay /);
});

test("a model's plan that repeats a write asks once, before it begins", async () => {
  const app = await startAgent([submit([step("mail"), step("mail", {}, "again")]), echo], {
    policy: { write_policy: "allow_all" },
  });
  const run = await app.ask();
  expect([app.made.length, (await app.pending(run))[0].steps[1].reasons]).toEqual([
    0,
    [expect.stringContaining("very same write")],
  ]);
  expect([(await app.decide(run)).status, app.made]).toEqual(["done", ["mail", "mail"]]);
});

describe("a cell", () => {
  const pool = sharedSandbox();

  test.each(CACHE_MODES)("gets a plan's results, or an error that says what ran ($mode)", async ({ warmRuns }) => {
    const { tools, made } = planTools();
    const app = await startCells(pool, { tools }, { warmRuns });
    const run = await app.exec(`
      const { steps } = await tools.submit_plan({ steps: [{ tool: "book" }, { tool: "mail", args: { to: "{{ steps.step1.id }}" } }] });
      text(steps[0].result.id);
      await tools.submit_plan({ steps: [{ tool: "book", args: { n: 2 } }, { tool: "fail" }], on_failure: "undo" }).catch((error) => text(error.message));`);
    expect((await app.pending(run))[0]).toMatchObject({ kind: "plan", code: { line: 2 } });
    const done = await app.decide(await app.decide(run));
    expect(printed(done)).toEqual(["B7", expect.stringContaining("Undone: step1.")]);
    expect(made).toEqual(["book", "mail B7", "book 2", "cancel B7"]);
  });

  test("that ends takes back the plan that it did not wait for", async () => {
    const { tools, made } = planTools();
    const app = await startCells(pool, { tools });
    const run = await app.exec(
      'await Promise.all([tools.submit_plan({ steps: [{ tool: "book" }] }), Promise.reject(new Error("No."))]);',
    );
    const ended = await app.runs.wait(run.id, { until: "ended" });
    expect([ended.status, await app.pending(run), made]).toEqual(["failed", [], []]);
  });

  test("of an agent has plans only if the agent does", async () => {
    const exec = callTool("exec", { source: 'text((await tools.submit_plan({ steps: [{ tool: "book" }] })).status)' });
    for (const plans of [true, false]) {
      const { tools, made } = planTools();
      const config = desk(tools, [exec, echo], {
        agent: { tool_mode: "code", plans },
        policy: { write_policy: "allow_all" },
      });
      await (await startCells(pool, config)).ask();
      expect(made).toEqual(plans ? ["book"] : []);
    }
  });
});

test("an MCP client hands in a plan of the tools that it is offered, and a retry joins it", async () => {
  const { tools, made } = planTools();
  const app = await startOnceover({ tools, gateway: { tools: ["book", "mail"], plans: true, hold_seconds: 0 } });
  const { client, call, outcome } = await inProcess(app);
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("submit_plan");
  const refused = await call("submit_plan", {
    steps: [step("pay", { amount: 1 }), step("mail", { to: "{{ steps.x.id }}" })],
  });
  expect([refused.isError, textOf(refused)]).toEqual([true, expect.stringMatching(/no tool "pay".*\n.*no such step/)]);

  const plan = { steps: [step("book"), step("mail", { to: "{{ steps.book.id }}" })] };
  const [pending, retried] = [await call("submit_plan", plan), await call("submit_plan", plan)];
  expect(factsOf(retried)).toMatchObject({ status: "pending", run_id: factsOf(pending).run_id });
  await app.decide({ id: factsOf(pending).run_id });
  expect((await outcome(pending)).structuredContent).toMatchObject({
    status: "done",
    steps: [{ result: { id: "B7" } }, {}],
  });
  expect([made, (await app.actions.list()).actions[0].origin]).toEqual([["book", "mail B7"], "mcp"]);
});

test("a chat shows a plan as one call to approve, and then its steps", async () => {
  const steps = [step("refund", { amount: 1 }, "one"), step("refund", { amount: 2 }, "two")];
  const app = await serveDesk([submit(steps), "Done."], { agent: { plans: true } });
  const chat = chatOn(app);
  await chat.sendMessage({ text: "Go." });
  expect(chat.shown()).toEqual(["tool-submit_plan approval-requested"]);
  await chat.answer({ approved: true });
  await vi.waitUntil(() => chat.status === "ready");
  expect(chat.shown()).toEqual([
    ...["submit_plan", "refund", "refund"].map((tool) => `tool-${tool} output-available`),
    "Done.",
  ]);
});
