import { readFileSync } from "node:fs";

const orders = Array.from({ length: 50 }, (_, index) => ({
  id: `A-${1001 + index}`,
  email: `customer${index + 1}@example.com`,
  total: 40 + 5 * (index % 17),
  days_late: index % 10,
}));

/** Stands in for a model, so that the example needs no key. It writes credit.py, and reports what that printed. */
function script(messages) {
  const { role, content } = messages.at(-1);
  if (role === "tool") {
    const { result, content: printed } = JSON.parse(content);
    return { text: result.ok ? printed[0].text : result.error.message };
  }
  const source = readFileSync(new URL("credit.py", import.meta.url), "utf8");
  return { tool_calls: [{ name: "exec", args: { source } }] };
}

/** Stands in for a payment system. */
export const credits = [];

const order_id = { type: "string" };

export default {
  providers: { demo: { type: "scripted", script } },
  tools: [
    {
      name: "list_orders",
      description: "Give the ids of this month's orders.",
      side_effect: "read",
      execute: () => orders.map(({ id }) => id),
    },
    {
      name: "get_order",
      description: "Give one order's id, email, total and days_late.",
      side_effect: "read",
      input_schema: { type: "object", properties: { order_id }, required: ["order_id"] },
      execute: (args) => orders.find(({ id }) => id === args.order_id),
    },
    {
      name: "credit",
      description: "Credit part of an order to its customer.",
      input_schema: {
        type: "object",
        properties: { order_id, amount: { type: "number" } },
        required: ["order_id", "amount"],
      },
      execute(credit) {
        credits.push(credit);
        return "credited";
      },
    },
  ],
  agents: {
    support: { model: "demo:model", tools: ["*"], tool_mode: "code", code_language: "python" },
  },
};
