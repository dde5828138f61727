import { tool } from "@langchain/core/tools";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent } from "langchain";
import { createGuard } from "onceover/guard";
import { z } from "zod";
import { langChainModel, refundOrder } from "./stand-ins.mjs";

const refund = tool(refundOrder, {
  name: "refund",
  description: "Refund an order.",
  schema: z.object({ order_id: z.string(), amount: z.number() }),
});

const guard = createGuard({ app: "billing" });
const tools = guard.tools([refund]);
const agent = createAgent({ model: await langChainModel(), tools, checkpointer: new MemorySaver() });

const thread = { configurable: { thread_id: "ticket-7" } };
const { messages } = await agent.invoke({ messages: "Refund order 1042." }, thread);
console.log(messages.at(-1).content);
