import { join } from "node:path";
import { startChild } from "../child.mjs";
import { versionOf } from "../machine.mjs";
import { figure, median, medianAndRange, range, rotated, table, verdict } from "../report.mjs";

const SIDES = [
  { name: "Onceover", module: "onceover" },
  { name: "LangGraph JS", module: "langgraph" },
  { name: "Onceover, target key and preview", module: "onceover", tool: "previewed" },
];
// Rounds are of equal time, not of equal count, so that waking from idle costs each side the same share.
const LOADS = [
  { concurrency: 1, seconds: 2, target: 2 },
  { concurrency: 64, seconds: 3, target: 5 },
];
const PEERS = ["@langchain/langgraph", "@langchain/langgraph-checkpoint-sqlite", "@langchain/core", "better-sqlite3"];

export async function cycle({ folder, quick }) {
  const rounds = quick ? 3 : 9;
  const loads = LOADS.map((load) => ({ ...load, seconds: quick ? load.seconds / 8 : load.seconds }));
  const sides = SIDES.map((side) => ({
    ...side,
    child: startChild(new URL("cycle-side.mjs", import.meta.url)),
    rates: loads.map(() => []),
  }));
  try {
    for (const [index, { child, module, tool }] of sides.entries()) {
      await child.call("open", { module, tool, folder: join(folder, `cycle-${index}`) });
      for (const load of loads) await child.call("cyclesPerSecond", load);
    }
    for (let round = 0; round < rounds; round++) {
      for (const [index, load] of loads.entries()) {
        for (const side of rotated(sides, round))
          side.rates[index].push(await side.child.call("cyclesPerSecond", load));
      }
    }
    for (const side of sides) {
      side.durability = await side.child.call("durability");
      side.cycles = await side.child.call("close");
    }
  } finally {
    await Promise.all(sides.map(({ child }) => child.stop()));
  }
  return report(sides, loads, rounds);
}

function report(sides, loads, rounds) {
  const [ours, peer] = sides;
  const ratioRows = loads.map(({ concurrency, target }, index) => {
    const ratio = median(ours.rates[index]) / median(peer.rates[index]);
    const byRound = ours.rates[index].map((rate, round) => rate / peer.rates[index][round]);
    return [
      `${concurrency}`,
      `${figure(ratio, 2)}×`,
      range(byRound, 2),
      `at least ${target}×`,
      verdict(ratio >= target),
    ];
  });
  return [
    "### Approval cycle",
    `Cycles a second: the median of ${rounds} rounds (lowest–highest).`,
    table(
      ["Side", ...loads.map(({ concurrency }) => `${concurrency} at once`), "Effects checked"],
      sides.map(({ name, rates, cycles }) => [name, ...rates.map((values) => medianAndRange(values)), figure(cycles)]),
    ),
    table(["At once", "Onceover ÷ LangGraph JS", "By round", "Target", "Result"], ratioRows),
    [
      ...[ours, peer].map(({ name, durability }) => `- ${name}: ${durability}`),
      `- Peers: ${PEERS.map((name) => `${name} ${versionOf(`node_modules/${name}`)}`).join(", ")}`,
    ].join("\n"),
  ].join("\n\n");
}
