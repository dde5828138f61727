import { fromAiSdkTools, type OnceoverOptions } from "onceover";
import { findOrder } from "./orders";
import { script } from "./scripted-model";
import { tools } from "./tools";

export const config: OnceoverOptions = {
  data: "./.onceover",
  base_path: "/onceover",
  providers: { demo: { type: "scripted", script } },
  agents: {
    support: {
      model: process.env.MODEL || "demo:scripted",
      instructions: "You help a shop's customers with their orders. Be brief, and write plain text.",
      tools: ["getOrder", "refund"],
    },
  },
  tools: fromAiSdkTools(tools, {
    getOrder: { side_effect: "read" },
    refund: {
      target_key_fields: ["orderId"],
      async preview({ orderId, amount }, { actor }) {
        const { item, paid, refunded } = await findOrder(actor.id, orderId);
        return `Refund $${amount} for ${item}, of $${paid - refunded} left to refund`;
      },
    },
  }),
  policy: {
    rules: [
      { tool: "refund", when: "args.amount <= 100", then: "ask", approvers: ["requester"], reason: "Please confirm." },
      { tool: "refund", when: "args.amount > 100", then: "ask", reason: "The shop approves refunds over $100." },
    ],
  },
};
