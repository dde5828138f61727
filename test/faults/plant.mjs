// npm run plant [-- FAULT]. Plants each fault in a process of its own, and plays seeds until one fails.
import { spawnSync } from "node:child_process";
import { register } from "node:module";
import { simulateLimits } from "./limits.mjs";
import { simulatePlans } from "./plans.mjs";
import { FAULTS } from "./planted.mjs";
import { simulate } from "./simulation.mjs";

const MOST_SEEDS = 2000;

const [, script, name] = process.argv;
if (name === undefined) {
  const play = (one) => spawnSync(process.execPath, [script, one], { stdio: "inherit" }).status;
  process.exit(Object.keys(FAULTS).filter((one) => play(one) !== 0).length > 0 ? 1 : 0);
}
if (!Object.hasOwn(FAULTS, name)) {
  console.error(`Expected one of: ${Object.keys(FAULTS).join("; ")}.`);
  process.exit(2);
}

register("./planted.mjs", import.meta.url, { data: name });
const product = await import("./built.mjs");
const play = name.startsWith("a limit") ? simulateLimits : name.startsWith("a plan") ? simulatePlans : simulate;
for (let seed = 1; seed <= MOST_SEEDS; seed++) {
  const { failure } = await play(product, seed);
  if (!failure) continue;
  console.log(`${name}: caught by seed ${seed}: ${failure.split("\n")[1].trim()}`);
  process.exit(0);
}
console.log(`${name}: NOT CAUGHT by ${MOST_SEEDS} seeds`);
process.exit(1);
