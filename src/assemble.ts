import { withCachePrices } from "./adapters/models/profiles.js";
import type { Host, Running } from "./api/feature.js";
import { linksOf } from "./api/links.js";
import { buildApi } from "./api/methods.js";
import { checkActor, type Services } from "./api/operation.js";
import { concurrentRunsIn, limitingQueue, limitingRuns, OpenStreams } from "./api/overload.js";
import { inProcess, type Perform, perform } from "./api/perform.js";
import { Watcher } from "./api/watcher.js";
import { type Api, FEATURES, OPERATIONS } from "./app.js";
import { type CatalogueOptions, createCatalogues } from "./catalogue/catalogue.js";
import { Engine, type EngineOptions } from "./core/engine/engine.js";
import { Gate } from "./core/gate/gate.js";
import type { Actor, Caller, GivenActor } from "./core/model/caller.js";
import { OnceoverError } from "./lib/errors.js";
import { startTelemetry } from "./telemetry/telemetry.js";

/** Servers pass objects of their own here, so any object fits. Failed sign-ins are counted by `client_address`. */
type Connection = object & { client_address?: string | undefined };

export interface Doors extends Api {
  /** The whole HTTP API, to mount in any server that speaks `Request` and `Response`. */
  fetch(request: Request, connection?: Connection): Promise<Response>;
}

export interface Onceover extends Doors {
  /** The same, for one of your app's own users. Its `fetch` asks for no credential: check who they are first. */
  as(actor: GivenActor): Doors;
  /** The invite that makes the default workspace's first owner, until it has been used. */
  setupToken(): Promise<string | undefined>;
  /** Takes no more work, lets dispatched writes settle, and lets go of the data. Paused runs go on at the next start. */
  close(): Promise<void>;
}

/** An `api` node drives no run, and a `worker` serves no API over HTTP. */
export const NODE_ROLES = ["both", "api", "worker"] as const;
export type NodeRole = (typeof NODE_ROLES)[number];

export interface Parts
  extends Omit<Host, "doesChores">,
    Omit<CatalogueOptions, "commit">,
    Pick<EngineOptions, "warmRuns" | "lingerMs"> {
  /** True for one short command, which must not fire schedules. */
  isCommand?: boolean | undefined;
  role?: NodeRole | undefined;
  /** The origin that the server listens on. */
  listeningAt?: string | undefined;
}

/** Wires the layers together, and hands the engine its programs. It takes over the store. */
export async function assemble(parts: Parts): Promise<Onceover> {
  const { config, store, warmRuns, lingerMs } = parts;
  const { limits } = config;
  const declared = {
    workflows: config.workflows,
    channels: Object.keys(config.channels),
    wrappers: config.gateway.wrappers,
    apps: config.guarded_apps,
  };
  // This ambient also hides the secrets that are stored.
  const {
    catalogues,
    portOf,
    ambient,
    refreshed,
    close: closeCatalogues,
  } = createCatalogues({ ...parts, commit: (change) => engine.commit(change) }, declared);
  const isServer = parts.listeningAt !== undefined;
  const telemetry = await startTelemetry({ config: config.telemetry, env: parts.env, ambient, store, isServer });
  const placesOf = (workspaceId: string) => concurrentRunsIn(limits, workspaceId);
  const engine: Engine = new Engine({
    ambient,
    store,
    warmRuns,
    lingerMs,
    placesOf,
    maxChildDepth: limits.child_depth,
  });
  const commitIfRoom = limitingRuns((change) => engine.commit(change), store, limits);
  const commit = limitingQueue(commitIfRoom, limits);
  const base = { ambient, limits, store, catalogues, commit };
  const gate = new Gate({ prices: withCachePrices(config.prices, config.providers), portOf, ...base });
  const links = linksOf(config, parts.listeningAt);
  let closing: Promise<void> | undefined;
  function checkOpen(): void {
    if (closing) throw new OnceoverError("stopping", "Onceover is stopping. Retry once it has started again.");
  }
  const performIfOpen: Perform = async (caller, request) => {
    checkOpen();
    return perform(OPERATIONS, services, caller, request);
  };
  const watcher = new Watcher(store, limits.stream_buffer_bytes);
  // The features set the rest as they open.
  const services = {
    ...base,
    gate,
    links,
    watcher,
    streams: new OpenStreams(limits),
    perform: performIfOpen,
  } as Services;
  const running: Running[] = [];

  async function checkReady(): Promise<void> {
    checkOpen();
    await Promise.all([store.cluster?.catchUp(), store.checkRoom()]);
  }
  // What another node has acknowledged, such as a revoked key or a new policy, holds here for every later request.
  function admitRequest(): Promise<void> | undefined {
    checkOpen();
    if (parts.role !== "worker") return store.cluster?.catchUp();
    throw new OnceoverError("not_found", 'This node has the role "worker", and serves no API. Use another node.');
  }
  async function close(): Promise<void> {
    const stopping = running.flatMap((work) => work.stop?.() ?? []);
    if (stopping.length > 0) await Promise.all(stopping);
    engine.stop();
    services.watcher.close();
    await gate.drain();
    await refreshed();
    await engine.close();
    await Promise.all([closeCatalogues(), ...running.map((work) => work.close?.()), telemetry.close(), store.close()]);
  }

  let http: ReturnType<typeof loadHttp> | undefined;
  async function loadHttp() {
    const { createHttpHandler } = await import("./http/app.js");
    const basePath = config.base_path.replace(/\/$/, "");
    return createHttpHandler({
      basePath,
      publicUrl: config.public_url,
      trustedProxies: config.trusted_proxies,
      mayCompress: isServer,
      services,
      checkReady,
      metrics: telemetry.metrics,
      admitRequest,
      gateway: config.gateway,
    });
  }

  const via: Caller["via"] = parts.isCommand ? "cli" : "library";
  function doorsFor(actor?: Actor): Doors {
    async function callerOf(): Promise<Caller> {
      checkOpen();
      if (store.cluster) await store.cluster.catchUp();
      return Object.assign({}, await services.accounts.credentials.operator(), { actor, via });
    }
    return {
      ...buildApi<Api>(OPERATIONS, inProcess(performIfOpen, callerOf, limits)),
      async fetch(request, connection) {
        http ??= loadHttp();
        return (await http)(request, { address: connection?.client_address, actor });
      },
    };
  }

  const host: Host = { ...parts, doesChores: parts.role !== "api" && !parts.isCommand };
  for (const { open } of FEATURES) running.push((await open?.(services, host)) ?? {});
  const byKind = Object.assign({}, ...FEATURES.map(({ programs }) => programs?.(services)));
  if (parts.role !== "api") await engine.start({ byKind, aftermath: gate.aftermath });
  for (const { start } of FEATURES) running.push((await start?.(services, host)) ?? {});
  return {
    ...doorsFor(),
    as: (actor) => doorsFor(checkActor(actor)),
    setupToken: services.accounts.setupToken,
    close() {
      closing ??= close();
      return closing;
    },
  };
}
