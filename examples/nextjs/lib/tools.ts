import { tool } from "ai";
import type { ToolContext } from "onceover";
import { z } from "zod";
import { findOrder, refundOrder } from "./orders";

/** The customer comes from the session, never from what the model writes. */
const customerOf = (context: unknown) => (context as ToolContext).actor.id;

export const tools = {
  getOrder: tool({
    description: "Look up one of the customer's orders.",
    inputSchema: z.object({ orderId: z.string() }),
    execute: ({ orderId }, { experimental_context }) => findOrder(customerOf(experimental_context), orderId),
  }),
  refund: tool({
    description: "Refund part or all of an order, in whole dollars.",
    inputSchema: z.object({ orderId: z.string(), amount: z.int().positive() }),
    needsApproval: true,
    async execute({ orderId, amount }, { experimental_context }) {
      await refundOrder(customerOf(experimental_context), orderId, amount);
      return `$${amount} is on its way back to your card.`;
    },
  }),
};
