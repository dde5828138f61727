// The reads that a tool's own functions make, with `ctx.read`. Each is validated and judged as a read by the same run,
// and is sent by the sender. Nobody can be asked about one, so it is made only if policy allows it outright.

import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote } from "../../lib/problems.js";
import type { ActionRecord } from "../model/action.js";
import { type Caller, includesRole } from "../model/caller.js";
import type { Outcome } from "../model/tool.js";
import { judge } from "./judge.js";
import { idempotencyKeyOf } from "./repeats.js";
import type { Read, Scope } from "./scope.js";
import { sendRead } from "./sender.js";
import { currentTool, validArguments } from "./tools.js";

/** A read's own `context` may read in turn, and must not do so for ever. */
const MOST_DEPTH = 3;

const NOT_READ = "not_read";
const notRead = (message: string): Outcome => ({ kind: "refused", error: { code: NOT_READ, message } });

export const readFor: Read = async (outer, { action, tool: owner }, { tool: name, args }, signal) => {
  const scope: Scope = { ...outer, read_depth: (outer.read_depth ?? 0) + 1, signal: () => signal };
  if ((outer.read_depth ?? 0) >= MOST_DEPTH) return notRead(`Reads are nested more than ${MOST_DEPTH} deep.`);
  const tool = await currentTool(scope, name);
  if (typeof tool === "string") return notRead(tool.replace("no longer exists", "does not exist"));
  const send = tool.send ?? tool.look;
  if (!send) return notRead(`${quote(name)} runs in another process, so it cannot be read from here.`);
  const isRead = tool.spec.side_effect === "read";
  if (!isRead && !owner.known_reads?.includes(name)) {
    return notRead(`${quote(name)} is a write. If it changes nothing, set its side_effect to "read".`);
  }
  const valid = await validArguments(scope, tool, args);
  if (!valid.ok) return notRead(valid.problem);
  const read: ActionRecord = {
    ...action,
    tool: name,
    args: valid.args,
    parsed_digest: valid.parsed_digest ?? null,
    side_effect: "read",
    risk_level: isRead ? tool.spec.risk_level : "R0",
    idempotency_key: idempotencyKeyOf(`${action.id} ${name} ${digest(valid.args)}`),
    attempt_count: 0,
    target_key: null,
    repeat_key: null,
    repeat_of: null,
    before: null,
    can_undo: false,
  };
  const { verdict } = await judge(scope, read, tool);
  if (verdict.then === "deny") return notRead(`The policy denies this call of ${name}. ${verdict.reason}`);
  if (verdict.then === "ask") return notRead(`This call of ${name} would need an approval. ${verdict.asks[0]?.reason}`);
  return sendRead(scope.clock, read, { ...tool, send }, signal);
};

/**
 * Runs `work` on an edited call, and rejects if that would read what the editor may not. Otherwise an approver could
 * point a write at any target, and read it on the card. The reads that `asProposed` makes are open to every editor.
 */
export async function withEditorsRights<Result>(
  scope: Scope,
  editor: Caller,
  asProposed: (scope: Scope) => Promise<unknown>,
  work: (scope: Scope) => Promise<Result>,
): Promise<Result> {
  const open = new Set<string>();
  let gathered: Promise<unknown> | undefined;
  let barred: string | undefined;
  const noting: Read = (inner, owner, call, signal) => {
    open.add(digest(call));
    return scope.read(inner, owner, call, signal);
  };
  const guarded: Read = async (inner, owner, call, signal) => {
    gathered ??= asProposed({ ...scope, read: noting });
    await gathered;
    const plain = { ...inner, read: scope.read };
    if (open.has(digest(call))) return scope.read(plain, owner, call, signal);
    const { id, email, role } = editor.member;
    if (!editor.actor && includesRole(role, "caller")) {
      // They could make this read by itself, if policy and the secrets that it needs let them.
      const action = { ...owner.action, actor: { id, email, attributes: {} }, origin: "api" as const };
      const outcome = await scope.read(plain, { ...owner, action }, call, signal);
      const isKeptBack =
        outcome.kind === "refused" && [NOT_READ, "not_sent", "tool_unavailable"].includes(outcome.error.code);
      if (!isKeptBack) return scope.read(plain, owner, call, signal);
    }
    barred ??= call.tool;
    return notRead("The editor may not make this read.");
  };
  const result = await work({ ...scope, read: guarded });
  if (barred === undefined) return result;
  const cause = `This edit would make ${barred} read something else, and you may not make that call yourself.`;
  throw new OnceoverError("forbidden", `${cause} Reject the call, and say what you want in the comment.`);
}
