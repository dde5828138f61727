import type {
  JSONObject,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import type { MessageRecord, Tokens } from "../../../core/model/message.js";
import { isJsonObject, type Json, toJson } from "../../../lib/json.js";
import { PROFILES } from "../profiles.js";
import { AttemptFailure, type SdkProvider } from "../providers.js";
import type { WrittenCall } from "../tool-calls.js";
import { streamedError } from "./failures.js";
import { answerStart } from "./thinking.js";
import { usedTokens } from "./usage.js";

const CUT_SHORT = "The answer reached the output limit, so none of its calls ran. Make fewer or shorter calls.";
// Other servers' words for the endings that the packages know.
const NORMAL_ENDING = /^(stop|stop_sequence|eos|eos_token|end_turn|complete|tool_calls?|tool_use|function_call)$/i;
const LIMIT_ENDING = /length|max_tokens/i;

type Block = { type: Part["type"]; text: string; metadata?: SharedV3ProviderMetadata };

export interface Collected extends Tokens {
  text: string;
  calls: WrittenCall[];
  /** Empty if the provider needs none of them again. */
  parts: Part[];
}

interface Reading {
  type: SdkProvider["type"];
  asked: LanguageModelV3CallOptions;
  onPart(part: LanguageModelV3StreamPart): void;
  redact(text: string): string;
}

/** Reads a stream to its end, and throws unless it holds a finished answer. */
export async function collect(
  stream: AsyncIterable<LanguageModelV3StreamPart>,
  { type, asked, onPart, redact }: Reading,
): Promise<Collected> {
  const blocks: Block[] = [];
  const blockById = new Map<string, Block>();
  const fragments: Fragment[] = [];
  const details: JSONObject[] = [];
  const isChat = type === "openai-compatible";
  let hasReasoningContent = false;
  let calls: WrittenCall[] = [];
  let callsBegun = 0;
  let finish: Extract<LanguageModelV3StreamPart, { type: "finish" }> | undefined;

  for await (const part of stream) {
    onPart(part);
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        let block = part.type.endsWith("start") ? undefined : blockById.get(type + part.id);
        if (!block) {
          block = { type, text: "" };
          blocks.push(block);
          blockById.set(type + part.id, block);
        }
        if ("delta" in part) block.text += part.delta;
        // A signature may come on any event of its block.
        for (const [key, fields] of Object.entries(part.providerMetadata ?? {})) {
          block.metadata = { ...block.metadata, [key]: { ...block.metadata?.[key], ...fields } };
        }
        break;
      }
      case "tool-input-start":
        if (!part.providerExecuted) callsBegun++;
        break;
      case "tool-call":
        // What the provider ran by itself is no request to us.
        if (part.providerExecuted || isChat) break;
        calls.push({ id: part.toolCallId, name: part.toolName, argsText: part.input });
        blocks.push({ type: "call", text: "", metadata: part.providerMetadata });
        break;
      case "raw": {
        if (!isChat) break;
        // The package would drop some of an error's fields, or miss one that comes in a choice.
        const { error, choices } = Object(part.rawValue);
        if (error || choices?.[0]?.error) throw streamedError(error || choices[0].error);
        const delta = deltaOf(part.rawValue);
        if (Array.isArray(delta?.reasoning_details)) for (const one of delta.reasoning_details) addDetail(details, one);
        hasReasoningContent ||= Boolean(delta?.reasoning_content);
        for (const fragment of delta?.tool_calls ?? []) fragments.push(fragment);
        break;
      }
      case "finish":
        finish = part;
        break;
      case "error":
        throw part.error;
    }
  }

  for (const call of joinFragments(fragments)) {
    const { thoughtSignature } = call;
    calls.push(call);
    blocks.push({ type: "call", text: "", metadata: thoughtSignature ? { google: { thoughtSignature } } : undefined });
  }

  const written = [...blocks.map(({ text }) => text), ...calls.map(({ name, argsText }) => name + argsText)];
  const tokens = usedTokens(finish?.usage, asked, Buffer.byteLength(written.join("")));
  const texts = blocks.filter((block) => block.type === "text");
  let thought = PROFILES[type].has_think_tags ? answerStart(texts.map((block) => block.text).join("")) : 0;
  for (const block of texts)
    [block.text, thought] = [redact(block.text.slice(thought)), Math.max(thought - block.text.length, 0)];
  const text = texts.map((block) => block.text).join("");
  if (checkEnding(finish?.finishReason, text, calls, tokens) === "limit") {
    calls = calls.map((call) => ({ ...call, problem: CUT_SHORT }));
  } else if (!isChat && callsBegun > calls.length) {
    throw new AttemptFailure("The stream ended in the middle of a tool call.", { retryable: true, tokens });
  } else if (calls.length === 0 && text.trim() === "") {
    throw new AttemptFailure("The model's reply had no text and no calls.", { retryable: true, isUp: true, tokens });
  }

  // Servers that write `reasoning_content` want it back, unsigned as it is. Those that use another field refuse it.
  const parts = blocks.filter((block) => block.type !== "reasoning" || !isChat || hasReasoningContent).map(toPart);
  if (details.length > 0)
    parts.push({ type: "message", metadata: { openaiCompatible: { reasoning_details: details } } });
  // What a package of the config's own needs again is not known, so it gets all that it gave.
  const isWanted = type === "ai-sdk" ? (part: Part) => part.metadata !== undefined : isWorthKeeping;
  return { text, calls, parts: hasReasoningContent || parts.some(isWanted) ? parts : [], ...tokens };
}

