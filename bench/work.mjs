// The work that every side does, and the check that it was done.
import assert from "node:assert/strict";

export const ANSWER = "Done.";
let jobsMade = 0;

/** A run of `steps` tool calls. No two jobs share an order, even across processes, and ids are of one length. */
export function newJob(steps) {
  return { customer: [process.pid, ++jobsMade].map((part) => String(part).padStart(7, "0")).join(""), steps };
}

export const orderOf = (job, step) => `${job.customer}-${String(step).padStart(3, "0")}`;

export const opening = (job) => ({ role: "user", content: JSON.stringify(job) });

/** The instant model. Its cost does not depend on the length of the conversation. */
export function model(messages) {
  const job = JSON.parse(messages[0].content);
  if (job.chat) return { text: replyInThread(messages.length) };
  const step = (messages.length - 1) / 2;
  if (step >= job.steps) return { text: ANSWER };
  return { tool_calls: [{ id: `call_${step}`, name: "order", args: { order_id: orderOf(job, step), amount: 40 } }] };
}

/** One side of a turn in a thread. The reply shows whether the model was given the whole history. */
export const CHAT = { chat: "word ".repeat(40) };
export const replyInThread = (messageCount) => `${CHAT.chat}${messageCount}`;

export const ORDER_SCHEMA = {
  type: "object",
  properties: { order_id: { type: "string" }, amount: { type: "number" } },
  required: ["order_id", "amount"],
};

/** Counts effects where they land. It forgets settled orders, so that it adds nothing to the heap. */
export class Receiver {
  #allowed = new Set();
  #unexpected = [];
  #effects = 0;

  allow(orderId) {
    this.#allowed.add(orderId);
  }

  // Faults are noted, not thrown: a side could catch the error and carry on.
  execute = ({ order_id, amount }) => {
    this.#effects++;
    if (!this.#allowed.delete(order_id)) this.#unexpected.push(order_id);
    return { order_id, amount, status: "ok" };
  };

  check(expectedEffects) {
    assert.equal(this.#unexpected.length, 0, `${this.#unexpected[0]} was acted on before approval, or twice`);
    assert.equal(this.#allowed.size, 0, "an approved call never happened");
    assert.equal(this.#effects, expectedEffects, "the count of effects is wrong");
  }
}

/** Starts a run, approves each of its calls, and checks its answer. One step is one approval cycle. */
export async function runWithApprovals(side, receiver, steps) {
  const job = newJob(steps);
  let run = await side.start(job);
  for (let step = 0; step < steps; step++) {
    const request = await side.pending(run);
    assert.equal(request.args.order_id, orderOf(job, step));
    receiver.allow(request.args.order_id);
    run = await side.approve(run, request);
  }
  assert.equal(side.answer(run), ANSWER);
}

export async function runUnattended(side, receiver, steps) {
  const job = newJob(steps);
  for (let step = 0; step < steps; step++) receiver.allow(orderOf(job, step));
  assert.equal(side.answer(await side.start(job)), ANSWER);
}

/** Does a task `count` times or for `seconds`, `concurrency` at once, and gives the milliseconds that this took. */
export async function repeat({ count = Infinity, seconds = Infinity, concurrency = 1 }, task) {
  let left = count;
  const startedAt = performance.now();
  await Promise.all(
    Array.from({ length: concurrency }, async () => {
      while (left-- > 0 && performance.now() - startedAt < seconds * 1000) await task();
    }),
  );
  return performance.now() - startedAt;
}
