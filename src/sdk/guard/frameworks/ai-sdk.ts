// Guards a tool of the AI SDK, 6 or 7.

import { isDeepStrictEqual } from "node:util";
import { canonicalJson, isJsonObject, type Json, type JsonObject, toJson, toText } from "../../../lib/json.js";
import { fromAiSdkSchema } from "../../../lib/json-schema/ai-sdk-schema.js";
import type { Untyped } from "../tool.js";
import {
  copyWith,
  type FramedTool,
  isPlain,
  isStream,
  MARK,
  plainValuesOf,
  type Step,
  textIn,
  userSaid,
} from "./framed.js";

interface CallOptions {
  toolCallId?: string;
  messages?: { role: string; content: unknown }[];
  abortSignal?: AbortSignal;
  /** Version 6 calls it `experimental_context`, and version 7 `context`. */
  experimental_context?: unknown;
  context?: unknown;
}

interface ToModel {
  toolCallId: string | undefined;
  input: unknown;
  output: unknown;
}

export interface AiSdkTool {
  inputSchema: unknown;
  outputSchema?: unknown;
  needsApproval?: boolean | ((input: unknown, options: CallOptions) => unknown);
  execute(input: unknown, options: CallOptions): unknown;
  toModelOutput?(given: ToModel): Untyped;
}

export function guardAiSdkTool(tool: AiSdkTool, framed: FramedTool): AiSdkTool {
  async function call(input: unknown, options: CallOptions = {}, onProgress?: (output: unknown) => void) {
    let approved = input;
    const step = await stepOf(tool, input, options, async (given, { signal }) => {
      approved = given;
      const returned = tool.execute(given, { ...options, abortSignal: signal });
      if (!isStream(returned)) return returned;
      let last: unknown;
      for await (last of returned) onProgress?.(last);
      return last;
    });
    const ending = await framed.call(step);
    if ("refusal" in ending) return ending.refusal;
    if (!ending.edit) return ending.result;
    // The model must not see what `toModelOutput` would have hidden.
    const shown = await tool.toModelOutput?.({
      toolCallId: options.toolCallId,
      input: approved,
      output: ending.result,
    });
    const value = !shown ? ending.result : shown.type === "content" ? textIn(shown.value) : shown.value;
    return `${ending.edit}\n${toText(toJson(value ?? null))}`;
  }

  async function* stream(input: unknown, options?: CallOptions) {
    const outputs: unknown[] = [];
    let [isOver, wake] = [false, () => {}];
    const ended = call(input, options, (output) => {
      outputs.push(output);
      wake();
    });
    const end = () => {
      isOver = true;
      wake();
    };
    ended.then(end, end);
    let last: { output: unknown } | undefined;
    while (!isOver || outputs.length > 0) {
      if (outputs.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      for (const output of outputs.splice(0)) {
        last = { output };
        yield output;
      }
    }
    const result = await ended;
    if (!last || last.output !== result) yield result;
  }

  async function needsApproval(input: unknown, options: CallOptions) {
    // On a resume the SDK asks again, and takes "no" to mean that the pause was forged.
    if (partsOf(options.messages).findLast(isOf(options.toolCallId))?.type === "tool-approval-request") return true;
    const own =
      typeof tool.needsApproval === "function" ? await tool.needsApproval(input, options) : tool.needsApproval;
    return (await framed.mustPause(await stepOf(tool, input, options, () => {}))) || Boolean(own);
  }

  const toModelOutput = (given: ToModel) =>
    typeof given.output === "string" && given.output.startsWith(MARK)
      ? { type: "text", value: given.output }
      : tool.toModelOutput?.(given);

  return copyWith(tool, {
    execute: tool.execute.constructor.name === "AsyncGeneratorFunction" ? stream : call,
    ...(framed.mayPause && { needsApproval }),
    ...(tool.toModelOutput && { toModelOutput }),
    // Stored messages are checked against it, and a refusal would not fit.
    ...(tool.outputSchema !== undefined && { outputSchema: undefined }),
  });
}

type Part = { type: string; toolCallId?: string };

const partsOf = (messages: CallOptions["messages"] = []): Part[] =>
  messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
const isOf = (id: string | undefined) => (part: Part) => part.toolCallId === id;

async function stepOf(tool: AiSdkTool, input: unknown, options: CallOptions, execute: Step["execute"]): Promise<Step> {
  const { toolCallId, messages = [], abortSignal: signal } = options;
  const context = options.context ?? options.experimental_context;
  const said = messages.filter(({ role }) => role === "user").map(({ content }) => textIn(content));
  // The call itself is among the messages only on a resume, and has no result yet.
  const earlier = partsOf(messages).filter((part) => part.type === "tool-result" && part.toolCallId === toolCallId);
  return {
    ...(await argumentsOf(tool.inputSchema, input)),
    context,
    call_id: toolCallId,
    place: (session) => toolCallId && [said, earlier.length, session ? null : plainValuesOf(context)],
    why: userSaid(said.at(-1)),
    signal,
    execute,
  };
}

/** The SDK gives a tool only what its schema has made of the arguments, so that is what people approve. */
async function argumentsOf(
  inputSchema: unknown,
  input: unknown,
): Promise<Pick<Step, "args" | "input_schema" | "parse">> {
  const args = shownAs(input);
  const input_schema: Untyped = fromAiSdkSchema(inputSchema);
  if (!input_schema["~standard"]) return { args, input_schema };
  const again = await Promise.resolve()
    .then(() => input_schema["~standard"].validate(shownAs(input)))
    .catch(() => undefined);
  if (again && !again.issues && isDeepStrictEqual(again.value, input)) return { args, input_schema };
  // It has a transform, which must not be applied twice.
  return { args, input_schema: shapeOf(input), parse: async (approved) => revived(input, approved) };
}

function shownAs(value: unknown): Json {
  if (Array.isArray(value) || value instanceof Set || value instanceof Map) return [...value].map(shownAs);
  if (!isPlain(value)) return toJson(value ?? null);
  const given = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return Object.fromEntries(given.map(([key, inner]) => [key, shownAs(inner)]));
}

/** An edit may change a plain value to another of its type. What JSON cannot hold must stay as it is. */
function shapeOf(value: unknown): JsonObject {
  if (["string", "number", "boolean"].includes(typeof value)) return { type: typeof value };
  if (Array.isArray(value))
    return { type: "array", ...(value.length > 0 && { prefixItems: value.map(shapeOf) }), maxItems: value.length };
  if (!isPlain(value)) return { const: shownAs(value) };
  const required = Object.keys(value).filter((key) => value[key] !== undefined);
  const properties = Object.fromEntries(required.map((key) => [key, shapeOf(value[key])]));
  return { type: "object", properties, required, additionalProperties: false };
}

/** The approved arguments, with the input's own objects wherever they are unchanged. */
function revived(input: unknown, approved: Json): unknown {
  if (Array.isArray(input) && Array.isArray(approved)) return approved.map((one, index) => revived(input[index], one));
  if (isPlain(input) && isJsonObject(approved))
    return Object.fromEntries(Object.entries(approved).map(([key, one]) => [key, revived(input[key], one)]));
  return canonicalJson(shownAs(input)) === canonicalJson(approved) ? input : approved;
}
