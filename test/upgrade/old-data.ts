// The fixtures of format 1 in each store, and what the first release showed of them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect } from "vitest";
import { openStore } from "../../src/core/store/open.js";
import { formatOf, openDatabase } from "../../src/core/store/sqlite/database.js";
import { checkChain } from "../../src/features/audit/index.js";
import { checkCounts, checkRuns } from "../../src/features/backup/index.js";
import * as product from "../faults/source.js";
import { WRITTEN_AT } from "../format-1/shop.mjs";
import { emptyDatabase, hasPostgres, sql } from "../support/postgres.js";
import { tempFolder } from "../support/temp.js";
import { compareViews, readViews } from "./views.mjs";

export const NOW_MS = Date.parse(WRITTEN_AT) + 3_600_000;

export const RELEASED = JSON.parse(gunzipSync(readFileSync(new URL("views.json.gz", import.meta.url))).toString());

export const fixture = (name: string) => readFileSync(new URL(`../format-1/${name}.sql`, import.meta.url), "utf8");

export const fileIn = (folder: string) => join(folder, "onceover.db");

/** SQLite's header has `user_version` at this offset. */
export const formatOfFile = (file: string) => readFileSync(file).readUInt32BE(60);

export const FOLDER = {
  name: "sqlite",
  empty: async () => tempFolder(),
  async run(folder: string, text: string) {
    const db = new DatabaseSync(fileIn(folder));
    db.exec(text);
    db.close();
  },
  async formatOf(folder: string) {
    const db = openDatabase(fileIn(folder));
    const format = formatOf(db);
    db.close();
    return format;
  },
  async load(text = fixture("sqlite")) {
    const folder = tempFolder();
    await FOLDER.run(folder, `PRAGMA journal_mode = WAL; BEGIN; ${text} COMMIT`);
    return folder;
  },
};

export const DATABASE = {
  name: "postgres",
  empty: emptyDatabase,
  run: (url: string, text: string) => sql(url, `SET search_path = onceover; ${text}`),
  formatOf: async (url: string) => (await sql(url, "SELECT version FROM onceover.format"))[0].version,
  async load(text = fixture("postgres")) {
    const url = await emptyDatabase();
    await sql(url, text);
    return url;
  },
};

export const STORES = hasPostgres ? [FOLDER, DATABASE] : [FOLDER];

export const open = (data: string, said: string[] = []) => openStore(data, 10_000, (message) => said.push(message));

/** Opens the data, which upgrades it, and checks that its tables agree with its journal. */
export async function viewsOf(data: string) {
  const store = await open(data);
  const findings = [...((await checkCounts(store.in("default"), "default")) ?? ["the counts moved"])];
  for await (const found of checkRuns(store)) findings.push(...found);
  findings.push(...(await checkChain(store.in("default"))));
  const views = await readViews(product, store, NOW_MS);
  expect(findings).toEqual([]);
  return views;
}

export async function expectViews(data: string, expected: object): Promise<void> {
  expect(compareViews(expected, await viewsOf(data)).changed).toEqual([]);
}
