// What is known of each type of provider: its limits, its habits and its words for a request that is too long.

import type { Prices } from "../../core/model/budget.js";

export interface Profile {
  /** Low for the vendor's current models: too low costs an early summary, and too high only a refused request. */
  context_tokens?: number;
  /** In one request. */
  most_tools: number;
  /** What a property of a tool's arguments may be called. */
  property_name: RegExp;
  /** It may serve open models, which write their reasoning into the answer, between tags. */
  has_think_tags?: true;
  /** It caches a prompt only up to where the request marks it. */
  has_cache_marks?: true;
}

// Anthropic's rule. It holds for the others too, since a gateway may pass a request on to Anthropic.
const USUAL_PROPERTY = /^[\w.-]{1,64}$/;
const GEMINI_PROPERTY = /^[A-Za-z_]\w{0,63}$/;

/** The most tools that every provider takes. It is the limit of OpenAI, Azure, Groq and DeepSeek. */
export const MOST_TOOLS_ANYWHERE = 128;

const TABLE = {
  openai: {
    context_tokens: 128_000,
    most_tools: MOST_TOOLS_ANYWHERE,
    property_name: USUAL_PROPERTY,
    has_think_tags: true,
  },
  // No limit on tools is published, so this is the highest that is known of any vendor.
  anthropic: { context_tokens: 200_000, most_tools: 512, property_name: USUAL_PROPERTY, has_cache_marks: true },
  google: { context_tokens: 1_000_000, most_tools: 512, property_name: GEMINI_PROPERTY },
  "openai-compatible": { most_tools: MOST_TOOLS_ANYWHERE, property_name: USUAL_PROPERTY, has_think_tags: true },
  // Any vendor may be behind it. Each package reads only the marks that are under its own name.
  "ai-sdk": {
    most_tools: MOST_TOOLS_ANYWHERE,
    property_name: GEMINI_PROPERTY,
    has_think_tags: true,
    has_cache_marks: true,
  },
} satisfies Record<string, Profile>;

export const PROFILES: Readonly<Record<keyof typeof TABLE, Profile>> = TABLE;

/** What OpenAI, Anthropic and Gemini all accept. Gemini is the one that refuses a leading digit or dash. */
export const TOOL_NAME = /^[A-Za-z_][\w-]{0,63}$/;
/** Anthropic limits the characters, and OpenAI's chat API the length. */
export const CALL_ID = /^[\w-]{1,40}$/;
/** The one form that Mistral accepts. */
export const SHORT_CALL_ID = /^[A-Za-z\d]{9}$/;
/** Azure's limit on a tool's description. */
export const SHORT_DESCRIPTION = 1024;

/** For an estimate, where a provider has given no count. */
export const BYTES_A_TOKEN = 4;

/** Families of models with rules of their own, whoever serves them. */
export const FAMILIES = {
  openaiReasoning: /^(o\d|gpt-[5-9])/i,
  mistral: /(mi[sx]|minis|codes|devs|magis|pix)tral/i,
  claude: /claude/i,
};

export function usualContextTokens(model: string): number | undefined {
  const provider = model.slice(0, model.indexOf(":"));
  return Object.hasOwn(PROFILES, provider) ? PROFILES[provider as keyof typeof TABLE].context_tokens : undefined;
}

/** Anthropic's prices for its five-minute cache, as shares of the price of input. Other vendors' vary by model. */
const CLAUDE_CACHE = { read: 0.1, write: 1.25 };
const CHEAPER_READS: [family: RegExp, share: number][] = [
  [/(fable|mythos)-5[.-][12](?!\d)/i, 0.025],
  [/(opus|sonnet)-5[.-]5(?!\d)/i, 0.05],
];

/** The prices, with those of the cache filled in where they are known. */
export function withCachePrices(prices: Prices, providers: Record<string, { type: string }>): Prices {
  const filled = Object.entries(prices).map(([model, price]) => {
    const provider = model.slice(0, model.indexOf(":"));
    const isClaude = (providers[provider]?.type ?? provider) === "anthropic" || FAMILIES.claude.test(model);
    if (!isClaude) return [model, price];
    const read = CHEAPER_READS.find(([family]) => family.test(model))?.[1] ?? CLAUDE_CACHE.read;
    const { input, cache_read = input * read, cache_write = input * CLAUDE_CACHE.write } = price;
    return [model, { ...price, cache_read, cache_write }];
  });
  return Object.fromEntries(filled);
}

// Servers share no code or status for this, so it is told by their words.
const TOO_LONG = new RegExp(
  [
    // OpenAI's Responses API, Anthropic's stop reason, Cerebras, Ollama and MiniMax.
    "context[_ ](length|window|size)[_ ](is |has been )?exceed|input tokens exceed the configured limit",
    // Chat Completions, vLLM, OpenRouter, Mistral, xAI and Groq.
    "max(imum)? (context|prompt|model|allowed input) (length|size)|reduce the length of the messages",
    // Anthropic, Bedrock and Z.ai.
    "(prompt|input)( is)? too long|prompt_too_long|prompt exceeds max length|more than max tokens allowed",
    // llama.cpp, LM Studio, Together and SGLang.
    "(exceed(s|ed)?|(greater|longer|larger) than) (the )?(model'?s? |available )?context (window|length|size|limit)",
    "context (the )?overflow",
    // Gemini and Copilot.
    "exceeds the maximum number of tokens allowed|(input|prompt) token count.{0,40} exceeds",
    // Moonshot, Qwen, Cohere and Text Generation Inference.
    "exceeded model token limit|range of input length|too many tokens:|`inputs` (tokens \\+|must have less than)",
  ].join("|"),
  "i",
);

const PAYLOAD_TOO_LARGE = 413;
// A limit on tokens a minute is worded much the same, and passes.
const TOO_MANY_REQUESTS = 429;

export function saysTooLong(message: string, status: number | null | undefined): boolean {
  return status === PAYLOAD_TOO_LARGE || (status !== TOO_MANY_REQUESTS && TOO_LONG.test(message));
}
