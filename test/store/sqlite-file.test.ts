import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { openDatabase } from "../../src/core/store/sqlite/database.js";
import { openSqliteStore } from "../../src/core/store/sqlite/sqlite-store.js";
import { firstIdAt } from "../../src/lib/clock.js";
import { digest } from "../../src/lib/digest.js";
import { tempFolder } from "../support/temp.js";
import { AT, bench, NOW_MS } from "./fixtures.js";

const newFile = () => join(tempFolder(), "onceover.db");

function alter(file, sql) {
  const connection = new DatabaseSync(file);
  connection.exec(sql);
  connection.close();
}

function refusalOf(file) {
  try {
    openDatabase(file).close();
  } catch ({ code, message }) {
    return `${code}: ${message}`;
  }
}

test("commits wait for the disk, and every table is in the file and carries its workspace", () => {
  const db = openDatabase(newFile());
  expect(db.get("PRAGMA data.journal_mode").journal_mode).toBe("wal");
  expect(db.get("PRAGMA data.synchronous").synchronous).toBe(2);
  for (const name of ["fullfsync", "checkpoint_fullfsync"]) expect(db.get(`PRAGMA ${name}`)[name]).toBe(1);
  expect(db.all("SELECT name FROM main.sqlite_schema")).toEqual([]);
  const tables = db.all("SELECT sql FROM data.sqlite_schema WHERE type = 'table'");
  expect(tables.length).toBeGreaterThan(5);
  for (const { sql } of tables) expect(sql).toMatch(/workspace_id (TEXT|ANY) NOT NULL/);
  db.close();
});

test("a second opener is refused, in this process or another, until the first has closed", () => {
  const file = newFile();
  openDatabase(file).close();
  const db = openDatabase(file);
  expect(refusalOf(file)).toMatch(/^data_in_use: .* is in use by another process/);
  const built = new URL("../../dist/core/store/sqlite/database.js", import.meta.url);
  const script = `(await import(${JSON.stringify(built)})).openDatabase(process.argv[1]).close()`;
  const openElsewhere = () =>
    spawnSync(process.execPath, ["--input-type=module", "-e", script, file], { encoding: "utf8" });
  expect(openElsewhere().stderr).toContain("data_in_use");
  db.close();
  expect(readdirSync(join(file, ".."))).toEqual(["onceover.db"]);
  expect(openElsewhere().status).toBe(0);
});

test.each([
  [
    "a newer format",
    /from a newer Onceover .* Upgrade/,
    (file) => [openDatabase(file).close(), alter(file, "PRAGMA user_version = 99")],
  ],
  ["another program's database", /another program's/, (file) => alter(file, "CREATE TABLE orders (id)")],
  ["a file that is no database", /is not a database/, (file) => writeFileSync(file, "text ".repeat(2000))],
])("%s is refused and left untouched", (_name, expected, prepare) => {
  const file = newFile();
  prepare(file);
  const before = readFileSync(file);
  expect(refusalOf(file)).toMatch(expected);
  expect(refusalOf(file)).toMatch(/^data_unreadable/);
  expect(readFileSync(file).equals(before)).toBe(true);
});

test("the id of an app's user and an audit entry's target stay in no index once their rows are removed", async () => {
  const file = newFile();
  const open = () => bench(async () => openSqliteStore(file));
  const idOf = (prefix, n) => firstIdAt(prefix, NOW_MS + n).padEnd(28, "0");
  // Names of many lengths, in no order, make SQLite move entries between pages.
  const nameOf = (n) => `${digest(n).slice(0, 8)}@${n}.example${"s".repeat((n * 37) % 200)}`;
  const numbers = Array.from({ length: 1000 }, (_, n) => n);
  let it = await open();
  function changesOf(n) {
    const { start } = it.start(idOf("run", n));
    const run = { ...start.run, actor: { id: nameOf(n), email: null, attributes: {} }, acts_for: true };
    const entry = { id: idOf("aud", n), at: AT, operation: "x", target: nameOf(n), by: "z", workspace_id: "default" };
    return [{ start: { ...start, run }, audit: [entry] }, it.end(run.id)];
  }
  await it.commit(...numbers.flatMap(changesOf));
  for (let removed = 100; removed < numbers.length; removed += 100, it = await open()) {
    const records = await it.reader.runs({}, { limit: 100, order: "asc" });
    await it.commit({ forget: { records, audit: numbers.slice(removed - 100, removed).map((n) => idOf("aud", n)) } });
    await it.store.close();
    const found = [...readFileSync(file, "latin1").matchAll(/@(\d+)\.example/g)].map(([, n]) => Number(n));
    expect(Math.min(...found)).toBe(removed);
  }
});

test("a rewrite that finds no room is tried at each start, until the deleted text is gone", async () => {
  const file = newFile();
  openDatabase(file).close();
  const old = new DatabaseSync(file);
  old.exec(`PRAGMA secure_delete = OFF; INSERT INTO entities VALUES ('w', 'k', 'kept', NULL, NULL, '{}');
    INSERT INTO definitions VALUES ('w', 'old', '${"PRIVATE_".repeat(9000)}'); DELETE FROM definitions`);
  old.close();
  const seen = [];
  for (const hasRoom of [false, false, true, true]) {
    const db = openDatabase(file);
    let wasTried = false;
    function rebuild() {
      wasTried = true;
      return hasRoom && db.rebuild();
    }
    const store = openSqliteStore(file, { ...db, rebuild });
    await store.place.claim(Date.now);
    await store.close();
    seen.push([wasTried, readFileSync(file).includes("PRIVATE_")]);
  }
  expect(seen).toEqual([
    [true, true],
    [true, true],
    [true, false],
    [false, false],
  ]);
});
