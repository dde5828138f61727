import { expect, test } from "vitest";
import { crashPoints } from "../support/crash-points.js";
import { ALL, hasEnded, Life, WORKSPACE } from "./life.mjs";
import { simulatePlans } from "./plans.mjs";
import * as product from "./source.js";

const SEEDS = 20;
const INTERESTING = [
  ...["a node died", "takeover", "changed while it waited for a target", "approval.superseded"],
  ...["filled_in", "previewed", "target_released"].map((verb) => `action.${verb}`),
  ...["done", "stopped", "not_started"].map((status) => `plan ${status}`),
  ...["struck", "not_run", "failed", "abandoned"].map((status) => `step ${status}`),
  ...["undone", "failed", "not_possible"].map((status) => `undo: ${status}`),
  ...["happened", "retry", "abandon"].map((outcome) => `resolved: ${outcome}`),
];

test(`plans keep their order and never deadlock in ${SEEDS} seeded histories`, { timeout: 300_000 }, async () => {
  const all = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { failure, reached } = await simulatePlans(product, seed);
    if (failure) expect.fail(failure);
    for (const state of reached) all.add(state);
  }
  expect(INTERESTING.filter((state) => !all.has(state))).toEqual([]);
});

const set = (id, key, value) => ({ id, tool: "set", args: { key, value } });
const PLAN = {
  steps: [
    set("one", "x", "1"),
    set("two", "y", "after {{ steps.one.value }}"),
    set("three", "x", "3"),
    set("four", "z", "refused"),
  ],
  on_failure: "undo",
};
const EFFECTS = ["x=1", "y=after 1", "x=3", "x=1", "y=0", "x=0"];

/** An agent's plan, approved, which fails at its last step and is undone. Its first process dies at `crashAt`. */
async function sweep(crashAt, warmRuns) {
  const { points, passes, commit } = crashPoints(crashAt);
  const store = product.openSqliteStore(":memory:");
  const clock = product.movableClock({ start: "2030-01-01T00:00:00Z", frozen: true });
  const values = { x: "0", y: "0", z: "0" };
  const effects = new Map();
  const sent = [];

  async function live() {
    const life = new Life(product, { store, clock, faults: { commit } });
    const execute = life.mortal(async ({ key, value }, { action_id }) => {
      if (passes("before an effect")) await life.kill();
      if (value === "refused") throw new product.ToolError("Refused.");
      values[key] = value;
      effects.set(action_id, { value });
      sent.push(`${key}=${value}`);
      if (passes("after an effect")) await life.kill();
      return { value };
    });
    const undo = ({ key }, _result, { before }) => ({ tool: "set", args: { key, value: before } });
    const tools = [
      { name: "get", side_effect: "read", execute: ({ key }) => values[key] },
      { name: "set", target_key_fields: ["key"], before: ({ key }) => ({ tool: "get", args: { key } }), undo, execute },
    ];
    const script = (messages) =>
      messages.length > 1 ? { text: messages.at(-1).content } : { tool_calls: [{ name: "submit_plan", args: PLAN }] };
    const agents = { desk: { model: "test:model", tools: ["set"], plans: true } };
    const work = life.start({ providers: { test: { type: "scripted", script } }, tools, agents }, warmRuns);
    const run = await Promise.race([work.then(() => attend(life, effects)), life.died]);
    life.kill();
    return run;
  }

  const run = (await live()) ?? (await live());
  const reader = store.in(WORKSPACE);
  const left = { locked: await reader.actions({ has_lock: true }, ALL), chain: await product.checkChain(reader) };
  const plans = (await reader.approvals({}, ALL)).filter(({ kind }) => kind === "plan").length;
  await store.close();
  return { points, run, sent, plans, ...left };
}

/** The person: approves what is asked, and tells the truth about an uncertain call. */
async function attend(life, effects) {
  const { api, clock } = life;
  await life.idle();
  const { id } = await api.runs.create({ agent: "desk", input: "Go." }, { idempotency_key: "the run" });
  for (let round = 0; round < 20; round++) {
    await life.idle();
    const run = await api.runs.get(id);
    if (hasEnded(run)) return run;
    const [wait] = run.waiting_on;
    if (wait?.kind === "approval") await api.approvals.decide(wait.id, { decision: "approve" });
    else if (wait?.kind !== "resolution") clock.advance(31_000);
    else if (effects.has(wait.id))
      await api.actions.resolve(wait.id, { outcome: "happened", result: effects.get(wait.id) });
    // The refusal of a retry says nothing of the first attempt, so only a person can give that step up.
    else if ((await api.actions.get(wait.id)).attempt_count > 1)
      await api.actions.resolve(wait.id, { outcome: "abandon" });
    else await api.actions.resolve(wait.id, { outcome: "retry", attempt: 1 });
  }
  throw new Error("The run never ended.");
}

test.each([0, 256])(
  "a plan and its undo survive a crash at every commit and effect (warm runs: %i)",
  async (warmRuns) => {
    const { points } = await sweep(-1, warmRuns);
    expect(points.filter((point) => point === "after an effect")).toHaveLength(EFFECTS.length);
    for (const [crashAt, point] of points.entries()) {
      expect(await sweep(crashAt, warmRuns), `${crashAt}: ${point}`).toMatchObject({
        run: { status: "done", answer: expect.stringContaining("Undone: one, two, three.") },
        sent: EFFECTS,
        plans: 1,
        locked: [],
        chain: [],
      });
    }
  },
  120_000,
);
