// The program of an undo's run. It reverses a list of writes one at a time, and says what became of each.

import type { Runtime } from "../../api/runtime.js";
import type { Program, RunContext } from "../../core/engine/context.js";
import { whyNotUndoable } from "../../core/model/action.js";
import type { Confined, Start } from "../../core/model/change.js";
import type { FactKey } from "../../core/model/fact.js";
import { undoInApp } from "../guard/index.js";
import type { UndoneStep, UndoOutcome } from "./contract.js";

/** A write to reverse. */
export type Write = { id: string; tool: string; target_key: string | null };

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "undo.input": { type: "input"; data: { undoes: string; writes: Write[] }; internal?: Confined };
    /** How a write stood when its turn came. `app` is set if it is a guarded app's. */
    "undo.reached": {
      data: { action_id: string; undone_by: string | null; reason: string | null };
      internal: { app: string | null; is_taken: boolean };
    };
  }
}

const INPUT_KEY: FactKey<"undo.input"> = "input";

export function undoInput(undoes: string, writes: Write[]): Start["facts"] {
  return [{ key: INPUT_KEY, type: "input", data: { undoes, writes } }];
}

export function undoProgram(runtime: Runtime): Program {
  return async (context) => {
    const steps: UndoneStep[] = [];
    const stuck = new Map<string | null, string>();
    let overtaken: string | undefined;
    for (const write of context.peek(INPUT_KEY)?.data.writes ?? []) {
      const later = overtaken ?? stuck.get(write.target_key);
      const { is_taken, ...step } = later
        ? notPossible(`The later write ${later} must be undone first.`)
        : await undoOne(runtime, context, write.id);
      steps.push({ action_id: write.id, tool: write.tool, ...step });
      // Undoing an earlier write to its target would take away the very change that was left standing.
      if (step.status === "failed" && write.target_key !== null) stuck.set(write.target_key, write.id);
      if (is_taken) overtaken = write.id;
    }
    const output: UndoOutcome = { summary: summaryOf(steps), steps };
    const has = (status: UndoneStep["status"]) => steps.some((step) => step.status === status);
    if (has("undone") && !has("failed") && !overtaken) return { output };
    return { status: "failed", output, error: { code: "not_undone", message: output.summary } };
  };
}

/** `is_taken` says that another run's undo of it is open, so that no earlier write may be undone yet. */
type Result = Omit<UndoneStep, "action_id" | "tool"> & { is_taken?: boolean };

const notPossible = (reason: string): Result => ({ status: "not_possible", undo_action_id: null, reason });

async function undoOne(runtime: Runtime, context: RunContext, id: string): Promise<Result> {
  const reader = runtime.store.in(context.run.workspace_id);
  const { data, internal } = await context.step(id, async () => {
    const action = await reader.action(id);
    const reason = action ? (whyNotUndoable(action) ?? null) : "It is no longer on record.";
    const undo = action?.undo_action_id ? await reader.action(action.undo_action_id) : undefined;
    const app = action?.origin === "guard" ? action.tool.slice(0, action.tool.indexOf(".")) : null;
    const unreported = app !== null && !action?.undo ? "Its app reported no undo." : null;
    return {
      type: "undo.reached" as const,
      data: { action_id: id, undone_by: action?.undone_by ?? null, reason: reason ?? unreported },
      internal: { app, is_taken: undo?.settled_at === null },
    };
  });
  if (data.undone_by) return { status: "undone", undo_action_id: data.undone_by, reason: null };
  if (data.reason) return { ...notPossible(data.reason), is_taken: internal.is_taken };
  const key = `${id}/undo`;
  const undo = internal.app
    ? await undoInApp(runtime, context, key, internal.app, id)
    : await runtime.gate.undo(context, { key, origin: "api", undoes: id });
  if (typeof undo === "string") return notPossible(undo);
  if (undo.status === "succeeded") return { status: "undone", undo_action_id: undo.id, reason: null };
  const reason = `Its undo ended as ${undo.status}. ${undo.error?.message ?? ""}`.trim();
  return { status: "failed", undo_action_id: undo.id, reason, is_taken: undo.error?.code === "cannot_undo" };
}

function summaryOf(steps: readonly UndoneStep[]): string {
  const left = steps.filter(({ status }) => status !== "undone");
  const count = `Undone: ${steps.length - left.length} of ${steps.length} ${steps.length === 1 ? "write" : "writes"}.`;
  return [count, ...left.map(({ tool, action_id, reason }) => `Not undone: ${tool} (${action_id}). ${reason}`)].join(
    "\n",
  );
}
