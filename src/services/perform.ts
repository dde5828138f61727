import type { Caller } from "../domain/caller.js";
import { digest } from "../domain/digest.js";
import { OnceoverError } from "../domain/errors.js";
import type { Json } from "../domain/json.js";
import { check, formatPath, formatProblem } from "../domain/problems.js";
import { checkIdempotencyKey } from "./api.js";
import type { Operation, RawRequest, Services } from "./operation.js";
import { OPERATIONS } from "./operations.js";
import { type OperationName, ROUTES, type Route } from "./routes.js";

export interface Request {
  name: OperationName;
  params?: Record<string, string>;
  raw?: RawRequest;
  input: Json;
  idempotency_key?: string | undefined;
  signal?: AbortSignal | undefined;
}

export type Perform = (caller: Caller, request: Request) => Promise<unknown>;

/** Every door ends here: the role is checked, the input is validated, and the handler is called. */
export async function perform(services: Services, caller: Caller, request: Request): Promise<unknown> {
  const { name, params = {}, raw, signal } = request;
  const [id = ""] = Object.values(params);
  const operation: Operation = OPERATIONS[name];
  if (!(ROUTES[name] as Route).open && !operation.roles.includes(caller.member.role)) {
    throw new OnceoverError("forbidden", `This needs one of the roles ${operation.roles.join(", ")}.`);
  }
  const input = check(operation.input, request.input);
  if (!input.ok) {
    const problems = input.problems.map(({ path, message }) => ({ path: formatPath(path), message }));
    throw new OnceoverError("invalid_request", input.problems.map(formatProblem).join("\n"), { problems });
  }
  const reader = services.store.in(caller.workspace_id);
  const catalogue = services.catalogues(caller.workspace_id);
  const identity = identify(caller, request, input.value);
  return operation.handle(
    { caller, reader, catalogue, params, id, raw, signal, request: identity, ...services },
    input.value,
  );
}

/** A key belongs to the member who chose it. How long a request waits, or whether it streams, is no part of it. */
function identify({ member }: Caller, { name, params, idempotency_key: key }: Request, input: Record<string, unknown>) {
  if (key === undefined) return undefined;
  checkIdempotencyKey(key);
  return {
    key: digest([member.id, key]),
    fingerprint: digest([name, params, { ...input, wait: undefined, stream: undefined }]),
  };
}
