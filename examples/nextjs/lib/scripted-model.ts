import type { Message } from "onceover";
import { callTool, say } from "onceover/testing";

/** Stands in for a model, so that the example needs no key. It knows an order's number and an amount such as $40. */
export function script(messages: Message[]) {
  const request = messages.findLast(({ role }) => role === "user")?.content ?? "";
  const orderId = /order\D*(\d+)/i.exec(request)?.[1];
  const amount = /refund.*\$([\d.]*\d)/i.exec(request)?.[1];
  const last = messages.at(-1);

  if (!orderId) return say('I am a script, and only follow requests such as "Refund $40 of order 1042".');
  if (last?.role !== "tool") return callTool("getOrder", { orderId });
  if (last.is_error) return say(`I could not do that. ${last.content}`);
  if (last.name === "refund") return say(last.content);
  if (amount) return callTool("refund", { orderId, amount: Number(amount) });
  const { item, paid, refunded } = JSON.parse(last.content);
  return say(`Order ${orderId} is ${item}. You paid $${paid}, and $${refunded} has been refunded.`);
}
