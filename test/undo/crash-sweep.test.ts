import { expect, test } from "vitest";
import { hasEnded, Life } from "../faults/life.mjs";
import * as product from "../faults/source.js";
import { crashPoints } from "../support/crash-points.js";
import { CACHE_MODES, desk } from "../support/onceover.js";
import { callsOf } from "./fixtures.js";

/** One process's try at undoing a run. It dies at the point numbered `crashAt`. */
async function live(world, warmRuns, crashAt) {
  const { points, passes, commit } = crashPoints(crashAt);
  const faults = { commit: (changes) => (world.runId ? commit(changes) : undefined) };
  const life = new Life(product, { store: world.store, clock: world.clock, faults });
  const release = life.mortal(async ({ seat }) => {
    if (passes(`before the effect ${seat}`)) await life.kill();
    world.released.push(world.approved.includes(seat) ? seat : `${seat}, unapproved`);
    if (passes(`after the effect ${seat}`)) await life.kill();
  });
  const tools = [
    { name: "book", execute: () => null, undo: ({ seat }) => ({ tool: "release", args: { seat } }) },
    { name: "release", target_key_fields: ["seat"], execute: release },
  ];
  const policy = { rules: [{ tool: "book", then: "allow" }] };
  const config = desk(tools, callsOf(["book", "1"], ["book", "2"]), { policy });
  const run = await Promise.race([life.start(config, warmRuns).then(() => attend(life, world)), life.died]);
  if (!life.isDead) await life.api.close();
  return { run, points, logged: life.logged };
}

/** The person: asks for the undo, approves what is asked, and tells the truth about an uncertain call. */
async function attend(life, world) {
  const { api } = life;
  if (!world.runId) {
    const { id } = await api.runs.create({ agent: "desk", input: "Go." });
    await life.idle();
    world.runId = id;
  }
  await life.idle();
  const { id } = await api.runs.undo(world.runId, {}, { idempotency_key: "once" });
  for (let round = 0; round < 10; round++) {
    await life.idle();
    const run = await api.runs.get(id);
    if (hasEnded(run)) return { ...run, writes: (await api.runs.actions(world.runId)).actions };
    const [wait] = run.waiting_on;
    if (wait.kind === "approval") {
      world.approved.push((await api.approvals.get(wait.id)).args.seat);
      await api.approvals.decide(wait.id, { decision: "approve" });
      continue;
    }
    const { args, attempt_count: attempt } = await api.actions.get(wait.id);
    await api.actions.resolve(wait.id, { outcome: world.released.includes(args.seat) ? "happened" : "retry", attempt });
  }
  throw new Error("The undo never ended.");
}

async function survive(warmRuns, crashAt, where) {
  const clock = product.movableClock({ start: Date.UTC(2030, 0, 1), frozen: true });
  const world = { store: product.openSqliteStore(":memory:"), clock, released: [], approved: [] };
  if (crashAt !== undefined) expect((await live(world, warmRuns, crashAt)).run, where).toBeUndefined();
  // Ids sort by time, and a restart takes some.
  clock.advance(1000);
  const { run, logged, points } = await live(world, warmRuns);
  expect({ released: world.released, logged, status: run.status }, where).toEqual({
    released: ["2", "1"],
    logged: [],
    status: "done",
  });
  const undos = run.output.steps.map(({ undo_action_id }) => undo_action_id).toReversed();
  expect(
    run.writes.map(({ undone_by }) => undone_by),
    where,
  ).toEqual(undos);
  await world.store.close();
  return points;
}

test.each(CACHE_MODES)("$mode: a crash at any commit or effect repeats and reorders no undo", async ({ warmRuns }) => {
  const points = await survive(warmRuns, undefined, "no crash");
  expect(points.filter((point) => point.includes("the effect"))).toHaveLength(4);
  for (const [index, point] of points.entries()) await survive(warmRuns, index, `${index}: ${point}`);
});
