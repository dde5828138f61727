import type { HonoRequest } from "hono";
import { checkActor, checkMayActAs, type Operation, type Services } from "../api/operation.js";
import { parseBody, tooLarge } from "../api/perform.js";
import { hasBody, type Route } from "../api/route.js";
import { type Actor, type Caller, NOBODY } from "../core/model/caller.js";
import type { Limits } from "../core/model/limits.js";
import type { Credentials } from "../features/accounts/index.js";
import type { GatewayConfig } from "../features/gateway/contract.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../lib/json.js";
import { quote } from "../lib/problems.js";
import { type Site, sessionIn } from "./cookie.js";

/** What every door is built from. */
export interface HttpOptions {
  basePath: string;
  publicUrl: string | undefined;
  trustedProxies: readonly string[];
  /** False inside an app, whose own server decides. Next.js drops `Content-Encoding` and keeps the bytes. */
  mayCompress: boolean;
  services: Services;
  gateway: GatewayConfig;
  /** Rejects unless the server can take work. */
  checkReady(): Promise<void>;
  metrics(): Promise<{ contentType: string; read(): Promise<string> }>;
  /** Comes before each request to the API. It rejects if this node cannot answer. */
  admitRequest(): Promise<void> | undefined;
}

export type HttpHandler<Known = Origin> = (request: Request, origin: Known) => Promise<Response>;

/** The reason for every end of a request. Made once, since the default takes a stack trace each time. */
export const CUT_OFF = new OnceoverError("invalid_request", "The request was cut off.");

const invalid = (message: string) => new OnceoverError("invalid_request", message);

/** An operation's input, from the query, the body and `Last-Event-ID`. */
export async function readInput(request: HonoRequest, operation: Route & Operation, limits: Limits): Promise<Json> {
  if (operation.raw) return {};
  const query = readQuery(request, operation);
  if (!hasBody(operation)) return operation.streams ? { ...query, ...readLastEventId(request, operation) } : query;
  const misplaced = Object.keys(query).find((key) => key !== "wait");
  if (misplaced !== undefined)
    throw invalid(`Unknown query parameter ${quote(misplaced)}. Only "wait" goes there; the rest is the JSON body.`);
  return { ...(await readBody(request, limits)), ...query };
}

function readLastEventId(request: HonoRequest, { input }: Operation): JsonObject {
  const after = request.header("last-event-id");
  if (!after) return {};
  if (input.shape.after.safeParse(after).success) return { after };
  throw invalid(`Last-Event-ID: expected the id of an event that this stream gave, not ${quote(after)}.`);
}

function readQuery(request: HonoRequest, { input }: Operation): JsonObject {
  const entries = Object.entries(request.queries()).map(([key, [text = "", ...more]]): [string, Json] => {
    if (more.length > 0) throw invalid(`The query gives ${quote(key)} more than once. Give it once.`);
    // A query has only text, so digits are a number wherever the field asks for one.
    const [issue] = (Object.hasOwn(input.shape, key) && input.shape[key].safeParse(text).error?.issues) || [];
    const isNumber = issue?.expected === "number" && /^-?\d+(\.\d+)?$/.test(text);
    return [key, isNumber ? Number(text) : text];
  });
  return Object.fromEntries(entries);
}

export async function readBody(request: HonoRequest, limits: Limits): Promise<JsonObject> {
  const body = parseBody(await readBytes(request.raw, limits), limits);
  if (body === undefined) return {};
  if (!isJsonObject(body)) throw invalid("The body must be a JSON object.");
  return body;
}

// Not Hono's bodyLimit: it copies a chunked request with `new Request`, which throws for @hono/node-server's own class.
export async function readBytes(request: Request, limits: Limits): Promise<Uint8Array> {
  const stated = request.headers.get("content-length");
  if (Number(stated) > limits.request_bytes) throw tooLarge(limits);
  // HTTP holds a body to its stated length, and reading it whole spares the making of a stream.
  const reading = Number(stated) > 0 ? request.arrayBuffer() : readUpTo(request, limits.request_bytes);
  const bytes = await reading.catch((error) => {
    throw invalid(`The body could not be read to its end: ${messageOf(error)}`);
  });
  if (bytes.byteLength > limits.request_bytes) throw tooLarge(limits);
  return new Uint8Array(bytes);
}

/** Stops with the chunk that passes `most`. */
async function readUpTo({ body }: Request, most: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  // Cancelling would close the connection before the refusal is sent.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > most) break;
  }
  return Buffer.concat(chunks);
}

/** What the host knows of a request, besides what the request says. */
export interface Origin {
  /** The client's network address, by which failed sign-ins are counted. */
  address?: string | undefined;
  /** The app has itself checked that the request is this user's. It then needs no credential. */
  actor?: Actor | undefined;
  site: Site;
}

interface Admitted {
  caller: Caller;
  /** Calls back when the caller's rights change. Returns a function that ends the watch. */
  watch?(onLapse: () => void): () => void;
}

export async function admitCaller(
  credentials: Credentials,
  request: HonoRequest,
  { actor, site }: Origin,
  isOpen = false,
): Promise<Admitted> {
  if (actor) return { caller: withActor({ ...(await credentials.operator()), actor }, request) };
  if (isOpen) return { caller: NOBODY };
  const identity = await credentials.identify(bearerOf(request) ?? sessionIn(request, site));
  return { caller: withActor(identity.caller, request), watch: (onLapse) => credentials.watch(identity, onLapse) };
}

export function bearerOf(request: HonoRequest): string | undefined {
  return /^Bearer +(\S+) *$/i.exec(request.header("authorization") ?? "")?.[1];
}

function withActor(caller: Caller, request: HonoRequest): Caller {
  const header = request.header("onceover-actor");
  if (header === undefined) return caller;
  checkMayActAs(caller);
  return { ...caller, actor: checkActor(parseHeader(header)) };
}

function parseHeader(header: string): unknown {
  try {
    // A header's value arrives as one character for each byte.
    return parseJson(new TextDecoder("utf-8", { fatal: true }).decode(Buffer.from(header, "latin1")));
  } catch (error) {
    throw invalid(`Onceover-Actor must be JSON in UTF-8, such as {"id": "user-7"}: ${messageOf(error)}`);
  }
}

/** Aborts `ending` when the client leaves, or its rights change. Whoever still has them can resume a stream or a wait. */
export function endWithCaller(ending: AbortController, { signal }: Request, watch: Admitted["watch"]): void {
  const end = () => ending.abort(CUT_OFF);
  if (signal.aborted) end();
  if (ending.signal.aborted) return;
  signal.addEventListener("abort", end, { once: true });
  const stopWatching = watch?.(end);
  if (stopWatching) ending.signal.addEventListener("abort", stopWatching, { once: true });
}
