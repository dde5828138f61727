import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { Ambient, Environment } from "../../core/model/ambient.js";
import {
  EXAMPLE_MODEL,
  type Message,
  type MessageRecord,
  ModelOutage,
  type ModelReply,
  type ModelRequest,
  type Models,
  publicMessage,
  type Script,
} from "../../core/model/message.js";
import { sleep } from "../../lib/clock.js";
import { messageOf, OnceoverError } from "../../lib/errors.js";
import { stringifyJson } from "../../lib/json.js";
import { keptIn } from "../../lib/once-per.js";
import { check, formatProblem, quote, suggest } from "../../lib/problems.js";
import { withMendedCalls } from "./mend.js";
import { saysTooLong } from "./profiles.js";
import {
  type Answer,
  type Attempt,
  AttemptFailure,
  BASE_URLS,
  BUILT_IN_PROVIDERS,
  type Connection,
  type ModelLimits,
  PROVIDER_KEY_VARIABLES,
  type ProviderConfig,
  type SdkProvider,
  unlessAborted,
  type Vendor,
} from "./providers.js";
import type { Lessons } from "./sdk/concessions.js";
import { assistantMessage } from "./tool-calls.js";

const ATTEMPTS_PER_MODEL = 4;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_RETRY_AFTER_MS = 60_000;
const LONGEST_CAUSE = 1000;
const MOST_LESSONS = 100;

interface ModelsOptions {
  providers: Record<string, ProviderConfig>;
  env: Environment;
  ambient: Ambient;
  limits: ModelLimits;
  /** A provider that was defined through the API, as it is now. It gives no promise for a name that cannot be one. */
  stored?(name: string): Promise<Connection | undefined> | undefined;
}

type Failure = { model: string; status: number | null; cause: string; attempts: number };
/** `readyAtMs` is there if the failure may pass. */
type GivenUp = { failure: Failure; readyAtMs?: number };

export function createModels({ providers, env, ambient, limits, stored }: ModelsOptions): Models {
  const attemptByProvider = new Map<string, Attempt>();
  const lessons: Lessons = new LRUCache({ max: MOST_LESSONS });

  function openProvider(name: string): Attempt {
    const provider = findProvider(name, providers, env);
    if (provider.type === "fake") return fakeAttempt;
    if (provider.type === "scripted") return scriptedAttempt(provider.script, ambient);
    return connect(provider);
  }

  function connect(provider: SdkProvider): Attempt {
    const loading = import("./sdk/adapter.js").then(({ sdkAttempt }) =>
      sdkAttempt(provider, { ambient, limits, env }, lessons),
    );
    return async (modelId, request) => (await loading)(modelId, request);
  }

  function attempt(model: string, request: ModelRequest): Answer | Promise<Answer> {
    const colon = model.indexOf(":");
    if (colon < 1) throw new AttemptFailure(`Expected provider:model, such as "${EXAMPLE_MODEL}".`);
    const name = model.slice(0, colon);
    const configured = () => keptIn(attemptByProvider, name, openProvider);
    const ask = (found?: Connection) => (found ? connect(found) : configured())(model.slice(colon + 1), request);
    const finding = stored?.(name);
    const answer = finding ? finding.then(ask) : ask();
    return answer instanceof Promise ? unlessAborted(answer, request.signal) : answer;
  }

  async function askWithRetries(model: string, request: ModelRequest): Promise<ModelReply | GivenUp> {
    for (let attempts = 1; ; attempts++) {
      request.signal.throwIfAborted();
      const startedAtMs = ambient.clock.now();
      try {
        const reply = { model, ...(await attempt(model, request)) };
        if (reply.message.tool_calls) reply.message = await withMendedCalls(reply.message, request);
        for (const observer of ambient.observers) observer.onModelCall?.({ model, request, startedAtMs, reply });
        return reply;
      } catch (error) {
        request.signal.throwIfAborted();
        request.onReset();
        const traits = error instanceof AttemptFailure ? error.traits : {};
        const { retryable, isUp, status = null, retryAfterMs = 0, tokens } = traits;
        if (tokens && tokens.input_tokens + tokens.output_tokens > 0) request.onWaste?.(model, tokens);
        const isTooFarOff = retryable && retryAfterMs > LONGEST_RETRY_AFTER_MS;
        const note = isTooFarOff ? ` (The provider asks for a wait of ${Math.ceil(retryAfterMs / 1000)} s.)` : "";
        // Redacted before it is cut, so that no half of a secret is left.
        const cause = ambient.redact(messageOf(error)).slice(0, LONGEST_CAUSE) + note;
        const failure = { model, status, cause, attempts };
        for (const observer of ambient.observers) observer.onModelCall?.({ model, request, startedAtMs, failure });
        ambient.log.warn({ run_id: request.run.id, ...failure }, "A model call failed");
        if (!retryable || saysTooLong(cause, status)) return { failure };
        if (isTooFarOff || attempts >= (request.attempts ?? ATTEMPTS_PER_MODEL)) {
          if (isUp) return { failure };
          return { failure, readyAtMs: ambient.clock.now() + Math.max(Math.ceil(retryAfterMs), 0) };
        }
        await sleep(ambient.clock, pauseMs(attempts, retryAfterMs, ambient.random()), request.signal);
      }
    }
  }

  return {
    async ask(request) {
      const resettable = resettingOnlyAfterDeltas(request);
      const failures: Failure[] = [];
      const readyAtMs = new Map<string, number>();
      for (const model of request.models) {
        const outcome = await askWithRetries(model, resettable);
        if ("message" in outcome) return outcome;
        failures.push(outcome.failure);
        if (outcome.readyAtMs !== undefined) readyAtMs.set(model, outcome.readyAtMs);
      }
      const message = failures.map(describe).join("\n") || "No model was named.";
      const too_long = failures.some(({ cause, status }) => saysTooLong(cause, status));
      const details = { failures, ...(too_long && { too_long }) };
      if (readyAtMs.size > 0) throw new ModelOutage(message, details, readyAtMs);
      throw new OnceoverError("model_error", message, details);
    },
  };
}

