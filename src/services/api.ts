import type { z } from "zod";
import { OnceoverError } from "../domain/errors.js";
import type { RunEvent, WorkspaceEvent } from "../domain/event.js";
import type { Run } from "../domain/run.js";
import type { OPERATIONS } from "./operations.js";
import { type OperationName, ROUTES, type Route } from "./routes.js";

export interface CallOptions {
  /** The same call again, with the same key, changes nothing and gets the first one's result. */
  idempotency_key?: string;
  /** Ends a wait or a stream. It never affects the run. */
  signal?: AbortSignal;
}

type Operations = typeof OPERATIONS;
type InputOf<Name extends OperationName> = z.input<Operations[Name]["input"]>;
type ResultOf<Name extends OperationName> = ReturnType<Operations[Name]["handle"]>;

type Arguments<Name extends OperationName> =
  object extends InputOf<Name>
    ? [input?: InputOf<Name>, options?: CallOptions]
    : [input: InputOf<Name>, options?: CallOptions];

type Method<
  Name extends OperationName,
  Result = ResultOf<Name>,
> = (typeof ROUTES)[Name]["path"] extends `${string}{id}${string}`
  ? (id: string, ...rest: Arguments<Name>) => Result
  : (...rest: Arguments<Name>) => Result;

type Group<Prefix extends string> = {
  [Name in OperationName as Name extends `${Prefix}.${infer Verb}` ? Verb : never]: Method<Name>;
};

interface Runs extends Omit<Group<"runs">, "create" | "events"> {
  create(input: InputOf<"runs.create"> & { stream: true }, options?: CallOptions): Promise<AsyncIterable<RunEvent>>;
  create(input: InputOf<"runs.create"> & { stream?: false }, options?: CallOptions): Promise<Run>;
  events: Method<"runs.events", AsyncIterable<RunEvent>>;
  /** The run, once it is waiting or has ended. */
  wait(id: string, options?: Pick<CallOptions, "signal">): Promise<Run>;
}

/** The methods that the library and the HTTP client share. */
export interface Api {
  runs: Runs;
  approvals: Group<"approvals">;
  actions: Group<"actions">;
  threads: Group<"threads">;
  tools: Group<"tools">;
  agents: Group<"agents">;
  events: Method<"events", AsyncIterable<WorkspaceEvent>>;
  stats: Method<"stats">;
}

/** Carries one call to its operation: in process, or over HTTP. */
export type Transport = (
  name: OperationName,
  id: string | undefined,
  input: unknown,
  options: CallOptions,
) => Promise<unknown>;

// Shorter than the time for which proxies commonly let a reply be silent.
const WAIT_SECONDS_AT_ONCE = 25;

export function buildApi(transport: Transport): Api {
  const methods: Record<string, unknown> = {};
  for (const [name, route] of Object.entries(ROUTES) as [OperationName, Route][]) {
    const [group = "", verb] = name.split(".");
    const method = methodFor(transport, name, route);
    methods[group] = verb ? { ...(methods[group] as object), [verb]: method } : method;
  }
  const api = methods as unknown as Api;
  api.runs.wait = async (id, { signal, ...unknown } = {}) => {
    checkOptions(unknown, []);
    for (;;) {
      const run = await api.runs.get(id, { wait: WAIT_SECONDS_AT_ONCE }, { signal });
      if (run.status !== "queued" && run.status !== "running") return run;
      signal?.throwIfAborted();
    }
  };
  return api;
}

function methodFor(transport: Transport, name: OperationName, { path, streams }: Route) {
  const takesId = path.includes("{id}");
  const call = async (...given: unknown[]) => {
    const [id, input = {}, options = {}] = takesId ? given : [undefined, ...given];
    if (takesId && (typeof id !== "string" || id === "")) {
      throw new OnceoverError("invalid_request", `${name} takes an id as its first argument.`);
    }
    checkOptions(options as object, ["idempotency_key"]);
    return transport(name, id as string | undefined, input, options as CallOptions);
  };
  if (!streams) return call;
  return async function* (...given: unknown[]) {
    yield* (await call(...given)) as AsyncIterable<unknown>;
  };
}

function checkOptions(options: object, others: string[]): void {
  const known = ["signal", ...others];
  const stranger = Object.keys(options).find((key) => !known.includes(key));
  if (stranger)
    throw new OnceoverError("invalid_request", `Unknown option "${stranger}". Expected ${known.join(" or ")}.`);
}
