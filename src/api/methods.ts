import type { z } from "zod";
import { OnceoverError } from "../lib/errors.js";
import { isJsonObject } from "../lib/json.js";
import { parametersOf, type Route } from "./route.js";

export interface CallOptions {
  /** The same call again, with the same key, changes nothing and gets the first one's result. */
  idempotency_key?: string;
  /** Ends a stream, or rejects a call with the signal's reason. It never affects the run. */
  signal?: AbortSignal;
}

/** As much of an operation as a method's type is made from. */
type Typed = Record<string, Route & { input: z.ZodType; handle(...given: never[]): unknown }>;

export type InputOf<One extends Typed[string]> = z.input<One["input"]>;
export type ResultOf<One extends Typed[string]> = ReturnType<One["handle"]>;

type Arguments<Input> =
  Record<string, never> extends Input ? [input?: Input, options?: CallOptions] : [input: Input, options?: CallOptions];

/** One text for each parameter of the path. */
type Ids<Path> = Path extends `${string}{${string}}${infer Rest}` ? [id: string, ...Ids<Rest>] : [];

type Method<One extends Typed[string]> = (
  ...given: [...Ids<One["path"]>, ...Arguments<InputOf<One>>]
) => One extends { streams: true } ? Awaited<ResultOf<One>> : ResultOf<One>;

type Callable<All extends Typed> = { [Name in keyof All]: All[Name] extends { raw: true } ? never : Name }[keyof All];
type GroupOf<Name> = Name extends `${infer Group}.${string}` ? Group : Name;

/** A method for each operation, grouped by what comes before the dot in its name. */
export type MethodsOf<All extends Typed> = {
  [Group in GroupOf<Callable<All>> & string]: Group extends keyof All
    ? Method<All[Group]>
    : { [Name in Callable<All> as Name extends `${Group}.${infer Verb}` ? Verb : never]: Method<All[Name]> };
};

/** Carries one call to its operation: in process, or over HTTP. */
export type Transport = (
  name: string,
  params: Record<string, string>,
  input: unknown,
  options: CallOptions,
) => Promise<unknown>;

export interface WaitOptions extends Pick<CallOptions, "signal"> {
  until?: "waiting" | "ended";
}

interface Waiting {
  get(id: string, input: { wait: number; until?: string }, options?: CallOptions): Promise<{ status: string }>;
  wait(id: string, options?: WaitOptions): Promise<unknown>;
}

// Shorter than the time for which proxies commonly let a reply be silent.
export const WAIT_SECONDS_AT_ONCE = 25;

/** `Api` is the type that `app.ts` works out from the same operations. */
export function buildApi<Api>(routes: Record<string, Route>, transport: Transport): Api {
  const methods: Record<string, unknown> = {};
  for (const [name, route] of Object.entries(routes)) {
    if (route.raw) continue;
    const [group = "", verb] = name.split(".");
    const method = methodFor(transport, name, route);
    methods[group] = verb ? { ...(methods[group] as object), [verb]: method } : method;
  }
  const runs = methods.runs as Waiting;
  runs.wait = async (id, { until, ...options } = {}) => {
    const goingOn = until === "ended" ? ["queued", "running", "waiting"] : ["queued", "running"];
    for (;;) {
      const run = await runs.get(id, { wait: WAIT_SECONDS_AT_ONCE, until }, options);
      if (!goingOn.includes(run.status)) return run;
    }
  };
  return methods as Api;
}

function methodFor(transport: Transport, name: string, route: Route) {
  const names = parametersOf(route);
  if (route.streams) {
    return async function* (...given: unknown[]) {
      const [params, input, options] = readArguments(name, route, names, given);
      yield* untilAborted(transport(name, params, input, options), options.signal);
    };
  }
  return async (...given: unknown[]) => {
    const [params, input, options] = readArguments(name, route, names, given);
    options.signal?.throwIfAborted();
    const result = await transport(name, params, input, options);
    options.signal?.throwIfAborted();
    return isStream(result) ? untilAborted(result, options.signal) : result;
  };
}

export function isStream(result: unknown): result is AsyncIterable<unknown> {
  return typeof result === "object" && result !== null && Symbol.asyncIterator in result;
}

/** Whoever aborts a stream asked for its end, so that is no error. */
async function* untilAborted(events: unknown, signal: AbortSignal | undefined): AsyncGenerator<unknown> {
  try {
    for await (const event of (await events) as AsyncIterable<unknown>) {
      if (signal?.aborted) return;
      yield event;
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

const invalid = (message: string) => new OnceoverError("invalid_request", message);

// A URL cannot carry these: "." and ".." would lead to another route.
const NOT_AN_ID = /^\.{0,2}$|\p{Surrogate}/u;

function readArguments(name: string, { method }: Route, names: string[], given: unknown[]) {
  const params: Record<string, string> = {};
  for (const [index, parameter] of names.entries()) {
    const id = given[index];
    if (typeof id !== "string" || NOT_AN_ID.test(id)) {
      throw invalid(
        `${name} takes ${names.length > 1 ? `${names.join(" and ")} as its first arguments` : "an id as its first argument"}.`,
      );
    }
    params[parameter] = id;
  }
  const [input = {}, options = {}] = given.slice(names.length);
  if (!isJsonObject(input) || !isJsonObject(options)) {
    throw invalid(`${name} takes its input and its options as objects.`);
  }
  const known = method === "GET" ? ["signal"] : ["signal", "idempotency_key"];
  const stranger = Object.keys(options).find((key) => !known.includes(key));
  if (stranger) throw invalid(`Unknown option "${stranger}". Expected ${known.join(" or ")}.`);
  checkIdempotencyKey(options.idempotency_key);
  return [params, input, options as CallOptions] as const;
}

/** A key must be able to travel in a header, whichever door it comes through. */
export function checkIdempotencyKey(key: unknown): void {
  if (key === undefined || (typeof key === "string" && /^[\x20-\x7e]{1,255}$/.test(key) && key.trim())) return;
  throw invalid("An Idempotency-Key is 1 to 255 ASCII characters. A UUID will do.");
}
