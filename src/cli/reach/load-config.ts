import { Console } from "node:console";
import { inspect } from "node:util";
import { findConfigFile, readConfigFile } from "../../catalogue/config-file.js";
import { redactor } from "../../catalogue/secrets.js";
import { OnceoverError } from "../../lib/errors.js";
import { readKeyFile } from "../../lib/local-server.js";
import { standardLog } from "../../lib/log.js";
import { EXIT } from "../output.js";
import { hintsFor } from "../view/format.js";

export function configFileOf(given: string | undefined): string {
  const file = given ?? findConfigFile(".");
  if (file !== undefined) return file;
  const fix = `Name one with --config, or write one with "${hintsFor({})("init")}".`;
  throw new OnceoverError("invalid_config", `There is no onceover.config file in ${process.cwd()}. ${fix}`);
}

/** From here on, the user's code runs in this process. */
export async function loadConfig(file: string, folder?: string) {
  // Standard output is for the command's result, whatever a config or a tool logs.
  Object.assign(console, new Console(process.stderr));
  const given = await readConfigFile(file);
  // It loads every feature, which a command that only looks for the file has no need of.
  const { checkConfig } = await import("../../config.js");
  const { config, secrets } = await checkConfig(given.input, { env: process.env, source: given.source });
  logStrayErrors((text) => redactor([...secrets, (folder && readKeyFile(folder)) ?? ""])(text));
  return { given, config, secrets };
}

function logStrayErrors(redact: (text: string) => string): void {
  const log = standardLog();
  // Not `inspect` on an error: a client's errors hold whole requests, with credentials that we do not know of.
  const describe = (error: unknown) => ({
    stack: redact(error instanceof Error ? (error.stack ?? error.message) : inspect(error, { maxStringLength: null })),
  });
  process.on("unhandledRejection", (error) => log.error(describe(error), "A promise was rejected and not awaited"));
  // After such a throw no state can be trusted. Exiting is safe: the next start recovers from the journal.
  process.on("uncaughtException", (error) => {
    log.error(describe(error), "An exception was not caught");
    process.exit(EXIT.failed);
  });
}
