import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { type Context, Hono } from "hono";
import { isStream } from "../api/methods.js";
import { type Operation, statusOf } from "../api/operation.js";
import { fillPath, parametersOf, type Route } from "../api/route.js";
import { OPERATIONS } from "../app.js";
import { type Caller, DEFAULT_WORKSPACE, includesRole } from "../core/model/caller.js";
import type { Store } from "../core/store/store.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import { quote, suggest } from "../lib/problems.js";
import type { McpDoor } from "./mcp/door.js";
import { addConsole, addDocsPage } from "./pages.js";
import { forwardingBy } from "./proxies.js";
import {
  admitCaller,
  CUT_OFF,
  endWithCaller,
  type HttpHandler,
  type HttpOptions,
  type Origin,
  readBytes,
  readInput,
} from "./request.js";
import { type EventStream, json, OUR_FAULT, sseResponse } from "./response.js";
import { addSignIn } from "./sign-in.js";

type Env = { Bindings: Origin };

/** The HTTP door: parse, call a service, format. No rule lives here. */
export function createHttpHandler(options: HttpOptions): HttpHandler<Omit<Origin, "site">> {
  const { services, basePath } = options;
  const { ambient, accounts } = services;
  const app = new Hono<Env>({ strict: false }).basePath(basePath);

  app.get("/healthz", () => json({ status: "ok" }));
  app.get("/readyz", () => options.checkReady().then(() => json({ status: "ready" })));
  app.get("/metrics", (context) => serveMetrics(options, context));
  let document: Promise<object> | undefined;
  app.get("/openapi.json", async () => {
    document ??= import("./openapi.js").then(({ openApiDocument }) => openApiDocument(basePath));
    return json(await document);
  });
  addDocsPage(app);
  let mcp: Promise<McpDoor> | undefined;
  app.all("/mcp/:part?", async ({ req, env }) => {
    mcp ??= import("./mcp/door.js").then(({ createMcpDoor }) => createMcpDoor(options));
    return (await mcp)(req, env);
  });

  const routes = Object.entries<Route & Operation>(OPERATIONS);
  const patternOf = (route: Route) => fillPath(route, (name) => `:${name}`);
  function addRoutes(isOpen: boolean): void {
    for (const [name, route] of routes.filter(([, { open = false }]) => open === isOpen)) {
      app.on(route.method, patternOf(route), (context) => serve(options, context, name, route));
    }
  }
  app.use("/v1/*", async (_context, next) => {
    await options.admitRequest();
    return next();
  });
  addRoutes(true);
  addSignIn(app, options);
  // Before the body is read, and before a stranger can learn which routes exist.
  app.use("/v1/*", async ({ req, env }, next) => {
    await admitCaller(accounts.credentials, req, env);
    return next();
  });
  addRoutes(false);
  async function countedCaller({ req, env }: Context<Env>) {
    const { caller } = await admitCaller(accounts.credentials, req, env);
    if (!env.actor) accounts.rates.countRequest(caller, req.method);
    return caller;
  }
  let chat: Promise<HttpHandler> | undefined;
  app.on("ALL", ["/v1/chat/*", "/v1/ag-ui/*", "/v1/models/*"], async (context) => {
    const { req, env } = context;
    await countedCaller(context);
    chat ??= import("./chat/door.js").then(({ createChatDoor }) => createChatDoor(options));
    return (await chat)(req.raw, env);
  });
  app.post("/v1/backup", async (context) => serveBackup(services.store, await countedCaller(context)));
  for (const [, one] of routes) {
    const { path } = one;
    const allow = routes.flatMap(([, route]) => (route.path === path ? route.method : [])).join(", ");
    const refusal = new OnceoverError("method_not_allowed", `${path} takes ${allow}.`);
    app.all(patternOf(one), () => errorResponse(refusal, { allow }));
  }
  addConsole(app, basePath, options.mayCompress);

  app.notFound(({ req }) => {
    const known = new Set(routes.map(([, { path }]) => basePath + path));
    return errorResponse(
      new OnceoverError("not_found", `There is no route ${quote(req.path)}. ${suggest(req.path, known)}`),
    );
  });
  app.onError((error, { req }) => {
    if (error instanceof OnceoverError && error.code !== "internal_error") return errorResponse(error);
    if (req.raw.signal.aborted) return errorResponse(CUT_OFF);
    const stack = ambient.redact(error.stack ?? messageOf(error));
    ambient.log.error({ route: req.routePath, stack }, "A request failed");
    return errorResponse(new OnceoverError("internal_error", OUR_FAULT));
  });
  const readForwarding = forwardingBy(options.trustedProxies);
  const publicUrl = options.publicUrl === undefined ? undefined : new URL(options.publicUrl);
  return async (request, { address: peer, actor }) => {
    const { address, forwardedHost } = readForwarding(request.headers, peer);
    return app.fetch(request, { address, actor, site: { basePath, publicUrl, forwardedHost } });
  };
}

