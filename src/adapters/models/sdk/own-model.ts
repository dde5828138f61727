// A model from a config's own AI SDK package. In all that Onceover uses, the interface v4 is the same as v3.

import type { LanguageModelV2StreamPart, LanguageModelV3, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { type Environment, SHORTEST_SECRET } from "../../../core/model/ambient.js";
import { Forms } from "../../../lib/redaction.js";
import { AttemptFailure, isSdkModel, type SdkObject, versionProblem } from "../providers.js";
import { withIntegersAsText } from "./wire-values.js";

export function openOwnModel(given: SdkObject, modelId: string): Pick<LanguageModelV3, "doStream"> {
  const model = isSdkModel(given) ? given : given.languageModel(modelId as never);
  if (!isSdkModel(model)) throw new AttemptFailure("The provider's languageModel() gave no model of the AI SDK.");
  const problem = versionProblem(model);
  if (problem) throw new AttemptFailure(problem);
  return {
    async doStream({ abortSignal, ...asked }) {
      const options = withIntegersAsText(asked);
      // The Responses API is strict unless told otherwise, and then makes every optional argument required.
      const strictness = /responses$/.test(model.provider) && { strict: false };
      const tools = options.tools?.length ? options.tools.map((tool) => ({ ...tool, ...strictness })) : undefined;
      const { stream } = await (model as LanguageModelV3).doStream({ ...options, tools, abortSignal });
      const isV2 = model.specificationVersion === "v2";
      const parts = new TransformStream<unknown, LanguageModelV3StreamPart>({
        transform(part, out) {
          out.enqueue(isV2 ? fromV2(part as LanguageModelV2StreamPart) : (part as LanguageModelV3StreamPart));
        },
      });
      // The signal ends the stream even if the package does not watch it.
      return { stream: stream.pipeThrough(parts, { signal: abortSignal }) };
    },
  };
}

/**
 * Which key a package uses is not known, and AWS quotes a session's token when it refuses a signature. A variable's name
 * is only a hint, so this is for errors, and would garble an answer.
 */
export function withoutKeys(text: string, env: Environment): string {
  const forms = new Forms();
  for (const [name, value = ""] of Object.entries(env)) {
    if (/KEY|TOKEN|SECRET|PASSWORD/i.test(name) && value.trim().length >= SHORTEST_SECRET) forms.add(value.trim());
  }
  return forms.redact(text);
}

function fromV2(part: LanguageModelV2StreamPart): LanguageModelV3StreamPart {
  if (part.type !== "finish") return part as LanguageModelV3StreamPart;
  const { finishReason, usage, providerMetadata } = part;
  // In v2, the packages of Anthropic and Bedrock leave what is cached out of the input's count.
  const { anthropic, bedrock } = providerMetadata ?? {};
  const cacheWrite = Number(anthropic?.cacheCreationInputTokens ?? Object(bedrock?.usage).cacheWriteInputTokens ?? 0);
  const cacheRead = usage.cachedInputTokens ?? 0;
  const total = (usage.inputTokens ?? 0) + (anthropic || bedrock ? cacheRead + cacheWrite : 0);
  return {
    type: "finish",
    finishReason: { unified: finishReason === "unknown" ? "other" : finishReason, raw: finishReason },
    usage: {
      inputTokens: { total, noCache: undefined, cacheRead, cacheWrite },
      outputTokens: { total: usage.outputTokens, text: undefined, reasoning: usage.reasoningTokens },
    },
  };
}
