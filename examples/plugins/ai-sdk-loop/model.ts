import type { LanguageModelV3, LanguageModelV3Message } from "@ai-sdk/provider";
import type { ModelAnswer, Run } from "onceover/plugin";

type Message = ModelAnswer["message"];

/** An AI SDK model for text and tool calls, whose replies the host records and counts against budgets. */
export function hostModel(run: Run): LanguageModelV3 {
  let steps = 0;
  // A provider's ids may repeat, so each call is known by its place. That is also its key.
  const calls = new Map<string, { reply: Message; id: string }>();

  function toHost({ role, content }: LanguageModelV3Message): Message[] {
    if (role === "system") return [{ role, content }];
    if (role === "tool") {
      return content.flatMap((part) => {
        if (part.type !== "tool-result") return [];
        const { toolCallId, toolName: name, output } = part;
        const content = "value" in output ? String(output.value) : "";
        return { role, name, content, tool_call_id: calls.get(toolCallId)?.id, is_error: output.type !== "text" };
      });
    }
    const [callId = ""] = content.flatMap((part) => (part.type === "tool-call" ? part.toolCallId : []));
    const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
    // The reply as it came, with any signed reasoning.
    return [calls.get(callId)?.reply ?? { role, content: text }];
  }

  return {
    specificationVersion: "v3",
    provider: "onceover",
    modelId: String(run.context.config.model),
    supportedUrls: {},
    doStream: () => Promise.reject(new Error("This model serves generateText, and not streamText.")),
    async doGenerate({ prompt, tools = [] }) {
      const key = `step/${steps++}`;
      const request = { messages: prompt.flatMap(toHost), tools: tools.map(({ name }) => name), stream: true };
      const { message: reply, usage } = await run.invokeModel(key, request);
      const toolCalls = (reply.tool_calls ?? []).map(({ id, name, args }, index) => {
        const toolCallId = `${key}/call/${index}`;
        calls.set(toolCallId, { reply, id });
        return { type: "tool-call" as const, toolCallId, toolName: name, input: JSON.stringify(args) };
      });
      return {
        content: [{ type: "text", text: reply.content }, ...toolCalls],
        finishReason: { unified: toolCalls.length > 0 ? "tool-calls" : "stop", raw: undefined },
        usage: {
          inputTokens: { total: usage.input_tokens, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
          outputTokens: { total: usage.output_tokens, text: undefined, reasoning: undefined },
        },
        warnings: [],
      };
    },
  };
}
