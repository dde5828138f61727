// A tool's definition, made ready for the protocol: what is declared of it, its arguments, and its findings.

import type { GivenActor } from "../../core/model/caller.js";
import type { HookContext, Reconciled, ToolContext } from "../../core/model/tool.js";
import {
  DEFAULT_TIMEOUT_SECONDS,
  type Declaration,
  declarationSchema,
  type Findings,
} from "../../features/guard/contract.js";
import { systemClock, timeOrAbort } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { isToolError, messageOf, messageWithCauses, OnceoverError } from "../../lib/errors.js";
import { canonicalJson, copyJson, isJsonObject, type JsonObject, toJson } from "../../lib/json.js";
import type { CompiledSchema } from "../../lib/json-schema/schema.js";
import { check, formatPath, formatProblem, type Problem } from "../../lib/problems.js";
import type { StandardSchema } from "../../lib/schemas.js";
import { type Before, type NamedCall, readTarget, undoFrom } from "./target.js";

// biome-ignore lint/suspicious/noExplicitAny: unlike `unknown`, it lets users read a field of what has no type
export type Untyped = any;

type ToolFunction<Args, Result, Told = HookContext> = (args: Args, context: Told) => Result | Promise<Result>;

/** The keys of a function tool. Every function runs in this process. */
export interface GuardedTool<Args = Untyped, Result = unknown>
  extends Omit<Declaration, "input_schema" | "can_reconcile" | "can_undo"> {
  /** JSON Schema, or a Standard Schema such as Zod's, whose output type becomes the type of `args`. */
  input_schema?: StandardSchema<Args> | (object & { "~standard"?: never });
  /** Changes nothing. If it throws `ToolError`, the call fails before anyone is asked. It runs again at the claim. */
  check?: ToolFunction<Args, unknown>;
  /** A read tool of this guard that shows the target as it is now. A change in its result asks again. */
  before?: Before<Args>;
  /** Gives the call of this guard's tool that reverses this one, or null. */
  undo?: (args: Args, result: Untyped, context: HookContext) => NamedCall | Promise<NamedCall>;
  /** Tells an approver what would change. It runs with each proposal, and again at the claim. */
  preview?: ToolFunction<Args, unknown>;
  /** Business data, which rules read as `context`. */
  context?: ToolFunction<Args, object>;
  /** Makes the call ask, even where policy would allow it. */
  needs_approval?: boolean | ToolFunction<Args, boolean>;
  /** Asks the receiver whether an interrupted call happened. A throw means "cannot tell". */
  reconcile?: ToolFunction<Args, Reconciled>;
  /** True for an error which proves that the call changed nothing. */
  is_definite_error?: (error: Untyped) => boolean;
  execute: ToolFunction<Args, Result, ToolContext>;
}

export interface GuardCallOptions {
  /** Names one action for ever. Calling again with it joins the call, or gets its stored result. */
  key?: string | undefined;
  /** Shown to approvers. */
  why?: string | undefined;
  /** The calls of one session are one run to grants and to the check for repeats. */
  session?: string | undefined;
  /** Your app's own user. The key must be an admin's, or have `can_act_as`. */
  actor?: GivenActor | undefined;
  /** Ends the wait, and is passed on to `execute`. The call stays open. */
  signal?: AbortSignal | undefined;
  /** How long to wait for people before throwing `pending`. Default: as long as it takes. */
  wait_seconds?: number | undefined;
}

export type GuardedFunction<Args, Result> = (args: Args, options?: GuardCallOptions) => Promise<Result>;

const FINDERS = ["check", "preview", "context", "needs_approval"] as const;
const FUNCTIONS = [...FINDERS, "undo", "reconcile", "is_definite_error", "execute"] as const;
/** The report of a success waits for its undo. */
const UNDO_MS = 5000;

/** One call's arguments. */
export interface Arguments {
  args: JsonObject;
  given_args?: JsonObject;
  /** A private copy of these or other arguments, as the tool's functions expect them. */
  parse(args: JsonObject): Promise<unknown>;
}

export class PreparedTool {
  /** For a tool whose input is not JSON, and whose schema cannot make it. */
  parseWith: Arguments["parse"] | undefined;
  private readonly declared: Declaration;
  private schema: Promise<CompiledSchema> | undefined;

