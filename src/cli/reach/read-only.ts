import { assemble, type Onceover } from "../../assemble.js";
import { configSchema } from "../../domain/config.js";
import { OnceoverError } from "../../domain/errors.js";
import { databaseFileIn } from "../../store/data-folder.js";
import { openSqliteStore } from "../../store/sqlite/sqlite-store.js";
import type { Store } from "../../store/store.js";
import { bareAmbient } from "./bare-ambient.js";

/** The data as it lies, with no config. The engine is shown no work, so it neither drives a run nor fails one. */
export function openReadOnly(folder: string): Promise<Onceover> {
  const store: Store = {
    ...openSqliteStore(databaseFileIn(folder)),
    due: async () => [],
    nextWakeAtMs: async () => null,
    commit: () => Promise.reject(new OnceoverError("internal_error", "A command that only reads tried to write.")),
  };
  const config = configSchema.parse({});
  return assemble({
    config,
    ambient: bareAmbient(),
    store,
    env: {},
    baseDir: folder,
    apiKey: undefined,
    warmRuns: 0,
    triggers: false,
  });
}
