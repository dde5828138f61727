import { Agent, RunState, run, tool } from "@openai/agents";
import { createGuard } from "onceover/guard";
import { z } from "zod";
import { agentsModel, decided, refundOrder } from "./stand-ins.mjs";

const refund = tool({
  name: "refund",
  description: "Refund an order.",
  parameters: z.object({ order_id: z.string(), amount: z.number() }),
  execute: refundOrder,
});

const waiting = [];
const guard = createGuard({ app: "billing" });
const options = { session: "ticket-7", wait_seconds: 0, on_pending: ({ approval_id }) => waiting.push(approval_id) };
const tools = guard.tools([refund], {}, options);
const agent = new Agent({ name: "Support", model: await agentsModel(), tools });

const saved = (await run(agent, "Refund order 1042.")).state.toString();

// The process could save that text and exit here.
console.log(`Paused for ${waiting}.`);
await decided(waiting);

// This approves nothing. It lets the tool ask Onceover what was decided.
const state = await RunState.fromString(agent, saved);
for (const interruption of state.getInterruptions()) state.approve(interruption);
console.log((await run(agent, state)).finalOutput);
