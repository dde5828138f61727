// Onceover's approval cycle alone, in this process, for `node --cpu-prof`.
import { Command, InvalidArgumentError } from "commander";
import { scratchFolder } from "./machine.mjs";
import { figure } from "./report.mjs";
import { close, cyclesPerSecond, open } from "./sides/process.mjs";

function positiveInteger(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a whole number above 0.");
  return Number(text);
}

const { cycles, concurrency, preview, data } = new Command("node --cpu-prof bench/profile.mjs")
  .option("--cycles <count>", "cycles in each round", positiveInteger, 2000)
  .option("--concurrency <count>", "runs at once", positiveInteger, 64)
  .option("--preview", "give the tool a target key and a preview")
  .option("--data <folder>", "a folder on the disk to measure (default: bench/.onceover)")
  .parse()
  .opts();

await open({
  module: "onceover",
  folder: scratchFolder(data),
  tool: preview ? "previewed" : "write",
  isUnbundled: true,
});
for (const round of ["Warm-up", "Round 1", "Round 2", "Round 3"]) {
  const rate = await cyclesPerSecond({ count: cycles, concurrency });
  console.log(`${round}: ${figure(rate)} cycles a second, ${concurrency} at once`);
}
await close();
