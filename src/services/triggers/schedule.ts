import type { Entity } from "../../domain/entity.js";

export const SCHEDULE = "schedule";

/** A run that waits for days must not leave thousands behind it. */
const MOST_QUEUED_TICKS = 100;

export interface Timing {
  cron: string;
  timezone: string;
}

export interface Schedule extends Timing {
  workflow_id: string;
  node_id: string;
  overlap: "skip" | "queue";
  /** Null once the pattern has no time left. */
  next_tick_ms: number | null;
  /** The ticks that have come and have no run yet, oldest first. */
  queued: number[];
  last_run_id: string | null;
  /** Why the latest tick could not start a run. */
  problem: string | null;
}

export async function tickAfter({ cron, timezone }: Timing, afterMs: number): Promise<number | null> {
  const { Cron } = await import("croner");
  // Given no function, it starts no timer.
  return new Cron(cron, { timezone }).nextRun(new Date(afterMs))?.getTime() ?? null;
}

export function hasTickCome({ next_tick_ms }: Schedule, nowMs: number): boolean {
  return next_tick_ms !== null && next_tick_ms <= nowMs;
}

/** A schedule with a queue stays due, which is how it is found again when its run ends, or after a restart. */
export function dueTimeOf({ queued, next_tick_ms }: Schedule): Pick<Entity, "due_at_ms"> {
  return { due_at_ms: queued[0] ?? next_tick_ms };
}

/** Queues or drops the tick that has come. The next is counted from now, so all those missed count as this one. */
export async function takeTick(schedule: Schedule, nowMs: number, isBusy: boolean): Promise<Schedule> {
  const { next_tick_ms: tick, queued, overlap } = schedule;
  const isKept = tick !== null && (!isBusy || (overlap === "queue" && queued.length < MOST_QUEUED_TICKS));
  return { ...schedule, queued: isKept ? [...queued, tick] : queued, next_tick_ms: await tickAfter(schedule, nowMs) };
}
