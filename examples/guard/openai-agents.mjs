import { Agent, run, tool } from "@openai/agents";
import { createGuard } from "onceover/guard";
import { z } from "zod";
import { agentsModel, refundOrder } from "./stand-ins.mjs";

const refund = tool({
  name: "refund",
  description: "Refund an order.",
  parameters: z.object({ order_id: z.string(), amount: z.number() }),
  execute: refundOrder,
});

const guard = createGuard({ app: "billing" });
const tools = guard.tools([refund], {}, { session: "ticket-7" });
const agent = new Agent({ name: "Support", model: await agentsModel(), tools });

const { finalOutput } = await run(agent, "Refund order 1042.");
console.log(finalOutput);
