// Two agents whose loops are plugins. Try: npx onceover run --agent python "Refund order 1042"
import { appendFile } from "node:fs/promises";

const agentOn = (id) => ({
  runner: { id },
  runner_config: { [id]: { model: "demo:desk" } },
  allowed_tools: ["refund"],
});

export default {
  plugins: ["."],
  agents: {
    python: agentOn("plugin:example/python-loop/loop"),
    "ai-sdk": agentOn("plugin:example/ai-sdk-loop/loop"),
  },
  tools: [
    {
      name: "refund",
      description: "Refund an order.",
      input_schema: { type: "object", properties: { order_id: { type: "string" } }, required: ["order_id"] },
      preview: ({ order_id }) => `Refund order ${order_id}`,
      async execute({ order_id }) {
        await appendFile("refunds.log", `${order_id}\n`);
        return `Refunded order ${order_id}.`;
      },
    },
  ],
  providers: {
    // Stands in for a model, so that no key is needed.
    demo: {
      type: "scripted",
      script(messages) {
        const { role, content } = messages.at(-1);
        const [order_id] = /\d+/.exec(content) ?? [];
        if (role === "tool") return { text: `(Scripted model) I was told: ${content}` };
        return order_id ? { tool_calls: [{ name: "refund", args: { order_id } }] } : { text: "Which order?" };
      },
    },
  },
};
