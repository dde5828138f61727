import { model as instantModel, ORDER_SCHEMA } from "../work.mjs";

const TOOL_KINDS = {
  read: { side_effect: "read" },
  previewed: { target_key_fields: ["order_id"], preview: ({ order_id, amount }) => `Refund ${amount} of ${order_id}` },
};

/** `tool` is a "write" that asks, a "previewed" one, an "allowed" one that does not ask, or a "read". */
export const configFor = ({ receiver, model = instantModel, tool = "write", maxSteps }) => ({
  providers: { instant: { type: "scripted", script: model } },
  tools: [{ name: "order", input_schema: ORDER_SCHEMA, execute: receiver.execute, ...TOOL_KINDS[tool] }],
  agents: { desk: { model: "instant:model", tools: ["order"], ...(maxSteps && { max_steps: maxSteps }) } },
  ...(maxSteps && { limits: { max_steps: maxSteps } }),
  ...(tool === "allowed" && { policy: { write_policy: "allow_all" } }),
});
