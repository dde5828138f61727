// npm run simulate -- COUNT [FIRST_SEED]. One seed alone also prints its trace.
import * as product from "./built.mjs";
import { simulate } from "./simulation.mjs";

const [count = 1000, first = 1] = process.argv.slice(2).map(Number);
if (![count, first].every((number) => Number.isInteger(number) && number > 0 && number < 2 ** 31)) {
  console.error("Expected positive whole numbers: npm run simulate -- COUNT [FIRST_SEED]");
  process.exit(2);
}

let failures = 0;
let seed = first;
process.on("uncaughtExceptionMonitor", () => console.error(`Seed ${seed} threw: npm run simulate -- 1 ${seed}`));
for (; seed < first + count; seed++) {
  const { failure, trace } = await simulate(product, seed);
  if (count === 1) console.log(trace.map((line, index) => `${index + 1}\t${line}`).join("\n"));
  if (failure) console.error(failure);
  if (failure) failures += 1;
}
const { user, system } = process.cpuUsage();
const cost = Math.round((user + system) / 1000 / count);
console.log(`Seeds ${first} to ${seed - 1}: ${failures} failed. A history took ${cost} ms of CPU.`);
process.exitCode = failures > 0 ? 1 : 0;
