// What the tools of every framework share: how a call is keyed and made, and what the model is told of it.

import type { GivenActor } from "../../../core/model/caller.js";
import { tellEdit } from "../../../core/model/message.js";
import type { ToolContext } from "../../../core/model/tool.js";
import type { GuardedCall } from "../../../features/guard/contract.js";
import { digest } from "../../../lib/digest.js";
import { OnceoverError } from "../../../lib/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../../lib/json.js";
import { oncePer } from "../../../lib/once-per.js";
import { clip } from "../../../lib/text.js";
import type { Watch } from "../call.js";
import { GuardError } from "../errors.js";
import type { Arguments, GuardCallOptions, GuardedTool, PreparedTool, Untyped } from "../tool.js";

/** A value, or a function of the context that the app gave its framework for this run. */
type PerCall<Value> = Value | ((context: Untyped) => Value | undefined) | undefined;

export interface GuardToolsOptions {
  /** The conversation. Default: LangGraph's `thread_id`, or the `thread_id` or `threadId` of the run's context. */
  session?: PerCall<string>;
  /** Your app's own user. The key must be an admin's, or have `can_act_as`. */
  actor?: PerCall<GivenActor>;
  /** Shown to approvers. Default: what the model said with its call, or else the user's last message. */
  why?: PerCall<string>;
  /** How long to wait for people before the framework's own pause. Default: as long as it takes. */
  wait_seconds?: number | undefined;
  /** Told of each call that is left waiting, with its `approval_id` and `url`. */
  on_pending?: ((pending: GuardError) => unknown) | undefined;
}

export type Override<Args = Untyped> = Partial<Omit<GuardedTool<Args>, "execute" | "input_schema">>;

/** What a guard lends to the tools that it wraps. */
export interface Host {
  prepare(definition: GuardedTool): PreparedTool;
  call(tool: PreparedTool, args: unknown, options: GuardCallOptions, watch: Watch): Promise<unknown>;
}

/** One call, as its framework knows it. */
export interface Step {
  args: unknown;
  input_schema: object | undefined;
  /** Turns arguments into the tool's input, where the schema cannot. */
  parse?: Arguments["parse"] | undefined;
  context: unknown;
  thread?: unknown;
  call_id: string | undefined;
  /** What tells this call from others with its id, and is the same after a resume. */
  place(session: string | undefined): unknown;
  /** Stands for this pass through the app's code, for a call that the app makes by hand. A resume is another pass. */
  pass?: object | undefined;
  why?: string | undefined;
  signal: AbortSignal | undefined;
  execute(input: Untyped, context: ToolContext): unknown;
}

/** `edit` tells the model that a person changed the arguments. */
export type Ending = { result: unknown; edit: string | undefined } | { refusal: string; pending?: GuardError };

/** Marks what the model is told in a result's place. */
export const MARK = "[Onceover] ";
const LONGEST_WHY = 1000;

/** A provider's own ids are random, but some models count theirs from 0 in every reply. */
const isRandom = (id: string) => /(?=\w*\d[a-z])[a-z\d]{16,}$|[a-f\d]{8}(-[a-f\d]{4}){3}-[a-f\d]{12}$/i.test(id);

export class FramedTool {
  /** How often each pass has made each read. */
  private readonly readsIn = oncePer((_: object) => new Map<string, number>());

  constructor(
    private readonly host: Host,
    private readonly declared: Override & { name: string },
    private readonly options: GuardToolsOptions,
  ) {
    host.prepare({ ...declared, execute() {} });
  }

  get mayPause(): boolean {
    return Number.isFinite(this.options.wait_seconds);
  }

  /** Rejects if the tool threw, or the server could not be asked. */
  async call(step: Step, onlyAsks = false): Promise<Ending> {
    const tool = this.host.prepare({ ...this.declared, input_schema: step.input_schema, execute: step.execute });
    if (step.parse) tool.parseWith = step.parse;
    let edit: string | undefined;
    const onStep = (call: GuardedCall) => {
      edit = call.original_args === null ? undefined : MARK + tellEdit(call);
    };
    try {
      const result = await this.host.call(tool, step.args, this.optionsOf(step), { onStep, onlyAsks });
      return { result, edit };
    } catch (error) {
      if (error instanceof OnceoverError && error.code === "invalid_arguments")
        return { refusal: MARK + error.message };
      if (!(error instanceof GuardError)) throw error;
      if (error.code !== "pending") return { refusal: `${edit ? `${edit}\n` : MARK}${error.message}` };
      await this.options.on_pending?.(error);
      // The model's next call would have another id, and so be another action.
      return { refusal: `${MARK}${error.call.tool} still waits for a person, and has no result yet.`, pending: error };
    }
  }

  /** Proposes the call, for a framework that can pause only before a tool begins. */
  async mustPause(step: Step): Promise<boolean> {
    // The call itself comes next, and gives any error where the framework expects one.
    const ending = await this.call(step, true).catch(() => undefined);
    return ending !== undefined && "pending" in ending;
  }

  private optionsOf({ context, thread, call_id, place, pass, args, why, signal }: Step): GuardCallOptions {
    const { options } = this;
    const of = <Value>(given: PerCall<Value>) =>
      (typeof given === "function" ? (given as (context: unknown) => Value)(context) : given) as Value | undefined;
    const named = of(options.session) ?? thread ?? Object(context).thread_id ?? Object(context).threadId ?? undefined;
    const session = named === undefined || named === "" ? undefined : String(named);
    const actor = of(options.actor);
    const where = call_id && isRandom(call_id) ? null : place(session);
    const parts = [session ?? null, actor?.id ?? null, call_id ?? null, where ?? null, this.declared.name, args];
    let key = digest(parts);
    // Code that reads again wants a fresh result. Code that writes again may be retrying, so that stays one action.
    if (pass && this.declared.side_effect === "read") {
      const count = this.readsIn(pass).get(key) ?? 0;
      this.readsIn(pass).set(key, count + 1);
      key = digest([key, count]);
    }
    const reason = of(options.why) ?? why;
    return {
      key: call_id || where ? key : undefined,
      session,
      actor,
      why: reason ? clip(reason, LONGEST_WHY) : undefined,
      signal,
      wait_seconds: options.wait_seconds,
    };
  }
}

/** The plain values of a run's context, such as a user's id. They tell conversations apart where no session does. */
export function plainValuesOf(context: unknown, depth = 2): JsonObject {
  const entries = Object.entries(isJsonObject(context) ? context : {}).flatMap(([key, value]): [string, Json][] => {
    if (typeof value === "string" || typeof value === "number") return [[key, value]];
    return depth > 1 && isPlain(value) ? [[key, plainValuesOf(value, depth - 1)]] : [];
  });
  return Object.fromEntries(entries);
}

export const isPlain = (value: unknown): value is JsonObject =>
  isJsonObject(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));

/** The text of a message's content, which is a string or a list of parts. */
export function textIn(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap((part) => (part?.type === "text" ? [part.text] : [])).join("\n");
}

export const userSaid = (content: unknown) => (textIn(content) ? `The user said: ${textIn(content)}` : undefined);

/** A copy with the same class and hidden keys. */
export function copyWith<Value extends object>(original: Value, changes: object): Value {
  const descriptors = { ...Object.getOwnPropertyDescriptors(original), ...Object.getOwnPropertyDescriptors(changes) };
  return Object.create(Object.getPrototypeOf(original), descriptors);
}

export const isStream = (value: unknown): value is AsyncGenerator => Symbol.asyncIterator in Object(value);
