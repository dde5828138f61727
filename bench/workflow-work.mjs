// What both sides of the workflow benchmark do. A step adds one to a number.
import assert from "node:assert/strict";

export const step = (value) => value + 1;

export const upTo = (length) => Array.from({ length }, (_, index) => index);

/** Runs a shape once, checks its result, and gives the milliseconds that it took. */
export async function timeOnce(side, shape, size) {
  const items = upTo(size);
  const startedAt = performance.now();
  const result = await (shape === "chain" ? side.chain() : side.fanOut(items));
  const elapsedMs = performance.now() - startedAt;
  assert.deepEqual(result, shape === "chain" ? size : items.map((item) => item + 1));
  return elapsedMs;
}
