import { AI_SDK, DBOS, LANGGRAPH, LANGGRAPH_DELTAS, MASTRA_AGENT, ONCEOVER, withStores } from "../field.mjs";
import { inProcesses } from "../race.mjs";
import { figure, megabytes, rotated, table } from "../report.mjs";

const SIDES = [ONCEOVER, LANGGRAPH, LANGGRAPH_DELTAS, MASTRA_AGENT, AI_SDK];
const BLOCKS = 20;

const total = (blocks, key) => blocks.reduce((sum, block) => sum + block[key], 0);
const msPerTurn = (blocks) => figure(total(blocks, "elapsedMs") / total(blocks, "turns"), 1);

export async function thread({ folder, quick }) {
  const [turns, mostSeconds] = quick ? [40, 1] : [1000, 15];
  const count = turns / BLOCKS;
  async function converse(sides) {
    for (const side of sides) side.blocks = [];
    for (let round = 0; round < BLOCKS; round++) {
      for (const { child, blocks } of rotated(sides, round)) {
        if (total(blocks, "elapsedMs") < mostSeconds * 1000) blocks.push(await child.call("addTurns", { count }));
      }
    }
  }
  const entrants = SIDES.map((side) => ({ ...side, turns }));
  const sides = await withStores(entrants, folder, (placed) => inProcesses(placed, converse));
  const row = ({ name, blocks, bytes }) => [
    name,
    `${figure(total(blocks, "turns"))}${blocks.length < BLOCKS ? ", stopped" : ""}`,
    figure(total(blocks, "elapsedMs") / 1000, 1),
    msPerTurn(blocks.slice(0, 1)),
    msPerTurn(blocks.slice(-1)),
    megabytes(bytes),
  ];
  return [
    `### A thread of ${figure(turns)} turns`,
    `The model is given the whole history at every turn. A side is stopped once it has taken ${mostSeconds} seconds.`,
    table(
      ["Side", "Turns", "Seconds", `First ${count}, ms a turn`, `Last ${count}, ms a turn`, "MB stored"],
      [...sides.map(row), [DBOS.name, "has no threads", "", "", "", ""]],
    ),
  ].join("\n\n");
}
