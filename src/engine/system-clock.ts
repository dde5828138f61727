import type { Clock } from "../domain/clock.js";

// Node's timers overflow past 24 days and stand still while the machine sleeps, so a far one looks again each minute.
const LONGEST_TIMER_MS = 60_000;

function clockOf(now: () => number): Clock {
  return {
    now,
    schedule(atMs, fire) {
      const arm = (): NodeJS.Timeout => setTimeout(look, Math.min(Math.max(atMs - now(), 0), LONGEST_TIMER_MS));
      const look = (): void => {
        if (now() >= atMs) fire();
        else timer = arm();
      };
      let timer = arm();
      return () => clearTimeout(timer);
    },
  };
}

export const systemClock = clockOf(() => Date.now());

/** This machine's clock, set to agree with another. */
export const shiftedClock = (offsetMs: () => number) => clockOf(() => Date.now() + offsetMs());
