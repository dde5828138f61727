// What is stored must read back whole with no cache to help, so these tests read through a second opening.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { EVERYTHING } from "../../src/core/model/reader.js";
import { openPostgresStore } from "../../src/core/store/postgres/postgres-store.js";
import { openDatabase } from "../../src/core/store/sqlite/database.js";
import { openSqliteStore } from "../../src/core/store/sqlite/sqlite-store.js";
import { firstIdAt } from "../../src/lib/clock.js";
import { emptyDatabase, hasPostgres, sql } from "../support/postgres.js";
import { tempFolder } from "../support/temp.js";
import { bench, NOW_MS } from "./fixtures.js";

const PLACES = [
  {
    name: "SQLite",
    make: async () => join(tempFolder(), "onceover.db"),
    open: async (file) => openSqliteStore(file),
    async select(file, query) {
      const db = openDatabase(file);
      const rows = /^SELECT/.test(query) ? db.all(query) : db.run(query);
      db.close();
      return rows;
    },
  },
  {
    name: "PostgreSQL",
    make: emptyDatabase,
    open: (url) => openPostgresStore(url, 10_000),
    select: (url, query) => sql(url, query.replace("FROM ", "FROM onceover.")),
  },
].slice(0, hasPostgres ? 2 : 1);

const long = (word) => `${word} `.repeat(1000);
const idAt = (prefix, ms, n) => `${firstIdAt(prefix, ms)}${String(n).padStart(15, "0")}`;