/** Jitter keeps runs that failed together from returning together. It never shortens the provider's own wait. */
function pauseMs(attempts: number, retryAfterMs: number, random: number): number {
  const halfBackoffMs = (FIRST_BACKOFF_MS * 2 ** (attempts - 1)) / 2;
  return Math.max(retryAfterMs, halfBackoffMs) + random * halfBackoffMs;
}

function describe({ model, status, cause, attempts }: Failure): string {
  const how = `${status === null ? "" : ` with HTTP ${status}`}${attempts > 1 ? ` after ${attempts} attempts` : ""}`;
  return `Model ${model} failed${how}: ${cause}`;
}

function resettingOnlyAfterDeltas(request: ModelRequest): ModelRequest {
  let hasStreamed = false;
  return {
    ...request,
    onDelta(text) {
      if (text === "" || request.signal.aborted) return;
      hasStreamed = true;
      request.onDelta(text);
    },
    onReset() {
      if (hasStreamed) request.onReset();
      hasStreamed = false;
    },
  };
}

type Provider = SdkProvider | Extract<ProviderConfig, { type: "scripted" }> | { type: "fake" };

export function findProvider(name: string, providers: Record<string, ProviderConfig>, env: Environment): Provider {
  const config = Object.hasOwn(providers, name) ? providers[name] : undefined;
  if (config?.type === "scripted") return config;
  if (config?.type === "openai-compatible" || config?.type === "ai-sdk") return { ...config, name };
  if (config) return connectionTo(name, config, env);
  if (name === "fake") return { type: "fake" };
  if (Object.hasOwn(BASE_URLS, name)) return connectionTo(name, { type: name as Vendor }, env);
  const known = new Set([...Object.keys(providers), ...BUILT_IN_PROVIDERS]);
  throw new AttemptFailure(`There is no provider named ${quote(name)}. ${suggest(name, known)}`);
}

function connectionTo(name: string, config: Extract<ProviderConfig, { type: Vendor }>, env: Environment): Connection {
  // A vendor's key is not sent to another host that only speaks its protocol.
  const isVendor = name === config.type || config.base_url === undefined;
  const variables = isVendor ? (PROVIDER_KEY_VARIABLES[config.type] ?? []) : [];
  const keys = [config.api_key, ...variables.map((variable) => env[variable])];
  const api_key = keys.map((key) => key?.trim()).find(Boolean);
  if (!api_key) {
    const places = [...variables, `providers.${name}.api_key in the config, beside "type: ${config.type}"`];
    throw new AttemptFailure(`There is no API key. Set ${places.join(" or ")}.`);
  }
  return { ...config, name, api_key, base_url: config.base_url ?? baseUrlOf(config.type, env) };
}

function baseUrlOf(vendor: Vendor, env: Environment): string {
  const { usual, variable } = BASE_URLS[vendor];
  const url = (variable && env[variable]?.trim()) || usual;
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url;
  throw new AttemptFailure(`${variable} is not an http:// or https:// URL. Correct it, or unset it.`);
}

const tokensSchema = z.int().nonnegative().optional();

const replySchema = z.strictObject({
  text: z.string().nullish(),
  tool_calls: z
    .array(z.strictObject({ id: z.string().nullish(), name: z.string(), args: z.unknown().optional() }))
    .nullish(),
  usage: z.strictObject({ input_tokens: tokensSchema, output_tokens: tokensSchema }).optional(),
});

const fakeAttempt: Attempt = (text, request) => {
  request.onDelta(text);
  return { message: { role: "assistant", content: text }, input_tokens: 0, output_tokens: 0 };
};

function scriptedAttempt(script: Script, ambient: Ambient): Attempt {
  return async (model, request) => {
    let reply: unknown;
    try {
      reply = await script(request.messages.map(withoutState), { model, tools: request.tools, signal: request.signal });
    } catch (error) {
      throw new AttemptFailure(messageOf(error), { retryable: Object(error).isRetryable === true });
    }
    const checked = check(replySchema, reply);
    if (!checked.ok) {
      const problems = checked.problems.map(formatProblem).join("; ");
      throw new AttemptFailure(`The script must return { text, tool_calls, usage }: ${problems}`);
    }
    const { text, tool_calls, usage } = checked.value;
    const calls = (tool_calls ?? []).map(({ id, name, args = "" }) => ({
      id: id ?? undefined,
      name,
      argsText: typeof args === "string" ? args : stringifyJson(args),
    }));
    const message = assistantMessage(ambient.redact(text ?? ""), calls, request);
    request.onDelta(message.content);
    return { message, input_tokens: usage?.input_tokens ?? 0, output_tokens: usage?.output_tokens ?? 0 };
  };
}

/** Messages are shared with the script, not copied, so that a long run stays cheap. */
function withoutState(message: MessageRecord): Message {
  return message.provider_state === undefined ? message : publicMessage(message);
}
