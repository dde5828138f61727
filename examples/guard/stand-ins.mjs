// A shop, and for each framework a model that needs no key. It asks for one refund, and then repeats what it was told.

import { setTimeout } from "node:timers/promises";
import { createClient } from "onceover/client";

const args = { order_id: "1042", amount: 40 };
const id = `call_${crypto.randomUUID()}`;

export function refundOrder({ order_id, amount }) {
  console.log(`The shop paid $${amount}.`);
  return `Refunded $${amount} of order ${order_id}.`;
}

/** Stands in for whatever wakes your app, such as a webhook. */
export async function decided(approvalIds) {
  const { approvals } = createClient({ url: process.env.ONCEOVER_URL, api_key: process.env.ONCEOVER_API_KEY });
  for (const one of approvalIds) while ((await approvals.get(one)).status === "pending") await setTimeout(500);
}

export async function langChainModel() {
  const { BaseChatModel } = await import("@langchain/core/language_models/chat_models");
  const { AIMessage } = await import("@langchain/core/messages");
  class StandIn extends BaseChatModel {
    _llmType() {
      return "stand-in";
    }
    bindTools() {
      return this;
    }
    async _generate(messages) {
      const { type, content } = messages.at(-1);
      const reply = type === "tool" ? { content } : { content: "", tool_calls: [{ id, name: "refund", args }] };
      return { generations: [{ text: reply.content, message: new AIMessage(reply) }] };
    }
  }
  return new StandIn({});
}

export async function aiSdkModel() {
  const { MockLanguageModelV3 } = await import("ai/test");
  const call = { type: "tool-call", toolCallId: id, toolName: "refund", input: JSON.stringify(args) };
  return new MockLanguageModelV3({
    async doGenerate({ prompt }) {
      const text = prompt.at(-1).content.at(-1).output?.value;
      return {
        content: [text ? { type: "text", text } : call],
        finishReason: { unified: text ? "stop" : "tool-calls" },
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    },
  });
}

export async function agentsModel() {
  const { setTracingDisabled } = await import("@openai/agents");
  const { assistantMessage, functionCall, modelResponder, ScriptedModel } = await import("@openai/agents/testing");
  setTracingDisabled(true);
  return new ScriptedModel([
    [functionCall("refund", args, { callId: id })],
    modelResponder(({ request }) => [assistantMessage(request.input.at(-1).output.text)]),
  ]);
}
