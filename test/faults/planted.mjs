import { basename } from "node:path";

/** Each is one edit to the build: a file in dist/, the text to find, and what to put in its place. */
export const FAULTS = {
  "dispatch before commit": [
    "gate/sender.js",
    "const isRecorded = await context.record(rowsOf([dispatched]));",
    "const isRecorded = context.record(rowsOf([dispatched]));",
  ],
  "no epoch check": ["store/batch/conflicts.js", 'run?.epoch !== driver.epoch || run.phase !== "driven"', "!run"],
  "no lease check before the call": ["gate/sender.js", "!this.holdsLease || ", ""],
  "a lapsed node is taken for dead": ["gate/recover.js", "if (sender.mayHaveLivePeers)", "if (false)"],
  "a key is trusted past its window": ["gate/recover.js", "key_window.from_ms + windowMs", "Infinity"],
  "a grant is not counted down": ["store/batch/grants.js", "calls_left - count", "calls_left"],
  "a run parks on an unseen signal": ["store/batch/conflicts.js", "run.signals !== driver.signals", "false"],
};

let planted;

/** This and `load` are Node's module hooks. The files on disk are never changed. */
export function initialize(name) {
  planted = FAULTS[name];
}

export async function load(url, context, nextLoad) {
  const [file, text, replacement] = planted;
  const loaded = await nextLoad(url, context);
  if (!url.endsWith(`/dist/${file}`)) return loaded;
  const parts = String(loaded.source).split(text);
  if (parts.length !== 2) throw new Error(`${basename(file)} no longer has exactly one "${text}". Update planted.mjs.`);
  return { ...loaded, source: parts.join(replacement) };
}
