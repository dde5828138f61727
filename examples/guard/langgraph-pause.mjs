import { setTimeout } from "node:timers/promises";
import { tool } from "@langchain/core/tools";
import { Command, MemorySaver } from "@langchain/langgraph";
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
const tools = guard.tools([refund], {}, { wait_seconds: 0 });
const agent = createAgent({ model: await langChainModel(), tools, checkpointer: new MemorySaver() });

const thread = { configurable: { thread_id: "ticket-7" } };
let state = await agent.invoke({ messages: "Refund order 1042." }, thread);
// Resuming approves nothing. The graph pauses again until someone has decided.
while (state.__interrupt__) {
  console.log(`Paused for ${state.__interrupt__[0].value.approval_id}.`);
  await setTimeout(500);
  state = await agent.invoke(new Command({ resume: true }), thread);
}
console.log(state.messages.at(-1).content);
