import { createGoogleGenerativeAI } from "@ai-sdk/google";
import type { LanguageModelV3, LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import { type EventSourceMessage, EventSourceParserStream } from "eventsource-parser/stream";
import { type Json, parseJson, stringifyJson } from "../../../lib/json.js";
import type { Settings } from "./dialects.js";
import { streamedError } from "./failures.js";

type GeminiChunk = { error?: Json; candidates?: { content?: { parts?: { functionCall?: { args?: Json } }[] } }[] };

export function openGemini(modelId: string, settings: Settings): Pick<LanguageModelV3, "doStream"> {
  return {
    doStream({ tools = [], ...options }) {
      const fetch = geminiFetch(
        settings.fetch,
        tools.filter((tool) => tool.type === "function"),
      );
      return createGoogleGenerativeAI({ ...settings, fetch, generateId: () => "" })(modelId).doStream(options);
    },
  };
}

/** Makes up for what the Google package loses, on the way out and on the way back. */
function geminiFetch(send: typeof fetch, tools: LanguageModelV3FunctionTool[]): typeof fetch {
  return async (url, init) => {
    const response = await send(url, { ...init, body: withTools(String(init?.body), tools) });
    if (!response.ok || !response.body) return response;
    const events = response.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .pipeThrough(
        new TransformStream<EventSourceMessage, string>({
          transform: ({ data }, out) => out.enqueue(`data: ${withArgumentsAsText(data).replaceAll("\n", " ")}\n\n`),
        }),
      );
    return new Response(events.pipeThrough(new TextEncoderStream()), response);
  };
}

/** The package turns schemas into an OpenAPI subset, and throws on many valid ones. Gemini takes JSON Schema itself. */
function withTools(body: string, tools: LanguageModelV3FunctionTool[]): string {
  if (tools.length === 0) return body;
  const functionDeclarations = tools.map(({ name, description = "", inputSchema }) => ({
    name,
    description,
    parametersJsonSchema: inputSchema,
  }));
  return JSON.stringify({ ...JSON.parse(body), tools: [{ functionDeclarations }] });
}

/** The package would round big integers, but it leaves alone arguments that come as JSON text. */
function withArgumentsAsText(data: string): string {
  if (!/"(functionCall|error)"/.test(data)) return data;
  const chunk = parseJson(data) as GeminiChunk;
  // The package would take it for an empty chunk.
  if (chunk.error) throw streamedError(chunk.error);
  for (const { functionCall } of chunk.candidates?.[0]?.content?.parts ?? []) {
    if (functionCall?.args && typeof functionCall.args === "object")
      functionCall.args = stringifyJson(functionCall.args);
  }
  return stringifyJson(chunk);
}
