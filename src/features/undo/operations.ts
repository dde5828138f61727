import { z } from "zod";
import { auditEntry, commitOnce } from "../../api/commit-once.js";
import { UNDO_RUN } from "../../api/dependents.js";
import { type Call, DECIDERS, need, operation, waitShape } from "../../api/operation.js";
import { pin } from "../../catalogue/pins.js";
import { rightsOver } from "../../core/gate/recover.js";
import { type ActionRecord, isSettled, mayHaveHappened, whyNotUndoable } from "../../core/model/action.js";
import { nextEntity } from "../../core/model/entity.js";
import { doorNotesOf, hasEnded, newRun, type RunRecord, runSchema } from "../../core/model/run.js";
import { mayDecide } from "../../core/policy/votes.js";
import { isoTime, pagesOf } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import { settledRun, viewRun } from "../runs/index.js";
import { undoInput } from "./program.js";

const shared = {
  uses: ["catalogue", "commit", "watcher"],
  roles: DECIDERS,
  actors: true,
  input: z.strictObject({
    why: z.string().max(10_000).optional().describe("Why it should be undone. Approvers are shown it."),
    ...waitShape,
  }),
  output: runSchema,
  creates: true,
} as const;

type UndoCall = Call<(typeof shared.uses)[number]>;

export const undoOperations = {
  "actions.undo": operation("POST", "/v1/actions/{id}/undo", {
    ...shared,
    summary: "Start a run that reverses an action, or get the one that is doing so",
    async handle(call, input) {
      const action = await need(call, "action");
      const run = await need(call, "run", action.run_id);
      await checkMayUndo(call, run, action);
      return start(call, run, input, async () => {
        const current = await need(call, "action");
        const reason = whyNotUndoable(current);
        if (reason) throw refusal(call, reason);
        await checkPlanIsOver(call, run, current);
        return [current];
      });
    },
  }),
  "runs.undo": operation("POST", "/v1/runs/{id}/undo", {
    ...shared,
    summary: "Start a run that reverses a run's writes, the latest first, or get the one that is doing so",
    async handle(call, input) {
      const run = await need(call, "run");
      for (const write of await writesOf(call, run)) await checkMayUndo(call, run, write);
      return start(call, run, input, async () => {
        const writes = await writesOf(call, run);
        await checkIsAtRest(call, run, writes);
        if (writes.length === 0) throw refusal(call, "It made no write that still stands.");
        return writes;
      });
    },
  }),
};

const refusal = ({ id }: Call, reason: string) => new OnceoverError("conflict", `${id} cannot be undone. ${reason}`);

/** Whoever could approve a call may ask for its undo. The undo is then judged for itself. */
async function checkMayUndo({ reader, caller }: Call, run: RunRecord, action: ActionRecord): Promise<void> {
  const { ballots, voter } = await rightsOver({ reader, run }, caller, action);
  if (voter || (caller.actor && ballots.some((ballot) => mayDecide(ballot, caller, run)))) return;
  throw new OnceoverError("forbidden", `Only someone who could approve ${action.id} may ask to undo it.`);
}

/** The writes of a run and its children that may have happened and are not undone, the latest first. */
async function writesOf({ reader }: Call, under: RunRecord): Promise<ActionRecord[]> {
  const writes: ActionRecord[] = [];
  const filter = { under, side_effect: "write" } as const;
  for await (const page of pagesOf((one) => reader.actions(filter, { ...one, longest: 0 }))) writes.push(...page);
  const ids = new Set(writes.map(({ id }) => id));
  // A plan that stopped has undone its own steps, and reversing those undos would make the steps again.
  const stands = (one: ActionRecord) => mayHaveHappened(one) && !one.undone_by && !ids.has(one.undoes ?? "");
  const order = ({ sent_at, settled_at, id }: ActionRecord) => `${sent_at} ${settled_at} ${id}`;
  return writes.filter(stands).sort((a, b) => (order(a) < order(b) ? 1 : -1));
}

/** The order of a run's writes is known only once each is settled, and no more can follow. */
async function checkIsAtRest(call: Call, run: RunRecord, writes: readonly ActionRecord[]): Promise<void> {
  for (const write of writes) {
    const open = write.undo_action_id ? await call.reader.action(write.undo_action_id) : write;
    if (open && !isSettled(open)) throw notPast(call, open);
  }
  if (!hasEnded(run)) throw refusal(call, "It has not ended. Let it finish, or cancel it first.");
}

/** A plan's later steps rely on its earlier ones, and one that stops may be undoing them itself. */
async function checkPlanIsOver(call: Call, run: RunRecord, { key, step }: ActionRecord): Promise<void> {
  if (step === undefined) return;
  // The keys of a plan's steps, and of their undos, begin alike.
  const prefix = key.slice(0, -step.length);
  const parts: ActionRecord[] = [];
  const filter = { under: run, is_own: true };
  for await (const page of pagesOf((one) => call.reader.actions(filter, { ...one, longest: 0 })))
    parts.push(...page.filter((part) => part.key.startsWith(prefix)));
  const open = parts.find((part) => !isSettled(part));
  if (open) throw notPast(call, open);
  if (!hasEnded(run) && parts.some(({ status, step_state }) => step_state?.undoes_on_failure && status !== "succeeded"))
    throw refusal(call, "Its plan has stopped, and undoes its own steps. Wait until the run has ended.");
}

function notPast(call: Call, { id, tool, status }: ActionRecord): OnceoverError {
  const fix = status === "uncertain" ? "Resolve it first." : "Wait until it is settled.";
  return refusal(call, `Nothing is undone past ${id} (${tool}), which is ${status}. ${fix}`);
}

/** The note of an undo's run lands with that run, so of racing requests one starts it, and the others get it. */
async function start(
  call: UndoCall,
  source: RunRecord,
  { why, wait }: z.output<typeof shared.input>,
  writesToUndo: () => Promise<ActionRecord[]>,
) {
  const { reader, ambient, caller, catalogue } = call;
  const { workspace_id, member } = caller;
  const key = { workspace_id, kind: UNDO_RUN, id: call.id };
  let id = "";
  async function plan() {
    const latest = await reader.entity<string>(key.kind, key.id);
    const earlier = latest && (await reader.run(latest.body));
    if (earlier && !hasEnded(earlier)) {
      id = earlier.id;
      return {};
    }
    const writes = (await writesToUndo()).map(({ id, tool, target_key }) => ({ id, tool, target_key }));
    id = ambient.newId("run");
    const definition = pin({ tools: [] });
    const { wrapper } = doorNotesOf((await reader.run(source.root_run_id)) ?? source);
    const door = { ...(wrapper && { wrapper }), ...(why && { why: catalogue.redact(why) }) };
    const spec = { kind: "undo", definition: definition.hash, metadata: { undoes: call.id }, door };
    // A tool may find its target by the actor, so the undo is for whom the call was.
    const starter = { workspace_id, started_by: member.id, actor: source.actor, acts_for: source.acts_for };
    const run = newRun(id, spec, isoTime(ambient.clock.now()), starter);
    const put = [nextEntity(latest, key, id, { parent: id })];
    const audit = [auditEntry(call, caller, { operation: call.name, target: id, details: { undoes: call.id } })];
    return { start: { run, definition, facts: undoInput(call.id, writes) }, put, audit };
  }
  const runId = await commitOnce(call, () => id, plan);
  return viewRun(reader, await settledRun(call, { id: runId, root_run_id: runId }, wait));
}
