// What a call is judged on besides itself: its conversation, and the totals of its limits. Each is read only if a rule
// asks for it, or to be shown on an approval.

import type { ActionPatch, ActionRecord } from "../model/action.js";
import type { Approval } from "../model/approval.js";
import { type Ledger, storedUnits } from "../model/total.js";
import { Meter } from "../policy/limits.js";
import type { Subject } from "../policy/policy.js";
import { Recall } from "../policy/recall.js";
import { historiesOf } from "./histories.js";
import { agentBehind } from "./repeats.js";
import type { RunScope, Scope } from "./scope.js";

/** `planned` has the shares of the earlier steps of the call's plan. */
export function groundsOf(
  scope: Scope,
  action: ActionRecord,
  planned?: Ledger,
): Required<Pick<Subject, "recall" | "meter">> {
  const { run, reader, clock, port } = scope;
  const load = async () =>
    historiesOf(scope.store).now(run, action.id, await port.definitionOf(run), (scope as Partial<RunScope>).context);
  return {
    recall: new Recall(action, agentBehind(run, action.origin), load),
    // A call that is sent again has its place in the total already.
    meter: new Meter(async (window) =>
      action.shares?.list.some(({ total }) => total === window.total)
        ? 0
        : (await storedUnits(reader, window, clock.now())) + (planned?.unitsIn(window, clock.now()) ?? 0),
    ),
  };
}

/** The patch with which a dispatch takes its shares. A call takes them once, however often it is sent. */
export function sharesPatch({ clock }: Scope, action: ActionRecord, { meter }: Subject): ActionPatch {
  const list = action.shares ? [] : (meter?.shares ?? []);
  return list.length > 0 ? { shares: { at_ms: Math.floor(clock.now()), list } } : {};
}

export type Grounds = Pick<Approval, "sources" | "limits">;

/** A lone call or plan has no conversation for its values to come from. */
export async function groundsToShow({ run }: Scope, { recall, meter }: Subject): Promise<Grounds> {
  const limits = meter?.uses ?? [];
  const sources =
    run.thread_id === null && (run.kind === "tool" || run.kind === "plan") ? undefined : await recall?.sources();
  return { ...(sources && { sources }), ...(limits.length > 0 && { limits }) };
}
