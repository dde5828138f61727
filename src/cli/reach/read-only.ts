import { assemble, type Onceover } from "../../assemble.js";
import { redactor } from "../../catalogue/secrets.js";
import { configSchema } from "../../config.js";
import { whyHeld } from "../../core/policy/hold.js";
import { checkNotMoved, databaseFileIn } from "../../core/store/data-folder.js";
import { openSqliteFile } from "../../core/store/sqlite/sqlite-store.js";
import type { Store } from "../../core/store/store.js";
import { OnceoverError } from "../../lib/errors.js";
import { note } from "../output.js";
import { bareAmbient } from "./bare-ambient.js";
import type { loadConfig } from "./load-config.js";

/** The data as it lies. The engine is shown no work, so it neither drives a run nor fails one. */
export async function openReadOnly(folder: string, loaded?: Awaited<ReturnType<typeof loadConfig>>): Promise<Onceover> {
  checkNotMoved(folder);
  const opened = await openSqliteFile(databaseFileIn(folder), note);
  const cause = opened.place.inspect();
  if (cause) note(`${whyHeld(cause)} Once it is served or changed, every write asks until an owner lifts the hold.`);
  const store: Store = {
    ...opened,
    due: async () => [],
    nextWakeAtMs: async () => null,
    commit: () => Promise.reject(new OnceoverError("internal_error", "A command that only reads tried to write.")),
  };
  return assemble({
    config: loaded?.config ?? configSchema.parse({}),
    ambient: bareAmbient(redactor(loaded?.secrets ?? [])),
    store,
    // The key signs the head of an export.
    env: loaded ? process.env : { ONCEOVER_SECRET_KEY: process.env.ONCEOVER_SECRET_KEY },
    baseDir: loaded?.given.baseDir ?? folder,
    dataFolder: folder,
    apiKey: undefined,
    warmRuns: 0,
    isCommand: true,
    isReadOnly: true,
  });
}
