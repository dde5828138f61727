// What a request gives up or words differently for a model that refuses it. No list of servers could stay complete,
// so most of this is learnt from the refusal, and remembered once a request has got through.

import type { LRUCache } from "lru-cache";
import type { ModelParams } from "../../../core/model/message.js";
import { FAMILIES } from "../profiles.js";
import type { SdkProvider } from "../providers.js";
import type { WireTools } from "./wire-tools.js";

/** The settings that a model may refuse, as providers spell them. Of a pair that conflict, the earlier goes. */
const SETTINGS = {
  top_p: /top_?p\b/i,
  top_k: /top_?k\b/i,
  temperature: /temperature/i,
  presence_penalty: /presence_?penalty/i,
  frequency_penalty: /frequency_?penalty/i,
  seed: /\bseed\b/,
  stop_sequences: /stop_?sequences|['"`]stop\\?['"`]|(argument|parameter):? stop\b/i,
};
type Setting = keyof typeof SETTINGS;

export type Concession =
  | `no ${Setting | "stream_options" | "cache marks"}`
  | "max_completion_tokens"
  | "short call ids"
  | "loose schemas"
  | `loose schema of ${string}`;
export type Concessions = ReadonlySet<Concession>;

/** By provider and model. */
export type Lessons = LRUCache<string, Concessions>;

export function knownConcessions({ type }: SdkProvider, modelId: string): Concessions {
  const known = new Set<Concession>();
  if (type === "openai-compatible" && FAMILIES.openaiReasoning.test(modelId)) known.add("max_completion_tokens");
  if (FAMILIES.mistral.test(modelId)) known.add("short call ids");
  return known;
}

export function allowedParams(params: ModelParams, made: Concessions): ModelParams {
  return Object.fromEntries(Object.entries(params).filter(([name]) => !made.has(`no ${name as Setting}`)));
}

const UNWANTED =
  /unsupported|not (\w+ )?(support|allowed|permitted|enabled)|deprecated|unknown|unrecognized|extra_forbidden|cannot both/i;
export const BLAMES_CACHE = /cache_control|cachePoint|prompt caching/;
const BLAMES_SCHEMA = /schema|function_declarations|\btools(\.|\[)\d|grammar/i;
const TOOL_POSITION = /(?:function_declarations|\btools)[.[](\d+)(?!\]\.function_declarations)/g;

/** The concession that this refusal asks for, if there is one that has not been made. */
export function nextConcession(refusal: string, params: ModelParams, tools: WireTools, made: Concessions) {
  const asked: Concession[] = [];
  if (params.max_output_tokens && refusal.includes("max_completion_tokens") && UNWANTED.test(refusal)) {
    asked.push("max_completion_tokens");
  }
  if (/tool.call.id.*\b9\b/i.test(refusal)) asked.push("short call ids");
  if (refusal.includes("stream_options")) asked.push("no stream_options");
  if (BLAMES_CACHE.test(refusal)) asked.push("no cache marks");
  for (const [name, spelling] of Object.entries(SETTINGS) as [Setting, RegExp][]) {
    if (params[name] !== undefined && spelling.test(refusal) && UNWANTED.test(refusal)) asked.push(`no ${name}`);
  }
  if (tools.shown.length > 0 && BLAMES_SCHEMA.test(refusal)) {
    const positions = [...refusal.matchAll(TOOL_POSITION)].map(([, digits]) => Number(digits));
    const named = tools.shown.find(
      ({ name }, at) => positions.includes(at) || refusal.includes(`'${tools.aliasOf(name)}'`),
    );
    // Each try costs a request, so after a few the rest are loosened together.
    if (named && made.size < MOST_SINGLY) asked.push(`loose schema of ${named.name}`);
    asked.push("loose schemas");
  }
  return asked.find((one) => !made.has(one));
}

const MOST_SINGLY = 8;
