// One request's dealings with a call: it passes the caller's words to the gate, waits, and words the reply.

import type { Call } from "../../api/operation.js";
import type { Subscription } from "../../api/watcher.js";
import { isHeldBy, needOf, type Word } from "../../core/gate/callers.js";
import { type ActionRecord, isSettled, publicAction } from "../../core/model/action.js";
import { PATIENCE_MS, stageOf, standingClaim } from "../../core/model/claim.js";
import { hasEnded, type RunRecord } from "../../core/model/run.js";
import { systemClock } from "../../lib/clock.js";
import { invariant, OnceoverError } from "../../lib/errors.js";
import { DEFAULT_TIMEOUT_SECONDS, type GuardedCall } from "./contract.js";
import { actionOf } from "./sessions.js";

export const EXCHANGE_USES = ["catalogue", "commit", "gate", "links", "watcher"] as const;
export type Exchange = Call<(typeof EXCHANGE_USES)[number]>;

/** Findings are also void once the action has gained its target's lock. */
const publicStageOf = (action: ActionRecord) => `${stageOf(action)}/${action.lock === "held" ? action.lock_turn : ""}`;

async function current({ reader }: Call, id: string): Promise<ActionRecord> {
  const action = await reader.action(id);
  invariant(action, `${id} is not in the store`);
  return action;
}

/** Commits what a caller's word makes of the action. With `stage`, only while the action is still at that stage. */
export async function tell(call: Exchange, id: string, word: Word, stage?: string): Promise<void> {
  // Each conflict means that the action has moved, so this ends.
  for (;;) {
    const action = await current(call, id);
    const rows = (stage === undefined || stage === publicStageOf(action)) && (await call.gate.hear(action, word));
    if (!rows || (await call.commit({ workspace_id: action.workspace_id, ...rows })) !== "stale") return;
  }
}

/** Reads until `isEnough` says so, the time is up or the caller has gone, and gives what it read last. */
async function readUntil<Value>(
  call: Exchange,
  rootRunId: string,
  seconds: number,
  read: () => Promise<Value>,
  isEnough: (value: Value) => boolean,
): Promise<Value> {
  let value = await read();
  if (seconds === 0 || isEnough(value)) return value;
  const subscription: Subscription = call.watcher.tree(rootRunId).closeOn(call.signal);
  // A caller's patience is in real time, whatever a test does to the clock.
  const cancelTimer = systemClock.schedule(systemClock.now() + seconds * 1000, subscription.close);
  try {
    do {
      subscription.takeGap();
      subscription.take();
      value = await read();
    } while (!isEnough(value) && (await subscription.hasMore()));
    return value;
  } finally {
    cancelTimer();
    subscription.close();
  }
}

/** The action of a run that has just started, once the gate has judged it. */
export async function judged(
  call: Exchange,
  runId: string,
  find = (): Promise<ActionRecord | undefined> => actionOf(call.reader, { id: runId }),
): Promise<ActionRecord> {
  const read = async () => ({ run: await call.reader.run(runId), action: await find() });
  const isEnough = ({ run, action }: Awaited<ReturnType<typeof read>>) => Boolean(action || !run || hasEnded(run));
  const { run, action } = await readUntil(call, runId, PATIENCE_MS / 1000, read, isEnough);
  if (action) return action;
  if (run?.error) throw new OnceoverError("run_ended", `The call was not made. ${run.error.message}`);
  const message = "The call waits its turn to be judged. Propose it again, which joins it.";
  throw new OnceoverError("rate_limited", message, { retry_after_seconds: 1 });
}

/**
 * The call once the caller has something to do, or as it is after `wait` seconds. A claim is never left standing: its
 * caller would not hear that it had won, and the call would become uncertain without having been made.
 */
export async function answer(call: Exchange, known: ActionRecord, wait = 0, claimId?: string): Promise<GuardedCall> {
  const { id, root_run_id } = known;
  const { clock } = call.ambient;
  const read = () => current(call, id);
  const isClaiming = (one: ActionRecord) => claimId !== undefined && standingClaim(one, clock.now())?.id === claimId;
  const isSettling = (one: ActionRecord) =>
    isClaiming(one) && nextOf(one, clock.now()) === "wait" && one.lock !== "wanted";
  if (claimId !== undefined) {
    const action = await readUntil(call, root_run_id, PATIENCE_MS / 1000, read, (one) => !isSettling(one));
    if (isClaiming(action) && !isSettled(action)) await tell(call, id, { type: "unclaim", id: claimId });
  }
  const hasWork = (one: ActionRecord) => nextOf(one, clock.now(), claimId) !== "wait";
  const action = await readUntil(call, root_run_id, wait, read, hasWork);
  const run = await call.reader.run(action.run_id);
  invariant(run, `${action.run_id} is not in the store`);
  return viewCall(call, action, run, claimId);
}

function nextOf(action: ActionRecord, nowMs: number, claimId?: string): GuardedCall["next"] {
  if (isSettled(action) || action.status === "uncertain") return "done";
  const { key_window: window, in_doubt } = action;
  // The reply that granted a re-send may have been lost until after the receiver forgot the key.
  const isTooLate = in_doubt && !action.resolution && window && nowMs >= window.from_ms + window.seconds * 1000;
  return isHeldBy(action, claimId) && !isTooLate ? "execute" : (needOf(action, nowMs) ?? "wait");
}

export async function viewCall(
  { catalogue, links, ambient }: Call<"catalogue" | "links">,
  action: ActionRecord,
  run: RunRecord,
  claimId?: string,
): Promise<GuardedCall> {
  const { id, status, approval_id, tool, idempotency_key } = action;
  const { tools } = await catalogue.definitionOf(run);
  const approvalUrl = status === "pending" && approval_id ? links.approval(approval_id) : null;
  return {
    ...publicAction(action),
    next: nextOf(action, ambient.clock.now(), claimId),
    stage: publicStageOf(action),
    app: tool.slice(0, tool.indexOf(".")),
    session: run.door?.session ?? null,
    why: run.door?.why ?? null,
    idempotency_key,
    timeout_seconds: tools.find(({ name }) => name === tool)?.timeout_seconds ?? DEFAULT_TIMEOUT_SECONDS,
    is_cancelled: run.status === "cancelled",
    url: status === "uncertain" ? links.action(id) : approvalUrl,
  };
}
