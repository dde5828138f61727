import { type Context, Hono } from "hono";
import { OnceoverError } from "../../domain/errors.js";
import { quote, suggest } from "../../domain/problems.js";
import { checkRole } from "../../services/accounts/rights.js";
import { startRun } from "../../services/operations/start-run.js";
import type { HttpHandler, HttpOptions } from "../app.js";
import { admitCaller, type Origin } from "../caller.js";
import { readBody } from "../request.js";
import { runAgent } from "./ag-ui.js";
import type { Exchange } from "./exchange.js";
import { createCompletion, getCompletion, getModel, listModels, withOpenAiErrors } from "./openai.js";
import { listMessages, postMessage, resumeStream } from "./ui.js";

type Env = { Bindings: Origin };
type Serve = (exchange: Exchange) => Promise<Response>;

/** The chat protocols. Whoever comes here has been admitted once already. */
export function createChatDoor(options: HttpOptions): HttpHandler {
  const app = new Hono<Env>({ strict: false }).basePath(`${options.basePath}/v1`);
  const route = (method: string, path: string, serve: Serve) =>
    app.on(method, path, (context) => open(options, context, serve));

  route("POST", "/chat/completions", withOpenAiErrors(createCompletion));
  route("GET", "/chat/completions/:id", withOpenAiErrors(getCompletion));
  route("GET", "/models", withOpenAiErrors(listModels));
  route("GET", "/models/:id", withOpenAiErrors(getModel));
  route("POST", "/ag-ui/:agent", async (exchange) => runAgent(exchange, await agentOf(exchange)));
  route("POST", "/chat/:agent", async (exchange) => postMessage(exchange, await agentOf(exchange)));
  route("GET", "/chat/:agent/:chat/stream", async (exchange) => resumeStream(exchange, await chatOf(exchange)));
  route("GET", "/chat/:agent/:chat/messages", async (exchange) => listMessages(exchange, await chatOf(exchange)));

  const known = app.routes.map(({ method, path }) => `${method} ${path.replaceAll(/:(\w+)/g, "{$1}")}`);
  app.notFound(({ req }) => {
    const message = `There is no route ${quote(`${req.method} ${req.path}`)}. The chat routes are ${known.join(", ")}.`;
    throw new OnceoverError("not_found", message);
  });
  app.onError((error) => {
    throw error;
  });
  return async (request, origin) => app.fetch(request, origin);
}

async function open({ services, perform }: HttpOptions, { req, env }: Context<Env>, serve: Serve): Promise<Response> {
  const body = req.method === "POST" ? await readBody(req, services.limits) : {};
  // After the body, so that a slow upload does not carry rights that were taken away meanwhile.
  const { caller, watch } = await admitCaller(services.accounts.credentials, req, env);
  services.streams.checkRoom(caller);
  const hangUp = new AbortController();
  services.streams.count(caller, hangUp.signal);
  const stopWatching = watch?.(() => hangUp.abort());
  function end(): void {
    stopWatching?.();
    hangUp.abort();
  }
  req.raw.signal.addEventListener("abort", end, { once: true });
  if (req.raw.signal.aborted) end();
  const call: Exchange["call"] = {
    ...services,
    perform,
    caller,
    reader: services.store.in(caller.workspace_id),
    catalogue: services.catalogues(caller.workspace_id),
    name: "runs.create",
    input: {},
    params: {},
    id: "",
    address: env.address,
    signal: hangUp.signal,
    raw: undefined,
    idempotency_key: undefined,
    request: undefined,
  };
  let response: Response | undefined;
  try {
    checkRole(caller, startRun.roles, true);
    response = await serve({ call, request: req, body, end });
    return response;
  } finally {
    if (!response?.headers.get("content-type")?.startsWith("text/event-stream")) end();
  }
}

/** `@NAME` is the same as `NAME`, and is how to reach an agent named "completions". */
async function agentOf({ call, request }: Exchange): Promise<string> {
  const name = request.param("agent")?.replace(/^@/, "") ?? "";
  if (await call.catalogue.agent(name)) return name;
  const hint = suggest(name, (await call.catalogue.agents()).keys());
  throw new OnceoverError("not_found", `There is no agent ${quote(name)}. ${hint}`);
}

async function chatOf(exchange: Exchange) {
  return { agent: await agentOf(exchange), chat_id: exchange.request.param("chat") ?? "" };
}
