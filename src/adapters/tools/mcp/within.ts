import { setTimeout as delay } from "node:timers/promises";

/** Gives nothing if the work takes longer. In real time, since a frozen clock must not stall a request for ever. */
export function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const first = Promise.race([work, delay(ms, undefined, { ref: false })]);
  // There may be nobody waiting for it.
  first.catch(() => {});
  return first;
}
