// A floor: Onceover's own writes, with no Onceover. Real cycles run on one file while every statement but a SELECT is
// recorded, from the first PRAGMA on. Only their replay on a second file, to which every key is new, is timed.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { open as openOnceover } from "./onceover.mjs";
import { bytesOf, durabilityOf } from "./sqlite.mjs";

/** Gives the list to which every connection that is opened from now on adds its writes. */
function recordWrites(copy) {
  const writes = [];
  // The binding's own methods cannot be replaced, but the prototype that it gives to new connections can.
  const plain = DatabaseSync.prototype;
  DatabaseSync.prototype = {
    __proto__: plain,
    exec(sql) {
      plain.exec.call(this, sql);
      writes.push({ sql, values: [], repeat: () => copy.exec(sql) });
    },
    prepare(sql) {
      const statement = plain.prepare.call(this, sql);
      if (/^\s*(SELECT|WITH)\b/.test(sql)) return statement;
      let twin;
      for (const method of ["run", "get", "all"]) {
        const perform = statement[method].bind(statement);
        const repeat = (...values) => {
          twin ??= copy.prepare(sql);
          twin[method](...values);
        };
        const value = (...values) => {
          writes.push({ sql, values, repeat });
          return perform(...values);
        };
        Object.defineProperty(statement, method, { value });
      }
      return statement;
    },
  };
  return writes;
}

export async function open({ folder, receiver }) {
  const [recorded, replayed] = ["recorded", "replayed"].map((name) => join(folder, name));
  mkdirSync(replayed, { recursive: true });
  const copy = new DatabaseSync(":memory:");
  const writes = recordWrites(copy);
  const side = await openOnceover({ folder: recorded, receiver });
  const relocated = (value) => (typeof value === "string" ? value.replace(recorded, replayed) : value);
  for (const { repeat, values } of writes.splice(0)) repeat(...values.map(relocated));

  /** Gives the milliseconds that it took to write again all that was recorded since the last time. */
  function replay() {
    const startedAt = performance.now();
    for (const { repeat, values } of writes.splice(0)) repeat(...values);
    return performance.now() - startedAt;
  }
  return {
    ...side,
    replay,
    durability: () => durabilityOf(copy, "data"),
    storedBytes: () => bytesOf(copy, "data"),
    async close() {
      replay();
      // Only the recorded connection has the new prototype.
      assert.equal(bytesOf(copy, "data"), await side.storedBytes(), "the replay did not store what Onceover did");
      await side.close();
    },
  };
}
