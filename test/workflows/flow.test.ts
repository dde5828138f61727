import { describe, expect, test } from "vitest";
import { CACHE_MODES, counting } from "../support/onceover.js";
import { call, chain, graph, node, set, startWorkflow } from "./build.js";

const LOG = { log: "list[str] add", n: "int" };
const note = (id) => set(id, "log", `'${id}'`);
const ask = (id) => node(id, "human_input", { prompt: id, output_key: "log" });
const outputOf = async (workflow, input) => (await (await startWorkflow(workflow)).run(input)).output;

describe("routers and loops", () => {
  const router = (more) => node("r", "router", { expression: "n", cases: { 1: "a", 2: "b" }, ...more });
  const routed = (more) => graph(LOG, [router(more), note("a"), note("b")], "a > end", "b > end", "r > a");
  const loop = (condition, max_iter) => node("loop", "loop", { condition, body: "step", max_iter });

  test("a router takes one way, and fails if there is none", async () => {
    expect((await outputOf(routed(), { n: 2 })).log).toEqual(["b"]);
    expect((await outputOf(routed({ default: "a" }), { n: 3 })).log).toEqual(["a"]);
    const { error } = await (await startWorkflow(routed())).run({ n: 3 });
    expect(error).toEqual({ code: "no_route", message: expect.stringMatching(/Node "r".*No case is "3"/) });
  });

  test.each([[["loop > end"]], [["loop > step > loop > end"]]])("a loop may use all of max_iter: %j", async (paths) => {
    const app = await startWorkflow(graph(LOG, [loop("n < 3", 3), set("step", "n", "n + 1")], ...paths));
    expect((await app.run()).output.n).toBe(3);
    expect((await app.run({ n: -1 })).error).toMatchObject({
      code: "limit_exceeded",
      message: expect.stringMatching(/max_iter/),
    });
  });

  test("a fan-out as a loop's body needs no edge back", async () => {
    const fan = node("step", "parallel_fanout", { over: "['x', 'y']", child_node: "each", output_key: "log" });
    const { log } = await outputOf(
      graph(LOG, [loop("size(log) < 4"), fan, set("each", undefined, "item")], "loop > end"),
    );
    expect(log.join("")).toBe("xyxy");
  });

  test("a loop that a router left counts from nothing when it is entered again", async () => {
    const nodes = [
      node("outer", "loop", { condition: "n < 6", body: "loop" }),
      loop("true", 2),
      set("step", "n", "n + 1"),
      node("r", "router", { expression: "n % 2 == 0", cases: { true: "outer" }, default: "loop" }),
    ];
    expect((await outputOf(graph(LOG, nodes, "outer > end", "step > r", "loop > end"))).n).toBe(6);
  });

  test("a cycle that its router never leaves is stopped", async () => {
    const nodes = [node("r", "router", { expression: "n", cases: { 1: "end" }, default: "r" })];
    const { error } = await (await startWorkflow(graph(LOG, nodes))).run();
    expect(error.message).toMatch(/Node "r".*10000 times/);
  });

  test("a value that doubles each time is stopped", async () => {
    const app = await startWorkflow(graph({ s: "str" }, [loop("true"), set("step", "s", "s + s")], "loop > end"), {
      limits: { request_bytes: 10_000 },
    });
    expect((await app.run({ s: "x" })).error.message).toMatch(/limits.request_bytes/);
  });
});

