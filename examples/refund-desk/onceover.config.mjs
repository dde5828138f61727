import { defineConfig, defineTool, ToolError } from "onceover";
import { z } from "zod";
import { model, script } from "./model.mjs";
import { openOrders } from "./orders.mjs";

const orders = openOrders(process.env.ORDERS_FILE ?? ".onceover/orders.db");

const orderId = z.string().regex(/^\d+$/).describe("The order's number, such as 1042.");
const dollars = (cents) => `$${(cents / 100).toFixed(2)}`;
const toCents = (amount) => Math.round(amount * 100);
const receipt = (refund) => ({ refund_id: refund.id, amount: refund.cents / 100 });

function describeOrder(id) {
  const order = orders.find(id);
  // A ToolError says that nothing changed. Any other throw from a write leaves that in doubt.
  if (!order) throw new ToolError(`There is no order ${id}.`);
  return { order_id: id, item: order.item, paid: order.paid_cents / 100, refunded: order.refunded_cents / 100 };
}

const getOrder = defineTool({
  name: "get_order",
  description: "Look up an order, with the dollars paid and refunded so far.",
  input_schema: z.strictObject({ order_id: orderId }),
  side_effect: "read",
  execute: ({ order_id }) => describeOrder(order_id),
});

const refund = defineTool({
  name: "refund",
  description: "Refund part or all of an order.",
  input_schema: z.strictObject({
    order_id: orderId,
    amount: z.number().positive().multipleOf(0.01).describe("In dollars."),
  }),
  side_effect: "write",

  // Two refunds of one order never overlap, even from different runs.
  target_key_fields: ["order_id"],

  // What the approver reads. If it has changed by the time of sending, they are asked again.
  preview({ order_id, amount }) {
    const { item, paid, refunded } = describeOrder(order_id);
    const soFar = `${dollars(toCents(paid))} paid, ${dollars(toCents(refunded))} refunded so far`;
    return `Refund ${dollars(toCents(amount))} on order ${order_id} (${item}: ${soFar})`;
  },

  // Facts for the rules below. They come from the shop, so the model cannot make them up.
  context: ({ order_id }) => describeOrder(order_id),

  // The key is the same for every attempt of one call. Stored with the refund, it lets `reconcile` find it.
  execute({ order_id, amount }, { idempotency_key }) {
    const made = orders.refund(order_id, toCents(amount), idempotency_key);
    if (!made) throw new ToolError(`Order ${order_id} does not have ${dollars(toCents(amount))} left to refund.`);
    return receipt(made);
  },

  // After a crash in the middle of `execute`, Onceover asks the shop instead of guessing.
  reconcile(_args, { idempotency_key }) {
    const made = orders.findRefund(idempotency_key);
    return made ? { happened: true, result: receipt(made) } : { happened: false };
  },

  // A refund that has not shown up after this long never will, so only then may it be sent again.
  settles_within_seconds: 2,

  // The call that reverses a refund. It is made only if someone asks for the undo, and takes the gate too.
  undo: ({ order_id }, made) =>
    made?.refund_id ? { tool: "cancel_refund", args: { order_id, refund_id: made.refund_id } } : null,
});

const cancelRefund = defineTool({
  name: "cancel_refund",
  description: "Cancel a refund before it is paid out.",
  input_schema: z.strictObject({ order_id: orderId, refund_id: z.int() }),
  preview: ({ order_id, refund_id }) =>
    `Cancel refund ${refund_id} of order ${order_id} (${describeOrder(order_id).item})`,
  execute({ order_id, refund_id }) {
    if (!orders.cancelRefund(order_id, refund_id))
      throw new ToolError(`Order ${order_id} has no open refund ${refund_id}.`);
    return describeOrder(order_id);
  },
});

const tellCustomer = defineTool({
  name: "tell_customer",
  description: "Send a message to an order's customer.",
  input_schema: z.strictObject({ order_id: orderId, text: z.string() }),
  preview: ({ order_id }) => `Write to the customer of order ${order_id}`,
  execute: ({ order_id, text }) => orders.message(order_id, text),
});

export default defineConfig({
  providers: { demo: { type: "scripted", script } },
  tools: [getOrder, refund, cancelRefund, tellCustomer],
  // By default the server logs a line of JSON for each run.
  telemetry: { log_runs: false },
  agents: {
    support: {
      model,
      instructions: "You work at a shop's refund desk. Look an order up before you refund it. Be brief.",
      tools: ["get_order", "refund"],
    },
  },
  policy: {
    write_policy: "confirm_all_writes",
    rules: [
      // Only an order's first refund, or else a large one could pass as many small ones.
      { id: "small-refund", tool: "refund", when: "args.amount <= 20 && context.refunded == 0", then: "allow" },
      {
        id: "large-refund",
        tool: "refund",
        when: "args.amount > 20",
        then: "ask",
        reason: "A refund over $20 needs a person.",
      },
    ],
  },
});
