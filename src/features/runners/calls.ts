import { z } from "zod";
import type { Runtime } from "../../api/runtime.js";
import { agentDefinitionSchema } from "../../catalogue/agent-config.js";
import type { Catalogue } from "../../catalogue/catalogue.js";
import { type PinnedRunner, settingOfType } from "../../catalogue/runner-agent.js";
import type { RunContext } from "../../core/engine/context.js";
import { noteOnce } from "../../core/engine/driver.js";
import { type Place, ReplyOrder } from "../../core/gate/order.js";
import type { ModelWork } from "../../core/gate/spending.js";
import type { ActionRecord } from "../../core/model/action.js";
import type { FactBody, FactKey } from "../../core/model/fact.js";
import type { Limits } from "../../core/model/limits.js";
import {
  type Answered,
  type Message,
  type ModelRequest,
  type ModelTool,
  messageSchema,
  type ToolCall,
  tokensOf,
} from "../../core/model/message.js";
import { digest } from "../../lib/digest.js";
import { type ErrorCode, OnceoverError } from "../../lib/errors.js";
import type { Json, JsonObject } from "../../lib/json.js";
import { oncePer } from "../../lib/once-per.js";
import { checkedInput, quote, suggest } from "../../lib/problems.js";
import { jsonObjectSchema, jsonSchema } from "../../lib/schemas.js";
import { ASK_USER, ask, resultMessage, type Told, tellAction } from "../agents/index.js";

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "runner.model.replied": {
      type: "model.replied";
      data: Answered & { message: Message };
      internal?: { provider_state: Json };
    };
    "runner.model.failed": { type: "model.failed"; data: { error: { code: ErrorCode; message: string } } };
    "runner.called": { data: { method: string; key: string }; internal: { digest: string } };
  }
}

/** One runner's run, as the host's methods see it. */
export interface Setting {
  runtime: Runtime;
  context: RunContext;
  catalogue: Catalogue;
  runner: PinnedRunner;
  /** The tool set, and the platform's tools. */
  tools: ModelTool[];
  calls: KeyedCalls;
  /** The thread of the run's tree. */
  threadId: string | null;
}

export type Method = (params: JsonObject) => Promise<Json>;

export const keySchema = z.string().min(1).max(256);

const callSchema = z.strictObject({ key: keySchema, name: z.string().max(256), args: jsonSchema.default({}) });

/** Every end of a call is a result, a refusal included. `text` is how the built-in agent would tell a model of it. */
export async function callTool(setting: Setting, params: JsonObject): Promise<Json> {
  const { runtime, context, runner, calls } = setting;
  const { key: id, name, args } = checkedInput(callSchema, params);
  const call: ToolCall = { id, name, args };
  const worded = (told: Told) => ({
    text: resultMessage(call, told, runtime.limits.tool_result_characters).content,
    is_error: told.isError,
  });
  return calls.once("tools.call", id, [name, args], async (key) => {
    if (name === ASK_USER.name && runner.allowed_platform_tools.includes("ask_user")) {
      const told = await ask({ runtime, context, key, call });
      return { ...outcomeOfQuestion(told), ...worded(told) };
    }
    const place = repliesOf(context).placeOf(call);
    const [action] = await runtime.gate.call(context, [
      { key, tool: name, args, origin: "runner", tool_call_id: id, place },
    ]);
    const { status, result, error } = action;
    return { action_id: action.id, status, result, error, ...worded(tellAction(action)) };
  });
}

function outcomeOfQuestion({ text, isError }: Told): Pick<ActionRecord, "status" | "result" | "error"> & JsonObject {
  return isError
    ? { action_id: null, status: "failed", result: null, error: { code: "no_answer", message: text } }
    : { action_id: null, status: "answered", result: text, error: null };
}

type ReplyKey = FactKey<"runner.model.replied" | "runner.model.failed">;

const { model, model_params } = agentDefinitionSchema.shape;

const toolSchema = z.strictObject({
  name: z.string(),
  description: z.string().default(""),
  input_schema: jsonObjectSchema,
});

const invokeSchema = z.strictObject({
  key: keySchema,
  model: model.optional(),
  messages: z.array(z.strictObject({ ...messageSchema.shape, provider_state: jsonSchema.optional() })).min(1),
  /** Offering a tool to a model runs nothing, so a runner may also describe its own. */
  tools: z.array(z.union([z.string(), toolSchema])).default([]),
  model_params,
  output_schema: jsonObjectSchema.optional(),
  /** The text goes to the run's stream as it comes. */
  stream: z.boolean().default(false),
});

export async function invokeModel(setting: Setting, params: JsonObject): Promise<Json> {
  const { runtime, context, runner, calls } = setting;
  const { key: id, stream, ...given } = checkedInput(invokeSchema, params);
  const name = given.model ?? (settingOfType(runner, "model") as string | undefined);
  if (name === undefined) {
    throw new OnceoverError("invalid_request", "model: is required, since the agent's settings name no model");
  }
  const request = {
    messages: given.messages,
    tools: given.tools.map((tool) => (typeof tool === "string" ? toolNamed(setting, tool) : tool)),
    params: given.model_params,
    output_schema: given.output_schema ?? null,
  };
  return calls.once("models.invoke", id, given, async (key: ReplyKey) => {
    const maxSteps = runner.max_steps ?? runtime.limits.max_steps;
    if (++calls.modelCalls > maxSteps) {
      throw new OnceoverError("limit_exceeded", `The runner has made ${maxSteps} model calls. Raise its max_steps.`);
    }
    const step = { key, models: [name], failureFact };
    const { type, data, internal } = await runtime.gate.modelStep(context, step, replyFact(setting, request, stream));
    if (type === "model.failed") throw new OnceoverError(data.error.code, data.error.message);
    repliesOf(context).add(data.message.tool_calls ?? []);
    return { ...data, message: { ...data.message, ...internal } };
  });
}

