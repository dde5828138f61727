// npm run simulate -- COUNT [FIRST_SEED]. One seed alone also prints its trace. With --limits or --plans, it
// plays the histories of limits.mjs or plans.mjs.
import * as product from "./built.mjs";
import { simulateLimits } from "./limits.mjs";
import { simulatePlans } from "./plans.mjs";
import { simulate } from "./simulation.mjs";

const REPORT_EVERY = 5000;

const given = process.argv.slice(2);
const play = given.includes("--limits") ? simulateLimits : given.includes("--plans") ? simulatePlans : simulate;
const [count = 1000, first = 1] = given.filter((word) => !["--limits", "--plans"].includes(word)).map(Number);
if (![count, first].every((number) => Number.isInteger(number) && number > 0 && number < 2 ** 31)) {
  console.error("Expected positive whole numbers: npm run simulate -- COUNT [FIRST_SEED]");
  process.exit(2);
}

const totals = { failed: 0, writes: 0, processes: 0 };
let seed = first;
process.on("uncaughtExceptionMonitor", () => console.error(`Seed ${seed} threw: npm run simulate -- 1 ${seed}`));
for (let played = 1; played <= count; played++, seed++) {
  const { failure, trace, writes, processes } = await play(product, seed);
  if (count === 1) console.log(trace.map((line, index) => `${index + 1}\t${line}`).join("\n"));
  if (failure) console.error(failure);
  totals.failed += failure ? 1 : 0;
  totals.writes += writes;
  totals.processes += processes;
  if (played === count || played % REPORT_EVERY === 0) report(played);
}
process.exitCode = totals.failed > 0 ? 1 : 0;

function report(played) {
  const { user, system } = process.cpuUsage();
  const work = `${totals.writes} writes were sent, and ${totals.processes} nodes started.`;
  const cost = `A history took ${Math.round((user + system) / 1000 / played)} ms of CPU.`;
  console.log(`Seeds ${first} to ${seed}: ${totals.failed} failed. ${work} ${cost}`);
}
