/** Stands in for a model, so that the example needs no key. */
function script(messages) {
  const [first, last] = [messages[0].content, messages.at(-1).content];
  const [, amount, order_id] = last.match(/\$(\d+).*order (\w+)/i) ?? [];
  if (first.startsWith("Classify")) return { text: /refund/i.test(last) ? "refund" : "question" };
  if (last.startsWith("Find the order")) return { text: JSON.stringify({ order_id, amount: Number(amount) }) };
  return { text: "We are open from 9 to 5." };
}

export default {
  providers: { demo: { type: "scripted", script } },
  tools: [
    {
      name: "refund",
      input_schema: {
        type: "object",
        properties: { order_id: { type: "string" }, amount: { type: "number", exclusiveMinimum: 0 } },
        required: ["order_id", "amount"],
      },
      target_key_fields: ["order_id"],
      execute: ({ order_id }) => ({ id: `re_${order_id}` }),
    },
  ],
  workflows: ["triage.yaml"],
  // The order system, which gets the webhook.
  allowed_hosts: ["127.0.0.1:4681"],
  policy: {
    rules: [
      { id: "two-in-finance", tool: "refund", then: "ask", approvers: ["group:finance"], quorum: 2 },
      { tool: "webhook_out", then: "allow" },
    ],
  },
};
