import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { LibSQLStore } from "@mastra/libsql";
import Database from "libsql";
import { liveInstancesOf } from "./live-instances.mjs";
import { bytesOf, durabilityOf } from "./sqlite.mjs";

/** Mastra's store with its default settings, and the methods of a side that concern it. */
export async function openStore(folder) {
  mkdirSync(folder, { recursive: true });
  const storage = new LibSQLStore({ id: "bench", url: `file:${join(folder, "mastra.db")}` });
  await storage.init();
  const connections = async () => (await liveInstancesOf(Database)).filter(({ open }) => open);
  return {
    storage,
    // It has a pool of connections, and their settings may differ.
    async durability() {
      const all = (await connections()).map((connection) => durabilityOf(connection, "main"));
      const count = (settings) => `${all.filter((each) => each === settings).length} of ${all.length} connections`;
      return [...new Set(all)].map((settings) => `${settings} (${count(settings)})`).join("; ");
    },
    storedBytes: async () => bytesOf((await connections())[0], "main"),
  };
}