describe.for(PLACES)("on $name", ({ make, open, select }) => {
  async function rig() {
    const data = await make();
    const one = await bench(() => open(data));
    async function reopen() {
      await one.store.close();
      return Object.assign(one, await bench(() => open(data)));
    }
    async function rows(query) {
      await one.store.close();
      const found = await select(data, query);
      await reopen();
      return found;
    }
    const blobs = async () => (await rows("SELECT body FROM blobs")).map(({ body }) => Buffer.from(body).toString());
    return Object.assign(one, { reopen, rows, blobs });
  }

  test("an action reads back the same after each of many changes, whether or not a fact tells of it", async () => {
    const it = await rig();
    await it.commit(it.start("run_1"), it.propose("act_1", "run_1", { args: { text: long("first") } }));
    for (let step = 0; step < 24; step++) {
      const change = await it.move("act_1", {
        context: { step },
        ...(step === 3 && { args: { text: long("edited") } }),
      });
      if (step % 5 === 1) change.actions[0].preview_changes = step;
      if (step % 7 === 2) change.facts = [];
      expect(await it.commit(change)).toEqual([null]);
      if (step % 2 === 0) await it.reopen();
      expect(await it.reader.action("act_1")).toEqual(change.actions[0]);
    }
  });

  test("a long value is stored once for its run, and a list can leave it out", async () => {
    const it = await rig();
    const args = { text: long("wanted") };
    await it.commit(it.start("run_1"), it.fact("run_1", "a", { args }), it.propose("act_1", "run_1", { args }));
    await it.commit(it.fact("run_1", "b", { content: JSON.stringify(args) }));
    await it.commit({ end: { run_id: "run_1", ending: { status: "done", output: args } } });
    const characters = JSON.stringify(args).length;
    for (const _ of ["cached", "read"]) {
      const page = { ...EVERYTHING, longest: characters - 1 };
      expect(await it.reader.runs({}, page)).toMatchObject([{ output: null, omitted: { output: characters } }]);
      expect(await it.reader.actions({}, page)).toMatchObject([{ args: null, omitted: { args: characters } }]);
      expect(await it.reader.runs({}, { ...page, longest: characters })).toMatchObject([{ output: args }]);
      expect(await it.blobs()).toEqual([JSON.stringify(args)]);
    }
    expect((await it.reader.journal("run_1", 0, 9)).find(({ key }) => key === "b").data.content).toBe(
      JSON.stringify(args),
    );
  });

  test("a read with a room takes the facts that fit, and at least one, whether or not they have blobs", async () => {
    const it = await rig();
    const words = Array.from({ length: 600 }, (_, index) => `word ${index}`);
    await it.commit(it.start("run_1"));
    for (const key of ["a", "b", "c"]) await it.commit(it.fact("run_1", key, { words }));
    for (const key of ["d", "e"]) await it.commit(it.fact("run_1", key, { content: key.repeat(20_000) }));
    for (const [read, place] of [
      ["journal", "seq"],
      ["treeJournal", "position"],
    ]) {
      const all = await it.reader[read]("run_1", 0, 100);
      for (const [room, sizes] of [
        [0, [1, 1, 1, 1, 1, 1]],
        [38_000, [3, 2, 1]],
        [1e6, [6]],
      ]) {
        const pages = [await it.reader[read]("run_1", 0, 100, room)];
        while (pages.at(-1).is_cut) pages.push(await it.reader[read]("run_1", pages.at(-1).at(-1)[place], 100, room));
        expect(pages.map(({ length }) => length)).toEqual(sizes);
        expect(pages.flat()).toEqual(all);
      }
    }
  });

  test("a write outlives its journal whole, and the blobs of all else go with the journal", async () => {
    const it = await rig();
    await it.commit(it.start("run_1"), it.fact("run_1", "said", { content: long("private") }));
    await it.commit(it.propose("act_1", "run_1", { args: long("paid") }));
    await it.commit(it.propose("act_2", "run_1", { side_effect: "read", args: long("looked") }));
    await it.commit(await it.move("act_1", { status: "succeeded", result: long("receipt") }), it.end("run_1"));
    const write = await it.reader.action("act_1");
    for (const _ of ["once", "again"]) {
      expect(await it.commit({ forget: { journals: [await it.reader.run("run_1")] } })).toEqual([null]);
      expect(await it.reader.actions({}, EVERYTHING)).toEqual([write]);
      expect((await it.blobs()).sort()).toEqual([long("paid"), long("receipt")]);
      expect(await it.reader.actions({}, EVERYTHING)).toEqual([write]);
    }
    await it.commit({ forget: { records: [await it.reader.run("run_1")] } });
    for (const table of ["blobs", "facts", "actions", "runs"])
      expect(await it.rows(`SELECT * FROM ${table}`)).toEqual([]);
  });

  test.for(["facts", "blobs"])("a record whose %s are missing is an error, and never half a record", async (table) => {
    const it = await rig();
    await it.commit(it.start("run_1"), it.propose("act_1", "run_1", { args: long("paid") }));
    await it.rows(`DELETE FROM ${table}`);
    await expect(it.reader.action("act_1")).rejects.toMatchObject({ code: "data_unreadable" });
  });

  test("bounds of time are exact, even for an id that was made while the clock was far off", async () => {
    const it = await rig();
    const skews = [0, 1, -1, 86_400_000, -86_400_000];
    const ids = skews.map((skew, n) => idAt("act", NOW_MS + skew, n));
    const at = (ms) => new Date(NOW_MS + ms).toISOString();
    await it.commit(it.start("run_1"), ...ids.map((id) => it.propose(id, "run_1")));
    const found = async (filter) =>
      (await it.reader.actions({ tool: "pay", ...filter }, EVERYTHING)).map(({ id }) => id);
    expect(await found({ since: at(0), until: at(1) })).toEqual(ids.toSorted());
    expect([await found({ since: at(1) }), await found({ until: at(0) })]).toEqual([[], []]);
  });

  test("a member's decisions are paged in order, whoever decided with them", async () => {
    const it = await rig();
    const sets = [["ann"], ["bo", "ann"], ["bo"], ["ann", "cy"], ["anna"], ["ann"]];
    const ids = sets.map((_, n) => idAt("act", NOW_MS + (n >> 1), n));
    await it.commit(it.start("run_1"), ...ids.map((id, n) => it.propose(id, "run_1", { decided_by: sets[n] })));
    for (const more of [{}, { tool: "pay" }]) {
      const page = async (cursor) =>
        (await it.reader.actions({ decided_by: "ann", ...more }, { limit: 3, order: "desc", cursor })).map(
          ({ id }) => id,
        );
      expect([await page(), await page(ids[1])]).toEqual([[ids[5], ids[3], ids[1]], [ids[0]]]);
    }
  });

  test("the chain is in the order of its commits, and goes on from where it was once all of it has been removed", async () => {
    const it = await rig();
    const at = new Date(NOW_MS).toISOString();
    const entry = (n) => ({
      id: idAt("aud", NOW_MS, n),
      at,
      operation: "x",
      target: "y",
      by: "z",
      workspace_id: "default",
    });
    await it.commit({ audit: [entry(2)] });
    await it.commit({ audit: [entry(1)] });
    const ids = async () => (await it.reader.chain(0, 9)).flatMap(({ entries }) => entries.map(({ id }) => id));
    expect(await ids()).toEqual([entry(2).id, entry(1).id]);
    const end = await it.reader.chainEnd();
    await it.commit({ forget: { audit: await ids(), chain_to: 2, before: at } });
    await it.commit({ audit: [entry(3)] });
    expect(await it.reader.audit({}, EVERYTHING)).toEqual([entry(3)]);
    expect(await ids()).toEqual([at, entry(3).id]);
    expect(await it.reader.chain(0, 9)).toMatchObject([{ ...end, entries: [] }, { position: 3 }, { position: 4 }]);
  });
});
