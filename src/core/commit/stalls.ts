// A run stalls when all that it has in flight waits for people. It cannot park, since its driver must hear the answer,
// but users see it as waiting all the same.

import type { Change } from "../model/change.js";
import { hasEnded, type RunRecord, type Wait } from "../model/run.js";
import { type Batch, setStatus } from "./batch.js";

/** Any other change from the driver ends the stall. One that has missed a signal begins none. */
export async function setStall(batch: Batch, run: RunRecord, { stall, driver }: Change): Promise<void> {
  if (!stall || run.signals !== driver?.signals || run.working_children > 0) return endStall(batch, run);
  await show(batch, run, stall);
}

export async function endStall(batch: Batch, run: RunRecord): Promise<void> {
  if (run.stalled_on) await show(batch, run, undefined);
}

async function show(batch: Batch, run: RunRecord, waits: Wait[] | undefined): Promise<void> {
  run.stalled_on = waits;
  batch.runs.set(run);
  if (run.phase === "driven" && !hasEnded(run)) await setStatus(batch, run, waits ? "waiting" : "running");
}
