import assert from "node:assert/strict";
import { BARE_ENV, callInChild, startChild } from "../child.mjs";
import { LANGGRAPH, LANGGRAPH_GUARD, ONCEOVER, SYSTEMS, withStores } from "../field.mjs";
import { table } from "../report.mjs";

const SIDE = new URL("safety-side.mjs", import.meta.url);
// Mastra recovers a run once its lease is up, which by default takes 15 seconds.
const ENV = { ...BARE_ENV, MASTRA_AGENT_THREAD_LEASE_TTL_MS: "1000" };

const SIDES = SYSTEMS.flatMap((side) => (side === LANGGRAPH ? [side, LANGGRAPH_GUARD] : side));
const isOurs = (name) => name === ONCEOVER.name || name === LANGGRAPH_GUARD.name;

const effectsIn = (count) => `${count} effect${count === 1 ? "" : "s"}`;

async function killAndRecover({ name, options }, actsFirst) {
  const child = startChild(SIDE, [], ENV);
  await assert.rejects(child.call("dieInTool", { options, actsFirst }).finally(child.stop));
  assert.equal(await child.exited, "SIGKILL", `${name} was not killed in its tool`);
  const { effects, isDone, asksPerson } = await callInChild(SIDE, "recover", options, [], ENV);
  assert.ok(isDone || asksPerson, `${name} did not recover`);
  if (isOurs(name)) assert.equal(effects, Number(actsFirst), "Onceover sent the call again");
  return `${effectsIn(effects)}; ${isDone ? "finishes" : "asks a person"}`;
}

async function approveTwice({ name, options }, runs) {
  const trials = await callInChild(SIDE, "approveTwice", { options, runs });
  assert.ok(
    trials.every(({ isDone }) => isDone),
    `a run of ${name} did not finish`,
  );
  const counts = trials.map(({ effects }) => effects);
  if (isOurs(name)) assert.deepEqual(counts, Array(runs).fill(1), "Onceover did not act once");
  const share = (count) => `${effectsIn(count)} in ${counts.filter((each) => each === count).length} of ${runs} runs`;
  return [...new Set(counts)].map(share).join("; ");
}

export async function safety({ folder, quick }) {
  const faults = {
    "Killed in the tool, after its effect": (side) => killAndRecover(side, true),
    "Killed in the tool, before its effect": (side) => killAndRecover(side, false),
    "Two approvals at once": (side) => approveTwice(side, quick ? 3 : 20),
  };
  // Nothing here is timed, so all the trials go at once, each with a store of its own.
  const trials = SIDES.flatMap((side) => Object.keys(faults).map((fault) => ({ ...side, fault })));
  const results = await withStores(trials, folder, (sides) =>
    Promise.all(sides.map(async (side) => ({ name: side.name, cell: await faults[side.options.fault](side) }))),
  );
  const cellsOf = (side) => results.filter(({ name }) => name === side).map(({ cell }) => cell);
  return [
    "### Safety",
    "One call is approved, so one effect is right. Effects are counted at a receiver that takes no idempotency key.",
    table(
      ["Side", ...Object.keys(faults)],
      [...new Set(results.map(({ name }) => name))].map((name) => [name, ...cellsOf(name)]),
    ),
  ].join("\n\n");
}