async function serve(
  { services: { ambient, limits, accounts, streams, perform } }: HttpOptions,
  { req, env }: Context<Env>,
  name: string,
  operation: Route & Operation,
): Promise<Response> {
  const input = await readInput(req, operation, limits);
  const raw = operation.raw ? { body: await readBytes(req.raw, limits), headers: req.header() } : undefined;
  // After the body, so that a slow upload does not carry rights that were taken away meanwhile.
  const { caller, watch } = await admitCaller(accounts.credentials, req, env, operation.open);
  if (!env.actor && !operation.unblocks) accounts.rates.countRequest(caller, operation.method);
  const ending = new AbortController();
  const finish = () => ending.abort(CUT_OFF);
  streams.admit(caller, operation, input, ending);
  endWithCaller(ending, req.raw, watch);
  const idempotency_key = operation.method === "GET" ? undefined : req.header("idempotency-key");
  const params = Object.fromEntries(
    parametersOf(operation).map((parameter) => [parameter, req.param(parameter) ?? ""]),
  );
  const request = { name, params, raw, input, idempotency_key, address: env.address, signal: ending.signal };
  let result: unknown;
  try {
    result = await perform(caller, request);
  } finally {
    if (!isStream(result)) finish();
  }
  if (operation.raw && result instanceof Response) return result;
  return isStream(result) ? sseResponse(result as EventStream, finish, ambient) : json(result, statusOf(operation));
}

function errorResponse({ code, message, details, status }: OnceoverError, headers?: Record<string, string>): Response {
  return json({ error: { code, message, details } }, status, {
    ...(status === 401 && { "www-authenticate": "Bearer" }),
    ...(details.retry_after_seconds !== undefined && { "retry-after": String(details.retry_after_seconds) }),
    ...headers,
  });
}

/** All the data, as a SQLite file. A running server holds its file's lock, so only it can make the copy. */
async function serveBackup(store: Store, { proof, actor }: Caller): Promise<Response> {
  if (proof?.kind !== "operator" || actor) {
    throw new OnceoverError("forbidden", "A backup holds every workspace, so it takes the server's own key.");
  }
  const folder = await mkdtemp(join(tmpdir(), "onceover-backup-"));
  try {
    await store.copyTo(join(folder, "backup.db"));
    const file = await open(join(folder, "backup.db"));
    const headers = {
      "content-type": "application/vnd.sqlite3",
      "content-length": String((await file.stat()).size),
      "cache-control": "no-store",
    };
    return new Response(Readable.toWeb(file.createReadStream()) as ReadableStream, { headers });
  } finally {
    // The open file can still be read.
    await rm(folder, { recursive: true, force: true });
  }
}

async function serveMetrics({ services, metrics }: HttpOptions, { req, env }: Context<Env>): Promise<Response> {
  const { workspace_id, member, actor } = (await admitCaller(services.accounts.credentials, req, env)).caller;
  if (workspace_id !== DEFAULT_WORKSPACE || actor || !includesRole(member.role, "viewer")) {
    throw new OnceoverError("forbidden", "Metrics cover every workspace. Use a viewer's key of the default one.");
  }
  const { contentType, read } = await metrics();
  return new Response(await read(), { headers: { "content-type": contentType, "cache-control": "no-store" } });
}