  /** Throws if the definition is unusable. */
  constructor(
    readonly definition: GuardedTool,
    private readonly read: Reader = () => Promise.reject(new Error("This tool has no others to read with.")),
  ) {
    const isData = (key: string) =>
      key !== "input_schema" && key !== "before" && !(FUNCTIONS as readonly string[]).includes(key);
    const data = Object.fromEntries(Object.entries(definition ?? {}).filter(([key]) => isData(key)));
    const checked = check(declarationSchema.omit({ can_reconcile: true, can_undo: true }), data);
    const isWrong = (key: (typeof FUNCTIONS)[number], type = typeof definition?.[key]) =>
      type !== "function" &&
      (type === "undefined" ? key === "execute" : type !== "boolean" || key !== "needs_approval");
    const problems = FUNCTIONS.filter((key) => isWrong(key)).map(
      (key): Problem => ({ path: [key], message: "expected a function" }),
    );
    const before = definition?.before;
    if (before !== undefined && typeof before !== "function" && typeof before?.tool !== "string")
      problems.push({ path: ["before"], message: "expected { tool, args }, or a function that returns it" });
    if (!checked.ok || problems.length > 0) {
      const all = [...(checked.ok ? [] : checked.problems), ...problems].map(formatProblem);
      throw new OnceoverError("invalid_config", `This tool cannot be guarded. ${all.join("\n")}`);
    }
    this.declared = {
      ...checked.value,
      ...(definition.reconcile && { can_reconcile: true }),
      ...(definition.undo && { can_undo: true }),
    };
  }

  async declaration(): Promise<Declaration> {
    return { ...this.declared, input_schema: (await this.compiled())?.json_schema };
  }

  /** Rejects with `invalid_arguments`, before anyone is asked. */
  async argumentsOf(given: unknown): Promise<Arguments> {
    const refuse = (problem: string) =>
      new OnceoverError("invalid_arguments", `The arguments are not valid for ${this.declared.name}: ${problem}.`);
    const isStandard = "~standard" in (this.definition.input_schema ?? {});
    const problem = isJsonObject(given) ? notJson(given, [], isStandard) : "expected an object";
    if (problem) throw refuse(problem);
    const asGiven = toJson(given) as JsonObject;
    // JSON does not tell 5n from 5, so arguments that nobody has changed are passed on as they came.
    const [kept, text] = [copyJson(given), canonicalJson(asGiven)];
    const schema = await this.compiled();
    if (this.parseWith) return { args: asGiven, parse: this.parseWith };
    if (!schema || !isStandard)
      return { args: asGiven, parse: async (args) => copyJson(canonicalJson(args) === text ? kept : args) };
    const validation = await schema.validateArguments(asGiven);
    if (!validation.ok) throw refuse(validation.problem);
    const args = isJsonObject(validation.args) ? validation.args : asGiven;
    return { args, ...(canonicalJson(args) !== text && { given_args: asGiven }), parse: (some) => schema.parse(some) };
  }

  /** What the tool's functions make of the arguments just now. */
  async findings(
    parse: Arguments["parse"],
    args: JsonObject,
    context: Context,
    original?: JsonObject,
  ): Promise<Findings> {
    const { definition } = this;
    const { before } = definition;
    const look = async (whole: HookContext) => (before ? readTarget(before, args, await parse(args), whole) : null);
    const target =
      before &&
      (await this.inTime(look, context).then(
        (value) => ({ value }),
        (error) => ({ error: messageWithCauses(error) }),
      ));
    const find = async (name: (typeof FINDERS)[number], of: JsonObject) => {
      const finder = definition[name];
      const call = async (whole: HookContext) =>
        typeof finder === "function" ? finder.call(definition, await parse(of), whole) : finder;
      try {
        const value = await this.inTime(call, context, target);
        if (name === "check") return { value: value === false ? "The tool's check refused this call." : null };
        if (name === "needs_approval") return { value: value !== false };
        if (name === "preview" || isJsonObject(toJson(value))) return { value: toJson(value ?? "") };
        return { error: `The context function of "${definition.name}" must return an object.` };
      } catch (error) {
        return name === "check" && isToolError(error)
          ? { value: messageOf(error) }
          : { error: messageWithCauses(error) };
      }
    };
    const wanted: Promise<unknown[]>[] = FINDERS.filter((name) => definition[name]).map(async (name) => [
      name,
      await find(name, args),
    ]);
    if (original && definition.preview) wanted.push(find("preview", original).then((one) => ["original_preview", one]));
    return { ...Object.fromEntries(await Promise.all(wanted)), ...(target && { before: target }) } as Findings;
  }

