import { join } from "node:path";
import { versionOf } from "../machine.mjs";
import { race, ratesTable, ratioCells } from "../race.mjs";
import { table } from "../report.mjs";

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
  const given = SIDES.map(({ name, ...options }, index) => ({
    name,
    options: { ...options, folder: join(folder, `cycle-${index}`) },
  }));
  const sides = await race(given, loads, rounds);
  const [ours, peer] = sides;
  const ratioRows = loads.map(({ concurrency, target }, index) => [
    `${concurrency}`,
    ...ratioCells(ours.rates[index], peer.rates[index], target),
  ]);
  return [
    "### Approval cycle",
    `Cycles a second: the median of ${rounds} rounds (lowest–highest).`,
    ratesTable(sides, loads),
    table(["At once", "Onceover ÷ LangGraph JS", "By round", "Target", "Result"], ratioRows),
    [
      ...[ours, peer].map(({ name, durability }) => `- ${name}: ${durability}`),
      `- Peers: ${PEERS.map((name) => `${name} ${versionOf(`node_modules/${name}`)}`).join(", ")}`,
    ].join("\n"),
  ].join("\n\n");
}
