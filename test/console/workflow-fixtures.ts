/** It has every kind of link: edges, cases, a loop's body, a fan-out's child and an error route. */
export const REFUNDS = {
  description: "Refunds each order of a complaint, and answers anything else.",
  entry_node: "route",
  state: { orders: { type: "list[str]" }, tries: { type: "int", reducer: "add" }, receipts: { type: "list[json]" } },
  nodes: [
    {
      id: "route",
      type: "router",
      config: { expression: "size(orders) > 0", cases: { true: "each" }, default: "retry" },
    },
    {
      id: "each",
      type: "parallel_fanout",
      on_error: "explain",
      config: { over: "orders", child_node: "pay", output_key: "receipts" },
    },
    { id: "pay", type: "tool_call", config: { tool_id: "refund", input_mapping: { order_id: "item" } } },
    {
      id: "confirm",
      type: "llm",
      config: { model: "fake:Your refund is on its way.", prompt: "Confirm {{ receipts }}" },
    },
    { id: "explain", type: "handoff" },
    { id: "retry", type: "loop", config: { condition: "tries < 2", body: "count" } },
    { id: "count", type: "transform", config: { expression: "1", output_key: "tries" } },
    { id: "end", type: "end" },
  ],
  edges: [
    { source: "each", target: "confirm" },
    { source: "confirm", target: "end" },
    { source: "explain", target: "end" },
    { source: "retry", target: "end" },
  ],
};
