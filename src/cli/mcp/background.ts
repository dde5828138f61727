import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Onceover } from "../../assemble.js";
import { ignoring } from "../../lib/errors.js";
import { findServer, removeServerFile, writeServerFile } from "../../lib/local-server.js";
import { openOnceover } from "../../onceover.js";
import { EXIT, stopSignal } from "../output.js";
import { listen } from "../reach/listener.js";
import { loadConfig } from "../reach/load-config.js";
import { FOLDER_IN_USE, portFileIn } from "./locate.js";

const IDLE_MS = 15 * 60_000;
/** How long a twin that has the usual port is given to show itself. */
const TWIN_PATIENCE_MS = 3000;

/** The server that `onceover mcp` starts on demand. It ends on a signal, or once nobody has needed it for a while. */
export async function serveInBackground(folder: string, configFile: string | undefined): Promise<number> {
  const { given, config } = configFile
    ? await loadConfig(configFile, folder)
    : { given: { input: {}, baseDir: folder } };
  const secret = randomUUID();
  let usedAtMs = Date.now();
  const listener = await listenAsBefore(folder, {
    secret,
    async handle(...request) {
      usedAtMs = Date.now();
      return (await opening).fetch(...request);
    },
  });
  if (!listener) return FOLDER_IN_USE;
  const stop = stopSignal();
  const opening = openOnceover(given, { data: folder }, { listeningAt: listener.origin });
  const onceover = await opening.catch(ignoring("data_in_use"));
  if (!onceover) return FOLDER_IN_USE;

  const url = listener.origin + (config?.base_path.replace(/\/$/, "") ?? "");
  writeFileSync(portFileIn(folder), String(listener.port));
  writeServerFile(folder, { url, pid: process.pid, secret });
  await untilUnneeded(onceover, () => usedAtMs, stop);
  removeServerFile(folder);
  await onceover.close();
  await listener.close();
  return EXIT.done;
}

/** A connected wrapper makes a request every few minutes. A link that someone may still follow keeps it up too. */
export async function untilUnneeded(onceover: Onceover, usedAtMs: () => number, stop: AbortSignal, idleMs = IDLE_MS) {
  while (!stop.aborted) {
    if (Date.now() - usedAtMs() >= idleMs) {
      const { runs, approvals_pending, actions_uncertain } = await onceover.stats();
      if (approvals_pending + actions_uncertain + (runs.queued ?? 0) + (runs.running ?? 0) === 0) return;
    }
    await sleep(idleMs / 15, undefined, { signal: stop }).catch(() => {});
  }
}

/** On the port of last time if that is free, so that links and sign-ins last. Undefined if a twin has it. */
async function listenAsBefore(folder: string, options: Pick<Parameters<typeof listen>[0], "secret" | "handle">) {
  const on = (port: number) => listen({ host: "127.0.0.1", port, ...options });
  const port = existsSync(portFileIn(folder)) ? Number(readFileSync(portFileIn(folder), "utf8")) : 0;
  for (const giveUpAt = Date.now() + TWIN_PATIENCE_MS; Date.now() < giveUpAt; await sleep(100)) {
    if (await findServer(folder)) return undefined;
    const listener = await on(port).catch(() => undefined);
    if (listener) return listener;
  }
  return on(0);
}
