// One side of the workflow benchmark, in a process of its own.
import { timeOnce } from "../workflow-work.mjs";

let side;

export async function open({ module, ...options }) {
  side = await (await import(`../sides/${module}-workflow.mjs`)).open(options);
}

export async function meanMs({ shape, size, seconds }) {
  let [totalMs, count] = [0, 0];
  for (; totalMs < seconds * 1000; count++) totalMs += await timeOnce(side, shape, size);
  return totalMs / count;
}

export const durability = () => side.durability();

export async function close() {
  await side.close();
}
