import { describe, expect, test } from "vitest";
import { CACHE_MODES, collect } from "../support/onceover.js";
import { chain, node, set, startWorkflow } from "./build.js";

test.each([
  ["int", "n + 1", 8],
  ["int", "n / 2", 3],
  ["int", "order.count + 1", 4],
  ["int", "order.id + 1", 9007199254740994n],
  ["float", "amount * 1.2", 12],
  ["float", "n * 1.5", 10.5],
  ["float", "amount / 4", 2.5],
  ["float", "order.count / 2", 1.5],
  ["bool", "order.count % 2 == 1", true],
  ["str", "order.lines[order.count - 2] + string(order.count)", "b3"],
  ["json", "{'big': order.lines.filter(l, l > 'a'), 'n': n}", { big: ["b"], n: 7 }],
])("as %s, %s is %s", async (type, expression, expected) => {
  const state = { n: "int", amount: "float", order: "json", out: type };
  const { run } = await startWorkflow(chain(state, set("a", "out", expression)));
  const order = { count: 3, id: 9007199254740993n, lines: ["a", "b"] };
  expect((await run({ n: 7, amount: 10, order })).output.out).toEqual(expected);
});

test.each([
  [set("a", "n", "order.total"), "bad_expression", /^Node "a" failed.*"order.total".*total/],
  [set("a", "n", "1.0 / 0"), "bad_expression", /dividing by 0/],
  [set("a", "n", "1.5"), "invalid_state", /State key "n": expected int, received 1.5/],
  [set("a", "order", "duration('1s')"), "bad_expression", /JSON cannot hold/],
  [node("a", "emit_event", { channel: "c", payload: "{{ order.idd }}" }), "bad_template", /Did you mean "id"/],
  [node("a", "emit_event", { channel: "c", payload: "{{ order.constructor }}" }), "bad_template", /has no/],
])("a run that cannot go on names the node and the reason: case %#", async (faulty, code, message) => {
  const { run } = await startWorkflow(chain({ n: "int", order: "json" }, faulty));
  expect(await run({ order: { id: 1 } })).toMatchObject({
    status: "failed",
    error: { code, message: expect.stringMatching(message) },
  });
});

test.each([
  [{ m: 1 }, /input\.m: unknown state key/],
  [{ n: "1" }, /input\.n: expected int, received "1"/],
  [{ messages: [{ role: "tool", content: "x" }] }, /input\.messages/],
  [[1], /input/],
])("the input %j is refused at the door", async (input, message) => {
  const { run, runs } = await startWorkflow(chain({ n: "int" }, node("a", "start")));
  await expect(run(input)).rejects.toMatchObject({ status: 400, message: expect.stringMatching(message) });
  expect((await runs.list({})).runs).toEqual([]);
});

test("the stream tells of each node and event, and what a template filled in stays text", async () => {
  const payload = { n: "{{ n }}", line: "{{ text }} is {{ tags.-1 }} \\{{ n }}" };
  const state = { n: "int", text: "str", tags: "list[str]" };
  const app = await startWorkflow(chain(state, set("a", "n", "2"), node("b", "emit_event", { channel: "c", payload })));
  const run = await app.run({ text: "{{ n }}", tags: ["x", "y"] });
  const events = await collect(app.runs.events(run.id));
  expect(events.slice(1, 6).map(({ type, data }) => [type, data])).toEqual([
    ["node_start", { node: "a" }],
    ["node_end", { node: "a", updates: { n: 2 } }],
    ["node_start", { node: "b" }],
    ["custom", { channel: "c", payload: { n: 2, line: "{{ n }} is y {{ n }}" } }],
    ["node_end", { node: "b", updates: {} }],
  ]);
});

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  test("state lasts across a thread's turns, through its reducers", async () => {
    const state = { n: "int add", log: "list[str] add", seen: "json merge", last: "str" };
    const workflow = chain(
      state,
      set("a", "n", "1"),
      set("b", "log", "input"),
      node("ask", "human_input", { prompt: "?", output_key: "last" }),
      set("c", "seen", "{input: size(messages)}"),
    );
    const { run, decide } = await startWorkflow(workflow, {}, { warmRuns });
    const first = await decide(await run("one"), { decision: "respond", value: "A" });
    const second = await decide(await run("two", { thread_id: first.thread_id }), { decision: "respond", value: "B" });
    expect(second.output).toEqual({ n: 2, log: ["one", "two"], seen: { one: 1, two: 2 }, last: "B" });
    expect((await decide(await run("new"), { decision: "respond", value: "" })).output.n).toBe(1);
  });

  test("agents see the whole conversation, and no message is stored again for each turn", async () => {
    const script = (messages) => ({ text: `Saw ${messages.map(({ content }) => content.slice(0, 3)).join("|")}` });
    const agent = node("reply", "agent", { model: "test:m", system_prompt: "S{{ n }}" });
    const app = await startWorkflow(
      chain({ n: "int add" }, set("count", "n", "1"), node("inner", "subworkflow", { workflow_id: "inner" }), agent),
      {
        providers: { test: { type: "scripted", script } },
        workflows: { inner: chain({}, node("first", "agent", { model: "test:m" })) },
      },
      { warmRuns },
    );
    const first = await app.run("one, at some length");
    const second = await app.run("two", { thread_id: first.thread_id });
    expect(second.answer).toBe("Saw S2|one|Saw|Saw|two|Saw");
    expect((await app.messagesOf(second)).map(({ content }) => content)).toEqual([
      "one, at some length",
      "Saw one",
      first.answer,
      "two",
      "Saw one|Saw|Saw|two",
      second.answer,
    ]);
    expect(JSON.stringify(await app.store.in("default").treeJournal(second.id, 0, 1000))).not.toContain("some length");
  });
});
