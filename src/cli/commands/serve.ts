import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { resolve } from "node:path";
import type { NodeRole, Onceover } from "../../assemble.js";
import { DEFAULT_DATA_FOLDER } from "../../core/store/data-folder.js";
import { folderOf, MEMORY, nameOfData } from "../../core/store/open.js";
import type { Signup } from "../../features/accounts/contract.js";
import { OnceoverError } from "../../lib/errors.js";
import { findServer, keyFileIn, removeServerFile, savedAtMs, writeServerFile } from "../../lib/local-server.js";
import { visibleLine } from "../../lib/text.js";
import { openOnceover } from "../../onceover.js";
import { EXIT, exit, note, paint, print, printJson, reportFailure, stopSignal, usageError } from "../output.js";
import { type Listener, listen } from "../reach/listener.js";
import { configFileOf, loadConfig } from "../reach/load-config.js";

interface Options {
  config?: string;
  data?: string;
  host: string;
  port: number;
  signup: Signup;
  role: NodeRole;
}

/** Returns once it is listening. A signal ends the process. */
export async function serve(options: Options): Promise<void> {
  const { host, port, signup, role, data = DEFAULT_DATA_FOLDER } = options;
  // Node would take an empty host to mean every address.
  if (host.trim() === "") throw usageError("--host is empty. Give an address, such as 127.0.0.1.");
  const folder = folderOf(data);
  const hasOwnKey = Boolean(process.env.ONCEOVER_API_KEY?.trim());
  if (!folder && !hasOwnKey)
    throw usageError("With no data folder there is nowhere to keep a key. Set ONCEOVER_API_KEY.");
  const file = configFileOf(options.config);
  const read = { file: resolve(file), savedAtMs: savedAtMs(file) };
  const { given, config } = await loadConfig(file, folder);
  const running = folder && (await findServer(folder));
  if (running) {
    const fix = "Use that one, stop it, or choose another folder with --data.";
    throw new OnceoverError("data_in_use", `${folder} is in use by the server at ${running}. ${fix}`);
  }

  // The port comes first: opening the data resumes its runs, and a start that fails must not have sent anything.
  const secret = randomUUID();
  const listener = await listen({ host, port, secret, handle: async (...given) => (await opening).fetch(...given) });
  const stop = stopSignal();
  const opening = openOnceover(given, { data, role, signup }, { listeningAt: listener.origin });
  const onceover = await opening;
  const url = listener.origin + config.base_path.replace(/\/$/, "");
  try {
    if (folder) writeServerFile(folder, { url, pid: process.pid, secret, config: read });
  } catch (error) {
    await onceover.close();
    throw error;
  }

  const setupToken = role === "worker" ? undefined : await onceover.setupToken();
  const setupUrl = setupToken ? `${url}/#invite=${setupToken}` : null;
  const keyFile = folder && !hasOwnKey ? keyFileIn(folder) : null;
  const dataName = data === MEMORY ? "in memory: it is lost when the server stops" : nameOfData(data);
  print(`Onceover is listening on ${paint("cyan", url)}`);
  print(`  Config     ${visibleLine(file)}`);
  print(`  Data       ${visibleLine(dataName)}`);
  print(`  API key    in ${visibleLine(keyFile ?? "ONCEOVER_API_KEY")}`);
  print(`  Reference  ${url}/docs`);
  if (setupUrl) print(`  Setup      ${setupUrl}\n\n${setupHint(url, setupToken, config.auth.passwords)}`);
  printJson({
    url,
    port: listener.port,
    pid: process.pid,
    config: read.file,
    data: nameOfData(data),
    key_file: keyFile,
    setup_url: setupUrl,
    setup_token: setupToken ?? null,
  });
  void stopOn(stop, onceover, listener, folder)
    .then(() => EXIT.done, reportFailure)
    .then(exit);
}

function setupHint(url: string, invite: string | undefined, hasPasswords: boolean): string {
  const open = "Open the setup link in a browser to make the owner's account.";
  if (!hasPasswords) return open;
  // The empty password is refused, so pasting this unchanged cannot make an account that anyone could guess.
  const body = JSON.stringify({ email: "you@example.com", password: "", invite });
  const request = `curl ${url}/v1/auth/register -H 'content-type: application/json' -d '${body}'`;
  return `${open}\nWithout a browser, put your email and a password into:\n  ${request}`;
}

async function stopOn(stop: AbortSignal, onceover: Onceover, listener: Listener, folder?: string): Promise<void> {
  if (!stop.aborted) await once(stop, "abort");
  note("Stopping, once the writes in flight have settled.");
  if (folder) removeServerFile(folder);
  // The port stays open meanwhile, so that /readyz can say 503.
  await onceover.close();
  await listener.close();
}
