// A stand-in for your database and payment provider. Each refund is a line of a file.
import { appendFile, readFile } from "node:fs/promises";
import { ToolError } from "onceover";

const ORDERS = [
  { id: "1042", customerId: "cafe", item: "a coffee grinder", paid: 240 },
  { id: "2077", customerId: "studio", item: "a desk lamp", paid: 180 },
];

interface Refund {
  orderId: string;
  amount: number;
}

export const orderOf = (customerId: string) => ORDERS.find((order) => order.customerId === customerId);

export async function findOrder(customerId: string, orderId: string) {
  const order = ORDERS.find((one) => one.id === orderId && one.customerId === customerId);
  // A ToolError says that nothing changed. After any other error, a write may have happened.
  if (!order) throw new ToolError(`You have no order ${orderId}.`);
  const lines = (await readFile("refunds.jsonl", { encoding: "utf8", flag: "a+" })).split("\n").filter(Boolean);
  const refunds = lines.map((line): Refund => JSON.parse(line)).filter((refund) => refund.orderId === orderId);
  return { item: order.item, paid: order.paid, refunded: refunds.reduce((sum, { amount }) => sum + amount, 0) };
}

export async function refundOrder(customerId: string, orderId: string, amount: number): Promise<void> {
  const { paid, refunded } = await findOrder(customerId, orderId);
  if (amount > paid - refunded) throw new ToolError(`Only $${paid - refunded} is left to refund.`);
  await appendFile("refunds.jsonl", `${JSON.stringify({ orderId, amount })}\n`);
}
