import { generateText, stepCountIs, tool } from "ai";
import { createGuard } from "onceover/guard";
import { z } from "zod";
import { aiSdkModel, refundOrder } from "./stand-ins.mjs";

const refund = tool({
  description: "Refund an order.",
  inputSchema: z.object({ order_id: z.string(), amount: z.number() }),
  execute: refundOrder,
});

const guard = createGuard({ app: "billing" });
const tools = guard.tools({ refund }, {}, { session: "ticket-7" });

const model = await aiSdkModel();
const { text } = await generateText({ model, tools, prompt: "Refund order 1042.", stopWhen: stepCountIs(5) });
console.log(text);