  /** The call that reverses one which succeeded, or null. Undefined if the tool has no `undo`. */
  async undoOf(args: unknown, result: unknown, context: Context, target: Findings["before"]) {
    const { definition } = this;
    if (!definition.undo) return undefined;
    // An earlier attempt may have changed the target before it was last read.
    if (target && ("error" in target || context.attempt > 1)) return null;
    const ask = async (whole: HookContext) => undoFrom(await definition.undo?.(args, result, whole));
    const signal = AbortSignal.timeout(UNDO_MS);
    return this.inTime(ask, { ...context, signal }, target).catch((error) => {
      process.emitWarning(`The undo of ${definition.name} failed, so this call has none. ${messageWithCauses(error)}`);
      return null;
    });
  }

  /** A digest of what `before` reads now, which tells later whether a call's target has changed. */
  async targetDigest(args: JsonObject, context: Omit<Context, "signal">): Promise<string | undefined> {
    const { before } = this.definition;
    if (!before) return undefined;
    const look = async (whole: HookContext) => {
      const { parse } = await this.argumentsOf(args);
      return digest(await readTarget(before, args, await parse(args), whole)).slice(0, 32);
    };
    return this.inTime(look, { ...context, signal: AbortSignal.timeout(UNDO_MS) }).catch(() => undefined);
  }

  /** Runs one of the tool's functions, and rejects if it outlasts the tool's timeout. */
  inTime<Value>(
    run: (context: HookContext) => Promise<Value>,
    { signal: outer, ...context }: Context,
    target?: Findings["before"],
  ): Promise<Value> {
    const seconds = this.declared.timeout_seconds ?? DEFAULT_TIMEOUT_SECONDS;
    const controller = new AbortController();
    return new Promise((resolve, reject) => {
      const cancel = timeOrAbort(systemClock, systemClock.now() + seconds * 1000, outer, () => {
        controller.abort();
        reject(new Error(`no answer in ${seconds} s`));
      });
      const { signal } = controller;
      const read = (name: string, args: unknown = {}) => this.read(name, args, signal);
      run({ ...context, signal, read, before: target && "value" in target ? copyJson(target.value) : undefined })
        .then(resolve, reject)
        .finally(cancel);
    });
  }

  private compiled(): Promise<CompiledSchema> | undefined {
    const { input_schema, name } = this.definition;
    if (!input_schema) return undefined;
    this.schema ??= import("../../lib/json-schema/schema.js")
      .then(({ compileSchema }) => compileSchema(input_schema as JsonObject))
      .catch((error) => {
        throw new OnceoverError("invalid_config", `The input_schema of "${name}" cannot be used. ${messageOf(error)}`);
      });
    return this.schema;
  }
}

/** Calls another tool of the same guard, if it only reads. */
type Reader = (name: string, args: unknown, signal: AbortSignal) => Promise<unknown>;

export type Context = Omit<ToolContext, "signal"> & { signal: AbortSignal | undefined };

const DEEPEST = 256;

/** Names a value that JSON would drop or change, so that people would approve something other than what was meant. */
function notJson(value: unknown, path: Problem["path"], mayBeRevived: boolean): string | undefined {
  if (path.length > DEEPEST) return "they contain themselves, or are nested too deeply";
  const isLeaf = value === null || Number.isFinite(value) || ["string", "boolean", "bigint"].includes(typeof value);
  if (isLeaf || (value === undefined && typeof path.at(-1) === "string")) return undefined;
  // The schema is what turns the text back into a date.
  if (mayBeRevived && value instanceof Date && !Number.isNaN(value.getTime())) return undefined;
  const prototype = typeof value === "object" ? Object.getPrototypeOf(value) : undefined;
  const isPlain = prototype === null || (prototype && Object.getPrototypeOf(prototype) === null);
  if (!Array.isArray(value) && !isPlain) {
    const kind = prototype
      ? `a ${prototype.constructor?.name}`
      : typeof value === "function"
        ? "a function"
        : String(value);
    return `${formatPath(path) || "the whole"} is ${kind}, which JSON cannot hold. Pass text, numbers, lists and plain objects`;
  }
  for (const [key, inner] of Array.isArray(value) ? value.entries() : Object.entries(value as object)) {
    const problem = notJson(inner, [...path, key], mayBeRevived);
    if (problem) return problem;
  }
  return undefined;
}
