import type { Caller } from "../core/model/caller.js";
import type { Limits } from "../core/model/limits.js";
import { ROLES } from "../core/model/roles.js";
import { digest } from "../lib/digest.js";
import { invariant, messageOf, OnceoverError } from "../lib/errors.js";
import { copyJson, isNestedDeeperThan, type Json, parseJson, stringifyJson } from "../lib/json.js";
import { checkedInput } from "../lib/problems.js";
import type { Operations } from "./feature.js";
import { checkIdempotencyKey, isStream, type Transport } from "./methods.js";
import { checkRole, type RawRequest, type Services } from "./operation.js";
import type { Route } from "./route.js";

export interface Request {
  name: string;
  params?: Record<string, string>;
  raw?: RawRequest;
  input: Json;
  address?: string | undefined;
  idempotency_key?: string | undefined;
  signal?: AbortSignal | undefined;
}

export type Perform = (caller: Caller, request: Request) => Promise<unknown>;

/** Every door ends here: the role is checked, the input is validated, and the handler is called. */
export async function perform(
  operations: Operations,
  services: Services,
  caller: Caller,
  request: Request,
): Promise<unknown> {
  const { name, params = {}, raw, signal, address, idempotency_key } = request;
  const [id = ""] = Object.values(params);
  const operation = operations[name];
  invariant(operation, `there is no operation ${name}`);
  checkRole(caller, operation.open ? ROLES : operation.roles, operation.actors ?? false, operation.apps);
  const input = checkedInput(operation.input, request.input);
  const { ambient, limits, store, catalogues } = services;
  const reader = store.in(caller.workspace_id);
  const identity = identify(caller, request, input, operation);
  const call = {
    name,
    input,
    params,
    id,
    raw,
    signal,
    address,
    idempotency_key,
    request: identity,
    caller,
    reader,
    ambient,
    limits,
  };
  const used = (operation.uses ?? []).map((one) => [
    one,
    one === "catalogue" ? catalogues(caller.workspace_id) : services[one],
  ]);
  return operation.handle(Object.assign(call, Object.fromEntries(used)), input);
}

/**
 * A key belongs to the member or actor who chose it. How long a request waits, or whether it streams, is no part of
 * it. Nor is a password: a digest is far quicker to guess from than the password's own hash.
 */
function identify(caller: Caller, request: Request, input: Record<string, unknown>, { open }: Route) {
  const { name, params, idempotency_key: key } = request;
  if (key === undefined) return undefined;
  checkIdempotencyKey(key);
  const chooser = open ? [input.email ?? null] : [caller.member.id, caller.actor?.id ?? null];
  const leftOut = { wait: undefined, stream: undefined, password: undefined, current_password: undefined };
  return {
    key: digest([...chooser, key]),
    fingerprint: digest([name, params, { ...input, ...leftOut }]),
  };
}

/** The library's door. Values are copied both ways, so it behaves as HTTP does, and no caller can alter a run's memory. */
export function inProcess(perform: Perform, callerOf: () => Promise<Caller>, limits: Limits): Transport {
  return async (name, params, given, options) => {
    const input = copyInput(given, limits);
    const result = await perform(await callerOf(), { name, params, input, ...options });
    return isStream(result) ? copies(result) : copyJson(result);
  };
}

function copyInput(given: unknown, limits: Limits): Json {
  checkDepth(given, limits);
  const text = stringifyJson(given);
  if (Buffer.byteLength(text) > limits.request_bytes) throw tooLarge(limits);
  try {
    return parseJson(text);
  } catch (error) {
    throw new OnceoverError("invalid_request", messageOf(error));
  }
}

async function* copies(events: AsyncIterable<unknown>): AsyncGenerator<unknown> {
  for await (const event of events) yield copyJson(event);
}

export function tooLarge({ request_bytes }: Limits): OnceoverError {
  return new OnceoverError("too_large", `A request may be ${request_bytes} bytes (limits.request_bytes). Send less.`);
}

function tooDeep({ json_depth }: Limits): OnceoverError {
  return new OnceoverError(
    "invalid_request",
    `A request may be nested ${json_depth} deep (limits.json_depth). Flatten it.`,
  );
}

export function checkDepth(input: unknown, limits: Limits): void {
  if (isNestedDeeperThan(input, limits.json_depth)) throw tooDeep(limits);
}

/** Undefined for a blank body. JSON on the wire is always UTF-8. */
export function parseBody(bytes: Uint8Array, limits: Limits, { anyDepth = false } = {}): Json | undefined {
  let body: Json | undefined;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    body = text.trim() === "" ? undefined : parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep(limits);
    throw new OnceoverError("invalid_request", `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (!anyDepth) checkDepth(body, limits);
  return body;
}
