// A floor: the AI SDK's loop, with its messages in an array and nothing stored.
import { generateText, jsonSchema, stepCountIs } from "ai";
import { ORDER_SCHEMA, opening } from "../work.mjs";
import { languageModel } from "./language-model.mjs";

export function open({ receiver, tool, maxSteps = 10 }) {
  const order = { inputSchema: jsonSchema(ORDER_SCHEMA), needsApproval: tool !== "allowed", execute: receiver.execute };
  const settings = { model: languageModel, tools: { order }, stopWhen: stepCountIs(maxSteps) };

  async function generate(messages) {
    const { text, content, response } = await generateText({ ...settings, messages });
    return { text, content, messages: [...messages, ...response.messages] };
  }
  return {
    start: (job) => generate([opening(job)]),
    turn: (job, earlier) => generate([...(earlier?.messages ?? []), opening(job)]),
    pending({ content }) {
      const { approvalId, toolCall } = content.find(({ type }) => type === "tool-approval-request");
      return { approvalId, args: toolCall.input };
    },
    approve: ({ messages }, { approvalId }) =>
      generate([
        ...messages,
        { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] },
      ]),
    answer: ({ text }) => text,
    durability: () => "none: nothing is stored",
    storedBytes: () => 0,
    close() {},
  };
}