describe("joins", () => {
  test("a join does not wait for a branch that a router did not take", async () => {
    const r = node("r", "router", { expression: "n", cases: { 0: "a", 1: "b" } });
    const nodes = [node("s", "start"), r, note("a"), note("b"), note("c"), node("j", "join"), note("after")];
    const { log } = await outputOf(graph(LOG, nodes, "s > r", "a > j", "b > j", "s > c > j > after > end"));
    expect(log).toEqual(["c", "a", "after"]);
  });

  test("nested joins in a loop each fire once a round", async () => {
    const nodes = [
      node("loop", "loop", { condition: "n < 2", body: "s" }),
      ...["s", "a", "b", "c", "d", "e"].map(note),
      node("inner", "join"),
      node("outer", "join"),
      set("step", "n", "n + 1"),
    ];
    const paths = ["s > a > outer", "s > b > c > inner", "b > d > inner > e > outer > step > loop > end"];
    expect((await outputOf(graph(LOG, nodes, ...paths))).log.join("")).toBe("sabcdesabcde");
  });
});

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  test("approvals in parallel branches wait side by side, and the join waits for both", async () => {
    const [pay, paid] = counting("pay");
    const nodes = [node("s", "start"), call("a", "pay", { to: "'a'" }), call("b", "pay", { to: "'b'" })];
    const workflow = graph(LOG, [...nodes, node("j", "join"), note("after")], "s > a > j", "s > b > j > after > end");
    const app = await startWorkflow(workflow, { tools: [pay] }, { warmRuns });
    const run = await app.run();
    const pending = await app.pending(run);
    expect(pending.map(({ args }) => args.to).sort()).toEqual(["a", "b"]);
    await app.approvals.decide(pending.find(({ args }) => args.to === "b").id, { decision: "approve" });
    expect((await app.runs.wait(run.id)).status).toBe("waiting");
    expect(paid).toEqual([{ to: "b" }]);
    expect((await app.decide(run)).output.log).toEqual(["after"]);
    expect(paid).toEqual([{ to: "b" }, { to: "a" }]);
  });

  test.each(["abc", "cba", "bca"])("branches merge in the order that they ended: %s", async (order) => {
    const nodes = [node("s", "start"), ask("a"), ask("b"), ask("c"), node("j", "join")];
    const last = node("last", "human_input", { prompt: "{{ log }}" });
    const paths = ["s > a > j", "s > b > j", "s > c > j > last > end"];
    const app = await startWorkflow(graph(LOG, [...nodes, last], ...paths), {}, { warmRuns });
    const run = await app.run();
    for (const value of order) {
      const question = (await app.pending(run)).find(({ preview }) => preview === value);
      await app.approvals.decide(question.id, { decision: "respond", value, wait: 60 });
    }
    expect((await app.pending(run))[0].preview).toBe(JSON.stringify([...order]));
    expect((await app.decide(run, { decision: "respond", value: "ok" })).output.log).toEqual([...order]);
  });

  test("a node reads the state as it was when it began, however long it waits", async () => {
    const fan = node("fan", "parallel_fanout", { over: "n == 0 ? [1, 2] : []", child_node: "q", output_key: "log" });
    const nodes = [node("s", "start"), fan, node("q", "human_input", { prompt: "?" }), set("clear", "n", "5")];
    const app = await startWorkflow(graph(LOG, nodes, "s > fan > end", "s > clear > end"), {}, { warmRuns });
    const run = await app.decide(await app.run(), { decision: "respond", value: "x" });
    expect((await app.decide(run, { decision: "respond", value: "x" })).output).toEqual({ log: ["x", "x"], n: 5 });
  });

  test("a branch that fails ends the run, and withdraws the others' approvals", async () => {
    const [pay, paid] = counting("pay");
    const nodes = [node("s", "start"), call("a", "pay", { n: "1" }), call("b", "pay", { n: "2" })];
    const app = await startWorkflow(graph({}, nodes, "s > a > end", "s > b > end"), { tools: [pay] }, { warmRuns });
    const run = await app.decide(await app.run(), { decision: "reject", comment: "No." });
    expect(run.error).toEqual({ code: "rejected", message: expect.stringMatching(/^Node "[ab]" failed.*No\.$/) });
    expect((await app.actionsOf(run)).map(({ status }) => status).sort()).toEqual(["cancelled", "rejected"]);
    expect(paid).toEqual([]);
  });

  test("an error route is told which node failed, and why", async () => {
    const nodes = [
      call("a", "pay", {}, undefined, { on_error: "h" }),
      ask("h"),
      set("k", "log", "error.node + error.code"),
    ];
    const app = await startWorkflow(
      graph(LOG, nodes, "a > end", "h > k > end"),
      { tools: [counting("pay")[0]] },
      { warmRuns },
    );
    const run = await app.decide(await app.run(), { decision: "reject" });
    expect((await app.decide(run, { decision: "respond", value: "x" })).output.log).toEqual(["x", "arejected"]);
  });

  test("a sleep parks the run until its time", async () => {
    const app = await startWorkflow(chain(LOG, node("nap", "sleep", { seconds: 3600 }), ask("a")), {}, { warmRuns });
    const run = await app.run();
    expect(run.waiting_on).toEqual([{ kind: "timer", id: "nap" }]);
    app.clock.advance(3_600_000);
    await expect.poll(() => app.pending(run)).toHaveLength(1);
    expect((await app.decide(run, { decision: "respond", value: "x" })).status).toBe("done");
  });
});
