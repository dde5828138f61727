// npm run upgrades -- COUNT [FIRST_SEED]. The first release plays each seed of its own simulation, and is cut off at a
// seeded commit. What its API shows of that data must be what this build's shows after the upgrade.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createJiti } from "jiti";
import pg from "pg";
import { copyData } from "../../dist/cli/reach/data.js";
import { openStore } from "../../dist/core/store/open.js";
import { checkChain } from "../../dist/features/audit/index.js";
import { checkCounts, checkRuns } from "../../dist/features/backup/index.js";
import * as product from "../faults/built.mjs";
import { seededRandom } from "../faults/life.mjs";
import { release, simulate } from "./release.mjs";
import { compareViews, readViews } from "./views.mjs";

/** One seed in this many also goes through PostgreSQL, and through a backup of that. */
const POSTGRES_EVERY = 10;
const LEASE_MS = 10_000;

const [count = 100, first = 1] = process.argv.slice(2).map(Number);
if (![count, first].every((number) => Number.isInteger(number) && number > 0 && number < 2 ** 31)) {
  console.error("Expected positive whole numbers: npm run upgrades -- COUNT [FIRST_SEED]");
  process.exit(2);
}

const scratch = mkdtempSync(join(tmpdir(), "onceover-upgrades-"));
const fileIn = (name) => join(scratch, name, "onceover.db");

/** The simulation caches by product, so there is one, and `playing` says what its store does. */
let playing;
const player = {
  ...release,
  movableClock(options) {
    playing.clock = release.movableClock(options);
    return playing.clock;
  },
  openSqliteStore() {
    const store = release.openSqliteStore(playing.file);
    store.watch(({ source }) => source === "own" && playing.onCommit(++playing.commits));
    return store;
  },
};

/** Leaves the file and its log as a kill would, in the folder "cut", and gives the time of that. */
async function playAndCut(seed) {
  playing = { file: ":memory:", commits: 0, onCommit() {} };
  await simulate(player, seed);
  // In a few histories, nobody starts anything.
  if (playing.commits === 0) return undefined;
  const cutAt = Math.ceil(playing.commits * Math.sqrt(seededRandom(seed)()));
  let nowMs;
  function onCommit(commits) {
    if (commits !== cutAt) return;
    cpSync(join(scratch, "live"), join(scratch, "cut"), { recursive: true });
    nowMs = playing.clock.now();
  }
  mkdirSync(join(scratch, "live"));
  playing = { file: fileIn("live"), commits: 0, onCommit };
  const { failure } = await simulate(player, seed);
  assert(!failure && nowMs !== undefined, failure || "The history had no commit to cut at.");
  return nowMs;
}

const totals = { failed: 0, folders: 0, databases: 0, backups: 0, views: 0 };
const reached = {};
const added = new Set();

async function problemsOf(store) {
  const found = [...(await checkCounts(store.in("default"), "default"))];
  for await (const some of checkRuns(store)) found.push(...some);
  for (const problem of await checkChain(store.in("default"))) found.push({ run_id: null, problem });
  return found.map(({ run_id, problem }) => `${run_id}: ${problem}`);
}

const viewsOfRelease = async (data, nowMs) => readViews(release, await release.openStore(data, LEASE_MS), nowMs);

async function checkUpgrade(kind, data, before, nowMs) {
  const store = await openStore(data, LEASE_MS, () => {});
  const problems = await problemsOf(store);
  const difference = compareViews(before, await readViews(product, store, nowMs));
  problems.push(...difference.changed);
  assert(problems.length === 0, [`${problems.length} differences in ${kind}:`, ...problems.slice(0, 5)].join("\n  "));
  await assert.rejects(release.openStore(data, LEASE_MS), /from a newer Onceover/);
  for (const field of difference.added) added.add(field);
  totals[kind] += 1;
  totals.views += Object.keys(before).length;
}

let server;
async function emptyDatabase(name) {
  server ??= await (await createJiti(import.meta.url).import("../support/postgres-server.mjs")).startPostgres({
    fsync: "off",
  });
  const client = new pg.Client(server.url);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  return new URL(name, server.url).href;
}

async function checkSeed(seed) {
  const nowMs = await playAndCut(seed);
  if (nowMs === undefined) return;
  // The release reads a copy, so that the upgrade meets the log as the kill left it.
  cpSync(join(scratch, "cut"), join(scratch, "read"), { recursive: true });
  const before = await viewsOfRelease(join(scratch, "read"), nowMs);
  for (const name of ["runs", "actions", "approvals", "grants"]) {
    for (const { status = "usable" } of before[name])
      reached[`${name} ${status}`] = (reached[`${name} ${status}`] ?? 0) + 1;
  }
  await checkUpgrade("folders", join(scratch, "cut"), before, nowMs);
  if (seed % POSTGRES_EVERY !== 0) return;

  const url = await emptyDatabase(`seed_${seed}`);
  const db = release.openDatabase(fileIn("read"));
  await release.copyFromFile(db, url, () => {}).finally(() => db.close());
  mkdirSync(join(scratch, "backup"));
  await copyData(url, fileIn("backup"), () => {});
  // This build's backup of old data is the way back, so the release must read it.
  assert.deepEqual(await viewsOfRelease(join(scratch, "backup"), nowMs), before);
  await checkUpgrade("backups", join(scratch, "backup"), before, nowMs);
  await checkUpgrade("databases", url, await viewsOfRelease(url, nowMs), nowMs);
}

try {
  for (let seed = first; seed < first + count; seed++) {
    mkdirSync(scratch, { recursive: true, mode: 0o700 });
    await checkSeed(seed).catch((error) => {
      totals.failed += 1;
      console.error(`Seed ${seed} failed: ${error.code === "ERR_ASSERTION" ? error.message : error.stack}`);
    });
    rmSync(scratch, { recursive: true });
  }
} finally {
  await server?.remove();
}
const { failed, folders, databases, backups, views } = totals;
console.log(`Seeds ${first} to ${first + count - 1}: ${failed} failed.`);
console.log(`${views} views were equal, in ${folders} folders, ${databases} databases and ${backups} backups.`);
const states = Object.entries(reached).map(([state, times]) => `${state}: ${times}`);
console.log(`At the cut:\n  ${states.sort().join("\n  ")}`);
console.log(`Fields that only this build shows:\n  ${[...added].sort().join("\n  ")}`);
process.exitCode = failed > 0 ? 1 : 0;
