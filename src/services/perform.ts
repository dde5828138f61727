import type { Caller } from "../domain/caller.js";
import { digest } from "../domain/digest.js";
import type { Json } from "../domain/json.js";
import { checkedInput } from "../domain/refusals.js";
import { ROLES } from "../domain/roles.js";
import { checkRole } from "./accounts/rights.js";
import { checkIdempotencyKey } from "./api.js";
import type { Operation, RawRequest, Services } from "./operation.js";
import { OPERATIONS } from "./operations.js";
import type { Route } from "./route.js";
import { type OperationName, ROUTES } from "./routes.js";

export interface Request {
  name: OperationName;
  params?: Record<string, string>;
  raw?: RawRequest;
  input: Json;
  address?: string | undefined;
  idempotency_key?: string | undefined;
  signal?: AbortSignal | undefined;
}

export type Perform = (caller: Caller, request: Request) => Promise<unknown>;

/** Every door ends here: the role is checked, the input is validated, and the handler is called. */
export async function perform(services: Services, caller: Caller, request: Request): Promise<unknown> {
  const { name, params = {}, raw, signal, address, idempotency_key } = request;
  const [id = ""] = Object.values(params);
  const operation: Operation = OPERATIONS[name];
  checkRole(caller, (ROUTES[name] as Route).open ? ROLES : operation.roles, operation.actors ?? false);
  const input = checkedInput(operation.input, request.input);
  const reader = services.store.in(caller.workspace_id);
  const catalogue = services.catalogues(caller.workspace_id);
  const identity = identify(caller, request, input);
  const given = { name, input, params, id, raw, signal, address, idempotency_key };
  return operation.handle({ caller, reader, catalogue, request: identity, ...given, ...services }, input);
}

/**
 * A key belongs to the member or actor who chose it. How long a request waits, or whether it streams, is no part of
 * it. Nor is a password: a digest is far quicker to guess from than the password's own hash.
 */
function identify(caller: Caller, request: Request, input: Record<string, unknown>) {
  const { name, params, idempotency_key: key } = request;
  if (key === undefined) return undefined;
  checkIdempotencyKey(key);
  const chooser = (ROUTES[name] as Route).open ? [input.email ?? null] : [caller.member.id, caller.actor?.id ?? null];
  const leftOut = { wait: undefined, stream: undefined, password: undefined, current_password: undefined };
  return {
    key: digest([...chooser, key]),
    fingerprint: digest([name, params, { ...input, ...leftOut }]),
  };
}
