// The undo of a guarded call. Only the app has the tool that makes it, so the undo's run notes what it wants, and a live
// guard proposes that call. From there on it is a guarded call like any other, in a child of the undo's run.

import type { z } from "zod";
import type { Call } from "../../api/operation.js";
import type { Runtime } from "../../api/runtime.js";
import type { ChildSpec, RunContext } from "../../core/engine/context.js";
import { needOf } from "../../core/gate/callers.js";
import { type ActionRecord, isSettled } from "../../core/model/action.js";
import { changedEntity, type Entity, newEntity } from "../../core/model/entity.js";
import type { FactKey } from "../../core/model/fact.js";
import { EVERYTHING, type WorkspaceReader } from "../../core/model/reader.js";
import { hasEnded } from "../../core/model/run.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import type { JsonObject } from "../../lib/json.js";
import { loneCallInput } from "../runs/index.js";
import type { proposalSchema, WantedUndo } from "./contract.js";
import { type Exchange, judged } from "./exchange.js";
import { pinProposed, remoteOf } from "./start.js";

/** An undo that an app has yet to make. Its parent is the app's name. */
const WANTED = "guard_undo";
type Wanted = { run_id: string; key: string; action_id: string; is_proposed: boolean };

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "undo.wanted": { data: { action_id: string; app: string } };
    "undo.proposed": { data: { action_id: string }; internal: { child: ChildSpec } };
    "undo.ended": { data: { undo: Made | null } };
  }
}

type Made = Pick<ActionRecord, "id" | "status" | "error">;

const proposedKey = (key: string): FactKey<"undo.proposed"> => `${key}/proposed`;

/** A live guard comes within this time, so until then the run is not shown as waiting. */
const USUAL_MS = 3000;

/** Has an app reverse one of its calls. Gives what became of the undo, or why none was proposed. */
export async function undoInApp(
  { store, ambient }: Runtime,
  context: RunContext,
  key: string,
  app: string,
  action_id: string,
): Promise<Made | string> {
  const { id: run_id, workspace_id } = context.run;
  const reader = store.in(workspace_id);
  const row = { workspace_id, kind: WANTED, id: `${run_id}.${action_id}` };
  const on = { kind: "tool", id: action_id, cause: `No guard of the app "${app}" has come for it yet.` } as const;
  if (!context.peek(key)) {
    const put = [newEntity<Wanted>(row, { run_id, key, action_id, is_proposed: false }, { parent: app })];
    void context.append({ facts: [{ run_id, key, type: "undo.wanted", data: { action_id, app } }], put });
    await context.busyWith(context.wait(proposedKey(key), on, ambient.clock.now() + USUAL_MS));
  }
  const { internal } = await context.wait(proposedKey(key), on);
  const id = await context.spawn(`${key}/call`, { ...internal.child, door: { ...context.run.door, app } });
  const { error } = await context.join(`${key}/call`);
  const { data } = await context.step(`${key}/ended`, async () => {
    const [made] = await reader.actions({ under: { id, root_run_id: run_id } }, { limit: 1, order: "asc" });
    const undo = made ? { id: made.id, status: made.status, error: made.error } : null;
    return { type: "undo.ended" as const, data: { undo } };
  });
  return data.undo ?? error?.message ?? "Its undo was cancelled.";
}

/** An undo's run makes one call at a time, so this undo's is the latest, if it is still of interest. */
async function latestCall(reader: WorkspaceReader, { run_id: id }: Wanted): Promise<ActionRecord | undefined> {
  return (await reader.actions({ under: { id, root_run_id: id } }, { limit: 1, order: "desc" }))[0];
}

/** The undos for which the app has something to do now. Those that are over are forgotten on the way. */
export async function wantedUndos(call: Call<"commit">, app: string): Promise<WantedUndo[]> {
  const { reader, caller, ambient } = call;
  const undos: WantedUndo[] = [];
  const remove: Entity[] = [];
  const own = (tool: string) => tool.slice(app.length + 1);
  for (const row of await reader.entities<Wanted>(WANTED, { parent: app }, EVERYTHING)) {
    const { id, body } = row;
    const [run, original] = [await reader.run(body.run_id), await reader.action(body.action_id)];
    const open = original?.undo_action_id ? await reader.action(original.undo_action_id) : undefined;
    const undo = open?.root_run_id === body.run_id && !isSettled(open) ? open : undefined;
    if (!run || !original?.undo || (hasEnded(run) && !undo)) remove.push(row);
    else if (!body.is_proposed || (undo && needOf(undo, ambient.clock.now()))) {
      const { run_id, actor, idempotency_key } = original;
      const undoes = {
        id: original.id,
        run_id,
        actor,
        idempotency_key,
        tool: own(original.tool),
        args: original.args as JsonObject,
      };
      undos.push({ id, tool: own(original.undo.tool), args: original.undo.args as JsonObject, undoes });
    }
  }
  if (remove.length > 0) await call.commit({ workspace_id: caller.workspace_id, remove });
  return undos;
}

/** Hands an undo's run the call that it wants, unless another guard has. Gives that call's action. */
export async function proposeUndo(call: Exchange, id: string, proposal: z.output<typeof proposalSchema>) {
  const { reader, caller } = call;
  const { app, tool, args, given_args } = proposal;
  const over = () => new OnceoverError("conflict", `The undo ${id} is not wanted of this app, or is over.`);
  const row = await reader.entity<Wanted>(WANTED, id);
  if (row?.parent !== app) throw over();
  const { run_id, key, action_id, is_proposed } = row.body;
  const undo = (await reader.action(action_id))?.undo;
  if (undo?.tool !== `${app}.${tool.name}` || digest(undo.args) !== digest(given_args ?? args))
    throw new OnceoverError("conflict", `The undo ${id} is another call. Propose it as it was listed.`);
  if (!is_proposed) {
    const { spec, ...definition } = await pinProposed(call, proposal);
    const input = loneCallInput(args, "guard", remoteOf(call, proposal), action_id);
    const child = { kind: "tool", tool: spec.name, definition, input };
    await call.commit({
      workspace_id: caller.workspace_id,
      put: [changedEntity(row, { ...row.body, is_proposed: true })],
      facts: [{ run_id, key: proposedKey(key), type: "undo.proposed", data: { action_id }, internal: { child } }],
    });
  }
  return judged(call, run_id, async () => {
    const latest = await latestCall(reader, row.body);
    return latest?.undoes === action_id ? latest : undefined;
  });
}
