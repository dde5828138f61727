import type { LanguageModelV3CallOptions, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { type Ambient, type Environment, SHORTEST_SECRET } from "../../../core/model/ambient.js";
import { streamOf } from "../../../lib/redaction.js";
import { PROFILES, saysTooLong } from "../profiles.js";
import {
  type Answer,
  type Attempt,
  AttemptFailure,
  type ModelLimits,
  type SdkProvider,
  unlessAborted,
} from "../providers.js";
import { assistantMessage } from "../tool-calls.js";
import { Bounds } from "./bounds.js";
import { type Collected, collect, partsToReturn, stateToStore } from "./collect.js";
import { BLAMES_CACHE, knownConcessions, type Lessons, nextConcession } from "./concessions.js";
import { PACKAGES } from "./dialects.js";
import { failureOf } from "./failures.js";
import { openOwnModel, withoutKeys } from "./own-model.js";
import { callOptions, type Wording, withSourceArgument } from "./request.js";
import { answerFilter } from "./thinking.js";
import { WireTools } from "./wire-tools.js";
import { restoreIntegers } from "./wire-values.js";

const BAD_REQUEST = [400, 422];
const WANTS_THINKING_BLOCK = /redacted_thinking|thinking block/;

type Setting = { ambient: Ambient; limits: ModelLimits; env: Environment };

/** Asks a provider through its AI SDK package. Nothing outside this folder knows of the SDK. */
export function sdkAttempt(provider: SdkProvider, { ambient, limits, env }: Setting, lessons: Lessons): Attempt {
  const { name, type } = provider;
  const { api_key: apiKey = "", base_url = "" } = provider.type === "ai-sdk" ? {} : provider;
  const profile = PROFILES[type];
  const issuer = `${type}:${name}`;
  const warned = new Set<string>();
  // A key from the environment is no secret of the config's, and providers quote a key that they refuse.
  const redact = (text: string) =>
    ambient.redact(apiKey.length < SHORTEST_SECRET ? text : text.replaceAll(apiKey, "[redacted]"));
  const redactCause = type === "ai-sdk" ? (text: string) => redact(withoutKeys(text, env)) : redact;

  function warnOnce(model: string, warning: object): void {
    const text = redact(JSON.stringify(warning));
    if (warned.has(model + text)) return;
    warned.add(model + text);
    ambient.log.warn({ model, warning: text }, "A provider package changed or ignored part of a request");
  }

  function open({ modelId, concessions }: Wording, bounds: Bounds, onSend: () => void) {
    if (provider.type === "ai-sdk") return openOwnModel(provider.provider, modelId);
    // The packages add their path to the very end, where Azure's address has its `api-version`.
    const [baseURL = "", query] = base_url.split(/\?(.+)/);
    const send: typeof fetch = async (path, init) => {
      onSend();
      const url = query ? `${path}${String(path).includes("?") ? "&" : "?"}${query}` : path;
      return bounds.watch(await (provider.fetch ?? fetch)(url, { ...init, body: restoreIntegers(String(init?.body)) }));
    };
    const includeUsage = !concessions.has("no stream_options");
    const settings = { baseURL, apiKey, headers: provider.headers, fetch: send, includeUsage };
    return PACKAGES[provider.type].open(modelId, settings);
  }

  async function stream(wording: Wording, asked: LanguageModelV3CallOptions): Promise<Collected> {
    const { modelId, request } = wording;
    request.signal.throwIfAborted();
    const connectionEnd = new AbortController();
    const hangUp = () => connectionEnd.abort();
    request.signal.addEventListener("abort", hangUp);
    const bounds = new Bounds(limits, ambient.clock, (failure) => connectionEnd.abort(failure), type !== "ai-sdk");
    let wasSent = false;
    const deltas = streamOf(ambient.redact);
    const answerIn = profile.has_think_tags ? answerFilter() : (piece: string) => piece;
    let streamedLength = 0;
    const show = (text: string) => {
      streamedLength += text.length;
      request.onDelta(text);
    };
    const onPart = (part: LanguageModelV3StreamPart) => {
      bounds.count(part);
      if (part.type === "text-delta") show(redact(deltas.push(answerIn(part.delta))));
      if (part.type === "finish") show(redact(deltas.end()));
      if (part.type === "stream-start") for (const warning of part.warnings) warnOnce(`${name}:${modelId}`, warning);
    };
    try {
      const model = await open(wording, bounds, () => {
        wasSent = true;
      });
      const { signal } = connectionEnd;
      const result = await unlessAborted(Promise.resolve(model.doStream({ ...asked, abortSignal: signal })), signal);
      wasSent = true;
      const collected = await collect(result.stream, { type, asked, onPart, redact });
      // Reasoning with no opening tag is known only afterwards, and so is an answer that only began like a tag.
      if (profile.has_think_tags && streamedLength !== collected.text.length) {
        request.onReset();
        request.onDelta(collected.text);
      }
      return collected;
    } catch (error) {
      const { message, traits } = failureOf(connectionEnd.signal.reason ?? error, wasSent, ambient.clock.now());
      throw new AttemptFailure(redactCause(message), traits);
    } finally {
      bounds.stop();
      request.signal.removeEventListener("abort", hangUp);
      hangUp();
    }
  }

  function answerOf({ text, calls, parts, ...usage }: Collected, wording: Wording, isFreshStart: boolean): Answer {
    const { request, tools } = wording;
    const written = calls.map((call) => withSourceArgument(call, request.tools));
    const message = assistantMessage(text, written, request);
    message.tool_calls &&= message.tool_calls.map((call) => tools.realCall(call));
    const provider_state = stateToStore(issuer, parts, isFreshStart);
    return { message: provider_state ? { ...message, provider_state } : message, ...usage };
  }

  /** Another way to put a request that was refused, if one may get through. */
  function reworded(wording: Wording, asked: LanguageModelV3CallOptions, refusal: AttemptFailure): Wording | undefined {
    const { modelId, request, tools, concessions, partsByPosition } = wording;
    const { message, traits } = refusal;
    if (saysTooLong(message, traits.status)) return undefined;
    const fields = { model: `${name}:${modelId}`, cause: message };
    const isBadRequest = BAD_REQUEST.includes(traits.status ?? 0);
    // A package may refuse a schema itself, and llama.cpp does so with a 500. Bedrock refuses a cache with a 403.
    const mayBeOurs =
      isBadRequest ||
      (traits.status === 403 && BLAMES_CACHE.test(message)) ||
      (!traits.tokens && (traits.status === 500 || !(traits.status || traits.retryable)));
    const concession = mayBeOurs && nextConcession(message, request.params, tools, concessions);
    if (concession) {
      ambient.log.warn(fields, `A model refused a request. Trying again with ${concession}`);
      return { ...wording, concessions: new Set([...concessions, concession]) };
    }
    if (!isBadRequest || !partsByPosition) return undefined;
    // Providers word a refused signature in many ways, so any bad request earns one try without the extras.
    if (partsByPosition.size === 0 && !asked.responseFormat && !WANTS_THINKING_BLOCK.test(message)) return undefined;
    ambient.log.warn(fields, "A model refused a request. Trying once without saved reasoning and JSON mode");
    return { ...wording, partsByPosition: undefined };
  }

  return async (modelId, request) => {
    const lesson = `${issuer} ${base_url} ${modelId}`;
    const concessions = lessons.get(lesson) ?? knownConcessions(provider, modelId);
    const partsByPosition = partsToReturn(issuer, request.messages);
    let wording: Wording = { modelId, request, tools: new WireTools(request, profile), concessions, partsByPosition };
    for (;;) {
      const asked = callOptions(provider, wording);
      try {
        const collected = await stream(wording, asked);
        // Loosening every schema would also hurt the agents whose tools are not at fault.
        lessons.set(lesson, new Set([...wording.concessions].filter((one) => one !== "loose schemas")));
        return answerOf(collected, wording, !wording.partsByPosition && partsByPosition.size > 0);
      } catch (error) {
        const next = error instanceof AttemptFailure && reworded(wording, asked, error);
        if (!next) throw error;
        wording = next;
        request.onReset();
      }
    }
  };
}
