import { mkdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, Option } from "commander";
import { callInChild } from "./child.mjs";
import { describeMachine, scratchFolder } from "./machine.mjs";
import { installPeers } from "./peers.mjs";
import { publish } from "./publish.mjs";

// Each is a file in parts/ that exports a function of its name. That gives Markdown, or `{ text, chart, isSkipped }`.
const WITH_PEERS = ["cycle", "http", "steps", "thread", "streams", "startup", "safety", "workflow", "postgres"];
const ALONE = ["cluster", "plugin", "gateway", "guard", "cells", "rules", "scale"];
// These compare Onceover with nothing else, and are for those who work on it. They are printed, and never published.
const INTERNAL = ["profile", "growth", "memory", "inbox", "overview", "roundtable"];
// These count, and time nothing.
const COUNTED = ["questions", "suggestions"];
const PARTS = ["airline", ...COUNTED, ...WITH_PEERS, ...ALONE, ...INTERNAL];

const options = new Command("npm run bench --")
  .addOption(new Option("--only <parts...>", "run only these").choices(PARTS))
  .option("--quick", "a short run, to check the harness")
  .addOption(new Option("--publish", "write the results to docs/benchmarks.md, with its chart").conflicts("quick"))
  .option("--data <folder>", "a folder on the disk to measure (default: bench/.onceover)")
  .option("--airline <file>", "recorded conversations to play, in the format of tau-bench")
  .parse()
  .opts();
const names = PARTS.filter((name) => options.only?.includes(name) ?? true);
// npm runs a script in the package's folder, and says where it was called from.
const airlineFile = options.airline && resolve(process.env.INIT_CWD ?? ".", options.airline);

if (names.some((name) => WITH_PEERS.includes(name))) installPeers();
const scratch = scratchFolder(options.data);
process.on("SIGINT", () => process.exit(130));

function report(name, result) {
  console.log(`${result.text}\n`);
  if (options.publish && !result.isSkipped && !INTERNAL.includes(name)) publish(name, result);
}

/** In a process of its own, so that it leaves nothing behind for the next, even if it fails. */
async function measure(name) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  const module = new URL(`parts/${name}.mjs`, import.meta.url);
  const result = await callInChild(module, name, { folder, quick: options.quick, airlineFile }, [], process.env);
  rmSync(folder, { recursive: true });
  return typeof result === "string" ? { text: result } : result;
}

if (options.quick) console.log("A quick run: too short for its figures to be relied on.\n");
// The airline part names its own machine, so a run of it alone leaves the page's as it is.
if (names.some((name) => name !== "airline" && !COUNTED.includes(name))) {
  report("machine", { text: describeMachine(scratch), isSkipped: names.every((name) => INTERNAL.includes(name)) });
}
const failed = [];
for (const name of names) {
  console.error(`Measuring ${name}, at ${Math.round(process.uptime())} s…`);
  try {
    report(name, await measure(name));
  } catch (error) {
    console.error(`${error.message}\n`);
    failed.push(name);
  }
}
if (failed.length > 0) {
  console.error(`These parts failed: ${failed.join(", ")}.`);
  process.exitCode = 1;
}
