import type { Start } from "../domain/change.js";
import { commitOnce } from "./commit-once.js";
import type { Call } from "./operation.js";
import type { Subscription } from "./watcher.js";

/** Starts a run once. For a stream it subscribes first, so that nothing is missed. A repeat gets no subscription. */
export async function commitStart(
  call: Call,
  stream: boolean | undefined,
  plan: (runId: string) => Promise<Start>,
): Promise<{ id: string; early?: Subscription }> {
  const newId = call.ambient.newId("run");
  const early = stream ? call.watcher.tree(newId).closeOn(call.signal) : undefined;
  const id = await commitOnce(call, newId, async () => ({ start: await plan(newId) })).catch((error) => {
    early?.close();
    throw error;
  });
  if (id === newId) return { id, early };
  early?.close();
  return { id };
}
