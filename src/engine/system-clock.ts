import type { Clock } from "../domain/clock.js";

// Node's timers overflow past 24 days and stand still while the machine sleeps, so a far one looks again each minute.
const LONGEST_TIMER_MS = 60_000;

export const systemClock: Clock = {
  now: Date.now,
  schedule(atMs, fire) {
    const arm = (): NodeJS.Timeout => setTimeout(look, Math.min(Math.max(atMs - Date.now(), 0), LONGEST_TIMER_MS));
    const look = (): void => {
      if (Date.now() >= atMs) fire();
      else timer = arm();
    };
    let timer = arm();
    return () => clearTimeout(timer);
  },
};
