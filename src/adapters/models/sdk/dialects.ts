import type {
  JSONObject,
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FunctionTool,
} from "@ai-sdk/provider";
import type { Connection, SdkProvider } from "../providers.js";

export interface Settings {
  baseURL: string;
  apiKey: string | undefined;
  headers: Record<string, string> | undefined;
  fetch: typeof fetch;
  includeUsage: boolean;
}

/** What sets one provider package apart from the others. */
interface Dialect {
  /** Where the package looks in `providerOptions`. */
  optionsKey: string;
  defaultOptions?: JSONObject;
  /** The tools as the package should get them, if that is not as they are. */
  declare?(tools: LanguageModelV3FunctionTool[]): LanguageModelV3FunctionTool[];
  takesGrammars?: true;
  /** Absent where JSON mode is strict about schemas, or not every server has it. */
  jsonMode?(schema: JSONObject): LanguageModelV3CallOptions["responseFormat"];
}

interface Package extends Dialect {
  /** Imports the package, on first use. */
  open(modelId: string, settings: Settings): Promise<Pick<LanguageModelV3, "doStream">>;
}

export const PACKAGES: Record<Connection["type"], Package> = {
  openai: {
    optionsKey: "openai",
    // With `store` off, the package asks reasoning models for their reasoning in encrypted form.
    defaultOptions: { store: false, strictJsonSchema: false },
    open: async (modelId, settings) => (await import("@ai-sdk/openai")).createOpenAI(settings).responses(modelId),
    // The Responses API is strict unless told otherwise, and then makes every optional argument required.
    declare: (tools) => tools.map((tool) => ({ ...tool, strict: false })),
    takesGrammars: true,
    jsonMode: (schema) => (schema.type === "object" ? { type: "json", schema } : undefined),
  },
  anthropic: {
    optionsKey: "anthropic",
    open: async (modelId, settings) => (await import("@ai-sdk/anthropic")).createAnthropic(settings)(modelId),
  },
  google: {
    optionsKey: "google",
    open: async (modelId, settings) => (await import("./gemini.js")).openGemini(modelId, settings),
    jsonMode: () => ({ type: "json" }),
  },
  "openai-compatible": {
    optionsKey: "openaiCompatible",
    async open(modelId, settings) {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({ ...settings, name: "openaiCompatible" })(modelId);
    },
  },
};

export const DIALECTS: Record<SdkProvider["type"], Dialect> = { ...PACKAGES, "ai-sdk": { optionsKey: "" } };