/** OpenRouter streams a block of reasoning in pieces, and its signature holds only for the whole. */
function addDetail(details: JSONObject[], piece: JSONObject): void {
  if (!isJsonObject(piece)) return;
  const last = details.at(-1);
  const field = piece.type === "reasoning.text" ? "text" : piece.type === "reasoning.summary" ? "summary" : undefined;
  if (field && last && last.type === piece.type && last.index === piece.index && !last.signature) {
    const given = Object.entries(piece).filter(([, value]) => value !== null && value !== "");
    Object.assign(last, Object.fromEntries(given), { [field]: `${last[field] ?? ""}${piece[field] ?? ""}` });
  } else details.push({ ...piece });
}

function toPart({ type, text, metadata }: Block): Part {
  if (type === "reasoning") return { type, text, metadata };
  return type === "text" ? { type, length: text.length, metadata } : { type, metadata };
}

function checkEnding(
  reason: LanguageModelV3FinishReason | undefined,
  text: string,
  calls: WrittenCall[],
  tokens: Tokens,
) {
  const { unified, raw = "" } = reason ?? {};
  if (unified === "content-filter") {
    const words = text.trim() && ` It wrote: ${text}`;
    const message = `The model refused, or a content filter stopped it (${raw || "refusal"}).${words}`;
    throw new AttemptFailure(message, { tokens });
  }
  if (unified === "length" || LIMIT_ENDING.test(raw)) {
    if (calls.length > 0) return "limit";
    const fix = "Raise model_params.max_output_tokens, or ask for less.";
    throw new AttemptFailure(`The answer was cut off at a token limit (${raw}). ${fix}`, { tokens });
  }
  if (unified === "stop" || unified === "tool-calls" || NORMAL_ENDING.test(raw)) return "finished";
  const reported = tokens.estimated ? undefined : tokens;
  throw new AttemptFailure(`The stream ended before the answer did${raw && ` (${raw})`}.`, {
    retryable: true,
    tokens: reported,
  });
}

const AMBIGUOUS =
  "The provider streamed several calls at once without marking which arguments belong to which, " +
  "so this call did not run. Make the calls one at a time.";

/** A piece of a call in a Chat Completions stream. Gateways leave out or repeat any of its labels. */
interface Fragment {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | null };
  extra_content?: { google?: { thought_signature?: string | null } | null } | null;
}

type Delta = { reasoning_content?: string; reasoning_details?: JSONObject[]; tool_calls?: Fragment[] };

export function deltaOf(chunk: unknown): Delta | undefined {
  return (chunk as { choices?: { delta?: Delta }[] } | undefined)?.choices?.[0]?.delta;
}

interface ChatCall extends WrittenCall {
  index: number | undefined;
  thoughtSignature?: string;
  /** Its arguments are a whole JSON object, so nothing more can belong to it. */
  isWhole: boolean;
}

/**
 * Joins fragments into calls. The package has its own way, but it drops a fragment that it cannot place without a
 * word, and the call would then run with some of its arguments, or none.
 */
