import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { messageOf, OnceoverError } from "../../domain/errors.js";
import { DEFAULT_LIMITS } from "../../domain/limits.js";
import { databaseFileIn } from "../../store/data-folder.js";
import { folderOf, isDatabaseUrl, namesFolder, openStore } from "../../store/open.js";
import type { Store } from "../../store/store.js";
import { EXIT, usageError } from "../exit.js";

/** The folder that `--data` names, or undefined for a database's URL. */
export function folderOrUrl(data: string): string | undefined {
  const folder = namesFolder(data) ? folderOf(data) : undefined;
  if (!folder && !isDatabaseUrl(data)) throw usageError("Expected a data folder or a postgres:// URL.");
  return folder;
}

export function needDataIn(folder: string): string {
  if (existsSync(databaseFileIn(folder))) return databaseFileIn(folder);
  throw new OnceoverError("not_found", `There is no Onceover data in ${folder}. Say where it is with --data.`);
}

/** Data that exists, with no engine on it. */
export async function withStore<Result>(data: string, work: (store: Store) => Promise<Result>): Promise<Result> {
  const folder = folderOrUrl(data);
  if (folder) needDataIn(folder);
  const store = await openStore(data, DEFAULT_LIMITS.lease_seconds * 1000);
  return work(store).finally(() => store.close());
}

/** A private folder for a file that is not whole yet. It goes when the process ends, on Ctrl-C too. */
export function scratchFolderIn(parent: string): string {
  try {
    const folder = mkdtempSync(join(parent, ".onceover-partial-"));
    process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
    for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => process.exit(EXIT.interrupted));
    return folder;
  } catch (error) {
    throw usageError(`Cannot write in ${parent}: ${messageOf(error)}. Choose another place.`);
  }
}
