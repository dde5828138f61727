import { once } from "node:events";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../../app.js";
import type { Onceover } from "../../assemble.js";
import { DEFAULT_DATA_FOLDER, databaseFileIn } from "../../core/store/data-folder.js";
import { OnceoverError } from "../../lib/errors.js";
import { changedConfigOf, findServer, removeServerFile } from "../../lib/local-server.js";
import { visibleLine } from "../../lib/text.js";
import { createClient } from "../../sdk/client/client.js";
import { EXIT, note, stopSignal, usageError } from "../output.js";
import { type Hint, hintsFor } from "../view/format.js";
import { checkIsFolder, givenKey, givenUrl, keyOfOwnServer, noKeyFor, type Place } from "./address.js";

/**
 * What a command does to the data. `inspect` reads it in the light of the config. With no server, all but `read`
 * need a config, and only `start` makes data.
 */
type Access = "read" | "inspect" | "change" | "start";

export interface Connection {
  api: Api;
  /** False if this process has the data open, so that runs stand still when it ends. */
  hasServer: boolean;
  hint: Hint;
  /** Fires on Ctrl-C. */
  stop: AbortSignal;
}

/** Long enough for another short command to finish, or for a server to come up. */
const BUSY_PATIENCE_MS = 3000;
/** After Ctrl-C, how long a command has to say where things stand. A server that hangs must not delay it. */
const LAST_WORDS_MS = 2000;

export async function withConnection(
  place: Place,
  access: Access,
  work: (connection: Connection) => Promise<number>,
): Promise<number> {
  const api = await reach(place, access);
  const hasServer = !("close" in api);
  // Only a command that has the data open or follows a run has anything to do before it stops.
  const stop = access === "read" || access === "inspect" ? new AbortController().signal : stopSignal();
  try {
    const givenUp = once(stop, "abort").then(() => sleep(LAST_WORDS_MS, EXIT.interrupted));
    return await Promise.race([work({ api, hasServer, hint: hintsFor(place), stop }), givenUp]);
  } finally {
    if ("close" in api) await api.close();
  }
}

async function reach(place: Place, access: Access): Promise<Api | Onceover> {
  const folder = resolve(place.data ?? DEFAULT_DATA_FOLDER);
  for (const giveUpAt = Date.now() + BUSY_PATIENCE_MS; ; await sleep(100)) {
    const server = await serverAt(place);
    if (server && place.config !== undefined && access !== "read") {
      note(`The server at ${server.url} holds this data, so its config applies in place of --config.`);
    }
    const changed = server && access !== "read" && givenUrl(place) === undefined && changedConfigOf(folder);
    if (changed)
      note(`${visibleLine(changed)} has changed since the server read it. Restart the server to apply that.`);
    if (server) return createClient(server);
    try {
      return await openHere(place, folder, access);
    } catch (error) {
      if (!(error instanceof OnceoverError && error.code === "data_in_use")) throw error;
      if (Date.now() < giveUpAt) continue;
      const user = 'another command, such as a "run" at its prompt, or an app that embeds Onceover';
      const fix = 'Let it finish, or reach it with --url. To share the data among terminals, start "onceover serve".';
      throw new OnceoverError("data_in_use", `${folder} is in use by ${user}. ${fix}`);
    }
  }
}

export type Server = Parameters<typeof createClient>[0];

/** The server that is named, or else the one that is running on the data folder. */
export async function serverAt(place: Place): Promise<Server | undefined> {
  const folder = resolve(place.data ?? DEFAULT_DATA_FOLDER);
  const [url, key] = [givenUrl(place), givenKey(place)];
  if (url !== undefined) return namedServer(url, key, folder);
  const found = await findServer(folder);
  return found ? ownServer(folder, found, key) : undefined;
}

async function namedServer(url: string, key: string | undefined, folder: string): Promise<Server> {
  if (key) return { url, api_key: key };
  // The folder's key goes to the folder's own server, and to no other.
  const own = await findServer(folder);
  if (own === url.replace(/\/+$/, "")) return ownServer(folder, own, undefined);
  throw noKeyFor(url);
}

function ownServer(folder: string, url: string, key: string | undefined): Server {
  return {
    url,
    api_key: keyOfOwnServer(folder, url, key),
    // Proved again each time, because a stream reconnects after the server has died.
    async fetch(address, init) {
      if ((await findServer(folder)) !== url) throw new Error("it has stopped");
      return fetch(address, init);
    },
  };
}

async function openHere(place: Place, folder: string, access: Access): Promise<Onceover> {
  checkIsFolder(place);
  if (access !== "start" && !existsSync(databaseFileIn(folder))) {
    const fix = "Start a run first, or say where to look with --data or --url.";
    throw new OnceoverError("not_found", `There is no Onceover data in ${folder}. ${fix}`);
  }
  if (access === "read") return (await import("./read-only.js")).openReadOnly(folder);

  const file = place.config ?? (await import("../../catalogue/config-file.js")).findConfigFile(".");
  if (file === undefined) {
    const first = existsSync(folder) ? "" : ` To begin a project here: ${hintsFor({})("init")}`;
    const fix = `Start the server, reach one with --url, or name the config with --config.${first}`;
    throw usageError(`No server is running on ${folder}, and there is no config here to work without one. ${fix}`);
  }
  const [{ loadConfig }, { openOnceover }] = await Promise.all([
    import("./load-config.js"),
    import("../../onceover.js"),
  ]);
  const loaded = await loadConfig(file, folder);
  if (access === "inspect") return (await import("./read-only.js")).openReadOnly(folder, loaded);
  const onceover = await openOnceover(loaded.given, { data: folder }, { isCommand: true });
  removeServerFile(folder);
  return onceover;
}
