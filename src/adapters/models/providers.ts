import { z } from "zod";
import type { Limits } from "../../core/model/limits.js";
import type { ModelReply, ModelRequest, Script, Tokens } from "../../core/model/message.js";
import { OnceoverError } from "../../lib/errors.js";
import { functionSchema, httpUrlSchema, textMapSchema } from "../../lib/schemas.js";

const connectionShape = {
  api_key: z
    .string()
    .optional()
    .describe(
      "Without it, a vendor's usual variable is read, but never for a provider with both another name and a base_url.",
    ),
  headers: textMapSchema.optional().describe("Sent with each request."),
};

/** A model of the AI SDK, as far as a config's check looks at it. */
export interface SdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<unknown>;
}
/** A provider of the AI SDK, or one of its models. */
export type SdkObject = SdkModel | { languageModel(modelId: never): unknown };

export const isSdkModel = (value: unknown): value is SdkModel => typeof Object(value).doStream === "function";
const isSdkObject = (value: unknown): value is SdkObject =>
  isSdkModel(value) || typeof Object(value).languageModel === "function";

/** Why Onceover cannot call this model, if it cannot. */
export function versionProblem({ specificationVersion }: SdkModel): string | undefined {
  if (["v2", "v3", "v4"].includes(specificationVersion)) return undefined;
  return `The model has the AI SDK's interface ${specificationVersion}. Use a version of its package that has v2, v3 or v4.`;
}

const sdkObjectSchema = z
  .custom<SdkObject>(isSdkObject, "expected a provider or a language model of the AI SDK")
  .superRefine((given, context) => {
    const message = isSdkModel(given) && versionProblem(given);
    if (message) context.addIssue({ code: "custom", message });
  });

const entrySchema = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.enum(["openai", "anthropic", "google"]),
    base_url: httpUrlSchema.optional().describe("In place of the vendor's address."),
    ...connectionShape,
  }),
  z.strictObject({
    type: z.literal("openai-compatible"),
    base_url: httpUrlSchema.describe("The address of a Chat Completions server."),
    ...connectionShape,
  }),
  z.strictObject({
    type: z.literal("ai-sdk"),
    provider: sdkObjectSchema.describe("A provider or a model of the AI SDK. It may also stand for the whole entry."),
  }),
  z.strictObject({
    type: z.literal("scripted"),
    script: functionSchema<Script>().describe("Takes the messages, and returns the model's reply."),
  }),
]);

export const providerSchema = z.preprocess(
  (given: z.input<typeof entrySchema> | SdkObject) =>
    isSdkObject(given) ? { type: "ai-sdk", provider: given } : given,
  entrySchema,
);
export type ProviderConfig = z.output<typeof providerSchema>;

export const BUILT_IN_PROVIDERS: readonly string[] = ["openai", "anthropic", "google", "fake"];

/** The first variable that is set gives the key. */
export const PROVIDER_KEY_VARIABLES: Readonly<Record<string, readonly string[]>> = {
  openai: ["OPENAI_API_KEY"],
  anthropic: ["ANTHROPIC_API_KEY"],
  google: ["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
};

// Always handed to the packages, which would otherwise read `process.env` behind our back.
export const BASE_URLS = {
  openai: { usual: "https://api.openai.com/v1", variable: "OPENAI_BASE_URL" },
  anthropic: { usual: "https://api.anthropic.com/v1", variable: "ANTHROPIC_BASE_URL" },
  google: { usual: "https://generativelanguage.googleapis.com/v1beta", variable: undefined },
};
export type Vendor = keyof typeof BASE_URLS;

/** All that it takes to reach a provider over HTTP. */
export interface Connection {
  name: string;
  type: Vendor | "openai-compatible";
  base_url: string;
  api_key?: string;
  headers?: Record<string, string>;
  /** In place of the global one. */
  fetch?: typeof fetch;
}

/** A provider that is asked through an AI SDK package: one of ours, or the config's own. */
export type SdkProvider = Connection | { name: string; type: "ai-sdk"; provider: SdkObject };

export function usualUrlOf(type: Connection["type"]): string {
  if (type === "openai-compatible") throw new AttemptFailure("The provider has no base_url.");
  return BASE_URLS[type].usual;
}

export type ModelLimits = Pick<Limits, "model_reply_bytes" | "model_call_seconds">;

export type Answer = Omit<ModelReply, "model">;

/** One try at one model, named without its provider. */
export type Attempt = (modelId: string, request: ModelRequest) => Answer | Promise<Answer>;

interface FailureTraits {
  /** Default false. Whether the same request may succeed later. */
  retryable?: boolean;
  /** The provider is up, so a run does not wait for it once its attempts are spent. */
  isUp?: boolean;
  status?: number;
  retryAfterMs?: number;
  /** What the provider says that it used. */
  tokens?: Tokens;
}

/** Why one try gave no answer. The message may hold secrets until it is redacted. */
export class AttemptFailure extends Error {
  override readonly name = "AttemptFailure";
  readonly traits: FailureTraits;

  constructor(message: string, traits: FailureTraits = {}) {
    super(message);
    this.traits = traits;
  }
}

/** Whether no model answered, and a shorter request might have got an answer. */
export function isRefusedForLength(error: unknown): boolean {
  return error instanceof OnceoverError && error.code === "model_error" && error.details.too_long === true;
}

/** A script, or a package that is still loading, does not watch the signal. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener("abort", onAbort, { once: true });
    work.finally(() => signal.removeEventListener("abort", onAbort)).then(resolve, reject);
  });
}
