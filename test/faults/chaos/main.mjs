// npm run chaos -- KILLS
import { createJiti } from "jiti";
import { chaos } from "./chaos.mjs";

const LEASE_SECONDS = 2;
const TIMED_KILLS = 3;
const OTHERS = ["stop", "cut", "restart", "stop", "cut"];
const KILLS_FOR_EACH_OTHER = 4;

const kills = Number(process.argv[2] ?? 10);
if (!Number.isInteger(kills) || kills < 1) {
  console.error("Expected a positive whole number: npm run chaos -- KILLS");
  process.exit(2);
}

// It imports TypeScript, which Node 20 cannot.
const { startPostgres } = await createJiti(import.meta.url).import("../../support/postgres-server.mjs");

async function play(faults, leaseSeconds) {
  const database = await startPostgres();
  const onFault = (done) => process.stderr.isTTY && process.stderr.write(`${done} of ${faults.length} faults\r`);
  const report = await chaos({ database, faults, leaseSeconds, onFault }).finally(database.remove);
  for (const violation of report.violations) console.error(`VIOLATION: ${violation}`);
  if (report.violations.length > 0) process.exit(1);
  return report;
}

const othersAfter = (kill) =>
  kill % KILLS_FOR_EACH_OTHER ? [] : OTHERS[(kill / KILLS_FOR_EACH_OTHER) % OTHERS.length];
const faults = Array.from({ length: kills }, (_, index) => ["kill", othersAfter(index)]).flat(2);
const count = (name) => faults.filter((fault) => fault === name).length;
const { killsMidWrite, runs, effects, repeats, decisions, resolutions, streams } = await play(faults, LEASE_SECONDS);
console.log(`Three nodes, with a lease of ${LEASE_SECONDS} s:
  ${kills} kills, ${killsMidWrite} of them with a write in flight
  ${count("stop")} stops past the lease, ${count("cut")} cuts, ${count("restart")} database restarts
  ${runs} runs ended, with ${decisions} decisions, none lost, and ${resolutions} uncertain writes resolved
  ${effects} effects: none without permission, none twice, none overlapping on a target
  ${repeats} re-sends, each with its key or after a decision
  ${streams} streams opened, and no event lost or repeated
  the tables agree with the journal`);

const { takeoversMs } = await play(Array(TIMED_KILLS).fill("kill keyed"));
const seconds = takeoversMs.map((ms) => (ms / 1000).toFixed(1));
console.log(`At default settings, a killed node's write was sent again by another after ${seconds.join(", ")} s.`);
