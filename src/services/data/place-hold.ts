import { type ActionRecord, moveAction } from "../../domain/action.js";
import { moveApproval } from "../../domain/approval.js";
import { DEFAULT_WORKSPACE } from "../../domain/caller.js";
import { type Change, rowsOf } from "../../domain/change.js";
import { isoTime } from "../../domain/clock.js";
import { changedEntity, nextEntity, SYSTEM_WORKSPACE } from "../../domain/entity.js";
import { invariant } from "../../domain/errors.js";
import { GRANT_KIND } from "../../domain/grant.js";
import { HOLD_ENTITY, type Hold } from "../../domain/hold.js";
import { EVERYTHING, pagesOf, type Store, type WorkspaceReader } from "../../store/store.js";
import { dueTimeOf, SCHEDULE, type Schedule, tickAfter } from "../triggers/schedule.js";

/** Makes a copy of a backup safe to run, before any engine sees it. Gives the number of writes that it marked. */
export async function placeHold(store: Store, nowMs: number): Promise<number> {
  let marked = 0;
  // The default one may have been empty when the backup was taken, and used since.
  const workspaces = new Set([DEFAULT_WORKSPACE, ...(await store.workspaces())]);
  for (const workspace_id of [...workspaces].filter((id) => id !== SYSTEM_WORKSPACE)) {
    const reader = store.in(workspace_id);
    async function commit(changes: Omit<Change, "workspace_id">[]): Promise<void> {
      const whole = changes.map((change) => ({ workspace_id, ...change }));
      const conflicts = await store.commit(whole, { nowMs, taker: null });
      invariant(!conflicts.some(Boolean), "the copy of the backup changed while the hold was placed");
    }
    const hold: Hold = { restored_at: isoTime(nowMs), lifted_at: null };
    const earlier = await reader.entity<Hold>(HOLD_ENTITY.kind, HOLD_ENTITY.id);
    await commit([
      { put: [nextEntity(earlier, { workspace_id, ...HOLD_ENTITY }, hold)] },
      { remove: await reader.entities(GRANT_KIND, {}, EVERYTHING) },
      { put: await withoutMissedTicks(reader, nowMs) },
    ]);
    // A dispatched write needs no mark: recovery finds out, and the hold keeps it from being sent again unasked.
    for (const status of ["ready", "pending"] as const) {
      for await (const actions of pagesOf((page) => reader.actions({ status, side_effect: "write" }, page))) {
        await commit(await Promise.all(actions.map((action) => inDoubt(reader, action, hold.restored_at))));
        marked += actions.length;
      }
    }
  }
  return marked;
}

/** What was agreed or asked before is void. The call heads for dispatch, where the hold asks afresh. */
async function inDoubt(reader: WorkspaceReader, action: ActionRecord, at: string) {
  const asked = action.status === "pending" && (await reader.approval(action.approval_id ?? ""));
  const patch = { status: "ready" as const, in_doubt: true, consent: null, authorized_by: null, expires_at_ms: null };
  const moved = moveAction(action, patch, at, "restored");
  return rowsOf(asked ? [moveApproval(asked, { status: "superseded" }, at), moved] : [moved]);
}

async function withoutMissedTicks(reader: WorkspaceReader, nowMs: number) {
  const schedules = await reader.entities<Schedule>(SCHEDULE, {}, EVERYTHING);
  return Promise.all(
    schedules.map(async (entity) => {
      const body = { ...entity.body, queued: [], next_tick_ms: await tickAfter(entity.body, nowMs) };
      return changedEntity(entity, body, dueTimeOf(body));
    }),
  );
}
