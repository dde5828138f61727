import { Command, Option } from "commander";
import { describeMachine, scratchFolder } from "./machine.mjs";
import { cells } from "./parts/cells.mjs";
import { cycle } from "./parts/cycle.mjs";
import { gateway } from "./parts/gateway.mjs";
import { growth } from "./parts/growth.mjs";
import { inbox } from "./parts/inbox.mjs";
import { memory } from "./parts/memory.mjs";
import { overview } from "./parts/overview.mjs";
import { plugin } from "./parts/plugin.mjs";
import { postgres } from "./parts/postgres.mjs";
import { roundtable } from "./parts/roundtable.mjs";
import { workflow } from "./parts/workflow.mjs";
import { installPeers } from "./peers.mjs";

const PARTS = { cycle, growth, inbox, memory, overview, plugin, roundtable, workflow, gateway, cells, postgres };

const { only, quick, data } = new Command("npm run bench --")
  .addOption(new Option("--only <parts...>", "run only these").choices(Object.keys(PARTS)))
  .option("--quick", "a short run, to check the harness")
  .option("--data <folder>", "a folder on the disk to measure (default: bench/.onceover)")
  .parse()
  .opts();
const names = Object.keys(PARTS).filter((name) => only?.includes(name) ?? true);

if (["cycle", "workflow", "postgres"].some((name) => names.includes(name))) installPeers();
const folder = scratchFolder(data);
process.on("SIGINT", () => process.exit(130));

if (quick) console.log("A quick run: too short for its figures to be relied on.\n");
console.log(describeMachine(folder));
for (const name of names) {
  console.error(`Measuring ${name}…`);
  console.log(`\n${await PARTS[name]({ folder, quick })}`);
}
