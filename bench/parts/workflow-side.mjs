// One side of the workflow benchmark, in a process of its own.
import { timeOnce } from "../workflow-work.mjs";

let side;

export async function open({ module, ...options }) {
  side = await (await import(`../sides/${module}-workflow.mjs`)).open(options);
}

export async function meanMs({ shape, size, count }) {
  let totalMs = 0;
  for (let run = 0; run < count; run++) totalMs += await timeOnce(side, shape, size);
  return totalMs / count;
}

export const durability = () => side.durability();

export async function close() {
  await side.close();
}
