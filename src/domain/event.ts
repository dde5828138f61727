import type { Action } from "./action.js";
import type { Approval } from "./approval.js";
import type { Message } from "./message.js";
import type { Run } from "./run.js";

type Ids = { run_id: string; thread_id: string | null };
/** `run_id` is there when it comes from a child run. */
type FromRun<Data> = Data & { run_id?: string };

/** A durable event has an `id`, which rises for the life of the run. Pass it as `after` to resume. */
export type RunEvent = { id?: string } & (
  | { type: "ready"; data: Ids }
  | { type: "delta"; data: FromRun<{ text: string }> }
  | { type: "reset"; data: FromRun<object> }
  | { type: "message"; data: FromRun<Message> }
  | { type: "action"; data: Action }
  | { type: "approval"; data: Approval }
  | { type: "interrupt"; data: Ids & Pick<Run, "status" | "waiting_on"> & { approvals: Approval[] } }
  | { type: "done"; data: Ids & Pick<Run, "status" | "answer" | "output" | "usage" | "error"> }
  | { type: "error"; data: Ids & Pick<Run, "status"> & { code: string; message: string } }
);

/** A change of status, anywhere in the workspace. */
export type WorkspaceEvent = { id: string } & (
  | { type: "run"; data: Run }
  | { type: "action"; data: Action }
  | { type: "approval"; data: Approval }
);

export function closesStream({ type }: { type: string }): boolean {
  return type === "interrupt" || type === "done" || type === "error";
}
