import type {
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ProviderTool,
  LanguageModelV3ToolCallPart,
  LanguageModelV3ToolResultPart,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { MessageRecord, ModelRequest, ModelTool, ToolCall } from "../../../core/model/message.js";
import { digest } from "../../../lib/digest.js";
import { isJsonObject, isNestedDeeperThan, toText } from "../../../lib/json.js";
import { CALL_ID, FAMILIES, PROFILES, SHORT_CALL_ID } from "../profiles.js";
import { isSdkModel, type SdkProvider } from "../providers.js";
import { toolNamesOf, type WrittenCall } from "../tool-calls.js";
import type { Part } from "./collect.js";
import { allowedParams, type Concessions } from "./concessions.js";
import { DIALECTS } from "./dialects.js";
import type { WireTools } from "./wire-tools.js";
import { wireObject, wireText } from "./wire-values.js";

/** One way to put a request to a model. */
export interface Wording {
  modelId: string;
  request: ModelRequest;
  tools: WireTools;
  concessions: Concessions;
  /** Without it, the request leaves out saved reasoning, thinking and JSON mode, any of which a provider may refuse. */
  partsByPosition: ReadonlyMap<number, Part[]> | undefined;
}

export function callOptions(provider: SdkProvider, wording: Wording): LanguageModelV3CallOptions {
  const { name, type } = provider;
  const { modelId, request, tools, concessions } = wording;
  const isBare = wording.partsByPosition === undefined;
  const params = allowedParams(request.params, concessions);
  const { optionsKey, defaultOptions, declare, jsonMode, takesGrammars } = DIALECTS[type];
  const isChat = type === "openai-compatible";
  const given = [optionsKey, type, name].map((key) => params.provider_options?.[key]);
  const options = { ...defaultOptions, ...wireObject(Object.assign({}, ...given)) };
  // With thinking on, Anthropic refuses a reply in progress that has no thinking block.
  if (type === "anthropic" && isBare) delete options.thinking;
  const isRenamed = isChat && concessions.has("max_completion_tokens");
  if (isRenamed) options.max_completion_tokens ??= params.max_output_tokens;

  // A user's own setting stands. False is our word for none, which the package would refuse.
  const ownCaching = options.cacheControl ?? params.provider_options?.anthropic?.cacheControl;
  if (options.cacheControl === false) delete options.cacheControl;
  const caches = ownCaching === undefined && !concessions.has("no cache marks");
  // This is OpenRouter's name for Claude, and its way to ask for the cache.
  if (caches && isChat && modelId.startsWith("anthropic/")) options.cache_control ??= CACHED;

  // JSON mode would keep a model from calling tools.
  const schema = !isBare && request.tools.length === 0 && request.output_schema;
  const custom = customTools(takesGrammars ? tools.shown : [], tools);
  const plain = tools.declarations(
    (tool) => concessions.has("loose schemas") || concessions.has(`loose schema of ${tool.name}`),
  );
  const prompt = withBareSource(wirePrompt(wording, isChat), custom);
  return {
    prompt: caches && PROFILES[type].has_cache_marks ? withCacheMarks(prompt, cacheMark(provider, modelId)) : prompt,
    tools: (declare?.(plain) ?? plain).map((tool) => custom.get(tool.name) ?? tool),
    responseFormat: schema ? jsonMode?.(wireObject(schema)) : undefined,
    temperature: params.temperature,
    topP: params.top_p,
    topK: params.top_k,
    maxOutputTokens: isRenamed ? undefined : params.max_output_tokens,
    stopSequences: params.stop_sequences,
    seed: params.seed,
    presencePenalty: params.presence_penalty,
    frequencyPenalty: params.frequency_penalty,
    // Only the user knows under which key a package of their own looks.
    providerOptions: type === "ai-sdk" ? ownOptions(params.provider_options) : { [optionsKey]: options },
    includeRawChunks: isChat,
  };
}

function ownOptions(given: ModelRequest["params"]["provider_options"] = {}) {
  const entries = Object.entries(given).map(([key, { cacheControl, ...rest }]) => [
    key,
    wireObject({ ...rest, ...(cacheControl && { cacheControl }) }),
  ]);
  return Object.fromEntries(entries);
}

const CACHED = { type: "ephemeral" };

/** Bedrock has a mark of its own, which most of its models other than Claude refuse. */
function cacheMark(provider: SdkProvider, modelId: string): SharedV3ProviderOptions {
  const own = provider.type === "ai-sdk" && (isSdkModel(provider.provider) ? provider.provider.modelId : modelId);
  const bedrock = { cachePoint: { type: "default" } };
  return { anthropic: { cacheControl: CACHED }, ...(own && FAMILIES.claude.test(own) && { bedrock }) };
}

/**
 * Marks the instructions, which other runs share, and the end of the prompt. The end of the request before is marked
 * too, since Anthropic looks only twenty blocks back for it.
 */
function withCacheMarks(
  prompt: LanguageModelV3Prompt,
  providerOptions: SharedV3ProviderOptions,
): LanguageModelV3Prompt {
  const marked = [prompt.length - 1, prompt.findLastIndex(({ role }) => role === "assistant") - 1];
  return prompt.map((message, position) =>
    message.role === "system" || marked.includes(position) ? { ...message, providerOptions } : message,
  );
}

// Some protocols put arguments in the request's own JSON, whose depth servers limit.
const DEEPEST_WIRE_ARGUMENTS = 32;
const NOTHING = "(empty)";

type AssistantContent = Extract<LanguageModelV3Message, { role: "assistant" }>["content"];

/** Shapes any history as the strictest provider wants it: roles that alternate, none blank, every call answered. */
function wirePrompt(wording: Wording, isChat: boolean): LanguageModelV3Prompt {
  const { request, tools, concessions, partsByPosition } = wording;
  const prompt: LanguageModelV3Prompt = [];
  const wireId = uniqueIds(concessions.has("short call ids") ? SHORT_CALL_ID : CALL_ID);
  const instructions: string[] = [];
  // What has come since the assistant's last reply.
  let calls: LanguageModelV3ToolCallPart[] = [];
  let results: MessageRecord[] = [];
  let said: string[] = [];

  function closeUserTurn(): void {
    if (calls.length > 0) {
      prompt.push({ role: "tool", content: calls.map((call, position) => wireResult(call, results[position])) });
      if (said.length === 0) return;
      // Mistral refuses a user's message straight after a tool's, and any compatible server may be Mistral's.
      if (isChat) prompt.push({ role: "assistant", content: [{ type: "text", text: NOTHING }] });
    }
    prompt.push({ role: "user", content: [{ type: "text", text: wireText(said.join("\n\n")) || NOTHING }] });
  }

  let isOpening = true;
  for (const [position, message] of request.messages.entries()) {
    isOpening &&= message.role === "system";
    if (message.role === "tool" && results.length < calls.length) results.push(message);
    else if (isBlank(message.content) && !message.tool_calls?.length) continue;
    else if (isOpening) instructions.push(message.content);
    else if (message.role === "user") said.push(message.content);
    else if (message.role !== "assistant") said.push(`[${message.role}] ${message.content}`);
    else {
      closeUserTurn();
      calls = (message.tool_calls ?? []).map((call) => wireCall(call, wireId(call.id), tools));
      results = [];
      said = [];
      const parts = partsByPosition?.get(position) ?? [];
      const providerOptions = parts.find(({ type }) => type === "message")?.metadata;
      prompt.push({ role: "assistant", content: weave(message.content, calls, parts), providerOptions });
    }
  }
  closeUserTurn();
  if (instructions.length > 0) prompt.unshift({ role: "system", content: wireText(instructions.join("\n\n")) });
  return prompt;
}

function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

/** An id depends only on those before it, so a longer history keeps the provider's prompt cache. */
function uniqueIds(legal: RegExp): (label: string) => string {
  const used = new Set<string>();
  return (label) => {
    let id = label;
    while (!legal.test(id) || used.has(id)) id = digest([id, used.size]).slice(0, 9);
    used.add(id);
    return id;
  };
}

function wireCall(call: ToolCall, toolCallId: string, tools: WireTools): LanguageModelV3ToolCallPart {
  const args = tools.wireArguments(call);
  const fits = isJsonObject(args) && !isNestedDeeperThan(args, DEEPEST_WIRE_ARGUMENTS);
  const input = wireObject(fits ? args : { arguments_as_written: toText(args) });
  return { type: "tool-call", toolCallId, toolName: tools.aliasOf(call.name), input };
}

function wireResult(call: LanguageModelV3ToolCallPart, result?: MessageRecord): LanguageModelV3ToolResultPart {
  const text = result?.content ?? "No result was recorded. The call may or may not have run.";
  return {
    type: "tool-result",
    toolCallId: call.toolCallId,
    toolName: call.toolName,
    output: { type: result?.is_error ? "error-text" : "text", value: isBlank(text) ? NOTHING : wireText(text) },
  };
}

/** Puts text and calls back among the stored parts. Reasoning is signed, so not one character of it changes. */
function weave(text: string, calls: LanguageModelV3ToolCallPart[], parts: Part[]): AssistantContent {
  const content: AssistantContent = [];
  const unplaced = [...calls];
  let offset = 0;
  const anyTextLeft: Part = { type: "text", length: text.length };
  for (const part of [...parts, anyTextLeft]) {
    const providerOptions = part.metadata;
    if (part.type === "reasoning") content.push({ type: "reasoning", text: part.text, providerOptions });
    else if (part.type === "call") content.push(...unplaced.splice(0, 1).map((call) => ({ ...call, providerOptions })));
    else if (part.type === "text") {
      const piece = text.slice(offset, offset + part.length);
      offset += part.length;
      if (!isBlank(piece)) content.push({ type: "text", text: wireText(piece), providerOptions });
    }
  }
  return [...content, ...unplaced];
}

// Outside this file, a free-form call's arguments are `{source}` for every provider, so a thread can change models.

/** The free-form tools as OpenAI's Responses API takes them, by alias. */
function customTools(tools: readonly ModelTool[], { aliasOf }: WireTools): Map<string, LanguageModelV3ProviderTool> {
  const custom = new Map<string, LanguageModelV3ProviderTool>();
  for (const { name: realName, description, grammar } of tools) {
    if (!grammar) continue;
    const name = aliasOf(realName);
    const args = { name, description: wireText(description), format: { type: "grammar", ...grammar } };
    custom.set(name, { type: "provider", id: "openai.custom", name, args });
  }
  return custom;
}

/** Gives earlier calls of these tools back as the bare text that the model wrote. */
function withBareSource(prompt: LanguageModelV3Prompt, custom: ReadonlyMap<string, unknown>): LanguageModelV3Prompt {
  if (custom.size === 0) return prompt;
  return prompt.map((message) => {
    if (message.role !== "assistant") return message;
    const content = message.content.map((part) => {
      const isCustom = part.type === "tool-call" && custom.has(part.toolName);
      return isCustom && isJsonObject(part.input) ? { ...part, input: part.input.source ?? part.input } : part;
    });
    return { ...message, content };
  });
}

/** The package gives a free-form call's text as a JSON string. */
export function withSourceArgument(call: WrittenCall, tools: readonly ModelTool[]): WrittenCall {
  if (!call.argsText.startsWith('"')) return call;
  const name = toolNamesOf(tools).realNameOf(call.name);
  const isFreeForm = tools.some((tool) => tool.grammar && tool.name === name);
  return isFreeForm ? { ...call, argsText: `{"source":${call.argsText}}` } : call;
}
