import { type Context, Hono } from "hono";
import type { Ambient } from "../domain/ambient.js";
import { type Caller, NOBODY } from "../domain/caller.js";
import { messageOf, OnceoverError } from "../domain/errors.js";
import { stringifyJson } from "../domain/json.js";
import type { Limits } from "../domain/limits.js";
import { quote, suggest } from "../domain/problems.js";
import { isStream } from "../services/api.js";
import { type Operation, statusOf } from "../services/operation.js";
import { OPERATIONS } from "../services/operations.js";
import type { Perform } from "../services/perform.js";
import { fillPath, hasBody, parametersOf } from "../services/routes/route.js";
import { type OperationName, ROUTES, type Route } from "../services/routes.js";
import { addDocsPage } from "./docs-page.js";
import { openApiDocument } from "./openapi.js";
import { readBytes, readInput } from "./request.js";
import { type EventStream, sseResponse } from "./sse.js";

export interface HttpOptions {
  ambient: Ambient;
  limits: Limits;
  basePath: string;
  perform: Perform;
  /** Throws `unauthorized` unless the token is someone's. */
  authenticate(token: string | undefined): Caller;
  /** Rejects unless the server can take work. */
  checkReady(): Promise<void>;
}

/** The HTTP door: parse, call a service, format. No rule lives here. */
export function createHttpHandler(options: HttpOptions): (request: Request) => Promise<Response> {
  const { ambient, basePath } = options;
  const app = new Hono({ strict: false }).basePath(basePath);
  const callerOf = ({ req }: Context) =>
    options.authenticate(/^Bearer +(\S+) *$/i.exec(req.header("authorization") ?? "")?.[1]);

  app.get("/", (context) => context.redirect(`${basePath}/docs`));
  app.get("/healthz", () => json({ status: "ok" }));
  app.get("/readyz", () => options.checkReady().then(() => json({ status: "ready" })));
  let document: object | undefined;
  app.get("/openapi.json", () => {
    document ??= openApiDocument(basePath);
    return json(document);
  });
  addDocsPage(app);

  const routes = Object.entries(ROUTES) as [OperationName, Route][];
  const patternOf = (route: Route) => fillPath(route, (name) => `:${name}`);
  function addRoutes(isOpen: boolean): void {
    for (const [name, route] of routes.filter(([, { open = false }]) => open === isOpen)) {
      app.on(route.method, patternOf(route), (context) =>
        serve(options, context, isOpen ? NOBODY : callerOf(context), name, route),
      );
    }
  }
  addRoutes(true);
  // Before the body is read, and before a stranger can learn which routes exist.
  app.use("/v1/*", (context, next) => {
    callerOf(context);
    return next();
  });
  addRoutes(false);
  for (const [, one] of routes) {
    const { path } = one;
    const allow = routes.flatMap(([, route]) => (route.path === path ? route.method : [])).join(", ");
    const refusal = new OnceoverError("method_not_allowed", `${path} takes ${allow}.`);
    app.all(patternOf(one), () => errorResponse(refusal, { allow }));
  }

  app.notFound(({ req }) => {
    const known = new Set(routes.map(([, { path }]) => basePath + path));
    return errorResponse(
      new OnceoverError("not_found", `There is no route ${quote(req.path)}. ${suggest(req.path, known)}`),
    );
  });
  app.onError((error, { req }) => {
    if (error instanceof OnceoverError && error.code !== "internal_error") return errorResponse(error);
    if (req.raw.signal.aborted) return errorResponse(new OnceoverError("invalid_request", "The request was cut off."));
    ambient.log.error(
      { route: req.routePath, stack: ambient.redact(error.stack ?? messageOf(error)) },
      "A request failed",
    );
    return errorResponse(
      new OnceoverError("internal_error", "Onceover failed to handle this request. Its log says why."),
    );
  });
  return async (request) => app.fetch(request);
}

async function serve(
  options: HttpOptions,
  { req }: Context,
  caller: Caller,
  name: OperationName,
  route: Route,
): Promise<Response> {
  const operation: Operation = OPERATIONS[name];
  const input = await readInput(req, route, operation, options.limits);
  const hangUp = new AbortController();
  if (req.raw.signal.aborted) hangUp.abort();
  req.raw.signal.addEventListener("abort", () => hangUp.abort(), { once: true });
  const idempotency_key = route.method === "GET" ? undefined : req.header("idempotency-key");
  const result = await options.perform(caller, {
    name,
    params: Object.fromEntries(parametersOf(route).map((parameter) => [parameter, req.param(parameter) ?? ""])),
    raw: route.raw ? { body: await readBytes(req.raw, options.limits), headers: req.header() } : undefined,
    input,
    idempotency_key,
    signal: hangUp.signal,
  });
  if (isStream(result)) return sseResponse(result as EventStream, () => hangUp.abort(), options.ambient);
  return json(result, statusOf(operation));
}

function json(body: unknown, status = 200, extraHeaders: Record<string, string> = {}): Response {
  const headers = {
    "content-type": "application/json",
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
  };
  return new Response(stringifyJson(body), { status, headers: { ...headers, ...extraHeaders } });
}

function errorResponse(
  { code, message, details, status }: OnceoverError,
  headers: Record<string, string> = {},
): Response {
  const challenge: Record<string, string> = status === 401 ? { "www-authenticate": "Bearer" } : {};
  return json({ error: { code, message, details } }, status, { ...challenge, ...headers });
}
