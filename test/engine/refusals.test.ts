import { expect, test } from "vitest";
import { Refusal } from "../../src/store/refusal.js";
import { never } from "../faults/life.mjs";
import { fact, OUTSIDE, startRig } from "./rig.js";

test("a change that the store refuses fails its own run, once, and no other in its batch", async () => {
  let steps = 0;
  const program = (value) => async (context) => {
    await context.wait("go", OUTSIDE);
    await context.step("step", async () => {
      steps += 1;
      return fact(value);
    });
    return {};
  };
  const rig = await startRig({ good: program("good"), bad: program("bad") }, { warmRuns: 256 });
  const ids = [];
  for (const kind of ["good", "good", "good", "bad", "good"]) ids.push(await rig.run(kind));
  rig.faults.commit = (changes) => {
    if (changes.some(({ facts }) => facts?.[0]?.data.value === "bad")) throw new Refusal("a bad value");
  };
  await Promise.all(ids.map((id) => rig.send(id, "go")));
  await rig.advance(60_000);
  await rig.advance(60_000);
  const runs = await Promise.all(ids.map(rig.get));
  expect(runs.map(({ status }) => status)).toEqual(["done", "done", "done", "failed", "done"]);
  expect([steps, runs[3].error.message]).toEqual([5, expect.stringContaining("a bad value")]);
});

test("a driver that ran ahead and was dropped writes nothing under its successor's epoch", async () => {
  const gates = [];
  const pause = () => new Promise((resolve) => gates.push(resolve));
  const program = async (context) => {
    await context.wait("go", OUTSIDE);
    await context.step("step", () => pause().then(fact));
    await context.step("endless", never);
  };
  const rig = await startRig({ program }, { warmRuns: 256 });
  const id = await rig.run("program");
  const commits = [];
  rig.faults.lag = (name) => name === "commit" && new Promise((resolve) => commits.push(resolve));
  const woken = rig.commit({ facts: [{ run_id: id, key: "go", type: "action.ready", data: {} }] });
  await rig.idle();
  gates.shift()();
  await rig.idle();
  // Another node's commit touches the run, and leaves it parked.
  rig.engine.onNotice({ source: "peer", runs: [await rig.get(id)], entries: [], taken: new Set(), entities: [] });
  commits.shift()();
  await woken;
  await rig.idle();
  gates.shift()();
  await rig.idle();
  rig.faults.lag = undefined;
  commits.shift()();
  await rig.idle();
  expect(await rig.keys(id)).toEqual(["go", "step"]);
});
