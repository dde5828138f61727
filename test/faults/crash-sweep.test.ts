import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../support/temp.js";
import { openBank, PATHS, tryRefund } from "./refund.mjs";
import * as product from "./source.js";

const CHILD = fileURLToPath(new URL("refund-and-die.mjs", import.meta.url));

const SCENARIOS = Object.keys(PATHS).flatMap((path) => [
  { path, hasTarget: false, warmRuns: 256 },
  // Only a write can have a target.
  { path, hasTarget: path !== "read", warmRuns: 0 },
]);

async function crashPointsOf(scenario) {
  const { run, points } = await tryRefund(product, tempFolder(), scenario);
  expect(run.answer).toBe("Told: refunded");
  expect(points).toEqual(expect.arrayContaining(["before the effect", "after the effect"]));
  return points;
}

async function crash(folder, scenario, crashAt, minute = 0) {
  const { run, points } = await tryRefund(product, folder, scenario, { crashAt, minute });
  expect({ run, diedAt: points.at(-1) }).toEqual({ run: undefined, diedAt: crashAt });
}

async function recoverAndCount(folder, scenario, where) {
  const bank = openBank(folder, scenario.path);
  const recovery = await tryRefund(product, folder, scenario, { minute: 10 });
  const { run, actions, approvals, counts, facts, logged } = recovery;
  if (scenario.path === "read") expect(bank.effects("first"), where).toBeGreaterThan(0);
  else expect(bank.effects("first"), where).toBe(1);
  expect(new Set(bank.keys("first")).size, where).toBe(1);
  expect({ run, actions, approvals, counts, logged }, where).toMatchObject({
    run: { status: "done", answer: "Told: refunded" },
    actions: [{ status: "succeeded", lock: null }],
    approvals: [{ status: "approved" }],
    counts: { runs: { done: 1 }, checkpoints: 0 },
    logged: [],
  });
  expect(facts.map(({ seq }) => seq)).toEqual(facts.map((_, index) => index + 1));
  return recovery;
}

/** A person is asked only of a plain write, and only between its dispatch record and its outcome's. */
function resolutionsDue({ path }, points, point) {
  const at = points.indexOf(point);
  const recorded = points.findIndex((name) => /^after.*action\.dispatched/.test(name));
  const settled = points.findIndex((name) => /^after.*action\.succeeded/.test(name));
  if (path !== "plain" || at < recorded || at >= settled) return [];
  return [at >= points.indexOf("after the effect") ? "happened" : "retry"];
}

describe.each(SCENARIOS)("a $path call (target: $hasTarget, warm runs: $warmRuns)", (scenario) => {
  test("survives a crash at every commit and on both sides of its effect", async () => {
    const points = await crashPointsOf(scenario);
    for (const point of points) {
      const folder = tempFolder();
      await crash(folder, scenario, point);
      const { resolutions } = await recoverAndCount(folder, scenario, point);
      expect(resolutions, point).toEqual(resolutionsDue(scenario, points, point));
      if (!scenario.hasTarget) continue;
      const next = await tryRefund(product, folder, scenario, { ref: "second", minute: 20 });
      expect(next.run.status, `the target is free after ${point}`).toBe("done");
    }
  });

  test.each(["before the effect", "after the effect"])("survives a crash %s, then any in recovery", async (first) => {
    const crashed = async () => {
      const folder = tempFolder();
      await crash(folder, scenario, first);
      return folder;
    };
    const { points } = await tryRefund(product, await crashed(), scenario, { minute: 1 });
    for (const second of points) {
      const folder = await crashed();
      await crash(folder, scenario, second, 1);
      await recoverAndCount(folder, scenario, `${first}, then ${second}`);
    }
  });
});

test.each(SCENARIOS.filter(({ warmRuns }) => warmRuns === 0))(
  "a $path call survives SIGKILL on both sides of its effect, and of the commits around it",
  async (scenario) => {
    const points = await crashPointsOf(scenario);
    const effect = points.indexOf("before the effect");
    const around = points.slice(effect - 2, effect + 4);
    const killAndRecover = async (point) => {
      const folder = tempFolder();
      const child = spawn(process.execPath, [CHILD, folder, JSON.stringify(scenario), point], { stdio: "inherit" });
      const [code, signal] = await once(child, "exit");
      // Windows has no signals, and reports a killed process by its exit code.
      expect(process.platform === "win32" ? code === 1 : signal === "SIGKILL", `killed ${point}`).toBe(true);
      const { resolutions } = await recoverAndCount(folder, scenario, point);
      expect(resolutions, point).toEqual(resolutionsDue(scenario, points, point));
    };
    expect(around).toHaveLength(6);
    for (let at = 0; at < around.length; at += 2) await Promise.all(around.slice(at, at + 2).map(killAndRecover));
  },
);
