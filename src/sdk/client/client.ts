import { ROUTES } from "#routes";
import { buildApi, type CallOptions } from "../../api/methods.js";
import { fillPath, hasBody } from "../../api/route.js";
import type { Api } from "../../app.js";
import type { GivenActor } from "../../core/model/caller.js";
import { type ErrorCode, messageOf, OnceoverError } from "../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../lib/json.js";
import { followEvents, patiently } from "./events.js";

export interface ClientOptions {
  /** The server's address, with its `base_path` if it has one. In a browser it may be relative. */
  url: string;
  /** An API key or an access token. Leave it out only to register or log in. */
  api_key?: string;
  /** Default: the global one. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface Client extends Api {
  /** The same methods, for one of your app's own users. The key must have `can_act_as`, or be an admin's. */
  as(actor: GivenActor): Api;
}

/** The library's methods, over HTTP. It works in a browser. */
export function createClient(options: ClientOptions): Client {
  if (typeof options.url !== "string" || ("api_key" in options && !/^[\x21-\x7e]+$/.test(options.api_key ?? ""))) {
    throw new OnceoverError(
      "invalid_config",
      "createClient needs the server's url, and an api_key with no space in it.",
    );
  }
  const proof: Record<string, string> = options.api_key ? { authorization: `Bearer ${options.api_key}` } : {};
  return {
    ...connect(options, proof),
    as: (actor) => connect(options, { ...proof, "onceover-actor": asciiJson(actor) }),
  };
}

/** A header cannot carry other characters. */
function asciiJson(value: unknown): string {
  return stringifyJson(value).replace(/[^ -~]/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

const noAnswer = (message: string) => new OnceoverError("server_unreachable", message);

function connect(
  { url, fetch = (...given) => globalThis.fetch(...given) }: ClientOptions,
  proof: Record<string, string>,
): Api {
  const base = url.replace(/\/+$/, "");

  async function send(
    name: string,
    params: Record<string, string>,
    input: unknown,
    options: CallOptions,
  ): Promise<Response> {
    const { signal } = options;
    const route = ROUTES[name as keyof typeof ROUTES];
    const { wait, ...body } = input as Record<string, unknown>;
    const query = queryOf(hasBody(route) ? { wait } : (input as object));
    const headers: Record<string, string> = { ...proof };
    if (hasBody(route)) headers["content-type"] = "application/json";
    if (options.idempotency_key !== undefined) headers["idempotency-key"] = options.idempotency_key;
    const address =
      base + fillPath(route, (parameter) => encodeURIComponent(params[parameter] ?? "")) + (query && `?${query}`);
    const init = { method: route.method, headers, body: hasBody(route) ? stringifyJson(body) : undefined, signal };
    return patiently(async () => {
      const response = await fetch(address, init).catch((error) => Promise.reject(unreachable(error, options)));
      if (!response.ok) throw errorOf(await read(response, options), response);
      return response;
    }, signal);
  }

  async function read(response: Response, options: CallOptions): Promise<Json> {
    const text = await response.text().catch((error) => Promise.reject(unreachable(error, options)));
    try {
      return parseJson(text);
    } catch {
      throw notOurs(response);
    }
  }

  function unreachable(error: unknown, { signal }: CallOptions): unknown {
    if (signal?.aborted) return signal.reason;
    const cause = (error as Error).cause ?? error;
    const message = `No answer from Onceover at ${base} (${messageOf(cause)}). Check that it is running.`;
    return Object.assign(noAnswer(message), { cause });
  }

  function notOurs({ status }: Response): OnceoverError {
    return noAnswer(`${base} answered ${status}, but not as Onceover does. Check the url.`);
  }

  function errorOf(body: Json, response: Response): OnceoverError {
    const error = isJsonObject(body) && isJsonObject(body.error) ? body.error : {};
    if (typeof error.code !== "string") return notOurs(response);
    return new OnceoverError(error.code as ErrorCode, String(error.message), error.details as JsonObject);
  }

  return buildApi<Api>(ROUTES, async (name, params, input, options) => {
    const response = await send(name, params, input, options);
    if (!response.headers.get("content-type")?.startsWith("text/event-stream")) return read(response, options);
    const { signal } = options;
    const start = response.headers.get("onceover-after") ?? (input as { after?: string }).after;
    const id = response.headers.get("onceover-run-id") ?? params.id ?? "";
    return followEvents(response, signal, (after = start) =>
      send(name === "events" ? name : "runs.events", { id }, { after }, { signal }),
    );
  });
}

function queryOf(input: object): string {
  const given = Object.entries(input).filter(([, value]) => value !== undefined);
  // As text, null or a list would pass for a name to filter by.
  const [misfit] = given.find(([, value]) => typeof value === "object") ?? [];
  if (misfit !== undefined) throw new OnceoverError("invalid_request", `${misfit}: expected text or a number`);
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}
