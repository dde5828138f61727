import { model } from "../work.mjs";

const USAGE = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };

/** The instant model in the AI SDK's form, which Mastra's agent takes too. The SDK's own mock keeps every request. */
export const languageModel = {
  specificationVersion: "v3",
  provider: "instant",
  modelId: "model",
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const messages = prompt.filter(({ role }) => role !== "system");
    const { text, tool_calls: [call] = [] } = model(messages.with(0, { content: messages[0].content[0].text }));
    const part = call
      ? { type: "tool-call", toolCallId: call.id, toolName: call.name, input: JSON.stringify(call.args) }
      : { type: "text", text };
    return { content: [part], finishReason: { unified: call ? "tool-calls" : "stop" }, usage: USAGE, warnings: [] };
  },
};