function toolNamed({ tools }: Setting, name: string) {
  const tool = tools.find((one) => one.name === name);
  if (tool) return tool;
  const names = tools.map((one) => one.name);
  throw new OnceoverError("invalid_request", `tools: the agent has no tool ${quote(name)}. ${suggest(name, names)}`);
}

function replyFact(
  { context, catalogue }: Setting,
  request: Pick<ModelRequest, "messages" | "tools" | "params" | "output_schema">,
  stream: boolean,
): ModelWork<"runner.model.replied"> {
  return async (asking) => {
    const reply = await catalogue.models.ask({
      ...request,
      ...asking,
      run: context.run,
      onDelta: (text) => stream && context.emit({ type: "delta", text }),
      onReset: () => stream && context.emit({ type: "reset" }),
    });
    const { provider_state, ...shown } = reply.message;
    const usage = tokensOf(reply);
    const internal = provider_state === undefined ? undefined : { provider_state };
    return { type: "model.replied", data: { message: shown, model: reply.model, usage }, internal, usage };
  };
}

/** A failure is a fact too, so that a runner that is started again takes the same path. */
function failureFact(error: unknown): FactBody<"runner.model.failed"> {
  if (!(error instanceof OnceoverError) || error.code === "store_unavailable") throw error;
  return { type: "model.failed", data: { error: { code: error.code, message: error.message } } };
}

/** Part of the storage format. A runner's own text never goes into a journal key, so it cannot forge another. */
export const shortDigest = (value: unknown) => digest(value).slice(0, 32);

/** A run's keyed calls. It outlives a start of the runner, since a call that waits goes on while the runner is away. */
export class KeyedCalls {
  /** How many keys `models.invoke` has had. */
  modelCalls = 0;
  private readonly results = new Map<string, Promise<Json>>();
  private lastQueued: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: RunContext) {}

  /** `make` is given the call's key in the journal, and must record its result there. */
  once(method: string, key: string, args: unknown, make: (journalKey: string) => Promise<Json>): Promise<Json> {
    const journalKey = `call/${shortDigest(key)}`;
    const askedKey: FactKey<"runner.called"> = `${journalKey}/asked`;
    const internal = { digest: shortDigest([method, args]) };
    const earlier = this.context.peek(askedKey);
    if (earlier && earlier.internal.digest !== internal.digest) {
      const cause = `The key ${quote(key)} was used for a call to ${earlier.data.method} with other arguments.`;
      const fix = "Give each call its own key, and make the same calls each time that the run is started.";
      throw new OnceoverError("idempotency_conflict", `${cause} ${fix}`);
    }
    noteOnce(this.context, askedKey, { type: "runner.called", data: { method, key }, internal });
    return this.shared(journalKey, make);
  }

  /** Two callers of one key get one call. */
  shared(journalKey: string, make: (journalKey: string) => Promise<Json>): Promise<Json> {
    const result = this.results.get(journalKey) ?? make(journalKey);
    this.results.set(journalKey, result);
    return result;
  }

  /** Does the work once all that was handed in before it is done. */
  enqueue(work: () => Promise<Json>): Promise<Json> {
    const result = this.lastQueued.then(work);
    this.lastQueued = result.catch(() => {});
    return result;
  }
}

/** Finds which of a model's replies a runner's call comes from, so that its writes keep that reply's order. */
class Replies {
  /** The calls that models have made and the runner has not, the latest reply's first. */
  private readonly unmade: { id: string; name: string; args: string; place: Place }[] = [];
  private latest: ReplyOrder | undefined;

  add(calls: readonly ToolCall[]): void {
    const order = new ReplyOrder();
    this.latest = order;
    this.unmade.unshift(
      ...calls.map(({ id, name, args }, position) => ({ id, name, args: digest(args), place: { order, position } })),
    );
  }

  /** Undefined for a call that is the runner's own idea. A runner may add to a model's arguments, or rename its id. */
  placeOf({ id, name, args }: ToolCall): Place | undefined {
    const named = this.unmade.filter((call) => call.name === name);
    const given = named.length > 0 && digest(args);
    const match =
      named.find((call) => call.id === id) ??
      named.find((call) => call.args === given) ??
      named.find(({ place }) => place.order === this.latest);
    if (match) this.unmade.splice(this.unmade.indexOf(match), 1);
    return match?.place;
  }
}

const repliesOf = oncePer((_: RunContext) => new Replies());

const MOST_CALLS = 10_000;
const MOST_VALUES = 8;

/** What one start of a runner may ask of the host. All that it records stays in memory for as long as it runs. */
export class Allowance {
  private calls = 0;
  private bytes = 0;

  constructor(
    private readonly limits: Limits,
    private readonly endRun: (error: OnceoverError) => void,
  ) {}

  spend(calls: number, bytes: number): void {
    this.calls += calls;
    this.bytes += bytes;
    const mostBytes = MOST_VALUES * this.limits.tool_result_bytes;
    if (this.calls > MOST_CALLS) this.refuse(`The runner called the host more than ${MOST_CALLS} times.`);
    if (this.bytes > mostBytes) {
      this.refuse(
        `The runner's calls and state passed ${mostBytes} bytes, ${MOST_VALUES} times limits.tool_result_bytes.`,
      );
    }
  }

  private refuse(message: string): never {
    const error = new OnceoverError("limit_exceeded", message);
    this.endRun(error);
    throw error;
  }
}
