import type { RunRecord } from "../domain/run.js";
import type { ToolContext } from "../domain/tool.js";
import type { Store } from "../store/store.js";

/** The call on whose behalf a secret is read. */
export type Use = Pick<ToolContext, "run_id" | "signal">;

/** A run may make a read while its own row is still on its way to the disk, so this waits for the row. */
export async function storedRun(store: Store, workspaceId: string, { run_id, signal }: Use): Promise<RunRecord> {
  signal.throwIfAborted();
  const undo: (() => void)[] = [];
  return new Promise<RunRecord>((resolve, reject) => {
    const found = (run: RunRecord | undefined) => run && resolve(run);
    const onAbort = () => reject(signal.reason);
    signal.addEventListener("abort", onAbort);
    undo.push(() => signal.removeEventListener("abort", onAbort));
    undo.push(
      store.watch(({ runs }) => found(runs.find((run) => run.id === run_id && run.workspace_id === workspaceId))),
    );
    store.in(workspaceId).run(run_id).then(found, reject);
  }).finally(() => {
    for (const step of undo) step();
  });
}
