// One side of the approval cycle, in a process of its own.
import { Receiver, repeat, runWithApprovals } from "../work.mjs";

const receiver = new Receiver();
let side;
let cycles = 0;

export async function open({ module, ...options }) {
  side = await (await import(`../sides/${module}.mjs`)).open({ ...options, receiver });
}

export async function cyclesPerSecond(load) {
  const before = cycles;
  const elapsedMs = await repeat(load, () => runWithApprovals(side, receiver, 1).then(() => cycles++));
  receiver.check(cycles);
  return ((cycles - before) / elapsedMs) * 1000;
}

export const durability = () => side.durability();

export async function close() {
  await side.close();
  receiver.check(cycles);
  return cycles;
}
