import { createCatalogues } from "./catalogue/catalogues.js";
import type { Environment } from "./catalogue/secrets.js";
import type { Ambient } from "./domain/ambient.js";
import { DEFAULT_OWNER, DEFAULT_WORKSPACE } from "./domain/caller.js";
import type { Change } from "./domain/change.js";
import type { Config } from "./domain/config.js";
import { OnceoverError } from "./domain/errors.js";
import { Engine } from "./engine/engine.js";
import { Gate } from "./gate/gate.js";
import { agentProgram } from "./programs/agent/agent.js";
import { loneCallProgram } from "./programs/lone-call.js";
import { workflowProgram } from "./programs/workflow/workflow.js";
import { type Api, buildApi } from "./services/api.js";
import { authenticator } from "./services/credentials.js";
import { inProcess } from "./services/in-process.js";
import { type Perform, perform } from "./services/perform.js";
import { Watcher } from "./services/watcher.js";
import type { Store } from "./store/store.js";

export interface Onceover extends Api {
  /** The whole HTTP API, to mount in any server that speaks `Request` and `Response`. */
  fetch(request: Request): Promise<Response>;
  /** Takes no more work, lets dispatched writes settle, and lets go of the data. Paused runs go on at the next start. */
  close(): Promise<void>;
}

export interface Parts {
  config: Config;
  ambient: Ambient;
  store: Store;
  env: Environment;
  /** What the config's relative paths are relative to. */
  baseDir: string;
  /** Absent if the data is in memory. */
  dataFolder?: string | undefined;
  apiKey: string | undefined;
  /** How many parked runs stay in memory for a short while. */
  warmRuns: number;
}

/** Wires the layers together, and hands the engine its programs. It takes over the store. */
export async function assemble(parts: Parts): Promise<Onceover> {
  const { config, store, apiKey, warmRuns } = parts;
  const { limits } = config;
  // This ambient also hides the secrets that are stored.
  const { catalogues, ambient, close: closeCatalogues } = createCatalogues(parts);
  const engine = new Engine({ ambient, store, warmRuns, maxChildDepth: limits.child_depth });
  const base = { ambient, limits, store, catalogues, commit: (change: Change) => engine.commit(change) };
  const gate = new Gate(base);
  const services = { ...base, gate, watcher: new Watcher(store) };

  let closing: Promise<void> | undefined;
  function checkOpen(): void {
    if (closing) throw new OnceoverError("stopping", "Onceover is stopping. Retry once it has started again.");
  }
  const performIfOpen: Perform = async (caller, request) => {
    checkOpen();
    return perform(services, caller, request);
  };
  async function checkReady(): Promise<void> {
    checkOpen();
    await store.nextWakeAtMs();
  }
  async function close(): Promise<void> {
    engine.stop();
    services.watcher.close();
    await gate.drain();
    await engine.close();
    await Promise.all([closeCatalogues(), store.close()]);
  }

  let http: Promise<Onceover["fetch"]> | undefined;
  async function loadHttp(): Promise<Onceover["fetch"]> {
    const { createHttpHandler } = await import("./http/app.js");
    const basePath = config.base_path.replace(/\/$/, "");
    return createHttpHandler({
      ambient,
      limits,
      basePath,
      perform: performIfOpen,
      authenticate: authenticator(apiKey),
      checkReady,
    });
  }

  await engine.start({
    byKind: { agent: agentProgram(services), tool: loneCallProgram(services), workflow: workflowProgram(services) },
    aftermath: gate.aftermath,
  });
  return {
    ...buildApi(
      inProcess(performIfOpen, { workspace_id: DEFAULT_WORKSPACE, member: DEFAULT_OWNER, via: "library" }, limits),
    ),
    async fetch(request) {
      http ??= loadHttp();
      return (await http)(request);
    },
    close() {
      closing ??= close();
      return closing;
    },
  };
}
