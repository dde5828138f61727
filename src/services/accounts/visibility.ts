import type { Caller } from "../../domain/caller.js";
import type { Whose, WorkspaceReader } from "../../store/store.js";

/** Whose runs the caller is confined to. Undefined if it sees them all. */
export function confinementOf({ actor, member }: Caller): Whose | undefined {
  if (actor) return { app_actor_id: actor.id };
  return member.role === "caller" ? { started_by: member.id } : undefined;
}

/** A run, an action or an approval; or else a thread. */
type Owned = { run_id: string } | { root_run_id: string } | { id: string };

/** An action or approval goes with its run, and a thread with the run that began it. */
export async function isVisible(reader: WorkspaceReader, caller: Caller, record: Owned): Promise<boolean> {
  const whose = confinementOf(caller);
  if (!whose) return true;
  const run = await runBehind(reader, record);
  if (!run) return false;
  // An app's ids are apart from the members', so an actor who has a member's id sees nothing of theirs.
  return "started_by" in whose
    ? run.started_by === whose.started_by
    : run.acts_for && run.actor.id === whose.app_actor_id;
}

async function runBehind(reader: WorkspaceReader, record: Owned) {
  if ("root_run_id" in record) return reader.run(record.root_run_id);
  if ("run_id" in record) return reader.run(record.run_id);
  return (await reader.runs({ thread_id: record.id }, { limit: 1, order: "asc" }))[0];
}
