import { type ActionRecord, moveAction } from "../domain/action.js";
import { moveApproval, openApproval } from "../domain/approval.js";
import { rowsOf } from "../domain/change.js";
import { uncertain } from "../domain/withdraw.js";
import { type Clearance, clear, refusal } from "./clearance.js";
import { keysOf } from "./identity.js";
import { currentTool } from "./propose.js";
import { requestApproval } from "./request.js";
import { type RunScope, recordMove } from "./scope.js";
import type { Sender } from "./sender.js";

/** Takes a ready action one move on, in the one order: lock the target, check again, commit, send. */
export async function dispatch(scope: RunScope, sender: Sender, action: ActionRecord): Promise<void> {
  const tool = await currentTool(scope, action.tool);
  if (typeof tool === "string") return holdBack(scope, action, refusal("tool_unavailable", tool));
  if (action.side_effect === "write" && action.lock === null && tool.spec.target_key_fields.length > 0) {
    const keys = keysOf({ ...tool.spec, side_effect: "write" }, action.args);
    return recordMove(scope, action, { ...keys, lock: "wanted" }, "target_wanted");
  }
  const clearance = await clear(scope, action, tool);
  if (scope.control.withdrawal?.isDue) return;
  return clearance.kind === "send"
    ? sender.send(scope, action, clearance.patch, tool)
    : holdBack(scope, action, clearance);
}

async function holdBack(
  scope: RunScope,
  action: ActionRecord,
  clearance: Exclude<Clearance, { kind: "send" }>,
): Promise<void> {
  if (clearance.kind === "ask") return askAgain(scope, action, clearance);
  // "Failed" would hide that an earlier attempt may have happened.
  const patch = action.in_doubt ? uncertain(`It could not be sent again. ${clearance.why}`) : clearance.patch;
  return recordMove(scope, action, patch);
}

/** A new approval has a new id, so a late click on the old one cannot land on something unseen. */
async function askAgain(scope: RunScope, action: ActionRecord, clearance: Clearance & { kind: "ask" }): Promise<void> {
  const at = scope.now();
  const unspent =
    action.approval_id !== null && action.attempt_count === 0 && (await scope.reader.approval(action.approval_id));
  const { approval, patch } = requestApproval(scope, { ...action, ...clearance.patch }, clearance.request);
  await scope.context.record(
    rowsOf([
      ...(unspent ? [moveApproval(unspent, { status: "superseded" }, at)] : []),
      moveAction(action, { ...clearance.patch, ...patch }, at),
      openApproval(approval),
    ]),
  );
}
