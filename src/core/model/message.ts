// The messages of a conversation, and the interface through which programs ask a model.

import { z } from "zod";
import { OnceoverError } from "../../lib/errors.js";
import { type Json, type JsonObject, stringifyJson } from "../../lib/json.js";
import { jsonObjectSchema, jsonSchema, publicView } from "../../lib/schemas.js";

const toolCallSchema = z.object({
  /** The provider's label for the call. It may repeat, so nothing is looked up by it. */
  id: z.string(),
  /** The tool's real name, or what the model wrote if no tool has that name. */
  name: z.string(),
  /** The model's own text, if `problem` says that it could not be read. */
  args: jsonSchema,
  problem: z.string().optional(),
});
export type ToolCall = z.output<typeof toolCallSchema>;

/** An assistant message's calls are followed by one `tool` message each, in the order of the calls. */
export const messageSchema = z.object({
  role: z.enum(["system", "user", "assistant", "tool"]),
  content: z.string(),
  tool_calls: z.array(toolCallSchema).optional(),
  tool_call_id: z.string().optional(),
  name: z.string().optional(),
  is_error: z.boolean().optional(),
});
export type Message = z.output<typeof messageSchema>;
export const publicMessage = publicView(messageSchema);

/** Which model answered a call, and what that used. */
export type Answered = { model: string; usage: Tokens & { cost_usd?: number } };

declare module "./fact.js" {
  interface FactTypes {
    /** A model's reply has `model` and `usage`. */
    message: { data: Message & Partial<Answered>; internal?: Pick<MessageRecord, "provider_state"> };
  }
}

export interface MessageRecord extends Message {
  /** What the issuing provider needs to see again, such as signed reasoning. Only the model adapters read it. */
  provider_state?: Json;
}

/** The model that hints and starter files name. */
export const EXAMPLE_MODEL = "openai:gpt-6.1-sol";

export interface ModelTool {
  /** The real name. The adapter gives the provider a legal alias. */
  name: string;
  description: string;
  input_schema: JsonObject;
  /** Where the provider can, the model writes bare text of this form. `input_schema` and the call are `{source}`. */
  grammar?: { syntax: "lark" | "regex"; definition: string };
}

const OBJECT_AS_NAME = 'expected a name. Put this model under providers, as "mine", and write "mine:model" here';

export const modelNameSchema = z
  .string({ error: ({ input }) => (Object(input).doStream ? OBJECT_AS_NAME : undefined) })
  .regex(/^[^:\s]+:/, `expected provider:model, such as "${EXAMPLE_MODEL}" or "fake:Hello"`);

export const modelParamsSchema = z.strictObject({
  temperature: z.number().optional(),
  top_p: z.number().optional(),
  top_k: z.int().optional(),
  max_output_tokens: z.int().positive().optional(),
  stop_sequences: z.array(z.string()).optional(),
  seed: z.int().optional(),
  presence_penalty: z.number().optional(),
  frequency_penalty: z.number().optional(),
  /** Passed to the AI SDK's provider packages as it is, keyed by provider. */
  provider_options: z.record(z.string(), jsonObjectSchema).optional(),
});
export type ModelParams = z.output<typeof modelParamsSchema>;

export interface ModelRequest {
  /** Whose call it is, for logs and traces. */
  run: { id: string; root_run_id: string; thread_id: string | null };
  /** `provider:model` names: the first choice, then its fallbacks. */
  models: readonly string[];
  /** How often each is tried. Default: 4. */
  attempts?: number;
  /** Instructions come first, as a `system` message. */
  messages: readonly MessageRecord[];
  tools: readonly ModelTool[];
  /** The tools to show to a provider that takes only `most` of them. Its model may still call the others. */
  shortlist?(most: number): readonly ModelTool[];
  params: ModelParams;
  /** A hint for providers with a JSON mode. The caller also asks in words, and validates the answer. */
  output_schema: JsonObject | null;
  signal: AbortSignal;
  onDelta(text: string): void;
  /** The text streamed so far belongs to an attempt that failed. */
  onReset(): void;
  /** An attempt failed, but its provider charges for it. */
  onWaste?(model: string, tokens: Tokens): void;
}

export type Tokens = {
  /** All of the prompt, cached or not. */
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens?: number;
  cache_write_tokens?: number;
  /** The provider gave no usable count, so it was worked out from the size of the text. */
  estimated?: true;
};

export interface ModelReply extends Tokens {
  /** The `provider:model` that answered. */
  model: string;
  /** An assistant message. Each of its calls has an id and, where a tool matches, that tool's real name. */
  message: MessageRecord;
}

export const tokensOf = ({ model: _model, message: _message, ...tokens }: ModelReply): Tokens => tokens;

/** No model answered, but one of them may if it is asked later. */
export class ModelOutage extends OnceoverError {
  /** The models that may answer later, each with the time from which its provider will take a call. */
  readonly readyAtMs: ReadonlyMap<string, number>;

  constructor(message: string, details: JsonObject, readyAtMs: ReadonlyMap<string, number>) {
    super("model_error", message, details);
    this.readyAtMs = readyAtMs;
  }
}

export interface Models {
  /** Retries, then falls back. Rejects with `model_error`, or with the signal's reason. */
  ask(request: ModelRequest): Promise<ModelReply>;
}

export interface ScriptedReply {
  text?: string;
  /** `args` given as a string are read as JSON text, as a provider would send them. */
  tool_calls?: { id?: string; name: string; args?: Json }[];
  usage?: { input_tokens?: number; output_tokens?: number };
}

/** Stands in for a model, in tests and demos. */
export type Script = (
  messages: Message[],
  call: { model: string; tools: readonly ModelTool[]; signal: AbortSignal },
) => ScriptedReply | Promise<ScriptedReply>;

/** What a model is told along with the result of a call that a person edited. */
export function tellEdit({ args }: { args: Json }): string {
  return `A person changed this call's arguments to ${stringifyJson(args)}. Do not retry the original call.`;
}
