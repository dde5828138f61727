// The runs that wait for a sign-in.

import type { Call } from "../../api/operation.js";
import type { Entity } from "../../core/model/entity.js";
import { EVERYTHING } from "../../core/model/reader.js";
import { hasEnded } from "../../core/model/run.js";
import { SIGN_IN_WAIT, type SignInWait } from "../../core/model/sign-in.js";

const MOST_COUNTED = 100;

/** Counts among the latest few. A wait's record outlives a run that was cancelled. */
export async function countWaiting({ reader }: Call, signInId: string): Promise<number> {
  const waits = await reader.entities<SignInWait>(
    SIGN_IN_WAIT,
    { parent: signInId },
    { limit: MOST_COUNTED, order: "desc" },
  );
  const runs = await Promise.all([...new Set(waits.map(({ body }) => body.run_id))].map((id) => reader.run(id)));
  return runs.filter((run) => run?.checkpoint?.waits.some(({ kind }) => kind === "sign_in")).length;
}

/** Call it after the sign-in has landed. A run that records its wait later than this finds the sign-in by itself. */
export async function wakeWaiting(call: Call<"commit">, server: string, signInId: string): Promise<void> {
  const { workspace_id } = call.caller;
  async function wake(wait: Entity<SignInWait>): Promise<void> {
    const { run_id, key } = wait.body;
    const run = await call.reader.run(run_id);
    const facts = run && !hasEnded(run) ? [{ run_id, key, type: "sign_in.completed", data: { server } } as const] : [];
    await call.commit({ workspace_id, facts, remove: [wait] });
  }
  await Promise.all((await call.reader.entities<SignInWait>(SIGN_IN_WAIT, { parent: signInId }, EVERYTHING)).map(wake));
}
