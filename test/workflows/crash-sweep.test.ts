import { describe, expect, test } from "vitest";
import { ALL, hasEnded, Life, WORKSPACE } from "../faults/life.mjs";
import * as product from "../faults/source.js";
import { crashPoints } from "../support/crash-points.js";
import { CACHE_MODES } from "../support/onceover.js";
import { call, chain, graph, node, set } from "./build.js";

// Two branches: a fan-out of writes and then an approval; and a loop of writes, then a subworkflow with an approval.
const WORKFLOWS = {
  main: graph(
    { n: "int", notes: "list[str]", log: "list[str] add" },
    [
      node("start", "start"),
      node("fan", "parallel_fanout", {
        over: "['a', 'b', 'c']",
        child_node: "each",
        max_concurrency: 2,
        output_key: "notes",
      }),
      call("each", "note", { ref: "item" }),
      call("pay", "pay", { ref: "'outer'" }, "log"),
      node("loop", "loop", { condition: "n < 2", body: "round" }),
      call("round", "note", { ref: "'round ' + string(n)" }, "log"),
      set("count", "n", "n + 1"),
      node("sub", "subworkflow", { workflow_id: "inner", output_mapping: { log: "paid" } }),
      node("join", "join"),
    ],
    "start > fan > pay > join > end",
    "start > loop > sub > join",
    "round > count > loop",
  ),
  inner: chain({ paid: "str" }, call("pay", "pay", { ref: "'inner'" }, "paid")),
};
const EFFECTS = ["a", "b", "c", "inner", "outer", "round 0", "round 1"];

/** The store and the receiver's books, which outlive each process. */
const newWorld = (workflows) => ({
  workflows,
  store: product.openSqliteStore(":memory:"),
  clock: product.movableClock({ start: Date.UTC(2030, 0, 1), frozen: true }),
  effects: [],
  approved: new Set(),
});

/** One process's try at the run. It names each point that it passes, and dies at the one numbered `crashAt`. */
async function live(world, warmRuns, crashAt) {
  const { points, passes, commit } = crashPoints(crashAt);
  const life = new Life(product, { store: world.store, clock: world.clock, faults: { commit } });
  const execute = life.mortal(async ({ ref }) => {
    if (passes(`before the effect ${ref}`)) await life.kill();
    world.effects.push(["inner", "outer"].includes(ref) && !world.approved.has(ref) ? `${ref}, unapproved` : ref);
    if (passes(`after the effect ${ref}`)) await life.kill();
    return ref;
  });
  const config = {
    tools: ["note", "pay"].map((name) => ({ name, execute })),
    policy: { rules: [{ tool: "note", then: "allow" }] },
    workflows: world.workflows,
  };
  const run = await Promise.race([life.start(config, warmRuns).then(() => attend(life, world)), life.died]);
  if (!life.isDead) await life.api.close();
  return { run, points, logged: life.logged };
}

/** The person: starts the run, lets timers run out, approves what is left, and tells the truth about an uncertain call. */
async function attend(life, { effects, approved }) {
  const { api } = life;
  await life.idle();
  const { id } = await api.runs.create({ workflow_id: "main" }, { idempotency_key: "once" });
  for (let round = 0; round < 20; round++) {
    await life.idle();
    const run = await api.runs.get(id);
    if (hasEnded(run)) return run;
    const [wait] = run.waiting_on;
    if (run.waiting_on.some(({ kind }) => kind === "timer")) life.clock.advance(60_000);
    else if (wait.kind === "approval") {
      approved.add((await api.approvals.get(wait.id)).args.ref);
      await api.approvals.decide(wait.id, { decision: "approve" });
    } else {
      const { args, attempt_count: attempt } = await api.actions.get(wait.id);
      const truth = effects.includes(args.ref)
        ? { outcome: "happened", result: args.ref }
        : { outcome: "retry", attempt };
      await api.actions.resolve(wait.id, truth);
    }
  }
  throw new Error("The run never ended.");
}

async function expectWhole(world, { run, logged }, where) {
  const reader = world.store.in(WORKSPACE);
  expect(world.effects.toSorted(), where).toEqual(EFFECTS);
  expect(
    { run, logged, counts: await reader.counts(), approvals: await reader.approvals({}, ALL) },
    where,
  ).toMatchObject({
    run: { status: "done", output: { n: 2, notes: ["a", "b", "c"] } },
    logged: [],
    counts: { runs: { done: 2 }, checkpoints: 0 },
    approvals: [{ status: "approved" }, { status: "approved" }],
  });
  const ends = (await reader.journal(run.id, 0, ALL.limit)).filter(({ type }) => type === "node.ended");
  expect(ends, where).toHaveLength(13);
  expect(run.output.log, where).toEqual(ends.flatMap(({ data }) => data.updates.log ?? []));
  expect(run.output.log.toSorted(), where).toEqual(EFFECTS.slice(3));
}

// Three children's approvals and three of the run's own are open when their nodes time out.
const slowFan = (id, child_node) =>
  node(
    id,
    "parallel_fanout",
    { over: "[1, 2, 3]", child_node, max_concurrency: 1 },
    { timeout_seconds: 60, on_error: "join" },
  );
const TIMING_OUT = {
  main: graph(
    {},
    [
      node("start", "start"),
      slowFan("calls", "call"),
      call("call", "pay", { ref: "string(item)" }),
      slowFan("children", "child"),
      node("child", "subworkflow", { workflow_id: "inner" }),
      node("join", "join"),
      call("pay", "pay", { ref: "'outer'" }),
    ],
    "start > calls > end",
    "start > children > end",
    "join > pay > end",
  ),
  inner: WORKFLOWS.inner,
};

async function expectWithdrawn({ effects, approved, store }, { run, logged }, where) {
  const statuses = (await store.in(WORKSPACE).approvals({}, ALL)).map(({ status }) => status);
  expect({ status: run.status, logged, effects, approved: [...approved], statuses: statuses.sort() }, where).toEqual({
    status: "done",
    logged: [],
    effects: ["outer"],
    approved: ["outer"],
    statuses: ["approved", ...Array(6).fill("cancelled")],
  });
}

/** Gives the points, once a crash at each has been recovered from. */
async function sweep(workflows, warmRuns, expectEnd) {
  const calm = newWorld(workflows);
  const whole = await live(calm, warmRuns);
  await expectEnd(calm, whole, "no crash");
  await calm.store.close();
  for (const [index, point] of whole.points.entries()) {
    const world = newWorld(workflows);
    expect((await live(world, warmRuns, index)).run, `it died ${point}`).toBeUndefined();
    await expectEnd(world, await live(world, warmRuns), `${index}: ${point}`);
    await world.store.close();
  }
  return whole.points;
}

describe.each(CACHE_MODES)("$mode", ({ warmRuns }) => {
  test("a fan-out, a loop, a subworkflow and two approvals survive a crash at every commit and effect", async () => {
    const points = await sweep(WORKFLOWS, warmRuns, expectWhole);
    expect(points.filter((point) => point.includes("the effect"))).toHaveLength(2 * EFFECTS.length);
  });

  test("what a timeout withdraws stays withdrawn after a crash at any commit", async () => {
    expect((await sweep(TIMING_OUT, warmRuns, expectWithdrawn)).join()).toContain("action.cancelled");
  });
});
