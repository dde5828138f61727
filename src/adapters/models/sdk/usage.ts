import type { LanguageModelV3CallOptions, LanguageModelV3Usage } from "@ai-sdk/provider";
import type { Tokens } from "../../../core/model/message.js";
import { BYTES_A_TOKEN } from "../profiles.js";

/** Far above any model's context, and low enough that sums stay exact. */
const MOST_TOKENS = 1e9;

/** A whole number, or 0 for anything that cannot be a count. */
function countOf(given: unknown): number {
  return typeof given === "number" && given > 0 && given <= MOST_TOKENS ? Math.ceil(given) : 0;
}

/** What a call used. A count that is missing or impossible is estimated, or no budget would ever be reached. */
export function usedTokens(
  usage: LanguageModelV3Usage | undefined,
  { prompt, tools = [] }: LanguageModelV3CallOptions,
  writtenBytes: number,
): Tokens {
  const [input, output] = [countOf(usage?.inputTokens?.total), countOf(usage?.outputTokens?.total)];
  const read = Math.min(countOf(usage?.inputTokens?.cacheRead), input);
  const written = Math.min(countOf(usage?.inputTokens?.cacheWrite), input - read);
  const isEstimated = input === 0 || (output === 0 && writtenBytes > 0);
  return {
    input_tokens: input || Math.ceil(Buffer.byteLength(JSON.stringify([prompt, tools])) / BYTES_A_TOKEN),
    output_tokens: output || Math.ceil(writtenBytes / BYTES_A_TOKEN),
    ...(read > 0 && { cache_read_tokens: read }),
    ...(written > 0 && { cache_write_tokens: written }),
    ...(isEstimated && { estimated: true }),
  };
}
