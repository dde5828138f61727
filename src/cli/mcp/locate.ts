import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { findConfigFile } from "../../catalogue/config-file.js";
import { databaseFileIn, makeDataFolder } from "../../core/store/data-folder.js";
import { OnceoverError } from "../../lib/errors.js";
import { findServer, readServerFile } from "../../lib/local-server.js";
import { inPackage } from "../../lib/package.js";
import { canAsk, doneWith, EXIT, print, usageError } from "../output.js";
import { keyOfOwnServer, noKeyFor } from "../reach/address.js";
import { hintsFor } from "../view/format.js";

export interface Address {
  url: string;
  key: string;
}

/** `mayStart` is false if a server that has stopped should stay so. */
export type Locate = (mayStart: boolean) => Promise<Address>;

/** How to start a folder's server when none runs. */
interface Launch {
  config: string | undefined;
  env: NodeJS.ProcessEnv;
  cwd: string;
}

const MAIN = fileURLToPath(inPackage("dist/bundle/cli.js"));
const START_PATIENCE_MS = 45_000;
/** The exit code of a server that lost the race for the folder, or found the last one still stopping. */
export const FOLDER_IN_USE = 75;

const logFileIn = (folder: string) => join(folder, "server.log");

export function atUrl(url: string, key: string | undefined): Locate {
  if (!key) throw noKeyFor(url);
  return async () => ({ url: url.replace(/(\/mcp)?\/*$/, ""), key });
}

/** The server is proved to be the folder's own each time, since anything may take a dead one's port. */
export function inFolder(folder: string, givenKey: string | undefined, launch: () => Promise<Launch>): Locate {
  let starting: Promise<string> | undefined;
  return async (mayStart) => {
    let url = await findServer(folder);
    if (!url && !mayStart) throw new OnceoverError("server_unreachable", `No server is running on ${folder}.`);
    if (!url) {
      starting ??= launch()
        .then((how) => start(folder, how))
        .finally(() => {
          starting = undefined;
        });
      url = await starting;
    }
    return { url, key: keyOfOwnServer(folder, url, givenKey) };
  };
}

/** Anyone may try: the database's lock lets one server live, and the others find it. */
async function start(folder: string, launch: Launch): Promise<string> {
  makeDataFolder(folder);
  const log = logFileIn(folder);
  const logStart = existsSync(log) ? statSync(log).size : 0;
  let server = spawnServer(folder, launch);
  for (const giveUpAt = Date.now() + START_PATIENCE_MS; Date.now() < giveUpAt; await sleep(100)) {
    const url = await findServer(folder);
    if (url) return url;
    if (server.exitCode === FOLDER_IN_USE) server = spawnServer(folder, launch);
    else if (server.exitCode !== null || server.signalCode !== null) break;
  }
  const said = readFileSync(log).toString("utf8", logStart).trim().slice(-2000);
  const cause = said || "Another command, or an app that embeds Onceover, may be using the folder.";
  throw new OnceoverError("data_in_use", `Onceover's server did not start on ${folder}. ${cause}`);
}

function spawnServer(folder: string, { config, env, cwd }: Launch) {
  const log = openSync(logFileIn(folder), "a", 0o600);
  const args = [MAIN, "mcp", "--background", "--data", folder, ...(config ? ["--config", config] : [])];
  const server = spawn(process.execPath, args, {
    cwd,
    env,
    detached: true,
    stdio: ["ignore", log, log],
    windowsHide: true,
  });
  closeSync(log);
  // A failure to spawn shows in `exitCode`.
  server.on("error", () => {}).unref();
  return server;
}

export const portFileIn = (folder: string) => join(folder, "port");
const markFileIn = (folder: string) => join(folder, "wrappers");

/** What a server needs of the system. The rest of a wrapper's environment is its own server's, and often secret. */
const SYSTEM_VARIABLE =
  /^(HOME|PATH|USER|LOGNAME|SHELL|LANG|TZ|TE?MP(DIR)?|SYSTEM\w+|\w*APPDATA|USERPROFILE|ONCEOVER_\w+_KEY)$/i;

/** With a config, the server is that project's. Without one it is the wrappers', and reads its folder's if there is one. */
export function launchFor(folder: string, config: string | undefined): Launch {
  if (config) return { config, env: process.env, cwd: process.cwd() };
  // A project's paused runs would fail on a server that lacks its tools.
  if (existsSync(databaseFileIn(folder)) && !existsSync(markFileIn(folder))) {
    throw usageError(`${folder} holds a project's data, and its server is not running. Start it, or add --config.`);
  }
  makeDataFolder(folder);
  writeFileSync(markFileIn(folder), 'This folder belongs to "onceover mcp -- COMMAND".\n');
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => SYSTEM_VARIABLE.test(name)));
  return { config: findConfigFile(folder), env, cwd: folder };
}

export async function showInbox(folder: string, locate: Locate): Promise<number> {
  // An agent that runs commands reads their output, and must not be handed the means to approve its own calls.
  if (!canAsk()) throw usageError("This prints a sign-in link, so it works only in a terminal. Run it in yours.");
  const { url, key } = await locate(true);
  print(`This link opens the inbox, signed in. Keep it to yourself, since it holds your key:\n  ${url}/#token=${key}`);
  print(`To decide in this terminal: ${hintsFor({ data: folder })("inbox")}`);
  return EXIT.done;
}

export async function stopServer(folder: string): Promise<number> {
  const url = await findServer(folder);
  if (url) {
    process.kill(readServerFile(folder).pid, "SIGTERM");
    while ((await findServer(folder)) === url) await sleep(50);
    print(`The server at ${url} stops once its writes in flight have settled.`);
  } else print(`No server is running on ${folder}.`);
  return doneWith({ stopped: url ?? null });
}
