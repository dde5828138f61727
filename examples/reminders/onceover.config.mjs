const invoices = Array.from({ length: 500 }, (_, index) => ({
  number: 1001 + index,
  email: `customer${index + 1}@example.com`,
  amount: 20 + (index % 80),
}));

/** Stands in for a model, so that the example needs no key. */
function script(messages) {
  const { content } = messages.at(-1);
  const { number, email, amount } = JSON.parse(content.slice(content.indexOf("{")));
  return { text: JSON.stringify({ to: email, text: `Invoice ${number}, for $${amount}, is overdue.` }) };
}

/** Stands in for a mail server. */
export const outbox = [];

export default {
  providers: { demo: { type: "scripted", script } },
  tools: [
    { name: "overdue_invoices", side_effect: "read", execute: () => invoices },
    {
      name: "send_email",
      input_schema: {
        type: "object",
        properties: { to: { type: "string" }, text: { type: "string" } },
        required: ["to", "text"],
      },
      execute(email) {
        outbox.push(email);
        return email.to;
      },
    },
  ],
  workflows: ["reminders.yaml"],
  policy: { on_expiry: "reject", approval_timeout_seconds: 20 * 3600 },
};
