import { readdirSync, readFileSync } from "node:fs";

/** Each is one edit to the build: a text that occurs exactly once in dist/, outside bundle/, and what to put in its place. */
export const FAULTS = {
  "dispatch before commit": [
    "const isRecorded = await context.record(rowsOf([dispatched]));",
    "const isRecorded = context.record(rowsOf([dispatched]));",
  ],
  "no epoch check": ['run?.epoch !== driver.epoch || run.phase !== "driven"', "!run"],
  "no lease check before the call": ["!this.hasLease || !flight", "!flight"],
  "a lapsed node is taken for dead": ["if (sender.mayHaveLivePeers)", "if (false)"],
  "a key is trusted past its window": ["windowMs / 10) - ageMs", "windowMs / 10)"],
  "a grant is not counted down": ["grantCounter(grant.id), delta,", "grantCounter(grant.id), delta: 0,"],
  // Those that start with "a limit" are played against limits.mjs.
  "a limit is not checked in the commit": ["used + units > most", "false"],
  "a limit gets back an uncertain share": [
    "isSettled(action) && !mayHaveHappened(action)",
    'action.status === "uncertain"',
  ],
  // Those that start with "a plan" are played against plans.mjs.
  "a plan keeps its targets while it waits for another": ["if (holding.length > 0)", "if (false)"],
  "a plan goes on past a step that failed": [
    "made.push(action);",
    'made.push(action); if (action.status === "failed") continue;',
  ],
  "a plan undoes its first step first": ["action of made.toReversed()", "action of made"],
  "a run parks on an unseen signal": ["run.signals !== driver.signals", "false"],
  "a vote outlasts its voter's rights": ["await this.counts(vote, ballot, run)", "true"],
  "one person retries for a quorum": ['given.outcome !== "retry" || ballots.length === 0', "true"],
  "anyone resolves": ["await mayResolve(voter)", "true"],
  "a reply's writes have no order": ["hasNotBegun(action) ? prerequisites : undefined", "undefined"],
  "a model's repeat does not ask": ["!isModelsCall(scope, action)", "true"],
  "a new description does not ask": ["await meansSomethingElse(scope, action, tool)", "false"],
  "a deploy frees an uncertain target": [
    "function strandedTwin(",
    "function strandedTwin() {}\nasync function unused(",
  ],
  "targets are compared as typed": ["function folded(value) {", "function folded(value) { return value;"],
  "a clock that is behind is believed": ["action.key_window && isClockBehind(scope, action)", "false"],
  "time to settle passes on the wall clock": [
    "if (asked.ms < settledMs)",
    "if (scope.clock.now() < action.interruption.at_ms + settlesWithin * 1000)",
  ],
  "any claimant is told to execute": ["claim_ids?.at(-1) === claimId", "true"],
  "a silent caller is taken for dead": ["{ ...patch, has_stray_attempt: true }, verb);", "patch, verb);"],
  "an outage fails a run that has written": [
    "outage_seconds === 0 || !(last || (await hasWorkToLose(scope)))",
    "outage_seconds === 0 || !last",
  ],
};

const DIST = new URL("../../dist/", import.meta.url);

/** The URL of the one built file that has the fault's text. Throws unless the text occurs exactly once. */
function placeOf(name) {
  const [text] = FAULTS[name];
  const places = readdirSync(DIST, { recursive: true })
    .filter((file) => file.endsWith(".js") && !/^bundle[\\/]/.test(file))
    .flatMap((file) => Array(readFileSync(new URL(file, DIST), "utf8").split(text).length - 1).fill(file));
  if (places.length === 1) return new URL(places[0], DIST).href;
  throw new Error(`Expected "${text}" once in dist/, and found it in [${places.join(", ")}]. Update planted.mjs.`);
}

let planted;

/** This and `load` are Node's module hooks. The files on disk are never changed. */
export function initialize(name) {
  planted = [placeOf(name), ...FAULTS[name]];
}

export async function load(url, context, nextLoad) {
  const [place, text, replacement] = planted;
  const loaded = await nextLoad(url, context);
  return url === place ? { ...loaded, source: String(loaded.source).split(text).join(replacement) } : loaded;
}
