import { generateText, stepCountIs, tool } from "ai";
import { createGuard } from "onceover/guard";
import { z } from "zod";
import { aiSdkModel, decided, refundOrder } from "./stand-ins.mjs";

const refund = tool({
  description: "Refund an order.",
  inputSchema: z.object({ order_id: z.string(), amount: z.number() }),
  execute: refundOrder,
});

const waiting = [];
const guard = createGuard({ app: "billing" });
const options = { session: "ticket-7", wait_seconds: 0, on_pending: ({ approval_id }) => waiting.push(approval_id) };
const tools = guard.tools({ refund }, {}, options);

const agent = { model: await aiSdkModel(), tools, stopWhen: stepCountIs(5) };
const messages = [{ role: "user", content: "Refund order 1042." }];
const paused = await generateText({ ...agent, messages });
messages.push(...paused.response.messages);

// The process could save the messages and exit here.
console.log(`Paused for ${waiting}.`);
await decided(waiting);

// This approves nothing. It lets the tool ask Onceover what was decided.
const content = paused.content
  .filter(({ type }) => type === "tool-approval-request")
  .map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true }));
const { text } = await generateText({ ...agent, messages: [...messages, { role: "tool", content }] });
console.log(text);