function joinFragments(fragments: Fragment[]): ChatCall[] {
  const calls: ChatCall[] = [];
  for (const fragment of fragments) {
    const index = fragment.index ?? undefined;
    const id = fragment.id?.trim() ? fragment.id : undefined;
    const name = fragment.function?.name?.trim() ?? "";
    const piece = fragment.function?.arguments ?? "";
    const owners = name ? ownersOfNamed(calls, { index, id, name, piece }) : ownersOfUnnamed(calls, { index, id });
    if (owners.length > 1 && piece.trim()) for (const owner of owners) owner.problem = AMBIGUOUS;
    const call = owners.at(-1) ?? { index, name, argsText: "", isWhole: false };
    if (owners.length === 0) calls.push(call);
    call.id ??= id;
    call.name ||= name;
    call.thoughtSignature ??= fragment.extra_content?.google?.thought_signature ?? undefined;
    call.argsText += piece;
    if (piece.trim()) call.isWhole = piece.trimEnd().endsWith("}") && isJson(call.argsText);
  }
  return calls.filter((call, position) => !isEcho(call, calls.slice(0, position)));
}

type Labels = Pick<ChatCall, "index" | "id">;

/** A name starts a call, unless the gateway repeats it on every fragment of one that is still open. */
function ownersOfNamed(calls: ChatCall[], { index, id, name, piece }: Labels & { name: string; piece: string }) {
  const open = calls.filter((call) => !call.isWhole && call.index === index && [name, ""].includes(call.name));
  const withId = open.filter((call) => !id || !call.id || call.id === id);
  const cannotStartArguments = /^\s*[^\s{]/.test(piece);
  return withId.length === 0 && cannotStartArguments ? open.filter((call) => call.argsText !== "") : withId;
}

function ownersOfUnnamed(calls: ChatCall[], { index, id }: Labels): ChatCall[] {
  const atIndex = (call: ChatCall) => index === undefined || call.index === index;
  const withId = calls.filter((call) => id !== undefined && call.id === id);
  const matching = [withId.filter(atIndex), withId, calls.filter(atIndex)].find((found) => found.length > 0) ?? [];
  const open = matching.filter((call) => !call.isWhole);
  if (open.length > 0) return open;
  // A new id starts a call whose name comes later. Other text spoils the last call, which then does not run.
  return id !== undefined && withId.length === 0 ? [] : matching.slice(-1);
}

/** Some gateways close a call by sending its heading, or all of it, once more. That must not run it twice. */
function isEcho(call: ChatCall, earlier: ChatCall[]): boolean {
  return earlier.some(
    ({ index, id, name, argsText }) =>
      index === call.index &&
      id === call.id &&
      name === call.name &&
      (call.argsText === "" || (id !== undefined && argsText === call.argsText)),
  );
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** One piece of an answer. The message itself holds the text and the calls; a part only marks their place. */
export type Part = { metadata?: SharedV3ProviderMetadata } & (
  | { type: "reasoning"; text: string }
  | { type: "text"; length: number }
  | { type: "call" }
  // Its metadata belongs to the whole message.
  | { type: "message" }
);

/** A message's `provider_state`. It is stored, so its shape is part of the format. */
interface ProviderState {
  /** The only provider that may see it again. */
  issuer: string;
  /** In the order that they came. Empty if none is worth keeping. */
  parts: Part[];
  /** The issuer refused what earlier messages hold, so that is not offered again. */
  fresh_start?: true;
}

const WORTH_KEEPING = [
  "signature",
  "redactedData",
  "reasoningEncryptedContent",
  "thoughtSignature",
  "phase",
  "reasoning_details",
];

function isWorthKeeping({ metadata = {} }: Part): boolean {
  return Object.values(metadata).some((fields) => WORTH_KEEPING.some((key) => fields[key]));
}

export function stateToStore(issuer: string, parts: Part[], isFreshStart: boolean): Json | undefined {
  if (parts.length === 0 && !isFreshStart) return undefined;
  const state: ProviderState = { issuer, parts, ...(isFreshStart && { fresh_start: true }) };
  return toJson(state);
}

/** The stored parts that `issuer` should see again, by the position of their message. */
export function partsToReturn(issuer: string, messages: readonly MessageRecord[]): Map<number, Part[]> {
  const partsByPosition = new Map<number, Part[]>();
  for (const [position, { provider_state }] of messages.entries()) {
    if (!isJsonObject(provider_state) || provider_state.issuer !== issuer) continue;
    const { parts, fresh_start } = provider_state as unknown as ProviderState;
    if (fresh_start) partsByPosition.clear();
    if (parts.length > 0) partsByPosition.set(position, parts);
  }
  return partsByPosition;
}
